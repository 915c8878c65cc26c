"""Signal between the processes of one host with lock files and marker files, which work while the database is away.

The system releases a lock however its holder dies.
"""

from pathlib import Path

from django.conf import settings
from filelock import FileLock, Timeout

FOLDER: Path = settings.DATA_DIR / "run"
SERVING = FOLDER / "serve.lock"
WORKING = FOLDER / "work.lock"
STOP = FOLDER / "stop"
CANARY = FOLDER / "canary"
# The worker touches it every second, whether or not it can reach the database.
PULSE = FOLDER / "pulse"


def is_held(lock: Path) -> bool:
    try:
        with FileLock(lock, timeout=0):
            return False
    except Timeout:
        return True


def starting(role: str) -> Path:
    """Return the file that exists while the process of the `web` or `cluster` role is loading."""
    return FOLDER / f"starting.{role}"


def is_starting(role: str) -> bool:
    return starting(role).exists()


def clear_markers() -> None:
    for marker in [STOP, CANARY, starting("cluster")]:
        marker.unlink(missing_ok=True)
