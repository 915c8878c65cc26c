"""Adapt django-q2 where it has no setting or hook. No other module uses its internals.

requirements/base.txt pins its version for this module's sake. Before raising the pin, compare `ORM`, `Queue`,
`Sentinel` and `scheduler` with the new ones, and run tests/autocontrol/test_serve.py. What needs them:

- `Broker` delivers a task at most once, and gives each host a queue of its own beside the site's.
- `UnlockedQueue` and `Cluster` let any one process be killed without harm to the rest, and leave no orphan.
- `set_time_zone` and `fire_due_schedules` let cron lines follow the site's zone, which changes while it runs.
"""

import logging
import multiprocessing
import os
import threading
import time
import uuid
from collections.abc import Callable
from queue import Empty
from typing import Any

# First: where processes are spawned and not forked, importing this is also what starts Django in them.
from django_q.cluster import Sentinel

# isort: split
from django.conf import settings
from django.db import Error, connection
from django_q.brokers.orm import ORM
from django_q.conf import Conf
from django_q.models import OrmQ
from django_q.queues import Queue
from django_q.scheduler import scheduler
from django_q.signals import post_execute_in_worker, pre_execute
from django_q.worker import worker

from core.worker import lock_files

HOST_QUEUE = f"host:{settings.HOST_NAME}"

logger = logging.getLogger(__name__)


class Broker(ORM):
    """The database queue, with two lines: the site's, which any host serves, and this host's own."""

    def dequeue(self) -> list[tuple[None, str]]:
        # Pausing first also gives the last task handed out the time to show as busy.
        time.sleep(Conf.POLL)
        try:
            return self._take()
        except Error as error:  # Left to django-q2, this costs ten seconds.
            logger.warning("The task queue can't be read: %s", error)
            connection.close()
            time.sleep(1)
            return []

    def _take(self) -> list[tuple[None, str]]:
        if not OrmQ.objects.exists():
            return []
        # Short tasks wait in the database for a worker of their own, so the host's tasks never wait behind them.
        has_room = lock_files.count_busy() < settings.SHORT_TASK_WORKERS
        messages = self.get_connection()
        message = messages.filter(key__in=[HOST_QUEUE, self.list_key] if has_room else [HOST_QUEUE]).first()
        # Deleted as it is taken: the stock broker delivers a task again whenever it outlasts `retry`.
        if message and messages.filter(pk=message.pk).delete()[0]:
            return [(None, message.payload)]
        return []


class UnlockedQueue(Queue):
    """A queue whose readers wait without its lock. With the stock one, killing an idle reader freezes the others."""

    def get(self) -> Any:
        while True:
            self._reader.poll(None)
            try:
                return super().get(block=False)
            except Empty:
                time.sleep(0.01)


class Cluster(Sentinel):
    """A cluster whose sentinel is the calling process. Each process that it starts calls `on_start` first."""

    def __init__(self, on_start: Callable[[], None]) -> None:
        super().__init__(threading.Event(), threading.Event(), uuid.uuid4(), start=False)
        self.on_start = on_start
        self.task_queue = UnlockedQueue(maxsize=Conf.QUEUE_LIMIT)
        self.result_queue = UnlockedQueue()

    def spawn_process(self, target: Callable[..., None], *args: Any) -> multiprocessing.Process:
        # In the platform's own way: django-q2 would fork on macOS too, where system libraries don't survive it.
        process = multiprocessing.Process(target=_run_process, args=(self.on_start, target, args), daemon=True)
        if target is worker:
            vars(process)["timer"] = args[2]
            self.pool.append(process)
        lock_files.starting("cluster", process.name).touch()
        process.start()
        return process

    def spawn_cluster(self) -> None:
        super().spawn_cluster()
        lock_files.starting("cluster").unlink(missing_ok=True)

    def reincarnate(self, process: multiprocessing.Process) -> None:
        super().reincarnate(process)
        lock_files.starting("cluster", process.name).unlink(missing_ok=True)


def set_time_zone(name: str) -> None:
    """Set the zone in which django-q2 reads every cron line."""
    Conf.TIME_ZONE = name


def get_time_zone() -> str:
    return Conf.TIME_ZONE


def fire_due_schedules() -> None:
    """Queue the tasks that are due. The scheduler locks the rows that it fires, so of several hosts only one does."""
    scheduler()


def _run_process(on_start: Callable[[], None], target: Callable[..., None], args: tuple[Any, ...]) -> None:
    on_start()
    pre_execute.connect(_mark_busy)
    post_execute_in_worker.connect(_mark_idle)
    lock_files.starting("cluster", multiprocessing.current_process().name).unlink(missing_ok=True)
    try:
        target(*args)
    except Exception:
        logger.exception("A process of the cluster failed")


def _mark_busy(task: dict[str, Any], **_: object) -> None:
    if task.get("group") != HOST_QUEUE:
        lock_files.busy(os.getpid()).touch()


def _mark_idle(**_: object) -> None:
    lock_files.busy(os.getpid()).unlink(missing_ok=True)
