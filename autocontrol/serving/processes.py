"""Start, restart and stop what the supervisor looks after: the web server and the cluster."""

import logging
import time
from collections.abc import Collection
from multiprocessing.process import BaseProcess

from autocontrol.serving import child, django_q_internals
from autocontrol.serving.address import Address
from core.worker import lock_files
from core.worker.services import WIND_DOWN_SECONDS

RESTART_PAUSE_SECONDS = 2

logger = logging.getLogger(__name__)


class WebServer:
    role = "web"

    def __init__(self, address: Address) -> None:
        self.address = address
        self.starts = 0
        self._process: BaseProcess | None = None
        self._not_before = 0.0

    def keep_running(self) -> None:
        if self._process and (status := self._process.exitcode) is not None:
            logger.warning("The web process ended with status %s and will start again", status)
            self._process = None
        if self._process is None and time.monotonic() >= self._not_before:
            self._not_before = time.monotonic() + RESTART_PAUSE_SECONDS
            self.starts += 1
            lock_files.starting(self.role).touch()
            self._process = child.start("autocontrol.serving.web_server.run", str(self.address))

    def stop(self) -> None:
        process, self._process = self._process, None
        if process:
            child.kill(process)


class Cluster:
    role = "cluster"

    def __init__(self, light_tasks: Collection[str]) -> None:
        self.starts = 0
        self._light_tasks = light_tasks
        self._cluster: django_q_internals.Cluster | None = None

    def keep_running(self) -> None:
        if self._cluster is None:
            lock_files.clear_markers()
            self._cluster = django_q_internals.Cluster(self._light_tasks)
            self._cluster.start()
        self.starts = self._cluster.starts

    def stop(self) -> None:
        """Let the services wind down, then kill. Short tasks are safe to cut off, and it may be frozen."""
        lock_files.STOP.touch()
        deadline = time.monotonic() + WIND_DOWN_SECONDS + 2
        while lock_files.is_held(lock_files.WORKING) and time.monotonic() < deadline:
            time.sleep(0.05)
        cluster, self._cluster = self._cluster, None
        if cluster:
            cluster.stop()


Child = WebServer | Cluster
