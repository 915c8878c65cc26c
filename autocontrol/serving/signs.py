"""Files by which the processes of one host signal to each other. They work while the database is away."""

from pathlib import Path

import psutil

from core.worker.lock_files import FOLDER
from core.worker.lock_files import SERVING as SERVING
from core.worker.lock_files import is_held as is_held

STOP = FOLDER / "stop"
CANARY = FOLDER / "canary"
# The worker touches it every second, whether or not it can reach the database.
PULSE = FOLDER / "pulse"
WORKING = FOLDER / "work.lock"


def starting(role: str, part: str = "main") -> Path:
    """Return the file that exists while a process of the `web` or `cluster` role is loading."""
    return FOLDER / f"starting.{role}.{part}"


def is_starting(role: str) -> bool:
    return any(FOLDER.glob(starting(role, "*").name))


def busy(pid: int) -> Path:
    """Exists while that worker runs a short task."""
    return FOLDER / f"busy.{pid}"


def count_busy() -> int:
    return sum(psutil.pid_exists(int(sign.suffix[1:])) for sign in FOLDER.glob("busy.*"))


def clear() -> None:
    for sign in [STOP, CANARY, *FOLDER.glob("busy.*"), *FOLDER.glob(starting("cluster", "*").name)]:
        sign.unlink(missing_ok=True)
