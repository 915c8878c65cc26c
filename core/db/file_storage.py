"""Store files in the database, so that every host has them. They are written and read a chunk at a time."""

import io
import os
import threading
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Any, Self, TypeVar

from django.core.files import File
from django.core.files.storage import Storage
from django.db import IntegrityError, connection, transaction
from django.db.models import QuerySet
from django.utils.deconstruct import deconstructible

from core import clock
from core.db import executor
from core.models import FileChunk, StoredFile

T = TypeVar("T")

# Escaping can double it, and it must then fit in the 4 MB packet of an old server.
CHUNK_BYTES = 2**20
CHUNKS_DELETED_AT_ONCE = 32
LONGEST_NAME = 500


@deconstructible
class DatabaseStorage(Storage):
    """A storage backend with no local paths: use `open`. A folder exists while it holds a file."""

    def _open(self, name: str, mode: str = "rb") -> "File[Any]":
        if set(mode) & set("wax+"):
            raise io.UnsupportedOperation("A stored file can only be read. Write a new one with save().")
        return _File(self._stored(name), name, mode)

    def _save(self, name: str, content: "File[Any]") -> str:
        stored = _query(lambda: StoredFile.objects.create(saved_at=clock.now()))
        pending = bytearray()
        # An upload that is held in memory ignores the size that is asked for.
        for piece in content.chunks(CHUNK_BYTES):
            pending += piece.encode() if isinstance(piece, str) else piece
            while len(pending) >= CHUNK_BYTES:
                _append(stored, bytes(pending[:CHUNK_BYTES]))
                del pending[:CHUNK_BYTES]
        if pending:
            _append(stored, bytes(pending))
        while not _query(lambda name=name: _give_name(stored, name)):  # type: ignore[misc]
            name = self.get_available_name(name)
        return name

    def get_available_name(self, name: str, max_length: int | None = None) -> str:
        return _clean(super().get_available_name(name, min(max_length or LONGEST_NAME, LONGEST_NAME)))

    def delete(self, name: str) -> None:
        if stored := _query(StoredFile.objects.filter(name=_clean(name)).first):
            _remove(stored)

    def exists(self, name: str) -> bool:
        return _query(lambda: StoredFile.objects.filter(name=_clean(name)).exists() or _inside(name).exists())

    def listdir(self, path: str) -> tuple[list[str], list[str]]:
        names = _query(lambda: list(_inside(path).values_list("name", flat=True)))
        rests = [str(name).removeprefix(f"{_clean(path)}/") for name in names]
        folders = {rest.partition("/")[0] for rest in rests if "/" in rest}
        return sorted(folders), sorted(rest for rest in rests if "/" not in rest)

    def size(self, name: str) -> int:
        return self._stored(name).size

    def get_modified_time(self, name: str) -> datetime:
        return self._stored(name).saved_at

    get_created_time = get_modified_time

    def _stored(self, name: str) -> StoredFile:
        if stored := _query(StoredFile.objects.filter(name=_clean(name)).first):
            return stored
        raise FileNotFoundError(name)


class _File(File):
    def __init__(self, stored: StoredFile, name: str, mode: str) -> None:
        super().__init__(None, name)
        self._stored, self.size, self.mode = stored, stored.size, mode
        self.open()

    def open(self, mode: str | None = None, *args: Any, **kwargs: Any) -> Self:
        """Reopen the file. Django's own method does so only for one that is on a disk."""
        reader = io.BufferedReader(_Reader(self._stored))
        self.file = reader if "b" in (mode or self.mode) else io.TextIOWrapper(reader, encoding="utf-8")
        return self


class _Reader(io.RawIOBase):
    def __init__(self, stored: StoredFile) -> None:
        self._stored, self._position = stored, 0
        self._number, self._chunk = -1, b""

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        position = offset + {os.SEEK_SET: 0, os.SEEK_CUR: self._position, os.SEEK_END: self._stored.size}[whence]
        if position < 0:
            raise OSError("A position can't be negative.")
        self._position = position
        return position

    def readinto(self, buffer: Any) -> int:
        if self._position >= self._stored.size:
            return 0
        number, start = divmod(self._position, CHUNK_BYTES)
        if number != self._number:
            chunk = _query(self._stored.chunks.filter(number=number).first)
            if chunk is None:  # Deleted while it was being read.
                raise FileNotFoundError(self._stored.name)
            self._number, self._chunk = number, bytes(chunk.content)
        piece = self._chunk[start : start + len(buffer)]
        buffer[: len(piece)] = piece
        self._position += len(piece)
        return len(piece)


def purge_unfinished() -> None:
    """Remove what an interrupted save or delete left behind."""
    for stored in StoredFile.objects.filter(name=None, saved_at__lt=clock.now() - timedelta(days=1)):
        _remove(stored)


def _query(work: Callable[[], T]) -> T:
    """Run `work` on the caller's connection if it has one. A phone's thread must not be left holding one."""
    if connection.connection is not None or threading.current_thread().name.startswith("database"):
        return work()
    return executor.call(work)


def _append(stored: StoredFile, content: bytes) -> None:
    chunk = FileChunk(file=stored, number=stored.size // CHUNK_BYTES, content=content)
    # The write is repeated if its reply is lost.
    _query(lambda: FileChunk.objects.bulk_create([chunk], ignore_conflicts=True))
    stored.size += len(content)


def _give_name(stored: StoredFile, name: str) -> bool:
    try:
        with transaction.atomic():
            StoredFile.objects.filter(pk=stored.pk).update(name=name, size=stored.size)
    except IntegrityError:
        return False
    return True


def _remove(stored: StoredFile) -> None:
    row = StoredFile.objects.filter(pk=stored.pk)
    _query(lambda: row.update(name=None))
    for end in range(CHUNKS_DELETED_AT_ONCE, stored.size // CHUNK_BYTES, CHUNKS_DELETED_AT_ONCE):
        _query(stored.chunks.filter(number__lt=end).delete)
    _query(row.delete)


def _inside(folder: str) -> QuerySet[StoredFile]:
    if not (folder := _clean(folder)):
        return StoredFile.objects.exclude(name=None)
    # A range uses the index and minds case on both databases. "0" follows "/".
    return StoredFile.objects.filter(name__gt=f"{folder}/", name__lt=f"{folder}0")


def _clean(name: str) -> str:
    return "/".join(part for part in str(name).replace("\\", "/").split("/") if part not in ("", "."))
