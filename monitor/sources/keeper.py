"""A process that kills the collector and its children when its standard input closes.

The worker writes the collector's id there. The system closes the pipe even for a worker that ends by `kill -9`.
"""

import os
import signal
import sys
import threading
from contextlib import suppress

import psutil

POLL_SECONDS = 0.1


def keep(pid: int) -> None:
    worker = threading.Thread(target=sys.stdin.read)
    worker.start()
    family: set[psutil.Process] = set()
    with suppress(psutil.Error):
        family.add(collector := psutil.Process(pid))
        while worker.is_alive():
            worker.join(POLL_SECONDS)
            # Noted as they come: a child whose parent has ended can't be found from it any more.
            family.update(collector.children(recursive=True))
    worker.join()
    if sys.platform != "win32":
        with suppress(OSError):
            os.killpg(pid, signal.SIGKILL)
    for member in family:
        with suppress(psutil.Error):
            member.kill()


if __name__ == "__main__" and (line := sys.stdin.readline()):
    keep(int(line))
