"""Define the two django-q2 tasks of a host's own queue: its long-lived worker, and a canary."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from django_q.models import OrmQ
from django_q.tasks import async_task
from filelock import FileLock, Timeout

from autocontrol.serving.django_q_internals import HOST_QUEUE
from core.db import executor
from core.worker import lock_files, services

NO_TIME_LIMIT = -1


def enqueue(task: Callable[[], None]) -> bool:
    """Queue a task for this host unless one is still waiting, so that a slow cluster finds no backlog."""
    if OrmQ.objects.filter(key=HOST_QUEUE).exists():
        return False
    async_task(f"{__name__}.{task.__name__}", cluster=HOST_QUEUE, group=HOST_QUEUE, timeout=NO_TIME_LIMIT)
    return True


def work() -> None:
    """Run the host's services, unless another worker already does."""
    # The supervisor takes the lock for an instant to see whether it is free, hence the short wait.
    with suppress(Timeout), FileLock(lock_files.WORKING, timeout=0.2), _pulsing():
        if not lock_files.STOP.exists():
            services.work(should_stop=lock_files.STOP.exists)


def canary() -> None:
    lock_files.CANARY.touch()


@contextmanager
def _pulsing() -> Iterator[None]:
    """Show the supervisor that this process runs, even while its heartbeat waits for the database."""
    ended = threading.Event()

    def pulse() -> None:
        while not ended.wait(services.BEAT_SECONDS):
            if not executor.is_hung():
                with suppress(OSError):
                    lock_files.PULSE.touch()

    threading.Thread(target=pulse, name="pulse", daemon=True).start()
    try:
        yield
    finally:
        ended.set()
