"""Make requests to the adb server on this host: list, track, connect and disconnect phones."""

import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from core.phrases import phrase
from core.worker import timeouts
from devices.driver.errors import Refused, Unreachable, unauthorized, unreachable
from devices.driver.transport import Broken, Rejected, Stream, never_stop, no_server, open_stream

if TYPE_CHECKING:
    from devices.driver.adbutils_client import Client

HOST_SECONDS = 10.0
SETTLE_SECONDS = 0.05


@contextmanager
def host_stream(seconds: float = HOST_SECONDS) -> Iterator[Stream]:
    """Open a stream for one request to the user's adb server, and raise its failure as a `NotSent`."""
    try:
        with open_stream(None, seconds) as stream:
            yield stream
    except Rejected as error:
        raise Refused(phrase("adb refused: %(reason)s", reason=str(error))) from error
    except Broken as error:
        raise Unreachable(phrase("The adb server did not answer (%(reason)s).", reason=str(error))) from error


@contextmanager
def client_on(stream: Stream) -> Iterator["Client"]:
    """Yield adbutils' client for one call on a stream. Every failure is raised as `Broken`."""
    # After the stream is open: adbutils reads the port's variable as it loads, and crashes on a bad one.
    with timeouts.paused():
        from devices.driver import adbutils_client

    with adbutils_client.translated_errors():
        yield adbutils_client.Client(stream)


@contextmanager
def _host_client(stream: Stream) -> Iterator["Client"]:
    with stream, client_on(stream) as client:
        yield client
        stream.wait_for_close()


def server_version() -> int:
    with host_stream() as stream, _host_client(stream) as client:
        return client.server_version()


def is_address(serial: str) -> bool:
    """Tell whether the serial is a `host:port`, which adb can connect to."""
    return re.fullmatch(r"(\[[0-9a-fA-F:.%\w]+\]|[\w.-]{1,253}):\d{1,5}", serial, re.ASCII) is not None


def adb_devices(adb_port: int | None = None) -> dict[str, str]:
    """List each serial that adb knows, with its state: `device`, `offline`, `unauthorized` and so on."""
    try:
        with open_stream(adb_port, HOST_SECONDS) as stream:
            stream.request("host:devices")
            listing = stream.read_string()
    except Broken as error:
        raise no_server(adb_port) from error
    return _parse_device_list(listing)


def track_devices(checkpoint: Callable[[], None]) -> Iterator[dict[str, str]]:
    """Yield the device list now and at each change, until the adb server ends or `checkpoint` raises."""
    with open_stream(None, float("inf"), checkpoint) as stream:
        try:
            stream.request("host:track-devices")
            while True:
                yield _parse_device_list(stream.read_string())
        except Broken:
            return


def _parse_device_list(listing: str) -> dict[str, str]:
    # Only the tab separates: an mDNS serial may hold a space, and "no permissions" is followed by advice.
    rows = (line.partition("\t") for line in listing.splitlines())
    return {serial: re.split(r" \(|;", state)[0] for serial, _, state in rows if state}


def features(serial: str, adb_port: int | None = None) -> list[str]:
    try:
        with _host_client(open_stream(adb_port, HOST_SECONDS)) as client:
            return client.device(serial).get_features().split(",")
    except Rejected as error:
        raise unreachable(serial, str(error)) from error
    except Broken as error:
        raise no_server(adb_port) from error


def connect(
    address: str,
    adb_port: int | None = None,
    timeout: float = HOST_SECONDS,
    checkpoint: Callable[[], None] = never_stop,
    name: str = "",
) -> None:
    """Have adb connect to a phone on the network, replacing a connection that it lists as offline."""
    if not is_address(address):
        raise Unreachable(phrase("“%(address)s” is not an address such as 192.168.1.20:5555.", address=address))
    deadline = timeouts.now() + timeout
    while True:
        try:
            with _host_client(open_stream(adb_port, deadline - timeouts.now(), checkpoint)) as client:
                answer = client.connect(address).strip()
        except Broken as error:
            raise unreachable(name or address, str(error)) from error
        state = adb_devices(adb_port).get(address)
        if state == "device":
            return
        if "authenticate" in answer or state == "unauthorized":
            raise unauthorized(name or address)
        # A phone that trusts this computer passes through "authorizing" too.
        if state == "authorizing" or not answer.startswith("already connected"):
            raise unreachable(name or address, state or answer)
        # adb says that of a dead connection too, and goes on saying it for a moment after being told to drop it.
        disconnect(address, adb_port)
        checkpoint()
        time.sleep(SETTLE_SECONDS)


def disconnect(address: str, adb_port: int | None = None) -> None:
    # Given nothing, adb would drop every phone.
    if not address:
        return
    try:
        with _host_client(open_stream(adb_port, HOST_SECONDS)) as client:
            client.disconnect(address, raise_error=False)  # adb refuses if it was not connected.
    except Broken as error:
        raise no_server(adb_port) from error
