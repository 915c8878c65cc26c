"""How phones come to be attached to adb: tracking, mDNS, pairing, and the move from USB to Wi-Fi."""

import re
from collections.abc import Callable, Iterator

from core.phrases import phrase
from devices.driver import adb
from devices.driver.adb import Broken, Rejected, Stream
from devices.driver.adb_device import CALL_SECONDS, AdbDevice
from devices.driver.errors import Refused, Unreachable

PAIR_SECONDS = 20.0
FOREVER = float("inf")


def track(checkpoint: Callable[[], None]) -> Iterator[dict[str, str]]:
    """adb's list of phones, now and at each change. It ends when the adb server does, or when `checkpoint` raises."""
    with adb.open_stream(None, FOREVER, checkpoint) as stream:
        try:
            stream.request("host:track-devices")
            while True:
                yield adb.states_in(stream.take_text())
        except Broken:
            return


def server_version() -> int:
    return int(_ask("host:version"), 16)


def advertised() -> list[str]:
    """The addresses that phones offer for connecting over mDNS. There are none where adb was built without it."""
    try:
        listing = _ask("host:mdns:services")
    except Refused:
        return []
    # adb-DCD9884F-vWgJpq<tab>_adb-tls-connect._tcp<tab>192.168.1.20:37255
    found = re.findall(r"\t_adb(?:-tls-connect)?\._tcp\.?\t(\S+)$", listing, re.MULTILINE)
    return [address for address in dict.fromkeys(found) if adb.is_address(address)]


def pair(address: str, code: str) -> None:
    """Android 11's pairing by code. The address is the one in the pairing dialog, which takes no connections."""
    try:
        answer = _ask(f"host:pair:{code}:{address}", PAIR_SECONDS, _pairing_answer)
    except Refused as error:
        raise Refused(
            phrase("This adb can't pair. Install version 30 or later of Android's platform tools.")
        ) from error
    if not answer.startswith("Successfully"):
        raise Refused(
            phrase(
                "Pairing with %(address)s failed (%(reason)s). Keep the pairing dialog open on the phone, and copy "
                "the address and the code from it: both change each time.",
                address=address,
                reason=answer.strip()[:200],
            )
        )


def listen_on_network(serial: str, port: int) -> None:
    """Have a phone's adbd listen on a port until it restarts."""
    link = AdbDevice(serial, None, adb.carry_on)
    with link.open(CALL_SECONDS) as stream:
        try:
            stream.request(f"tcpip:{port}")
            stream.read(200)
        except Broken as error:
            raise link.explain(error, "adb tcpip") from error


def _pairing_answer(stream: Stream) -> str:
    """Read the text after its length, until adb hangs up. Since late 2023, a failure has FAIL in front of both."""
    reply = b"".join(iter(lambda: stream.read(1024), b""))
    return reply.removeprefix(b"FAIL")[4:].decode(errors="replace")


def _ask(service: str, seconds: float = adb.HOST_SECONDS, read: Callable[[Stream], str] = Stream.take_last_text) -> str:
    try:
        with adb.open_stream(None, seconds) as stream:
            stream.request(service)
            return read(stream)
    except Rejected as error:
        raise Refused(phrase("adb refused: %(reason)s", reason=str(error))) from error
    except Broken as error:
        raise Unreachable(phrase("The adb server did not answer (%(reason)s).", reason=str(error))) from error
