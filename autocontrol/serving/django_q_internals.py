"""Adapt django-q2 where it has no setting or hook. No other module uses its internals.

requirements/base.txt pins its version for this module's sake. Before raising the pin, compare `ORM`, `Sentinel`,
`worker` and `scheduler` with the new ones, and run tests/autocontrol/test_serve.py. What needs them:

- `Broker` delivers a task at most once, and gives each host a queue of its own beside the site's.
- `Cluster` runs the guard, the pusher and the monitor as threads, and has spare workers only while tasks wait.
  Each process less saves 50 MB where processes are spawned.
- `WorkerProcess` gives each worker a pipe. With the stock shared queue, killing an idle worker freezes the others.
- `set_time_zone` and `fire_due_schedules` let cron lines follow the site's zone, which changes while it runs.
"""

import logging
import multiprocessing
import signal
import threading
import time
import uuid
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from itertools import takewhile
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
from core.worker import lock_files

Task = dict[str, Any]

HOST_QUEUE = f"host:{settings.HOST_NAME}"
# How long a task waits for a free worker before a spare one is started.
SPARE_AFTER_SECONDS = 5
# A free worker that takes longer to accept a task is paused or frozen.
ACCEPT_SECONDS = 12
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


class WorkerProcess:
    """A worker as the cluster sees it. It has what the guard asks of a process."""

    def __init__(self) -> None:
        self._pipe, theirs = multiprocessing.Pipe()
        with theirs:
            self._process = child.start(f"{__name__}.run_worker", theirs)
        self.name, self.pid, self.is_alive = self._process.name, self._process.pid, self._process.is_alive
        self.timer = Timer()
        self.task: Task | None = None
        self.is_loading = True
        self._accepted: SimpleQueue[bool] = SimpleQueue()
        self._marker = lock_files.starting("cluster", self.name)
        self._marker.touch()

    @property
    def is_free(self) -> bool:
        return not self.is_loading and self.task is None

    def offer(self, task: Task) -> bool:
        """Hand over a task. Return False if the worker ended before it accepted, and so has not begun it."""
        self.task = task
        self.timer.set(ACCEPT_SECONDS)
        with suppress(OSError):
            self._pipe.send(task)
        return self._accepted.get()

    def retire(self) -> None:
        self.timer.set(RECYCLED)
        self._pipe.send(STOP)

    def terminate(self) -> None:
        child.kill(self._process)

    def listen(self, on_result: Callable[[Task], None], on_free: Callable[["WorkerProcess"], None]) -> None:
        """Pass on what the worker says, until it ends."""
        has_accepted = False
        try:
            while True:
                said = self._pipe.recv()
                if isinstance(said, dict):
                    on_result(said)
                elif said == FREE:
                    self.finish_loading()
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
            self.finish_loading()

    def finish_loading(self) -> None:
        if self.is_loading:
            self.is_loading = False
            self._marker.unlink(missing_ok=True)


class WorkerEnd:
    """The worker's end of its pipe, which serves django-q2's `worker` as task queue, result queue and timer."""

    def __init__(self, pipe: Any) -> None:
        self._pipe = pipe
        self._value: float = NO_LIMIT

    def get(self) -> Task | str:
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


def run_worker(pipe: Any) -> None:
    end = WorkerEnd(pipe)
    with suppress(EOFError, ConnectionError):  # `serve` has died.
        worker(end, end, end, Conf.TIMEOUT)


class Thread(threading.Thread):
    """A part of the cluster that django-q2 takes for a process."""

    pid = None


class Cluster(Sentinel):
    """A cluster whose guard, pusher and monitor are threads of the calling process."""

    pool: list[WorkerProcess]

    def __init__(self) -> None:
        handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
        super().__init__(threading.Event(), threading.Event(), uuid.uuid4(), start=False)
        for number, handler in handlers.items():
            signal.signal(number, handler)
        self.broker.has_room = self._has_room
        self.event_out = self.stop_event
        self.task_queue: SimpleQueue[Task] = SimpleQueue()  # It stays empty: the pusher calls `put`.
        self.result_queue: SimpleQueue[Task | str] = SimpleQueue()
        self._free: SimpleQueue[WorkerProcess] = SimpleQueue()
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
            for process in list(self.pool):
                process.terminate()

    def spawn_monitor(self) -> Thread:
        return _start_thread(monitor, self.result_queue, self.broker)

    def spawn_pusher(self) -> Thread:
        return _start_thread(pusher, self, self.event_out, self.broker)

    def spawn_worker(self, spares: int = 0) -> None:
        """Fill the pool up to its usual size, or add spare workers."""
        with self._pool_lock:
            if self.stop_event.is_set():
                return
            new: list[WorkerProcess] = []
            try:
                for _ in range(max(self.pool_size - len(self.pool), spares)):
                    new.append(WorkerProcess())
            except OSError as error:  # The next task that waits tries again.
                logger.warning("A worker can't be started: %s", error)
            self.pool.extend(new)
            for process in new:  # Only now, since a process with threads can't fork.
                _start_thread(process.listen, self.result_queue.put, self._on_free)

    def reincarnate(self, process: WorkerProcess | Thread) -> None:
        if not self.stop_event.is_set():
            super().reincarnate(process)
        if isinstance(process, WorkerProcess):  # On Windows, one that dies before it takes its pipe leaves that open.
            process.finish_loading()

    def put(self, task: Task) -> None:
        """Hand a task to a free worker, for the pusher."""
        while not self.stop_event.is_set():
            try:
                if self._free.get(timeout=SPARE_AFTER_SECONDS).offer(task):
                    return
            except Empty:
                # Beside the short tasks, one worker runs the host's services and one takes the canary.
                if len(self.pool) < settings.SHORT_TASK_WORKERS + 2 and not any(each.is_loading for each in self.pool):
                    self.spawn_worker(spares=1)

    def _on_free(self, process: WorkerProcess) -> None:
        pool = list(self.pool)
        older = takewhile(lambda each: each is not process, pool)
        if len(pool) > self.pool_size and any(each.is_free for each in older):
            process.retire()
        else:
            self._free.put(process)
        if self._had_no_room:
            _enqueued.set()

    def _has_room(self) -> bool:
        tasks = [process.task for process in self.pool]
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
