"""How the supervisor tells a child that works from one that only lives.

Patience is counted in looks that reached the database, not in seconds, so that neither an outage nor a sleeping
machine is held against the cluster.
"""

import logging
import time
from contextlib import suppress
from datetime import datetime

import psutil
from django.conf import settings

from autocontrol.serving import signs, tasks
from autocontrol.serving.address import Address
from core import services
from core.models import Worker

logger = logging.getLogger(__name__)


class Watch:
    every: float
    limit: float
    misses = 0

    def look(self) -> None:
        raise NotImplementedError

    @property
    def gave_up(self) -> bool:
        return self.misses > self.limit


class WebWatch(Watch):
    """Patient for a minute, since a restart cuts off every upload and download."""

    every = 5.0
    patience = 10.0
    limit = 3

    def __init__(self, address: Address) -> None:
        self._address = address

    def look(self) -> None:
        is_silent = self._address.is_silent(self.patience)
        if is_silent:
            Worker.objects.exists()  # Its threads may only be waiting for the database.
        self.misses = self.misses + 1 if is_silent else 0


class CanaryWatch(Watch):
    """Sends a task through the queue, again and again."""

    every = 3.0
    limit = 4

    def look(self) -> None:
        if signs.CANARY.exists():
            signs.CANARY.unlink(missing_ok=True)
            self.misses = 0
        tasks.enqueue(tasks.canary)
        self.misses += 1


class WorkerWatch(Watch):
    """Keeps the long-lived task running. While it does, this only reads: a paused worker may hold the write lock."""

    every = 0.25
    # By then the worker has stopped acting of its own accord, if it can think at all.
    patience = (services.STANDING_SECONDS + 2) / every
    limit = 2 * patience  # Reached only when there is no process to blame.

    def __init__(self) -> None:
        self._heartbeat: datetime | None = None
        self._asked_at = float("-inf")

    def look(self) -> None:
        # Read before the lock is tried, so that a worker that starts in between is not taken for a leftover.
        workers = Worker.objects.filter(host=settings.HOST_NAME, gone_at=None)
        living = {worker: process for worker in workers if (process := services.process_of(worker))}
        if not signs.is_held(signs.WORKING):
            self.misses = 0
            for worker, process in living.items():
                if workers.filter(pk=worker.pk).exists():
                    _kill(process, "it has left threads behind")
            self._ask_for_a_worker()
            return
        heartbeat = max((worker.heartbeat_at for worker in living), default=None)
        self.misses = self.misses + 1 if heartbeat == self._heartbeat else 0
        self._heartbeat = heartbeat
        if living and self.misses > self.patience:
            self.misses = 0
            for process in living.values():
                _kill(process, "its heartbeat has stopped")

    def _ask_for_a_worker(self) -> None:
        if time.monotonic() - self._asked_at > 1.5 and not signs.STOP.exists():
            tasks.enqueue(tasks.work)
            self._asked_at = time.monotonic()


def _kill(process: psutil.Process, why: str) -> None:
    logger.warning("Ending the worker %s: %s", process.pid, why)
    with suppress(psutil.NoSuchProcess):
        process.kill()
