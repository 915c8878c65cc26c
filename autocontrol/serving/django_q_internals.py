"""Adapt django-q2 where it has no setting or hook. No other module uses its internals.

requirements/base.txt pins its version for this module's sake. Before raising the pin, compare `ORM`, `Sentinel`,
`worker` and `scheduler` with the new ones, and run tests/autocontrol/test_serve.py. What needs them:

- `Broker` delivers a task at most once, and gives each host a queue of its own beside the site's.
- `Cluster` runs the guard, the pusher and the monitor as threads, and its resident workers as threads of one child.
  Each process less saves 50 MB or more where processes are spawned.
- `Worker` gives each worker a pipe. With the stock shared queue, killing an idle worker freezes the others.
- `set_time_zone` and `fire_due_schedules` let cron lines follow the site's zone, which changes while it runs.
"""

import logging
import multiprocessing
import os
import signal
import threading
import time
import uuid
from collections.abc import Callable, Collection
from contextlib import AbstractContextManager, nullcontext, suppress
from multiprocessing.process import BaseProcess
from queue import Empty, SimpleQueue
from typing import Any

from django.conf import settings
from django.db import Error, connection, transaction
from django_q.brokers.orm import ORM
from django_q.cluster import Sentinel
from django_q.conf import Conf
from django_q.models import OrmQ
from django_q.monitor import monitor
from django_q.pusher import pusher
from django_q.scheduler import scheduler
from django_q.worker import worker

from autocontrol.serving import child
from core import startup
from core.worker import lock_files, periodic, services

Task = dict[str, Any]

HOST_QUEUE = f"host:{settings.HOST_NAME}"
# One runs the host's services, and one is always left for the canary.
RESIDENT_WORKERS = settings.SHORT_TASK_WORKERS + 2
# A timer's values other than seconds left, and the word that ends a queue, as django-q2 has them.
NO_LIMIT, RECYCLED, STOP = -1, -2, "STOP"
FREE = "FREE"

logger = logging.getLogger(__name__)
_enqueued = threading.Event()


class Broker(ORM):
    """The database queue, with two lines: the site's, which any host serves, and this host's own."""

    def enqueue(self, task: str) -> int:
        pk: int = super().enqueue(task)
        transaction.on_commit(_enqueued.set)  # Nearly every task comes from `serve` itself, and so needs no polling.
        return pk

    def dequeue(self) -> list[tuple[None, str]]:
        _enqueued.wait(Conf.POLL)
        _enqueued.clear()
        try:
            return self._take()
        except Error as error:  # Left to django-q2, this costs ten seconds.
            logger.warning("The task queue can't be read: %s", error)
            connection.close()
            time.sleep(1)
            return []

    def set_stat(self, key: str, value: str, timeout: int) -> None:
        """Drop the guard's statistics, which would go to a cache that no other process can read."""

    def has_room(self) -> bool:
        """Tell whether to take a short task. The others wait in the database, so the host's never wait behind them."""
        return True

    def _take(self) -> list[tuple[None, str]]:
        if not OrmQ.objects.exists():
            return []
        messages = self.get_connection()
        message = messages.filter(key__in=[HOST_QUEUE, self.list_key] if self.has_room() else [HOST_QUEUE]).first()
        # Deleted as it is taken: the stock broker delivers a task again whenever it outlasts `retry`.
        if message and messages.filter(pk=message.pk).delete()[0]:
            _enqueued.set()  # More may be waiting.
            return [(None, message.payload)]
        return []


class Timer:
    """A worker's seconds left, which the guard counts down."""

    def __init__(self) -> None:
        self.value: float = NO_LIMIT
        self._lock = threading.Lock()

    def get_lock(self) -> AbstractContextManager[object]:
        return self._lock

    def set(self, value: float) -> None:
        with self._lock:
            self.value = value


