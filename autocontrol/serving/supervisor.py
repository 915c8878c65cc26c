"""Keep the web server and the django-q2 cluster running, and replace one that hangs."""

import logging
import signal
import threading
import time
from collections.abc import Callable, Collection
from importlib import import_module
from itertools import chain
from queue import SimpleQueue

from django.conf import settings
from django.db import Error, close_old_connections, connection
from django.urls import reverse
from django.utils import translation

from autocontrol.serving import child as child_process
from autocontrol.serving import periodic_tasks
from autocontrol.serving.address import Address
from autocontrol.serving.processes import Child, Cluster, WebServer
from autocontrol.serving.watchdogs import (
    CanaryWatchdog,
    HeartbeatWatchdog,
    StartWatchdog,
    Watchdog,
    WebWatchdog,
    WorkerWatchdog,
)
from core import clock, startup
from core.db import executor
from core.models import Worker
from core.phrases import UserError
from core.worker import lock_files, periodic, services

STOP_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGBREAK") if hasattr(signal, name)]
SCHEDULES_EVERY_SECONDS = 5
# Counted from when every process has loaded.
START_SECONDS = 120
START_ATTEMPTS = 3

logger = logging.getLogger(__name__)


class Supervisor:
    """The parent process. Its main thread handles children and signals, and leaves the database to other threads."""

    def __init__(self, address: Address | None, light_tasks: Collection[str] = ()) -> None:
        self.address = address
        self.stopping = False
        self._cluster = Cluster(light_tasks)
        self._watchdogs: dict[Child, list[Watchdog]] = {}
        if address:  # First, so that it can be forked before the cluster starts its threads.
            self._watchdogs[WebServer(address)] = [WebWatchdog(address), StartWatchdog("web")]
        watchdogs = [WorkerWatchdog(), HeartbeatWatchdog(), CanaryWatchdog(), StartWatchdog("cluster")]
        self._watchdogs[self._cluster] = watchdogs
        self._failure: Exception | None = None
        self._moves: SimpleQueue[tuple[Address, threading.Event]] = SimpleQueue()

    def run(self, on_ready: Callable[[], None]) -> None:
        """Run until stopped. `on_ready` has a thread of its own; what it raises stops all and is raised here."""
        for number in STOP_SIGNALS:
            signal.signal(number, lambda *_: self.stop())
        try:
            if child_process.can_fork():
                _preload()
            self._supervise_children()
            for watchdog in chain(*self._watchdogs.values()):
                _in_background(self._repeat, watchdog.check, watchdog.every)
            _in_background(self._repeat, periodic_tasks.fire_due, SCHEDULES_EVERY_SECONDS)
            _in_background(self._announce, on_ready)
            while not self.stopping:
                self._supervise_children()
                time.sleep(0.25)
        finally:
            self.stop()
            for child in reversed(self._watchdogs):
                child.stop()
        if self._failure:
            raise self._failure

    def stop(self) -> None:
        self.stopping = True

    def move_web(self, address: Address) -> None:
        """Have the main thread restart the web server at `address`, and wait. If that is taken, it gets loopback.

        The two must have the same `local` address, which is the one that the watchdog probes.
        """
        self._moves.put((address, moved := threading.Event()))
        moved.wait()

    def _move_web(self, address: Address, moved: threading.Event) -> None:
        web = next(child for child in self._watchdogs if isinstance(child, WebServer))
        web.stop()
        try:
            self.address = address.resolve()
        except UserError as problem:
            self.address = address.local
            logger.warning("The panel listens only on %s: %s", self.address, problem)
        web.address = self.address
        moved.set()

    def _supervise_children(self) -> None:
        if not self._moves.empty():
            self._move_web(*self._moves.get())
        for child, watchdogs in self._watchdogs.items():
            starts = child.starts
            if hung := any(watchdog.gave_up for watchdog in watchdogs):
                logger.warning("The %s process has stopped answering and will start again", child.role)
                child.stop()
            child.keep_running()
            if hung or child.starts != starts:
                self._reset_misses(child)

    def _reset_misses(self, child: Child) -> None:
        for watchdog in self._watchdogs[child]:
            watchdog.misses = 0

    def _repeat(self, function: Callable[[], None], every: float) -> None:
        failing = False
        while not self.stopping:
            try:
                close_old_connections()
                function()
                failing = False
            except Error as error:
                if not failing:
                    logger.warning("Waiting for the database: %s", error)
                failing = True
                if not executor.is_locked(error):  # A lock may be a hung worker's own.
                    self._reset_misses(self._cluster)
                connection.close()
            except Exception:
                logger.exception("The supervisor failed at %s", function.__qualname__)
            time.sleep(every)

    def _announce(self, on_ready: Callable[[], None]) -> None:
        try:
            self._wait_for(_a_worker_is_alive)
            if self.address:
                # Until our own web server has the port, another program may be the one that answers.
                self._wait_for(lambda: not lock_files.is_starting("web"))
                self._wait_for(self.address.shows_login_page)
            connection.close()
            if not self.stopping:
                on_ready()
        except Exception as error:
            self._failure = None if self.stopping else error
            self.stop()

    def _wait_for(self, condition: Callable[[], bool]) -> None:
        deadline = time.monotonic() + START_SECONDS
        while not self.stopping and not condition():
            if any(lock_files.is_starting(child.role) for child in self._watchdogs):
                deadline = time.monotonic() + START_SECONDS
            if time.monotonic() > deadline or any(child.starts > START_ATTEMPTS for child in self._watchdogs):
                raise child_process.could_not_start()
            time.sleep(0.1)


def _preload() -> None:
    """Load once, here, what several forked children would each load for themselves."""
    with translation.override(settings.LANGUAGE_CODE), startup.loading():
        services.load()
        periodic.discover()
        import_module("adbutils")
        reverse("admin:index")  # The first call compiles every URL pattern.


def _a_worker_is_alive() -> bool:
    workers = Worker.objects.alive(clock.now()).filter(host=settings.HOST_NAME)
    return any(map(services.find_process, workers)) and lock_files.is_held(lock_files.WORKING)


def _in_background(target: Callable[..., None], *args: object) -> None:
    threading.Thread(target=target, args=args, daemon=True).start()
