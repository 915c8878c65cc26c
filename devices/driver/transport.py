"""Open connections to the adb server that have a deadline for the whole call, and can be stopped while they wait.

adbutils makes the calls that are harmless to repeat, on these connections (see `adbutils_client`): read-only shell
commands, pull, connect, disconnect, features and the server's version. The rest is spoken here, because adbutils
can't do it safely:

- Actions, by shell or `tcp:`. Their caller has to act between opening the stream and sending, and to know on which
  side of that moment a failure fell: `NotSent` or `OutcomeUnknown`.
- The automation server's shell stream, which is read without blocking to learn whether the server still runs.
- The device list. adbutils splits it at spaces, which an mDNS serial may hold.
- Tracking. adbutils is silent about an empty list, and reports each change of state as a disconnection first.
- Push. adbutils drops the phone's reason for a refusal, and closes the caller's file.
- Screenshots. adbutils takes them through a terminal before Android 7, which corrupts the PNG.
- Pairing and mDNS, for which it has no call, and `tcpip:`, which restarts adbd.
"""

import os
import re
import socket
import struct
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Self, TypeVar

from core.phrases import phrase
from core.worker import timeouts
from devices.driver.errors import AdbMissing, Unreachable

DEFAULT_PORT = 5037
START_SECONDS = 20.0
SLICE_SECONDS = 0.5
MAX_OUTPUT_BYTES = 32 * 2**20

T = TypeVar("T")

_NO_LINGER = struct.pack("HH" if sys.platform == "win32" else "ii", 1, 0)
_starting = threading.Lock()


class Broken(Exception):
    """A failure of a stream. Only the caller knows whether something had been sent, and so which error that is."""


class Rejected(Broken):
    """A FAIL reply from adb."""


class TimedOut(Broken):
    pass


def never_stop() -> None:
    """Do nothing, as the checkpoint of a caller that never stops."""


class Stream:
    """One connection to the adb server. `checkpoint` is called while it is silent."""

    def __init__(self, connection: socket.socket, seconds: float, checkpoint: Callable[[], None]) -> None:
        self._socket = connection
        self.checkpoint = checkpoint
        self.set_deadline(seconds)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def set_deadline(self, seconds: float) -> None:
        self._deadline = timeouts.now() + seconds

    def _wait_at_most(self, seconds: float) -> None:
        # Setting it is a system call, and at each of those the phones' threads take turns.
        if self._socket.gettimeout() != seconds:
            self._socket.settimeout(seconds)

    def _transfer(self, operation: Callable[[Any], T], argument: Any) -> T:
        while (left := self._deadline - timeouts.now()) > 0:
            try:
                self._wait_at_most(min(left, SLICE_SECONDS))
                return operation(argument)
            except TimeoutError:
                pass
            except OSError as error:
                raise Broken(error.strerror or str(error)) from error
            self.checkpoint()
        raise TimedOut("timed out")

    def read(self, most: int) -> bytes:
        """Return the next bytes that arrive. The result is empty once the other side has closed."""
        return self._transfer(self._socket.recv, most)

    def send(self, data: bytes) -> None:
        rest = memoryview(data)
        while rest:
            rest = rest[self._transfer(self._socket.send, rest) :]

    def read_exactly(self, size: int) -> bytes:
        data = b""
        while len(data) < size:
            if not (chunk := self.read(size - len(data))):
                raise Broken("connection closed")
            data += chunk
        return data

    def read_string(self) -> str:
        length = self.read_exactly(4)
        if not re.fullmatch(rb"[0-9a-fA-F]{4}", length):
            raise Broken("not adb's protocol")
        return self.read_exactly(int(length, 16)).decode(errors="replace")

    def read_until_close(self) -> bytes:
        received = bytearray()
        while chunk := self.read(65536):
            received += chunk
            if len(received) > MAX_OUTPUT_BYTES:
                raise Broken(f"more than {MAX_OUTPUT_BYTES // 2**20} MiB of output")
        return bytes(received)

    def wait_for_close(self) -> None:
        """Let adb hang up first. It answers `connect` from a thread, and adb 29 can crash if both hang up at once."""
        with suppress(Broken):
            self.read(1)

    def request(self, service: str) -> None:
        payload = service.encode(errors="replace")
        self.send(b"%04x%b" % (len(payload), payload))
        status = self.read_exactly(4)
        if status != b"OKAY":
            raise Rejected(self.read_string()) if status == b"FAIL" else Broken("not adb's protocol")

    def drain(self) -> tuple[bytes, bool]:
        """Return what has arrived so far, and whether the stream is still open. It does not wait."""
        data = b""
        try:
            self._wait_at_most(0)
            while chunk := self._socket.recv(65536):
                data = data[-65536:] + chunk
        except BlockingIOError:
            return data, True
        except OSError:
            pass
        return data, False

    def close(self) -> None:
        self._socket.close()


def open_stream(adb_port: int | None, seconds: float, checkpoint: Callable[[], None] = never_stop) -> Stream:
    """Connect to the adb server. The user's own is started on demand; one named by `adb_port` is its owner's to run."""
    port = adb_port or _configured_port()
    connection = _dial(port)
    if connection is None and adb_port is None:
        with _starting:
            connection = _dial(port) or _start_server(port)
    if connection is None:
        raise no_server(port)
    return Stream(connection, seconds, checkpoint)


def _configured_port() -> int:
    if not (port := os.environ.get("ANDROID_ADB_SERVER_PORT", "").strip()):
        os.environ.pop("ANDROID_ADB_SERVER_PORT", None)  # adbutils can't be imported while it is set but blank.
        return DEFAULT_PORT
    if not (port.isdecimal() and 0 < int(port) < 65536):
        raise Unreachable(phrase("ANDROID_ADB_SERVER_PORT must be a port number, not “%(value)s”.", value=port))
    return int(port)


def no_server(adb_port: int | None) -> Unreachable:
    port = adb_port or _configured_port()
    return Unreachable(
        phrase("The adb server on port %(port)s does not answer. Run “adb start-server” to see why.", port=port)
    )


def _dial(port: int) -> socket.socket | None:
    connection = socket.socket()
    # Otherwise a request that follows another small write waits 40 ms for an acknowledgement.
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    # Each call is a connection. Closed politely, it would keep one of Windows' 16,384 local ports for two minutes.
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _NO_LINGER)
    connection.settimeout(3)
    if connection.connect_ex(("127.0.0.1", port)) == 0:
        return connection
    connection.close()
    return None


def _start_server(port: int) -> socket.socket | None:
    try:
        # The server outlives this command, and would hold any pipe given to it open.
        subprocess.run(
            [adb_path(), "-P", str(port), "start-server"],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            timeout=START_SECONDS,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            check=False,
        )
    except OSError:
        raise _adb_missing() from None
    except subprocess.TimeoutExpired:
        return None
    return _dial(port)


def adb_path() -> str:
    """Return the adb program that starts our server."""
    import adbutils

    try:
        return adbutils.adb_path()
    except (adbutils.AdbError, OSError):
        raise _adb_missing() from None


def _adb_missing() -> AdbMissing:
    return AdbMissing(
        phrase(
            "adb is not installed. Debian or Ubuntu: “sudo apt install adb”. "
            "macOS: “brew install android-platform-tools”. Windows: “winget install Google.PlatformTools”. "
            "Or set ADBUTILS_ADB_PATH to the program."
        )
    )