class Worker:
    """A worker as the cluster sees it. It has what the guard asks of a process, and may share that with others."""

    def __init__(self, process: BaseProcess, pipe: Any, task: Task | None = None) -> None:
        self.process, self._pipe, self.task = process, pipe, task
        self.name, self.pid, self.is_alive = process.name, process.pid, process.is_alive
        self.timer = Timer()
        self._accepted: SimpleQueue[bool] = SimpleQueue()

    def offer(self, task: Task) -> bool:
        """Hand over a task. Return False if the worker ended before it accepted, and so has not begun it."""
        self.task = task
        with suppress(OSError):
            self._pipe.send(task)
        return self._accepted.get()

    def retire(self) -> None:
        self.timer.set(RECYCLED)
        self._pipe.send(STOP)

    def terminate(self) -> None:
        child.kill(self.process)

    def listen(self, on_result: Callable[[Task], None], on_free: Callable[["Worker"], None]) -> None:
        """Pass on what the worker says, until it ends."""
        has_accepted = False
        try:
            while True:
                said = self._pipe.recv()
                if isinstance(said, dict):
                    on_result(said)
                elif said == FREE:
                    self.task, has_accepted = None, False
                    on_free(self)
                else:  # Setting its timer is the first thing that a worker does with a task.
                    self.timer.set(said)
                    if not has_accepted:
                        self._accepted.put(has_accepted := True)
        except (EOFError, OSError):
            pass
        finally:
            self._accepted.put(False)


class WorkerEnd:
    """The worker's end of its pipe, which serves django-q2's `worker` as task queue, result queue and timer."""

    def __init__(self, pipe: Any, first_task: Task | None) -> None:
        self._pipe, self._first_task = pipe, first_task
        self._value: float = NO_LIMIT

    def get(self) -> Task | str:
        if first := self._first_task:
            self._first_task = None
            return first
        connection.close()  # SQLite keeps megabytes for each connection.
        self._pipe.send(FREE)
        task: Task | str = self._pipe.recv()
        return task

    def put(self, result: Task) -> None:
        self._pipe.send(result)

    def get_lock(self) -> AbstractContextManager[object]:
        return nullcontext()

    @property
    def value(self) -> float:
        return self._value

    @value.setter
    def value(self, seconds: float) -> None:
        self._value = seconds
        self._pipe.send(seconds)


def run_worker(pipe: Any, first_task: Task | None = None) -> None:
    end = WorkerEnd(pipe, first_task)
    with suppress(EOFError, ConnectionError):  # `serve` has died.
        worker(end, end, end, Conf.TIMEOUT)


def run_resident_workers(*pipes: Any) -> None:
    """Run a worker in a thread for each pipe. If one ends the process does, since the guard replaces only processes."""
    with startup.loading():
        services.load()
        periodic.discover()
    lock_files.starting("cluster").unlink(missing_ok=True)
    threads = [_start_thread(run_worker, pipe) for pipe in pipes]
    while all(thread.is_alive() for thread in threads):
        time.sleep(Conf.POLL)
    os._exit(1)


class Thread(threading.Thread):
    """A part of the cluster that django-q2 takes for a process."""

    pid = None


