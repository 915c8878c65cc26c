"""Run each registered service in a thread, and keep the heartbeat. This is a host's long-lived django-q2 task."""

import logging
import os
import threading
import time
from collections.abc import Callable, Sequence
from datetime import timedelta

import psutil
from django.conf import settings
from django.db import connection
from django.db.models import QuerySet

from core import clock, startup
from core.db import executor, integrity
from core.db.executor import retry_on_database_error
from core.models.worker import SILENCE_LIMIT, Worker
from core.phrases import UserError, phrase
from core.worker import lock_files, timeouts
from core.worker.lookout import Lookout

BEAT_SECONDS = 1.0
# A worker stops acting well before the others may take over its work.
HEARTBEAT_FRESH_SECONDS = SILENCE_LIMIT.total_seconds() * 2 / 3
WIND_DOWN_SECONDS = 10
# How often a worker that is alone looks for others. A new one can't be lost sooner.
ALONE_SECONDS = HEARTBEAT_FRESH_SECONDS

logger = logging.getLogger(__name__)

Service = Callable[["WorkerContext"], None]
_services: list[Service] = []
# A ledger that can't be trusted can't keep an account from acting twice.
_pauses: list[Callable[[], bool]] = [integrity.is_broken]


def register(service: Service) -> Service:
    """Add, from an app's `worker.py`, a function to run in a thread on every host. It returns when `ending` is set."""
    _services.append(service)
    return service


def pause_while(condition: Callable[[], bool]) -> None:
    """Add, from an app's `worker.py`, a quick function that returns True while no service may run, on any host."""
    _pauses.append(condition)


def worker_is_expected() -> bool:
    """Tell whether queued work will be taken: a worker is alive, or `serve` runs here and so will bring one."""
    return Worker.objects.alive(clock.now()).exists() or lock_files.is_held(lock_files.SERVING)


def workers_just_gone() -> QuerySet[Worker]:
    """Return the workers that end from about now on. A service that tidies up after one wakes for these."""
    return Worker.objects.filter(gone_at__gte=clock.now() - timedelta(seconds=2 * BEAT_SECONDS))


def _paused() -> bool:
    return any(retry_on_database_error(condition) for condition in _pauses)


class WorkerContext:
    """The worker's row, heartbeat, lookout and stop signal, passed to each service."""

    def __init__(self) -> None:
        self.ending = threading.Event()
        self.lookout = Lookout(self.ending)
        self.lost = False
        self._heard = (time.monotonic(), time.time())
        self._cut_off_at = float("-inf")
        now = clock.now()
        self.worker = Worker.objects.create(
            host=settings.HOST_NAME,
            pid=os.getpid(),
            process_created=psutil.Process().create_time(),
            started_at=now,
            heartbeat_at=now,
        )

    @property
    def heartbeat_is_fresh(self) -> bool:
        """Tell whether this worker may touch a phone. After a pause, the others may have given it up."""
        # The monotonic clock stands still while a machine sleeps, and the wall clock can be set back.
        silence = max(time.monotonic() - self._heard[0], time.time() - self._heard[1])
        return not self.lost and silence < HEARTBEAT_FRESH_SECONDS

    @property
    def may_take_over(self) -> bool:
        """Tell whether another worker's silence means anything. What held up this one may have held up all."""
        return self.heartbeat_is_fresh and time.monotonic() - self._cut_off_at > SILENCE_LIMIT.total_seconds()

    def wait_for_heartbeat(self) -> bool:
        """Wait while this worker may not touch a phone. Return False if it is ending, and so should start nothing."""
        while not self.heartbeat_is_fresh and not self.ending.is_set():
            with timeouts.paused():
                self.ending.wait(0.1)
        return not self.ending.is_set()

    def raise_if_ending(self) -> None:
        """Cut short a service's wait for a phone, as its checkpoint."""
        if self.ending.is_set():
            raise UserError(phrase("It was cut short because its host is stopping."))

    def beat(self) -> None:
        heard = (time.monotonic(), time.time())
        with executor.ahead_of_calls():
            recorded = Worker.objects.filter(pk=self.worker.pk, lost_at=None).update(heartbeat_at=clock.now())
        if recorded:
            if not self.heartbeat_is_fresh:
                self._cut_off_at = time.monotonic()
            self._heard = heard
        else:
            self.lost = True
            self.ending.set()

    def end(self, *, gone: bool) -> None:
        now = clock.now()
        Worker.objects.filter(pk=self.worker.pk).update(lost_at=now, gone_at=now if gone else None)


def load() -> list[Service]:
    """Import every app's `worker.py`, and return the services. On a slow computer this takes minutes."""
    startup.load_everything()
    startup.discover("worker")
    return _services


def work(should_stop: Callable[[], bool] = lambda: False, only: Sequence[Service] = ()) -> None:
    """Run this host's services, or `only` some, until `should_stop` or until the others have given this worker up."""
    registered = load()
    if _paused():
        return
    worker_context = retry_on_database_error(WorkerContext)
    threads = [
        threading.Thread(target=_keep_running, args=(service, worker_context), name=_name(service), daemon=True)
        for service in only or registered
    ]
    for thread in threads:
        thread.start()
    others_checked, is_alone = time.monotonic(), False
    try:
        while not worker_context.ending.is_set() and not should_stop() and not _paused():
            retry_on_database_error(worker_context.beat)
            if not is_alone or time.monotonic() - others_checked > ALONE_SECONDS:
                others_checked = time.monotonic()
                is_alone = not retry_on_database_error(mark_lost_workers, worker_context)
            worker_context.ending.wait(BEAT_SECONDS)
    finally:
        worker_context.ending.set()
        deadline = time.monotonic() + WIND_DOWN_SECONDS
        for thread in threads:
            thread.join(max(0, deadline - time.monotonic()))
        worker_context.lost = True
        worker_context.end(gone=not any(thread.is_alive() for thread in threads))


def mark_lost_workers(worker_context: WorkerContext) -> int:
    """Mark the other workers that are dead or silent, and return how many were not yet known as gone."""
    now = clock.now()
    others = Worker.objects.filter(gone_at=None).exclude(pk=worker_context.worker.pk)
    for worker in others:
        if worker.host == worker_context.worker.host and find_process(worker) is None:
            Worker.objects.filter(pk=worker.pk, gone_at=None).update(lost_at=worker.lost_at or now, gone_at=now)
        elif worker.lost_at is None and worker.heartbeat_at < now - SILENCE_LIMIT and worker_context.may_take_over:
            Worker.objects.filter(pk=worker.pk, gone_at=None, heartbeat_at=worker.heartbeat_at).update(lost_at=now)
    return len(others)


def find_process(worker: Worker) -> psutil.Process | None:
    """Return the process of a worker of this host, or None if it has ended."""
    try:
        process = psutil.Process(worker.pid)
        same = abs(process.create_time() - worker.process_created) < 2
        return process if same and process.status() != psutil.STATUS_ZOMBIE else None
    except (psutil.NoSuchProcess, psutil.AccessDenied):  # Denied: the id has passed to another user's process.
        return None


def _name(service: Service) -> str:
    return f"{service.__module__}.{service.__qualname__}"


def _keep_running(service: Service, worker_context: WorkerContext) -> None:
    while not worker_context.ending.is_set():
        try:
            service(worker_context)
        except Exception:
            logger.exception("The service %s failed and will start again", threading.current_thread().name)
        finally:
            connection.close()
        worker_context.ending.wait(1)
