"""The two tasks of a host's own queue."""

from collections.abc import Callable
from contextlib import suppress

from django_q.tasks import async_task
from filelock import FileLock, Timeout

from autocontrol.serving import signs
from autocontrol.serving.broker import HOST_QUEUE
from core import services

NO_TIME_LIMIT = -1


def enqueue(task: Callable[[], None]) -> None:
    async_task(f"{__name__}.{task.__name__}", cluster=HOST_QUEUE, group=HOST_QUEUE, timeout=NO_TIME_LIMIT)


def work() -> None:
    """Run the host's services, unless another worker already does."""
    # The supervisor takes the lock for an instant to see whether it is free, hence the short wait.
    with suppress(Timeout), FileLock(signs.WORKING, timeout=0.2):
        if not signs.STOP.exists():
            services.work(should_stop=signs.STOP.exists)


def canary() -> None:
    signs.CANARY.touch()