class Cluster(Sentinel):
    """A cluster whose guard, pusher and monitor are threads of the calling process.

    The host's own tasks and the `light_tasks`, given by path, go to the resident workers. Any other task gets a
    process of its own, which ends with it.
    """

    pool: list[Worker]

    def __init__(self, light_tasks: Collection[str]) -> None:
        handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
        super().__init__(threading.Event(), threading.Event(), uuid.uuid4(), start=False)
        for number, handler in handlers.items():
            signal.signal(number, handler)
        self.broker.has_room = self._has_room
        self.event_out = self.stop_event
        self.task_queue: SimpleQueue[Task] = SimpleQueue()  # It stays empty: the pusher calls `put`.
        self.result_queue: SimpleQueue[Task | str] = SimpleQueue()
        self.starts = 0
        self._light_tasks = light_tasks
        self._resident: BaseProcess | None = None
        self._free: SimpleQueue[Worker] = SimpleQueue()
        self._pool_lock = threading.Lock()
        self._had_no_room = False

    def start(self) -> None:
        self.spawn_worker()
        self.monitor, self.pusher = self.spawn_monitor(), self.spawn_pusher()
        _start_thread(self.guard)

    def stop(self) -> None:
        """Kill the workers, and let the threads end."""
        self.stop_event.set()
        self.result_queue.put(STOP)
        with self._pool_lock:
            for each in list(self.pool):
                each.terminate()

    def spawn_monitor(self) -> Thread:
        return _start_thread(monitor, self.result_queue, self.broker)

    def spawn_pusher(self) -> Thread:
        return _start_thread(pusher, self, self.event_out, self.broker)

    def spawn_worker(self) -> None:
        """Start the process of the resident workers, if there is none."""
        with self._pool_lock:
            if self.stop_event.is_set() or any(each.process is self._resident for each in self.pool):
                return
            self.starts += 1
            lock_files.starting("cluster").touch()
            self._resident = self._start_process(run_resident_workers, RESIDENT_WORKERS)
            if not self._resident:  # The canary goes unanswered, and the whole cluster is replaced.
                lock_files.starting("cluster").unlink(missing_ok=True)

    def reincarnate(self, process: Worker | Thread) -> None:
        if self.stop_event.is_set():
            return
        if isinstance(process, Worker):
            with self._pool_lock:
                self.pool[:] = [each for each in self.pool if each is process or each.process is not process.process]
        super().reincarnate(process)
        _enqueued.set()

    def put(self, task: Task) -> None:
        """Hand a task to a worker, for the pusher."""
        if task.get("group") == HOST_QUEUE or task["func"] in self._light_tasks:
            while not self.stop_event.is_set():
                with suppress(Empty):
                    if self._free.get(timeout=Conf.POLL).offer(task):
                        return
        with self._pool_lock:
            if not self.stop_event.is_set():
                self._start_process(run_worker, 1, task)

    def _start_process(self, function: Callable[..., None], count: int, *task: Task) -> BaseProcess | None:
        """Add to the pool a process that is called with `count` pipes, one for each worker, and any `task`."""
        ours, theirs = zip(*(multiprocessing.Pipe() for _ in range(count)), strict=True)
        try:
            process = child.start(f"{__name__}.{function.__name__}", *theirs, *task)
        except OSError as error:
            logger.warning("A worker can't be started: %s", error)
            return None
        finally:
            for pipe in theirs:
                pipe.close()
        for pipe in ours:
            self.pool.append(new := Worker(process, pipe, *task))
            if task:  # In case it hangs while it loads.
                new.timer.set(Conf.TIMEOUT)
            _start_thread(new.listen, self.result_queue.put, Worker.retire if task else self._on_free)
        return process

    def _on_free(self, free: Worker) -> None:
        self._free.put(free)
        if self._had_no_room:
            _enqueued.set()

    def _has_room(self) -> bool:
        tasks = [each.task for each in self.pool]
        short = sum(task.get("group") != HOST_QUEUE for task in tasks if task)
        self._had_no_room = short >= settings.SHORT_TASK_WORKERS
        return not self._had_no_room


def set_time_zone(name: str) -> None:
    """Set the zone in which django-q2 reads every cron line."""
    Conf.TIME_ZONE = name


def get_time_zone() -> str:
    return Conf.TIME_ZONE


def fire_due_schedules() -> None:
    """Queue the tasks that are due. The scheduler locks the rows that it fires, so of several hosts only one does."""
    scheduler()


def _start_thread(target: Callable[..., None], *args: object) -> Thread:
    def run() -> None:
        try:
            target(*args)
        except Exception:
            logger.exception("The cluster's %s failed", target.__name__)
        finally:
            connection.close()

    thread = Thread(target=run, name=target.__name__, daemon=True)
    thread.start()
    return thread
