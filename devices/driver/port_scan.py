"""Scan for adbd's port. Each address is greeted as adb would, and dropped before any prompt can show."""

import socket
import struct
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor

from devices.driver.transport import Broken, Stream, never_stop

AT_ONCE = 128
# A phone whose Wi-Fi is saving power can take most of a second to answer.
ANSWER_SECONDS = 1.0

_HEADER = struct.Struct("<4s5I")
_BANNER = b"host::\0"
# Ready, wanting a key, and wanting TLS.
_ANSWERS = (b"CNXN", b"AUTH", b"STLS")


def _magic(command: bytes) -> int:
    return int.from_bytes(command, "little") ^ 0xFFFFFFFF


_GREETING = _HEADER.pack(b"CNXN", 0x01000001, 256 * 1024, len(_BANNER), sum(_BANNER), _magic(b"CNXN")) + _BANNER


def scan_port(hosts: Iterable[str], port: int, stopping: Callable[[], bool] = lambda: False) -> list[str]:
    """Return the `IP:port` of each host that speaks adbd's protocol on a port."""
    hosts = list(hosts)
    with ThreadPoolExecutor(AT_ONCE, thread_name_prefix="port-scan") as threads:
        answers = threads.map(lambda host: not stopping() and _is_adbd(host, port), hosts)
        return [f"{host}:{port}" for host, answered in zip(hosts, answers, strict=True) if answered]


def _is_adbd(host: str, port: int) -> bool:
    try:
        with socket.socket() as connection:
            connection.settimeout(ANSWER_SECONDS)
            connection.connect((host, port))
            stream = Stream(connection, ANSWER_SECONDS, never_stop)
            stream.send(_GREETING)
            command, *_, magic = _HEADER.unpack(stream.read_exactly(_HEADER.size))
    except (OSError, Broken):
        return False
    return command in _ANSWERS and magic == _magic(command)
