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


class _Client(adbutils.AdbClient):
    def __init__(self, stream: Stream) -> None:
        super().__init__()
        self._stream = stream

    def make_connection(self, timeout: float | None = None) -> _Connection:
        return _Connection(self._stream)


class _Device(adbutils.AdbDevice):
    def __init__(self, client: _Client, serial: str) -> None:
        super().__init__(client, serial)
        self._connection = client.make_connection()

    def open_transport(self, command: str | None = None, timeout: float | None = None) -> _Connection:
        return self._connection


@contextmanager
def client(stream: Stream) -> Iterator[adbutils.AdbClient]:
    """Yield a client for one request to the adb server. Every failure is raised as `Broken`."""
    try:
        yield _Client(stream)
    except adbutils.AdbError as error:
        raise Rejected(error.args[0]) from error
    except ValueError as error:
        raise Broken("not adb's protocol") from error


@contextmanager
def device(stream: Stream, serial: str) -> Iterator[adbutils.AdbDevice]:
    """Yield a device for one call, on a stream from `AdbDevice.open`. Every failure is raised as `Broken`."""
    with client(stream) as adb_client:
        yield _Device(adb_client, serial)
