"""Looking at a phone without disturbing whoever is using it."""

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
    """adb lists the phone, and it does not answer."""


class ReadOnlyDevice:
    """It needs no lease: it only reads, and it never starts or stops the on-phone server."""

    def __init__(self, serial: str, checkpoint: Callable[[], None] = never_stop) -> None:
        self.serial = serial
        self._adb_device = AdbDevice(serial, None, checkpoint)

    def read(self, commands: Sequence[Line], seconds: float = CALL_SECONDS, *, reconnect: bool = True) -> list[str]:
        """Run commands that only read in one shell call, and return what each printed."""
        try:
            output = self._adb_device.query_once(batch(commands), seconds, reconnect=reconnect).output
        except TimedOut as error:
            raise Unresponsive(
                phrase(
                    "adb lists phone %(serial)s, but it does not answer. Plug it in again or check its Wi-Fi; "
                    "if that does not help, hold its power button to restart it.",
                    serial=self.serial,
                )
            ) from error
        except Broken as error:
            raise self._adb_device.explain(error, program_of(commands[0])) from error
        return split_batch(output, len(commands))

    def screenshot(self, longest_side: int = 0) -> bytes:
        """A JPEG, made no larger than `longest_side`. It is quicker while the on-phone server is running."""
        from PIL import Image

        encoded = self._ask_running_server("takeScreenshot", 1, JPEG_QUALITY)
        if encoded and not longest_side:
            return base64.b64decode(encoded)
        taken, jpeg = base64.b64decode(encoded) if encoded else self._adb_device.screencap(), io.BytesIO()
        try:
            picture = Image.open(io.BytesIO(taken), formats=["PNG", "JPEG"])
            if longest_side:
                picture.thumbnail((longest_side, longest_side))
            picture.convert("RGB").save(jpeg, "JPEG", quality=JPEG_QUALITY)
        except OSError as error:
            raise Refused(
                phrase("Phone %(serial)s gave no screenshot. The app in front may forbid them.", serial=self.serial)
            ) from error
        return jpeg.getvalue()

    def hierarchy(self) -> str | None:
        """The screen as XML. None unless the on-phone server is running, as it is during a run."""
        return self._ask_running_server("dumpWindowHierarchy", False, 50)

    def _ask_running_server(self, method: str, *params: object) -> Any:
        with self._adb_device.open(CALL_SECONDS) as stream:
            try:
                stream.request(f"tcp:{automation_server.PORT}")
                return rpc.exchange(stream, rpc.encode((method, params)))[0]
            except (Broken, rpc.RemoteError):
                return None
