"""Speak the adb server's protocol, so that no real adb is needed."""

from __future__ import annotations

import asyncio
import itertools
import re
import struct
from collections import defaultdict
from contextlib import suppress
from typing import TYPE_CHECKING

from simulator.adb import services
from simulator.adb.streams import Stream

if TYPE_CHECKING:
    from simulator.phone import Phone
    from simulator.world import World

VERSION = 41
UNAUTHORIZED = (
    "device unauthorized.\nThis adb server's $ADB_VENDOR_KEYS is not set\n"
    "Try 'adb kill-server' if that seems wrong.\nOtherwise check for a confirmation dialog on your device."
)
ABOUT_A_DEVICE = re.compile(
    r"host(?:-serial:(?P<serial>.+)|-transport-id:(?P<id>\d+))?"
    r":(?P<question>features|get-state|get-serialno|get-devpath|reconnect|wait-for-\w+-\w+)"
)
TRANSPORT = re.compile(r"host:(?:(?:transport|tport:serial):(?P<serial>.+)|transport-id:(?P<id>\d+)|\w+[-:]any)")


class Failure(Exception):
    pass


class AdbServer:
    """An adb server. It lists plugged-in phones by serial, and others by the address that it connected to."""

    def __init__(self, world: World) -> None:
        self._world = world
        self._connected: dict[str, None] = {}
        self._ids: dict[str, int] = defaultdict(itertools.count(1).__next__)
        self._clients: set[asyncio.StreamWriter] = set()
        self._trackers: dict[asyncio.StreamWriter, tuple[bool, str]] = {}
        self._listener: asyncio.Server | None = None

    async def listen(self, port: int) -> int:
        self._listener = await asyncio.start_server(self._accept, "127.0.0.1", port, backlog=2048)
        return int(self._listener.sockets[0].getsockname()[1])

    def close(self) -> None:
        if self._listener:
            self._listener.close()
        for writer in self._clients:
            writer.close()

    def devices_changed(self) -> None:
        for writer, (long, told) in self._trackers.items():
            if (listing := self._listing(long)) != told and not writer.is_closing():
                self._trackers[writer] = long, listing
                writer.write(_sized(listing))

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._world.spawn(self._serve(reader, writer))

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._clients.add(writer)
        try:
            with suppress(ConnectionError, asyncio.IncompleteReadError):
                await self._dispatch(await _request(reader), reader, writer)
        except Failure as failure:
            writer.write(b"FAIL" + _sized(str(failure)))
        finally:
            self._clients.discard(writer)
            self._trackers.pop(writer, None)
            writer.close()

    async def _dispatch(self, request: str, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        if found := TRANSPORT.fullmatch(request):
            serial = self._serial(found)
            self._usable(serial)
            writer.write(b"OKAY" + (struct.pack("<Q", self._ids[serial]) if ":tport:" in request else b""))
            await self._open(serial, await _request(reader), reader, writer)
        elif request in ("host:track-devices", "host:track-devices-l"):
            long = request.endswith("-l")
            self._trackers[writer] = long, self._listing(long)
            writer.write(b"OKAY" + _sized(self._listing(long)))
            await reader.read()
        elif request == "host:kill":
            writer.write(b"OKAY")
            self.close()
        elif request.startswith("host:pair:"):
            answer = self._pair(*request.removeprefix("host:pair:").partition(":")[::2])
            writer.write(b"OKAY" + (b"" if answer.startswith("Successful") else b"FAIL") + _sized(answer))
        elif not (found := ABOUT_A_DEVICE.fullmatch(request)):
            writer.write(b"OKAY" + _sized(self._answer(request)))
        elif found["question"].startswith("wait-for"):
            writer.write(b"OKAY")
            wanted = found["question"].rpartition("-")[2]
            while self._state(self._serial(found)) != wanted and not reader.at_eof():
                await asyncio.sleep(0.05)
            writer.write(b"OKAY")
        else:
            writer.write(b"OKAY" + _sized(self._describe(self._serial(found), found["question"])))

    async def _open(self, serial: str, name: str, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        await self._usable(serial).thawed.wait()
        phone = self._usable(serial)
        if not (service := services.find(phone, name)):
            raise Failure("closed")

        def write(data: bytes) -> None:
            if not writer.is_closing():
                writer.write(data)

        writer.write(b"OKAY")
        await services.run(phone, service, Stream(reader, write, writer.close, over_network=serial != phone.serial))

    def _answer(self, request: str) -> str:
        command, _, argument = request.removeprefix("host:").partition(":")
        match command, argument:
            case "version", "":
                return f"{VERSION:04x}"
            case "devices" | "devices-l", "":
                return self._listing(long=command == "devices-l")
            case "host-features", "":
                return services.FEATURES
            case "connect", _:
                return self._connect(_with_port(argument))
            case "disconnect", _:
                return self._disconnect(argument and _with_port(argument))
            case "mdns", "check":
                return "mdns daemon version [Openscreen discovery 0.0.0]\n"
            case "mdns", "services":
                return "".join(_advertisement(phone) for phone in self._world.phones if phone.mdns and phone.link_up)
        raise Failure("unknown host service")

    def _describe(self, serial: str, question: str) -> str:
        if question == "reconnect" and (phone := self._phone(serial)):
            phone.cut()
            return f"reconnecting {serial} [{self._state(serial)}]\n"
        features = services.features(self._usable(serial))
        path = "unknown" if ":" in serial else f"usb:1-{self._ids[serial]}"
        answers = {"features": features, "get-state": "device", "get-serialno": serial, "get-devpath": path}
        return answers[question]

    def _serials(self) -> list[str]:
        plugged = [phone for phone in self._world.phones if phone.plugged]
        ports = [phone.address for phone in plugged if phone.profile.listed_by_port and phone.address]
        return list(dict.fromkeys([*(phone.serial for phone in plugged), *ports, *self._connected]))

    def _serial(self, found: re.Match[str]) -> str:
        if found["serial"]:
            return found["serial"]
        serials = [serial for serial in self._serials() if found["id"] in (None, str(self._ids[serial]))]
        if len(serials) != 1:
            raise Failure("more than one device/emulator" if serials else "no devices/emulators found")
        return serials[0]

    def _phone(self, serial: str) -> Phone | None:
        phone = self._world.by_serial.get(serial)
        if phone and phone.plugged:
            return phone
        return self._at(serial) if serial in self._connected or serial in self._serials() else None

    def _at(self, address: str) -> Phone | None:
        return next((phone for phone in self._world.phones if address in (phone.address, phone.serial)), None)

    def _state(self, serial: str) -> str:
        if phone := self._phone(serial):
            return "offline" if not phone.link_up else "device" if phone.authorized else "unauthorized"
        return "offline" if serial in self._connected else "disconnect"

    def _usable(self, serial: str) -> Phone:
        phone, state = self._phone(serial), self._state(serial)
        if phone and state == "device":
            return phone
        reasons = {"offline": "device offline", "unauthorized": UNAUTHORIZED}
        raise Failure(reasons.get(state, f"device '{serial}' not found"))

    def _listing(self, long: bool) -> str:
        return "".join(
            f"{serial:22} {self._state(serial)} {self._details(serial)}\n"
            if long
            else f"{serial}\t{self._state(serial)}\n"
            for serial in self._serials()
        )

    def _details(self, serial: str) -> str:
        details = [] if ":" in serial else [f"usb:1-{self._ids[serial]}"]
        if (phone := self._phone(serial)) and self._state(serial) == "device":
            for label, name in (("product", "name"), ("model", "model"), ("device", "device")):
                value = re.sub(r"\W", "_", phone.properties.get(f"ro.product.{name}", ""), flags=re.ASCII)
                details.append(f"{label}:{value}")
        return " ".join([*details, f"transport_id:{self._ids[serial]}"])

    def _connect(self, address: str) -> str:
        if self._state(address) != "disconnect":
            return f"already connected to {address}"
        phone = self._at(address)
        if not phone or not phone.link_up:
            return f"failed to connect to '{address}': Connection refused"
        if phone.pairing:
            return f"failed to connect to {address}"
        self._connected[address] = None
        self.devices_changed()
        return f"connected to {address}" if phone.authorized else f"failed to authenticate to {address}"

    def _disconnect(self, address: str) -> str:
        if address and self._state(address) == "disconnect":
            raise Failure(f"no such device '{address}'")
        for serial in [address] if address else [serial for serial in self._serials() if ":" in serial]:
            phone = self._phone(serial)
            self._connected.pop(serial, None)
            if phone and phone.serial == serial:
                phone.unplug()
            elif phone:
                phone.cut(usb=False)
        self.devices_changed()
        return f"disconnected {address or 'everything'}"

    def _pair(self, code: str, address: str) -> str:
        phone = next((phone for phone in self._world.phones if phone.pairing and phone.pairing[0] == address), None)
        if not phone:
            return "Failed: Unable to start pairing client."
        if phone.pairing != (address, code):
            return "Failed: Wrong password or connection was dropped."
        phone.pairing = None
        phone.authorize()
        phone.record("pair")
        return f"Successfully paired to {address} [guid=adb-{phone.fingerprint}-sim]"


def _advertisement(phone: Phone) -> str:
    offers = {"pairing": phone.pairing and phone.pairing[0], "connect": phone.address}
    return "".join(f"adb-{phone.fingerprint}-sim\t_adb-tls-{kind}._tcp\t{at}\n" for kind, at in offers.items() if at)


async def _request(reader: asyncio.StreamReader) -> str:
    try:
        length = int(await reader.readexactly(4), 16)
        return (await reader.readexactly(length)).decode(errors="replace")
    except ValueError:
        raise ConnectionResetError from None


def _sized(text: str) -> bytes:
    data = text.encode()
    return b"%04x" % len(data) + data


def _with_port(address: str) -> str:
    return address if ":" in address else f"{address}:5555"
