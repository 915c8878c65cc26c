"""Provide adbd's services: shell, sync, TCP ports, reboot and tcpip."""

from __future__ import annotations

import asyncio
import re
import struct
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from simulator.adb import sync
from simulator.adb.streams import Stream
from simulator.faults import NoReply
from simulator.shell.session import RUNS_INPUT, run_line

if TYPE_CHECKING:
    from simulator.phone import Phone

Service = Callable[[Stream], Awaitable[None]]
FEATURES = "shell_v2,cmd"
STDOUT, STDERR, EXIT = 1, 2, 3
# `adb install` sends the file after the command, and says how long it is.
STREAMED = re.compile(r"(?:cmd package|pm) '?install(?:-write)?'? (?:.* )?-S (\d+)(?: \d+ \S+)?(?: -)?$")


def features(phone: Phone) -> str:
    return "" if phone.has_old_adbd else FEATURES


def find(phone: Phone, name: str) -> Service | None:
    head, _, argument = name.partition(":")
    kind, *options = head.split(",")
    if kind in ("shell", "exec"):
        if phone.sdk >= 30:  # From Android 11, adbd is updated apart from the system, and recent versions log this.
            phone.logcat.add(f"adbd: adbd service requested '{name}'")
        return partial(_shell, phone, argument, "v2" in options)
    if kind == "tcp" and phone.server and phone.server.listening and argument == str(phone.server.port):
        return phone.server.serve
    if kind == "sync":
        return partial(sync.serve, phone)
    if kind == "reboot":
        return partial(_reboot, phone)
    if kind == "tcpip" and argument.isdigit():
        return partial(_tcpip, phone, int(argument))
    return None


async def run(phone: Phone, service: Service, stream: Stream) -> None:
    stream.task = asyncio.current_task()
    phone.streams.add(stream)
    try:
        with suppress(NoReply, ConnectionError, asyncio.IncompleteReadError, asyncio.LimitOverrunError):
            await service(stream)
    finally:
        phone.streams.discard(stream)
        stream.close()


async def _shell(phone: Phone, line: str, framed: bool, stream: Stream) -> None:
    def send(channel: int, data: bytes) -> None:
        if data and (framed or channel != EXIT):
            stream.write(struct.pack("<BI", channel, len(data)) + data if framed else data)

    async def hang_up() -> None:
        with suppress(ConnectionError):
            while await stream.reader.read(65536):
                pass
        stream.abort()

    size = STREAMED.match(line) or RUNS_INPUT.match(line)
    stdin = await stream.reader.readexactly(int(size[1])) if size else b""
    # adbd ends a shell, and what it started, when the stream closes.
    watcher = asyncio.create_task(hang_up())
    try:
        status = await run_line(phone, line, partial(send, STDOUT), partial(send, STDERR), stdin)
        send(EXIT, bytes([status % 256]))
    finally:
        watcher.cancel()


async def _reboot(phone: Phone, stream: Stream) -> None:
    phone.reboot()


async def _tcpip(phone: Phone, port: int, stream: Stream) -> None:
    phone.record("tcpip", text=str(port))
    with suppress(OSError):
        await phone.adbd.listen(phone.ip, port)
    stream.write(f"restarting in TCP mode port: {port}\n".encode())
