"""Describe the running `serve` to the panel and to other commands, and let them ask it to stop."""

import json
import os
import time
from dataclasses import asdict, dataclass, field

import psutil
from django.conf import settings
from filelock import FileLock

from autocontrol import __version__, environment
from autocontrol.serving.address import Address
from core.phrases import UserError, phrase
from core.worker import lock_files

RECORD = lock_files.FOLDER / "serve.json"
STOP_REQUEST = lock_files.FOLDER / "stop-serving"
STOP_SECONDS = 120
# Each use makes its own FileLock: the web server is forked, and filelock refuses one that a process has inherited.
RECORD_LOCK = lock_files.FOLDER / "serve.json.lock"


class AlreadyRunning(UserError):
    """The error for a second `serve` on one data folder."""


@dataclass
class Server:
    """One `serve`. A later release reads this record to take over from it, so a field is never renamed."""

    # As given: HOST:PORT, AUTOMATIC, or None for no web server.
    bind: str | None
    # Where the web server listens now.
    listening: str = ""
    is_ready: bool = False
    sharing_failed: bool = False
    pid: int = field(default_factory=os.getpid)
    program: str = str(settings.BASE_DIR)
    version: str = __version__
    # The names of the variables that it was given, other than by a `.env` file.
    variables: list[str] = field(default_factory=environment.given_names)

    @property
    def address(self) -> Address | None:
        return Address.parse(self.listening) if self.listening else None

    @property
    def url(self) -> str:
        """Return the panel's address for a browser on this computer. It is empty with no web server."""
        if not self.address:
            return ""
        return settings.PUBLIC_URL if settings.BEHIND_HTTPS else f"http://{self.address.local}"

    @property
    def is_this_copy(self) -> bool:
        return (self.program, self.version) == (str(settings.BASE_DIR), __version__)

    def save(self) -> None:
        with FileLock(RECORD_LOCK):
            RECORD.write_text(json.dumps(asdict(self)), encoding="utf-8")


def find() -> Server | None:
    """Return the `serve` that runs with this data folder, if one does."""
    try:
        with FileLock(RECORD_LOCK):
            stored = json.loads(RECORD.read_text(encoding="utf-8"))
    except (FileNotFoundError, ValueError):  # A power cut may leave it empty.
        return None
    server = Server(**{name: value for name, value in stored.items() if name in Server.__annotations__})
    return server if psutil.pid_exists(server.pid) and lock_files.is_held(lock_files.SERVING) else None


def wait_until_ready() -> Server | None:
    """Return the running `serve` once its panel answers and it is not about to stop, or None once there is none."""
    while (server := find()) and (not server.is_ready or STOP_REQUEST.exists()):
        time.sleep(0.2)
    return server


def request_stop() -> None:
    STOP_REQUEST.touch()


def stop() -> bool:
    """Stop `serve` as Ctrl-C would, and wait for it. Return whether it was running."""
    if not lock_files.is_held(lock_files.SERVING):
        return False
    if server := find():
        request_stop()
        deadline = time.monotonic() + STOP_SECONDS
        while time.monotonic() < deadline:
            if not lock_files.is_held(lock_files.SERVING) or not psutil.pid_exists(server.pid):
                return True
            time.sleep(0.2)
    raise UserError(phrase("AutoControl did not stop. Press Ctrl-C in its window, or stop the service that runs it."))
