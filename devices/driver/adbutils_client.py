"""Run adbutils' calls on a `Stream`, which gives each of them a deadline and a checkpoint.

adbutils' own connections limit each read but never a whole call, sleep when closed, and start adb on the default port
when another port does not answer. So its public `make_connection` and `open_transport` are overridden to return ours.
adbutils is slow to import: import this module where it is first needed.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import adbutils

from devices.driver.transport import Broken, Rejected, Stream

# No frame of adb's host protocol or of its sync protocol is longer.
MAX_FRAME_BYTES = 64 * 1024


class _Connection(adbutils.AdbConnection):
    """adbutils' view of a stream, which stays open until its owner closes it."""

    def __init__(self, stream: Stream) -> None:
        self._stream = stream

    @property
    def conn(self) -> Stream:
        return self._stream

    def read(self, n: int) -> bytes:
        # adbutils would return less if the connection dropped, and then report that as the phone's refusal.
        if n > MAX_FRAME_BYTES:
            raise Broken("not adb's protocol")
        return self._stream.read_exactly(n)

    def read_until_close(self, encoding: str | None = "utf-8") -> str | bytes:
        output = self._stream.read_until_close()
        return output.decode(encoding, errors="replace") if encoding else output

    def close(self) -> None:
        pass


class Client(adbutils.AdbClient):
    """A client for one call, on a stream that is already open."""

    def __init__(self, stream: Stream) -> None:
        super().__init__()
        self._stream = stream

    def make_connection(self, timeout: float | None = None) -> _Connection:
        return _Connection(self._stream)

    def selected_device(self, serial: str) -> adbutils.AdbDevice:
        """Return the device to which `AdbDevice.open` has switched the stream."""
        return _SelectedDevice(self, serial)


class _SelectedDevice(adbutils.AdbDevice):
    def __init__(self, client: Client, serial: str) -> None:
        super().__init__(client, serial)
        self._connection = client.make_connection()

    def open_transport(self, command: str | None = None, timeout: float | None = None) -> _Connection:
        return self._connection


@contextmanager
def translated_errors() -> Iterator[None]:
    try:
        yield
    except adbutils.AdbError as error:
        raise Rejected(error.args[0]) from error
    except ValueError as error:
        raise Broken("not adb's protocol") from error
