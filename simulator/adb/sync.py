"""Transfer files with version 1 of adb's sync protocol."""

from __future__ import annotations

import stat
import struct
from typing import TYPE_CHECKING

from simulator.adb.streams import Stream
from simulator.hardware import Files

if TYPE_CHECKING:
    from simulator.phone import Phone

CHUNK = 64 * 1024


async def serve(phone: Phone, stream: Stream) -> None:
    files = phone.files
    while True:
        tag, length = await _header(stream)
        path = (await stream.reader.readexactly(length)).decode(errors="replace")
        await phone.thawed.wait()
        try:
            if tag == b"STAT":
                stream.write(b"STAT" + _status(files, path))
            elif tag == b"LIST":
                for name in files.names_in(path):
                    stream.write(b"DENT" + _status(files, f"{path}/{name}") + _sized(name.encode()))
                stream.write(b"DONE" + bytes(16))
            elif tag == b"RECV":
                data = files.read(path)
                for start in range(0, len(data), CHUNK):
                    stream.write(b"DATA" + _sized(data[start : start + CHUNK]))
                stream.write(b"DONE" + bytes(4))
            elif tag == b"SEND":
                await _receive(phone, stream, path)
            else:
                return
        except OSError as error:
            stream.write(b"FAIL" + _sized(str(error.strerror).encode()))
            return


async def _receive(phone: Phone, stream: Stream, path_and_mode: str) -> None:
    path, _, mode = path_and_mode.rpartition(",")
    data = bytearray()
    while (header := await _header(stream))[0] == b"DATA":
        data += await stream.reader.readexactly(header[1])
    if len(data) > phone.storage.free:
        raise OSError(28, "No space left on device")
    if phone.sdk >= 30 and path.startswith("/sdcard/Android/") and not phone.files.is_folder(path.rpartition("/")[0]):
        raise OSError(1, "secure_mkdirs failed: Operation not permitted")
    phone.files.write(path, bytes(data), stat.S_IMODE(int(mode)))
    stream.write(b"OKAY" + bytes(4))


async def _header(stream: Stream) -> tuple[bytes, int]:
    return struct.unpack("<4sI", await stream.reader.readexactly(8))


def _sized(data: bytes) -> bytes:
    return struct.pack("<I", len(data)) + data


def _status(files: Files, path: str) -> bytes:
    if file := files.get(path):
        return struct.pack("<III", stat.S_IFREG | file.mode, len(file.content.data), file.mtime)
    return struct.pack("<III", stat.S_IFDIR | 0o771, 4096, 1_700_000_000) if files.is_folder(path) else bytes(12)
