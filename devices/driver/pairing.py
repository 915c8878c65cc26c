"""Set up wireless debugging: find phones over mDNS, pair by code, and move a phone from USB to Wi-Fi."""

import re

from core.phrases import phrase
from devices.driver import adb
from devices.driver.adb_device import CALL_SECONDS, AdbDevice
from devices.driver.errors import Refused
from devices.driver.transport import Broken, never_stop

PAIR_SECONDS = 20.0


def advertised() -> list[str]:
    """List the addresses that phones offer over mDNS. There are none where adb was built without it."""
    try:
        with adb.host_stream() as stream:
            stream.request("host:mdns:services")
            listing = stream.read_string()
            stream.wait_for_close()
    except Refused:
        return []
    # adb-DCD9884F-vWgJpq<tab>_adb-tls-connect._tcp<tab>192.168.1.20:37255
    found = re.findall(r"\t_adb(?:-tls-connect)?\._tcp\.?\t(\S+)$", listing, re.MULTILINE)
    return [address for address in dict.fromkeys(found) if adb.is_address(address)]


def pair(address: str, code: str) -> None:
    """Pair by code, as from Android 11. The address is the one in the pairing dialog, which takes no connections."""
    try:
        with adb.host_stream(PAIR_SECONDS) as stream:
            stream.request(f"host:pair:{code}:{address}")
            # The text follows its length. Since late 2023, a failure has FAIL in front of both.
            answer = stream.read_until_close().removeprefix(b"FAIL")[4:].decode(errors="replace")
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
    adb_device = AdbDevice(serial, None, never_stop)
    with adb_device.open(CALL_SECONDS) as stream:
        try:
            stream.request(f"tcpip:{port}")
            stream.read(200)
        except Broken as error:
            raise adb_device.explain(error, "adb tcpip") from error
