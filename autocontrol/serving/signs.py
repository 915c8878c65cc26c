"""Files by which the processes of one host signal to each other. They work while the database is away."""

from pathlib import Path

import psutil
from django.conf import settings
from filelock import FileLock, Timeout

FOLDER: Path = settings.DATA_DIR / "run"
STOP = FOLDER / "stop"
CANARY = FOLDER / "canary"
# The system releases these locks when their holder dies, however it dies.
SERVING = FOLDER / "serve.lock"
WORKING = FOLDER / "work.lock"


def is_held(lock: Path) -> bool:
    try:
        with FileLock(lock, timeout=0):
            return False
    except Timeout:
        return True


def busy(pid: int) -> Path:
    """Exists while that worker runs a short task."""
    return FOLDER / f"busy.{pid}"


def count_busy() -> int:
    return sum(psutil.pid_exists(int(sign.suffix[1:])) for sign in FOLDER.glob("busy.*"))


def clear() -> None:
    for sign in [STOP, CANARY, *FOLDER.glob("busy.*")]:
        sign.unlink(missing_ok=True)
