"""Reads a backup, and trusts nothing in it until all of it has been checked."""

import hashlib
import json
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import IO

from backup.format import manifest as layout
from backup.format import passphrase
from backup.format.coverage import Coverage, known_migrations
from backup.format.manifest import Manifest
from core.encrypted import EncryptedField
from core.phrases import Phrase, UserError, phrase
from core.secrets import keyring

CHUNK = 2**19
# Loading the queue's rows would unpickle them, and a login's row is as good as a password.
REFUSED_APPS = {"django_q", "sessions"}

_BROKEN_ZIP = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OSError)


class Damaged(UserError):
    def __init__(self, detail: object) -> None:
        super().__init__(phrase("The backup is damaged or was altered: %(detail)s", detail=detail))


class Archive:
    def __init__(self, contents: zipfile.ZipFile) -> None:
        self._zip = contents
        self._check_directory()
        self.manifest = self._read_manifest()
        self._check_tables()
        self._check_members()

    @cached_property
    def coverage(self) -> Coverage:
        """The tables of the release that made it."""
        return Coverage.at(self.manifest.migration_state)

    def lines(self, label: str) -> Iterator[list[bytes]]:
        rest = b""
        with self._zip.open(layout.table_path(label)) as member:
            while chunk := member.read(CHUNK):
                *lines, rest = (rest + chunk).split(b"\n")
                if len(rest) > layout.LONGEST_RECORD:
                    raise Damaged(phrase("a row of %(table)s is too long.", table=label))
                yield lines

    def file(self, name: str) -> IO[bytes]:
        return self._zip.open(layout.file_path(name))

    def secrets(self, given: str) -> dict[str, str]:
        """The text of each secret by its stored form, if there is a passphrase to open them with."""
        if not (given and self.manifest.secrets):
            return {}
        return passphrase.unlock(self._read_small(layout.SECRETS), given)

    def count_foreign_secrets(self) -> int:
        """How many secrets this machine has no key for."""
        count = 0
        for label in self.coverage.kept.keys() & self.manifest.tables.keys():
            names = [f.name for f in self.coverage.kept[label]._meta.local_fields if isinstance(f, EncryptedField)]
            for lines in self.lines(label) if names else ():
                tokens = (json.loads(line)["fields"].get(name) for line in lines for name in names)
                count += sum(not keyring.can_decrypt(token) for token in tokens if token)
        return count

    def _check_directory(self) -> None:
        entries = self._zip.infolist()
        if layout.MANIFEST not in self._zip.namelist():
            raise _foreign()
        if len(entries) > layout.MOST_MEMBERS + 2 or sum(entry.file_size for entry in entries) > layout.MOST_BYTES:
            raise UserError(
                phrase(
                    "The backup is too large: it may hold %(files)s files and unpack to %(size)s GB.",
                    files=layout.MOST_MEMBERS,
                    size=layout.MOST_BYTES // 10**9,
                )
            )
        for entry in entries:
            if not layout.stays_inside(entry.filename.removesuffix("/")):
                raise Damaged(phrase("the path %(path)s leads out of its folder.", path=entry.filename))

    def _read_manifest(self) -> Manifest:
        text = self._read_small(layout.MANIFEST)
        # Parsed, a text of nothing but brackets would take thirty times its size.
        if sum(map(text.count, b",[{")) > 10 * layout.MOST_MEMBERS:
            raise Damaged(phrase("%(name)s is too large.", name=layout.MANIFEST))
        try:
            version = int(json.loads(text)["format"])
        except (ValueError, KeyError, TypeError, OverflowError, RecursionError):
            raise _foreign() from None
        if version > layout.FORMAT:
            raise _newer(phrase("format %(number)s", number=version))
        seal = self._read_small(layout.SEAL) if layout.SEAL in self._zip.namelist() else b""
        if seal != hashlib.sha256(text).hexdigest().encode():
            raise _mismatch(layout.MANIFEST)
        try:
            manifest = Manifest.model_validate_json(text)
        except ValueError:
            raise _foreign() from None
        if unknown := manifest.migration_state - known_migrations():
            raise _newer(".".join(min(unknown)))
        return manifest

    def _check_tables(self) -> None:
        manifest = self.manifest
        if refused := [label for label in manifest.tables if label.partition(".")[0] in REFUSED_APPS]:
            raise UserError(phrase("The backup holds %(table)s, which is never restored.", table=refused[0]))
        required = {"auth.user"} | (self.coverage.kept.keys() - manifest.left_out.keys())
        if missing := sorted(required - manifest.tables.keys()):
            raise UserError(phrase("The backup lacks tables that it must have: %(tables)s.", tables=", ".join(missing)))

    def _check_members(self) -> None:
        members = self.manifest.members()
        present = {entry.filename for entry in self._zip.infolist() if not entry.is_dir()}
        if odd := present ^ {*members, layout.MANIFEST, layout.SEAL}:
            raise Damaged(phrase("%(name)s was added or removed.", name=min(odd)))
        for name, member in members.items():
            with self._zip.open(name) as file:
                if hashlib.file_digest(file, "sha256").hexdigest() != member.sha256:  # type: ignore[call-overload]
                    raise _mismatch(name)

    def _read_small(self, name: str) -> bytes:
        if self._zip.getinfo(name).file_size > layout.LONGEST_RECORD:
            raise Damaged(phrase("%(name)s is too large.", name=name))
        return self._zip.read(name)


@contextmanager
def opened(path: Path) -> Iterator[Archive]:
    try:
        file = path.open("rb")
    except OSError as error:
        raise UserError(phrase("Can't read %(path)s: %(cause)s", path=path, cause=error.strerror)) from error
    with file:
        if not zipfile.is_zipfile(file):
            raise UserError(phrase("The file is not a zip, or its end is missing. Copy or download it again."))
        try:
            archive = Archive(zipfile.ZipFile(file))
        except _BROKEN_ZIP as error:
            raise Damaged(error) from error
        yield archive


def _foreign() -> UserError:
    return UserError(phrase("This zip is not an AutoControl backup."))


def _mismatch(name: str) -> UserError:
    return Damaged(phrase("%(name)s does not match its checksum.", name=name))


def _newer(sign: Phrase | str) -> UserError:
    return UserError(phrase("The backup is from a newer release (%(sign)s). Upgrade AutoControl first.", sign=sign))
