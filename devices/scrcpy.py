"""Open scrcpy's window on a phone's host, and close it when the person's reservation ends."""

import os
import shutil
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from typing import NamedTuple

from django.conf import settings

from core.access.actors import current_actor
from core.db import executor
from core.phrases import UserError, phrase
from core.worker.services import WorkerContext
from devices.driver.transport import adb_path
from devices.models import Device, Host, Lease

# It gives up at once when it finds no display or no phone.
START_SECONDS = 2.0
STOP_SECONDS = 3.0
CHECK_SECONDS = 0.5


class _Window(NamedTuple):
    device_id: int
    person: str
    process: subprocess.Popen[bytes]


_windows: list[_Window] = []
_lock = threading.Lock()


def find_program() -> str | None:
    """Return scrcpy's path, if it is installed and this process has a desktop to show it on."""
    has_desktop = sys.platform != "linux" or os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
    return shutil.which("scrcpy") if has_desktop else None


def capable_hosts() -> set[str]:
    return set(Host.objects.filter(has_scrcpy=True).values_list("name", flat=True))


def open_window(device: Device) -> None:
    """Start scrcpy for a phone of this host that the current actor has reserved."""
    person = current_actor().name
    if not (program := find_program()):
        raise UserError(phrase("%(host)s has no scrcpy, or no desktop to show it on.", host=settings.HOST_NAME))
    if not device.is_reserved_by(person):
        raise UserError(phrase("Reserve the phone first, so that no job starts while you use it."))
    if device.may_show_secret:
        raise UserError(phrase("A secret may be on its screen, and scrcpy would show it. Press Home first."))
    with _lock:
        if any(each[:2] == (device.pk, person) and each.process.poll() is None for each in _windows):
            return
    with tempfile.TemporaryFile() as output:
        try:
            process = subprocess.Popen(
                [program, f"--serial={device.serial}", f"--window-title={device}"],
                # The adb that comes with scrcpy would restart a server of another version, and cut off every run.
                env=os.environ | {"ADB": adb_path()},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        except OSError as error:
            raise UserError(phrase("scrcpy did not start: %(reason)s", reason=error)) from error
        with _lock:
            _windows.append(_Window(device.pk, person, process))
        with suppress(subprocess.TimeoutExpired):
            process.wait(START_SECONDS)
            output.seek(0)
            said = output.read().decode(errors="replace").strip()[-300:]
            raise UserError(phrase("scrcpy did not start: %(reason)s", reason=said))


def close_unreserved(worker_context: WorkerContext) -> None:
    """Close each window whose phone is no longer its person's, and all of them when the worker stops."""
    try:
        while not worker_context.ending.wait(CHECK_SECONDS):
            for window in list(_windows):
                if window.process.poll() is not None or not executor.call(_may_stay, window):
                    _close(window)
    finally:
        for window in list(_windows):
            _close(window)


def _may_stay(window: _Window) -> bool:
    # A run that had lent its phone to the person takes it back, whatever is reserved.
    is_in_a_run = Lease.objects.of_runs().filter(device=window.device_id).exists()
    return not is_in_a_run and Device.objects.reserved().filter(pk=window.device_id, reserved_by=window.person).exists()


def _close(window: _Window) -> None:
    window.process.terminate()
    try:
        window.process.wait(STOP_SECONDS)
    except subprocess.TimeoutExpired:
        window.process.kill()
        window.process.wait()
    with _lock:
        _windows.remove(window)
