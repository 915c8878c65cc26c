"""Simulate the files under /proc that describe the automation server, and `grep` over them."""

from __future__ import annotations

import struct
from dataclasses import replace
from fnmatch import fnmatchcase
from ipaddress import IPv6Address
from typing import TYPE_CHECKING

from simulator.shell import toybox
from simulator.shell.process import Failed, Process, program

if TYPE_CHECKING:
    from simulator.phone import Phone

SOCKETS_HEADING = "  sl  local_address rem_address   st tx_queue rx_queue tr tm->when retrnsmt   uid  timeout inode\n"


def proc_files(phone: Phone) -> dict[str, bytes]:
    """Return each file's content, by its path."""
    files = {"/proc/1/cmdline": b"init\0"}
    if server := phone.server:
        files[f"/proc/{server.pid}/cmdline"] = server.command_line.replace(" ", "\0").encode() + b"\0"
    if phone.server_flaw != "hides_sockets":
        rows = [_listener(server.address, server.port)] if server and server.listening else []
        files["/proc/net/tcp"] = SOCKETS_HEADING.encode()
        files["/proc/net/tcp6"] = "".join([SOCKETS_HEADING, *rows]).encode()
    return files


def _listener(address: str, port: int) -> str:
    """Return the kernel's row for a listening socket. Java's are IPv6 ones, even for an IPv4 address."""
    packed = IPv6Address(address if ":" in address else f"::ffff:{address}").packed
    local = "".join(f"{word:08X}" for word in struct.unpack("<4I", packed))
    return f"   0: {local}:{port:04X} {0:032}:0000 0A 00000000:00000000 00:00000000 00000000  2000        0 81234 1\n"


@program("grep")
async def grep(process: Process) -> None:
    """Search /proc, expanding the wildcards that the simulated shell leaves alone. Pass any other search on."""
    wanted = [arg for arg in process.args if arg.startswith("/proc/")]
    files = proc_files(process.phone)
    if not (paths := [path for path in files if any(fnmatchcase(path, each) for each in wanted)]):
        await toybox.grep(process)
        return
    args, matched = [arg for arg in process.args if arg not in wanted], False
    for path in paths:
        found = bytearray()
        try:
            await toybox.grep(replace(process, args=args, stdin=files[path], stdout=found.extend))
        except Failed:
            continue
        matched = True
        process.stdout(f"{path}\n".encode() if "l" in process.flags else bytes(found))
    if not matched:
        raise Failed
