"""Speak adbd's protocol on a TCP port, for a real adb server to connect to."""

from __future__ import annotations

import asyncio
import itertools
import os
import struct
from collections import deque
from contextlib import suppress
from typing import TYPE_CHECKING

from simulator.adb import services
from simulator.adb.streams import Stream

if TYPE_CHECKING:
    from simulator.phone import Phone

HEADER = struct.Struct("<4s5I")
VERSION, MAX_PAYLOAD, OLD_MAX_PAYLOAD = 0x01000001, 256 * 1024, 4096
AUTH_TOKEN, AUTH_PUBLIC_KEY = 1, 3


class Adbd:
    def __init__(self, phone: Phone) -> None:
        self.address: str | None = None
        self.connections: set[AdbConnection] = set()
        self._phone = phone
        self._listener: asyncio.Server | None = None

    async def listen(self, host: str, port: int) -> str:
        self.unlisten()
        self._listener = await asyncio.start_server(self._accept, host, port)
        self._phone.ip = host
        self.address = f"{host}:{self._listener.sockets[0].getsockname()[1]}"
        self._phone.world.devices_changed()
        return self.address

    def unlisten(self) -> None:
        if self._listener:
            self._listener.close()
            self._listener = self.address = None
            self._phone.cut(usb=False)

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        # A phone with no link keeps its port, so that nothing else takes it, and hangs up on every caller.
        if self._phone.link_up:
            self._phone.world.spawn(AdbConnection(self._phone, writer).serve(reader))
        else:
            writer.close()


class AdbConnection:
    """One connection from an adb server, which carries many streams."""

    def __init__(self, phone: Phone, writer: asyncio.StreamWriter) -> None:
        self.channels: dict[int, Channel] = {}
        self.max_payload = MAX_PAYLOAD
        self._phone, self._writer = phone, writer
        self._ids = itertools.count(1)
        self._greeted = self._online = False
        self._on_the_way: deque[bytes] = deque()

    def send(self, command: bytes, first: int, second: int, payload: bytes = b"") -> None:
        checksum = 0 if self._online else sum(payload)
        magic = int.from_bytes(command, "little") ^ 0xFFFFFFFF
        self._on_the_way.append(HEADER.pack(command, first, second, len(payload), checksum, magic) + payload)
        # The whole of a round trip is spent on the way back.
        if delay := self._phone.costs.round_trip:
            asyncio.get_running_loop().call_later(delay, self._deliver)
        else:
            self._deliver()

    def _deliver(self) -> None:
        packet = self._on_the_way.popleft()
        if not self._writer.is_closing():
            self._writer.write(packet)

    def close(self) -> None:
        self._writer.transport.abort()

    async def serve(self, reader: asyncio.StreamReader) -> None:
        self._phone.adbd.connections.add(self)
        try:
            with suppress(ConnectionError, asyncio.IncompleteReadError):
                while True:
                    command, first, second, length, _, magic = HEADER.unpack(await reader.readexactly(HEADER.size))
                    if magic != int.from_bytes(command, "little") ^ 0xFFFFFFFF:
                        return
                    payload = await reader.readexactly(length)
                    await self._phone.thawed.wait()
                    if self._writer.is_closing():
                        return
                    self._handle(command, first, second, payload)
        finally:
            self._phone.adbd.connections.discard(self)
            self.close()
            for channel in list(self.channels.values()):
                channel.end()

    def admit(self) -> None:
        if self._greeted and not self._online:
            names = ("ro.product.name", "ro.product.model", "ro.product.device")
            banner = "".join(f"{name}={self._phone.properties.get(name, '')};" for name in names)
            banner += f"features={services.features(self._phone)}"
            self.send(b"CNXN", VERSION, self.max_payload, f"device::{banner}".encode())
            self._online = True

    def _handle(self, command: bytes, first: int, second: int, payload: bytes) -> None:
        if command == b"CNXN":
            self._greeted, self._online = True, False
            self.max_payload = min(second, OLD_MAX_PAYLOAD if self._phone.has_old_adbd else MAX_PAYLOAD)
        if not self._online:
            if self._phone.authorized:
                self.admit()
            elif command == b"CNXN" or (command == b"AUTH" and first != AUTH_PUBLIC_KEY):
                self.send(b"AUTH", AUTH_TOKEN, 0, os.urandom(20))
        elif command == b"OPEN":
            self._open(first, payload.rstrip(b"\0").decode(errors="replace"))
        elif channel := self.channels.get(second):
            if command == b"WRTE":
                channel.reader.feed_data(payload)
                self.send(b"OKAY", second, first)
            elif command == b"OKAY":
                channel.acknowledged()
            elif command == b"CLSE":
                channel.end()

    def _open(self, theirs: int, name: str) -> None:
        if not (service := services.find(self._phone, name)):
            self.send(b"CLSE", 0, theirs)
            return
        ours = next(self._ids)
        channel = self.channels[ours] = Channel(self, ours, theirs)
        self.send(b"OKAY", ours, theirs)
        stream = Stream(channel.reader, channel.write, channel.close, over_network=True)
        self._phone.world.spawn(services.run(self._phone, service, stream))


class Channel:
    """One stream of a connection. Each write waits for the other side to acknowledge the last."""

    def __init__(self, connection: AdbConnection, ours: int, theirs: int) -> None:
        self.reader = asyncio.StreamReader()
        self._connection, self._ours, self._theirs = connection, ours, theirs
        self._unsent = bytearray()
        self._waiting = self._closing = False

    def write(self, data: bytes) -> None:
        if not self._closing:
            self._unsent += data
            self._flush()

    def close(self) -> None:
        self._closing = True
        self._flush()

    def acknowledged(self) -> None:
        self._waiting = False
        self._flush()

    def end(self) -> None:
        del self._connection.channels[self._ours]
        self._connection.send(b"CLSE", self._ours, self._theirs)
        self._closing = True
        self.reader.feed_eof()

    def _flush(self) -> None:
        if self._ours not in self._connection.channels:
            return
        if self._unsent and not self._waiting:
            self._connection.send(
                b"WRTE", self._ours, self._theirs, bytes(self._unsent[: self._connection.max_payload])
            )
            del self._unsent[: self._connection.max_payload]
            self._waiting = True
        if self._closing and not self._unsent:
            self.end()
