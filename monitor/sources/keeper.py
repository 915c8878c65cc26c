"""Kill the collector and its children when standard input closes. It runs as a watchdog process.

The worker writes the collector's id there. The system closes the pipe even for a worker that ends by `kill -9`, which
can be before this process has started, or before the id is written.
"""

import os
import signal
import sys
import threading
from contextlib import suppress

import psutil

POLL_SECONDS = 0.1
MARK = "KEPT_BY_AUTOCONTROL"
"""In the collector's environment. It finds the children whose parent ended before they were noted."""


def keep(mark: str) -> None:
    pid = int(sys.stdin.readline() or 0)
    family: set[psutil.Process] = set()
    if pid:
        with suppress(psutil.Error):
            family.add(collector := psutil.Process(pid))
            worker = threading.Thread(target=sys.stdin.read)
            worker.start()
            while worker.is_alive():
                family |= _descendants(collector)
                worker.join(POLL_SECONDS)
    sys.stdin.read()
    _kill(family | _marked(mark))
    if pid and sys.platform != "win32":
        with suppress(OSError):
            os.killpg(pid, signal.SIGKILL)


def _kill(found: set[psutil.Process]) -> None:
    """Kill process trees. Each process is paused before its children are listed, so it can't start one unseen."""
    family: set[psutil.Process] = set()
    while found := found - family:
        family |= found
        for member in found:
            with suppress(psutil.Error):
                member.suspend()
        found = set().union(*map(_descendants, found))
    for member in family:
        with suppress(psutil.Error):
            member.kill()


def _descendants(process: psutil.Process) -> set[psutil.Process]:
    try:
        return set(process.children(recursive=True))
    except psutil.Error:
        return set()


def _marked(mark: str) -> set[psutil.Process]:
    return {each for each in psutil.process_iter(["environ"]) if (each.info["environ"] or {}).get(MARK) == mark}


if __name__ == "__main__":
    keep(sys.argv[1])
