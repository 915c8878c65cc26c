"""Lock files that tell which processes of this host run. The system releases one however its holder dies."""

from pathlib import Path

from django.conf import settings
from filelock import FileLock, Timeout

FOLDER: Path = settings.DATA_DIR / "run"
SERVING = FOLDER / "serve.lock"


def is_held(lock: Path) -> bool:
    try:
        with FileLock(lock, timeout=0):
            return False
    except Timeout:
        return True
