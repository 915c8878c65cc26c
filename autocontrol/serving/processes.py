"""Start, restart and stop the supervisor's child processes."""

import logging
import os
import subprocess
import sys
import time
from contextlib import suppress

import psutil
from django.conf import settings

from core.worker import lock_files
from core.worker.services import WIND_DOWN_SECONDS

RESTART_PAUSE_SECONDS = 2

logger = logging.getLogger(__name__)


class Child:
    def __init__(self, role: str, *arguments: str) -> None:
        self.role = role
        self.starts = 0
        self.arguments = list(arguments)
        self._process: subprocess.Popen[bytes] | None = None
        self._not_before = 0.0

    def keep_running(self) -> None:
        if self._process and self._process.poll() is not None:
            logger.warning("The %s process ended with status %s and will start again", self.role, self._process.poll())
            self._process = None
        if self._process is None and time.monotonic() >= self._not_before:
            self._not_before = time.monotonic() + RESTART_PAUSE_SECONDS
            self.starts += 1
            self.start()

    def start(self) -> None:
        lock_files.starting(self.role).touch()
        self._process = subprocess.Popen(
            [sys.executable, "-m", "autocontrol.serving.child", str(os.getpid()), self.role, *self.arguments],
            cwd=settings.BASE_DIR,
            env={**os.environ, "AUTOCONTROL_DATA": str(settings.DATA_DIR)},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            # Out of reach of Ctrl-C, which is for the supervisor: it knows in what order to stop.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )

    def stop(self) -> None:
        process, self._process = self._process, None
        if process is None or process.poll() is not None:
            return
        below = psutil.Process(process.pid).children(recursive=True)
        process.kill()
        process.wait()
        for descendant in below:
            with suppress(psutil.Error):
                if not descendant.name().startswith("adb"):  # A worker may have started it, but it is the user's.
                    descendant.kill()


class Cluster(Child):
    def __init__(self) -> None:
        super().__init__("cluster")

    def start(self) -> None:
        lock_files.clear_markers()
        super().start()

    def stop(self) -> None:
        """Let the services wind down, then kill. Short tasks are safe to cut off, and it may be frozen."""
        lock_files.STOP.touch()
        deadline = time.monotonic() + WIND_DOWN_SECONDS + 2
        while lock_files.is_held(lock_files.WORKING) and time.monotonic() < deadline:
            time.sleep(0.05)
        super().stop()
