"""The adb server on this machine, spoken to over sockets that have a total deadline.

adbutils finds the adb program. Its connections are not used: they limit each read but never a whole call, sleep when
closed, and start adb on the default port when another port does not answer.
"""

import os
import re
import socket
import struct
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Self, TypeVar

from core.phrases import phrase
from core.worker import timeouts
from devices.driver.errors import AdbMissing, Unreachable, unauthorized, unreachable

DEFAULT_PORT = 5037
HOST_SECONDS = 10.0
START_SECONDS = 20.0
SLICE_SECONDS = 0.5
SETTLE_SECONDS = 0.05

T = TypeVar("T")

_NO_LINGER = struct.pack("HH" if sys.platform == "win32" else "ii", 1, 0)
_starting = threading.Lock()


class Broken(Exception):
    """A stream failed. Only the caller knows whether something had been sent, and so which error that is."""


class Rejected(Broken):
    """adb answered FAIL."""


class TimedOut(Broken):
    pass


def carry_on() -> None:
    """The checkpoint of a caller that never stops."""


class Stream:
    """One connection to the adb server. `checkpoint` is called while it is silent."""

    def __init__(self, connection: socket.socket, seconds: float, checkpoint: Callable[[], None]) -> None:
        self._socket = connection
        self.checkpoint = checkpoint
        self.allow(seconds)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def allow(self, seconds: float) -> None:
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
        """What arrives next. It is empty once the other side has closed."""
        return self._transfer(self._socket.recv, most)

    def send(self, data: bytes) -> None:
        rest = memoryview(data)
        while rest:
            rest = rest[self._transfer(self._socket.send, rest) :]

    def take(self, size: int) -> bytes:
        data = b""
        while len(data) < size:
            if not (chunk := self.read(size - len(data))):
                raise Broken("connection closed")
            data += chunk
        return data

    def take_text(self) -> str:
        length = self.take(4)
        if not re.fullmatch(rb"[0-9a-fA-F]{4}", length):
            raise Broken("not adb's protocol")
        return self.take(int(length, 16)).decode(errors="replace")

    def take_last_text(self) -> str:
        """For `connect` and `pair`, which adb answers from a thread. If both hang up at once, adb 29 can crash."""
        text = self.take_text()
        with suppress(Broken):
            self.read(1)
        return text

    def request(self, service: str) -> None:
        payload = service.encode(errors="replace")
        self.send(b"%04x%b" % (len(payload), payload))
        status = self.take(4)
        if status != b"OKAY":
            raise Rejected(self.take_text()) if status == b"FAIL" else Broken("not adb's protocol")

    def drain(self) -> tuple[bytes, bool]:
        """What has arrived so far, and whether the stream is still open. It does not wait."""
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


def open_stream(adb_port: int | None, seconds: float, checkpoint: Callable[[], None] = carry_on) -> Stream:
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
    port = os.environ.get("ANDROID_ADB_SERVER_PORT", "").strip() or str(DEFAULT_PORT)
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
    import adbutils

    try:
        # The server outlives this command, and would hold any pipe given to it open.
        subprocess.run(
            [adbutils.adb_path(), "-P", str(port), "start-server"],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            timeout=START_SECONDS,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            check=False,
        )
    except (adbutils.AdbError, OSError):
        raise AdbMissing(
            phrase(
                "adb is not installed. Debian or Ubuntu: “sudo apt install adb”. "
                "macOS: “brew install android-platform-tools”. Windows: “winget install Google.PlatformTools”. "
                "Or set ADBUTILS_ADB_PATH to the program."
            )
        ) from None
    except subprocess.TimeoutExpired:
        return None
    return _dial(port)


def is_address(serial: str) -> bool:
    """Whether the serial is a `host:port`, which adb can connect to."""
    return re.fullmatch(r"(\[[0-9a-fA-F:.%\w]+\]|[\w.-]{1,253}):\d{1,5}", serial, re.ASCII) is not None


def adb_devices(adb_port: int | None = None) -> dict[str, str]:
    """Each serial that adb knows, with adb's word for its state: `device`, `offline`, `unauthorized` and so on."""
    try:
        with open_stream(adb_port, HOST_SECONDS) as stream:
            stream.request("host:devices")
            listing = stream.take_text()
    except Broken as error:
        raise no_server(adb_port) from error
    return states_in(listing)


def states_in(listing: str) -> dict[str, str]:
    # Only the tab separates: an mDNS serial may hold a space, and "no permissions" is followed by advice.
    rows = (line.partition("\t") for line in listing.splitlines())
    return {serial: re.split(r" \(|;", state)[0] for serial, _, state in rows if state}


def features(serial: str, adb_port: int | None = None) -> list[str]:
    try:
        with open_stream(adb_port, HOST_SECONDS) as stream:
            stream.request(f"host-serial:{serial}:features")
            return stream.take_text().split(",")
    except Rejected as error:
        raise unreachable(serial, str(error)) from error
    except Broken as error:
        raise no_server(adb_port) from error


def connect(
    address: str,
    adb_port: int | None = None,
    timeout: float = HOST_SECONDS,
    checkpoint: Callable[[], None] = carry_on,
) -> None:
    """Have adb connect to a phone on the network, replacing a connection that it lists as offline."""
    if not is_address(address):
        raise Unreachable(phrase("“%(address)s” is not an address such as 192.168.1.20:5555.", address=address))
    deadline = timeouts.now() + timeout
    while True:
        try:
            with open_stream(adb_port, deadline - timeouts.now(), checkpoint) as stream:
                stream.request(f"host:connect:{address}")
                answer = stream.take_last_text().strip()
        except Broken as error:
            raise unreachable(address, str(error)) from error
        state = adb_devices(adb_port).get(address)
        if state == "device":
            return
        if "authenticate" in answer or state == "unauthorized":
            raise unauthorized(address)
        # A phone that trusts this computer passes through "authorizing" too.
        if state == "authorizing" or not answer.startswith("already connected"):
            raise unreachable(address, state or answer)
        # adb says that of a dead connection too, and goes on saying it for a moment after being told to drop it.
        disconnect(address, adb_port)
        checkpoint()
        time.sleep(SETTLE_SECONDS)


def disconnect(address: str, adb_port: int | None = None) -> None:
    # Given nothing, adb would drop every phone.
    if not address:
        return
    try:
        with open_stream(adb_port, HOST_SECONDS) as stream:
            stream.request(f"host:disconnect:{address}")
    except Rejected:
        pass  # It was not connected.
    except Broken as error:
        raise no_server(adb_port) from error
