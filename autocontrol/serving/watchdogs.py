"""Detect a hung child of the supervisor, and tell it from one that is slow or waiting.

Patience is counted in checks and not in seconds, so that a sleeping machine is not held against a child. A check at a
child that has a reason to be silent counts for a fraction, so that it is still replaced if the silence never ends.
"""

import logging
import time
from contextlib import suppress
from datetime import datetime

import psutil
from django.conf import settings
from django.db import OperationalError
from django.db.models import F, QuerySet

from autocontrol.serving import tasks
from autocontrol.serving.address import Address
from core.db import executor
from core.models import Worker
from core.worker import lock_files, services

# How long a process may take to load, or wait for a locked database.
LONGEST_WAIT_SECONDS = executor.LOCK_RETRY_SECONDS
SLOW_WRITE_SECONDS = 1.0

logger = logging.getLogger(__name__)


class Watchdog:
    every: float
    limit: float
    misses: float = 0

    def check(self) -> None:
        raise NotImplementedError

    @property
    def gave_up(self) -> bool:
        return self.misses > self.limit

    def miss_unless_database_is_busy(self) -> None:
        """Count a miss: a whole one if a write goes straight through, and otherwise by the time waited."""
        began = time.monotonic()
        try:
            _workers().update(pid=F("pid"))
        except OperationalError as error:
            if not executor.is_locked(error):
                raise
        waited = time.monotonic() - began
        self.misses += 1 if waited < SLOW_WRITE_SECONDS else self.limit * (waited + self.every) / LONGEST_WAIT_SECONDS


class StartWatchdog(Watchdog):
    """A limit on how long a child may load. Its other watchdogs leave it alone meanwhile."""

    every = 5.0
    limit = LONGEST_WAIT_SECONDS / every

    def __init__(self, role: str) -> None:
        self._role = role

    def check(self) -> None:
        self.misses = self.misses + 1 if lock_files.is_starting(self._role) else 0


class WebWatchdog(Watchdog):
    """A probe that asks the web server for a file. It waits a minute, since a restart cuts off every transfer."""

    every = 5.0
    patience = 10.0
    limit = 3

    def __init__(self, address: Address) -> None:
        self._address = address

    def check(self) -> None:
        if self._address.is_silent(self.patience):
            self.miss_unless_database_is_busy()
        else:
            self.misses = 0


class CanaryWatchdog(Watchdog):
    """A probe that sends a task through the queue, again and again."""

    every = 3.0
    # Longer than the heartbeat's: the canary's worker shares the services' process, which is the first to blame.
    limit = 12
    rest, longest_rest = 10, 30.0
    rest_after_an_answer = 12.0

    def check(self) -> None:
        if lock_files.CANARY.exists():
            self.misses = 0
            time.sleep(self.rest_after_an_answer)
            lock_files.CANARY.unlink(missing_ok=True)
        elif lock_files.is_starting("cluster"):
            self.misses = 0
        else:
            self.miss_unless_database_is_busy()
        began = time.monotonic()
        tasks.enqueue(tasks.canary)
        # A canary costs two commits, which on a slow disk would leave the runs little time for theirs.
        time.sleep(min(self.rest * (time.monotonic() - began), self.longest_rest))


class HeartbeatWatchdog(Watchdog):
    """A watchdog that kills a worker that runs, but records no heartbeat although the database takes writes."""

    every = 3.0
    limit = 10

    def __init__(self) -> None:
        self._heartbeat: datetime | None = None

    def check(self) -> None:
        living = _living_workers()
        heartbeat = max((worker.heartbeat_at for worker in living), default=None)
        if (
            heartbeat != self._heartbeat
            or lock_files.is_starting("cluster")
            or not lock_files.is_held(lock_files.WORKING)
        ):
            self._heartbeat, self.misses = heartbeat, 0
            return
        self.miss_unless_database_is_busy()
        # A check early, because past the limit the whole cluster is replaced. That is for when no process is to blame.
        if living and self.misses > self.limit - 1:
            self.misses = 0
            for process in living.values():
                _kill(process, "its heartbeat has stopped")


class WorkerWatchdog(Watchdog):
    """A watchdog that keeps the long-lived task running, and kills a worker that is paused or frozen.

    While the task runs this only reads, since a paused worker may hold the write lock.
    """

    every = 1.0
    # By then the worker has stopped acting of its own accord, if it can think at all.
    patience = (services.HEARTBEAT_FRESH_SECONDS + 2) / every
    limit = 2 * patience  # Reached only when there is no process to blame.
    # A process that computes or loads may be inside one long call that lets no other thread run.
    busy_miss = 0.1

    def __init__(self) -> None:
        self._pulse = _read_pulse()
        self._heartbeats: list[datetime] | None = None
        self._cpu_seconds = 0.0
        self._asked_at = float("-inf")

    def check(self) -> None:
        if (pulse := _read_pulse()) != self._pulse:  # As nearly always, and it takes no query.
            self._pulse, self.misses = pulse, 0
            return
        # Read before the lock is tried, so that a worker that starts in between is not taken for a leftover.
        living = _living_workers()
        if not lock_files.is_held(lock_files.WORKING):
            self.misses = 0
            for worker, process in living.items():
                if _workers().filter(pk=worker.pk).exists():
                    _kill(process, "it has left threads behind")
            self._ask_for_a_worker()
            return
        if (heartbeats := [worker.heartbeat_at for worker in living]) != self._heartbeats:
            self._heartbeats, self.misses = heartbeats, 0
            return
        self.misses += self.busy_miss if not living or any(map(self._is_busy, living.values())) else 1
        if living and self.misses > self.patience:
            self.misses = 0
            for process in living.values():
                _kill(process, "it is paused or frozen")

    def _is_busy(self, process: psutil.Process) -> bool:
        """Tell whether the process has computed since the last check, or waits for the disk."""
        with suppress(psutil.NoSuchProcess):
            times = process.cpu_times()
            before, self._cpu_seconds = self._cpu_seconds, times.user + times.system
            return self._cpu_seconds != before or process.status() == psutil.STATUS_DISK_SLEEP
        return False

    def _ask_for_a_worker(self) -> None:
        if time.monotonic() - self._asked_at > 1.5 and not lock_files.STOP.exists() and tasks.enqueue(tasks.work):
            self._asked_at = time.monotonic()


def _read_pulse() -> int:
    return lock_files.PULSE.stat().st_mtime_ns if lock_files.PULSE.exists() else 0


def _workers() -> QuerySet[Worker]:
    return Worker.objects.filter(host=settings.HOST_NAME, gone_at=None)


def _living_workers() -> dict[Worker, psutil.Process]:
    return {worker: process for worker in _workers() if (process := services.find_process(worker))}


def _kill(process: psutil.Process, why: str) -> None:
    logger.warning("Ending the worker %s: %s", process.pid, why)
    with suppress(psutil.NoSuchProcess):
        process.kill()
