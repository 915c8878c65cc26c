"""A django-q2 cluster whose processes can be killed one by one without harm."""

import gc
import logging
import multiprocessing
import os
import threading
import time
import uuid
from collections.abc import Callable
from queue import Empty
from typing import Any

# Where processes are spawned and not forked, importing this is also what starts Django in them.
from django_q.cluster import Sentinel
from django_q.conf import Conf
from django_q.queues import Queue
from django_q.signals import post_execute_in_worker, pre_execute
from django_q.worker import worker

from autocontrol.serving import parent_watchdog, signs
from autocontrol.serving.broker import HOST_QUEUE
from core import startup

logger = logging.getLogger(__name__)


class UnlockedQueue(Queue):
    """The stock queue waits with its lock held, so that killing an idle reader freezes all the others."""

    def get(self) -> Any:
        while True:
            self._reader.poll(None)
            try:
                return super().get(block=False)
            except Empty:
                time.sleep(0.01)


class ClusterSentinel(Sentinel):
    def __init__(self, supervisor: int) -> None:
        super().__init__(threading.Event(), threading.Event(), uuid.uuid4(), start=False)
        self.above = (supervisor, os.getpid())
        self.task_queue = UnlockedQueue(maxsize=Conf.QUEUE_LIMIT)
        self.result_queue = UnlockedQueue()

    def spawn_process(self, target: Callable[..., None], *args: Any) -> multiprocessing.Process:
        # In the platform's own way: django-q2 would fork on macOS too, where system libraries don't survive it.
        process = multiprocessing.Process(target=_live, args=(self.above, target, args), daemon=True)
        if target is worker:
            vars(process)["timer"] = args[2]
            self.pool.append(process)
        signs.starting("cluster", process.name).touch()
        process.start()
        return process

    def spawn_cluster(self) -> None:
        super().spawn_cluster()
        signs.starting("cluster").unlink(missing_ok=True)

    def reincarnate(self, process: multiprocessing.Process) -> None:
        super().reincarnate(process)
        signs.starting("cluster", process.name).unlink(missing_ok=True)


def run(supervisor: int) -> None:
    startup.check()
    gc.freeze()  # Or the collector would write to, and so copy, the memory that forked workers share.
    ClusterSentinel(supervisor).start()


def _live(above: tuple[int, ...], target: Callable[..., None], args: tuple[Any, ...]) -> None:
    parent_watchdog.hold(*above)
    pre_execute.connect(_show_busy)
    post_execute_in_worker.connect(_show_idle)
    signs.starting("cluster", multiprocessing.current_process().name).unlink(missing_ok=True)
    try:
        target(*args)
    except Exception:
        logger.exception("A process of the cluster failed")


def _show_busy(task: dict[str, Any], **_: object) -> None:
    if task.get("group") != HOST_QUEUE:
        signs.busy(os.getpid()).touch()


def _show_idle(**_: object) -> None:
    signs.busy(os.getpid()).unlink(missing_ok=True)
