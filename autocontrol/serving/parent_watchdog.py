"""Ends a process when one above it has died, even by `kill -9`, so that no orphan goes on touching phones."""

import os
import threading
import time
from contextlib import suppress

import psutil


def hold(*pids: int) -> None:
    threading.Thread(target=_exit_with, args=pids, name="lifeline", daemon=True).start()


def _exit_with(*pids: int) -> None:
    with suppress(psutil.NoSuchProcess):
        above = [psutil.Process(pid) for pid in pids]
        while all(process.is_running() and process.status() != psutil.STATUS_ZOMBIE for process in above):
            time.sleep(0.4)
    os._exit(1)
