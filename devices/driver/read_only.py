"""Read from a phone without disturbing whoever is using it."""

import base64
import io
from collections.abc import Callable, Sequence
from typing import Any

from core.phrases import phrase
from devices.driver import automation_server, rpc
from devices.driver.adb_device import CALL_SECONDS, AdbDevice, program_of
from devices.driver.commands import Line, batch, split_batch
from devices.driver.errors import Refused, Unreachable
from devices.driver.transport import Broken, TimedOut, never_stop

JPEG_QUALITY = 70


class Unresponsive(Unreachable):
    """A phone that adb lists, and that does not answer."""


class ReadOnlyDevice:
    """A phone's read-only view, which needs no lease. It never starts or stops the automation server."""

    def __init__(self, serial: str, checkpoint: Callable[[], None] = never_stop, name: str | None = None) -> None:
        self._adb_device = AdbDevice(serial, None, checkpoint, name)
        self.serial, self.name = serial, self._adb_device.name

    def read(self, commands: Sequence[Line], seconds: float = CALL_SECONDS, *, reconnect: bool = True) -> list[str]:
        """Run commands that only read in one shell call, and return what each printed."""
        try:
            output = self._adb_device.query_once(batch(commands), seconds, reconnect=reconnect).output
        except TimedOut as error:
            raise Unresponsive(
                phrase(
                    "adb lists phone %(serial)s, but it does not answer. Plug it in again or check its Wi-Fi; "
                    "if that does not help, hold its power button to restart it.",
                    serial=self.name,
                )
            ) from error
        except Broken as error:
            raise self._adb_device.explain(error, program_of(commands[0])) from error
        return split_batch(output, len(commands))

    def screenshot(self, longest_side: int = 0) -> bytes:
        """Take a JPEG no larger than `longest_side`. It is quicker while the automation server is running."""
        encoded = self._ask_running_server("takeScreenshot", 1, JPEG_QUALITY)
        if encoded and not longest_side:
            return base64.b64decode(encoded)
        taken = base64.b64decode(encoded) if encoded else self._adb_device.screencap()
        return to_jpeg(taken, self.name, JPEG_QUALITY, longest_side)

    def hierarchy(self) -> str | None:
        """Dump the screen as XML. None unless the automation server is running, as it is during a run."""
        return self._ask_running_server("dumpWindowHierarchy", False, 50)

    def _ask_running_server(self, method: str, *params: object) -> Any:
        with self._adb_device.open(CALL_SECONDS) as stream:
            try:
                stream.request(f"tcp:{automation_server.PORT}")
                return rpc.exchange(stream, rpc.encode((method, params)), 1)[0]
            except (Broken, rpc.RemoteError):
                return None


def to_jpeg(screenshot: bytes, serial: str, quality: int, longest_side: int = 0) -> bytes:
    from PIL import Image

    jpeg = io.BytesIO()
    try:
        picture = Image.open(io.BytesIO(screenshot), formats=["PNG", "JPEG"])
        if longest_side:
            picture.thumbnail((longest_side, longest_side))
        picture.convert("RGB").save(jpeg, "JPEG", quality=quality)
    except OSError as error:
        raise Refused(
            phrase("Phone %(serial)s gave no screenshot. The app in front may forbid them.", serial=serial)
        ) from error
    return jpeg.getvalue()
