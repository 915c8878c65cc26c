"""Read a backup zip. All of it is validated before any of it is used."""

import hashlib
import json
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from django.utils.functional import cached_property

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

_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OSError)


class DamagedBackup(UserError):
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
        """Return the tables of the release that made the backup."""
        return Coverage.at_migrations(self.manifest.migration_state)

    def lines(self, label: str) -> Iterator[list[bytes]]:
        rest = b""
        with self._zip.open(layout.table_path(label)) as member:
            while chunk := member.read(CHUNK):
                *lines, rest = (rest + chunk).split(b"\n")
                if len(rest) > layout.MAX_RECORD_BYTES:
                    raise DamagedBackup(phrase("a row of %(table)s is too long.", table=label))
                yield lines

    def rows(self, label: str) -> Iterator[tuple[int, dict[str, Any]]]:
        """Yield each row's id and fields. A table that the backup lacks has none."""
        for lines in self.lines(label) if label in self.manifest.tables else ():
            yield from ((row["pk"], row["fields"]) for row in map(json.loads, lines))

    def file(self, name: str) -> IO[bytes]:
        return self._zip.open(layout.file_path(name))

    def secrets(self, given: str) -> dict[str, str]:
        """Map each secret's stored form to its text. Empty without a passphrase."""
        if not (given and self.manifest.secrets):
            return {}
        return passphrase.decrypt_secrets(self._read_small(layout.SECRETS), given)

    def count_foreign_secrets(self) -> int:
        """Count the secrets that this machine has no key for."""
        count = 0
        for label in self.coverage.kept.keys() & self.manifest.tables.keys():
            names = [f.name for f in self.coverage.kept[label]._meta.local_fields if isinstance(f, EncryptedField)]
            for _pk, fields in self.rows(label) if names else ():
                count += sum(not keyring.can_decrypt(token) for token in map(fields.get, names) if token)
        return count

    def _check_directory(self) -> None:
        entries = self._zip.infolist()
        if layout.MANIFEST not in self._zip.namelist():
            raise _not_a_backup_error()
        if len(entries) > layout.MAX_MEMBERS + 2 or sum(entry.file_size for entry in entries) > layout.MAX_BYTES:
            raise UserError(
                phrase(
                    "The backup is too large: it may hold %(files)s files and unpack to %(size)s GB.",
                    files=layout.MAX_MEMBERS,
                    size=layout.MAX_BYTES // 10**9,
                )
            )
        for entry in entries:
            if not layout.is_safe_path(entry.filename.removesuffix("/")):
                raise DamagedBackup(phrase("the path %(path)s leads out of its folder.", path=entry.filename))

    def _read_manifest(self) -> Manifest:
        text = self._read_small(layout.MANIFEST)
        # Parsed, a text of nothing but brackets would take thirty times its size.
        if sum(map(text.count, b",[{")) > 10 * layout.MAX_MEMBERS:
            raise DamagedBackup(phrase("%(name)s is too large.", name=layout.MANIFEST))
        try:
            version = int(json.loads(text)["format"])
        except (ValueError, KeyError, TypeError, OverflowError, RecursionError):
            raise _not_a_backup_error() from None
        if version > layout.FORMAT:
            raise _newer_release_error(phrase("format %(number)s", number=version))
        checksum = (
            self._read_small(layout.MANIFEST_CHECKSUM) if layout.MANIFEST_CHECKSUM in self._zip.namelist() else b""
        )
        if checksum != hashlib.sha256(text).hexdigest().encode():
            raise _checksum_error(layout.MANIFEST)
        try:
            manifest = Manifest.model_validate_json(text)
        except ValueError:
            raise _not_a_backup_error() from None
        if unknown := manifest.migration_state - known_migrations():
            raise _newer_release_error(".".join(min(unknown)))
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
        if odd := present ^ {*members, layout.MANIFEST, layout.MANIFEST_CHECKSUM}:
            raise DamagedBackup(phrase("%(name)s was added or removed.", name=min(odd)))
        for name, member in members.items():
            with self._zip.open(name) as file:
                if hashlib.file_digest(file, "sha256").hexdigest() != member.sha256:  # type: ignore[call-overload]
                    raise _checksum_error(name)

    def _read_small(self, name: str) -> bytes:
        if self._zip.getinfo(name).file_size > layout.MAX_RECORD_BYTES:
            raise DamagedBackup(phrase("%(name)s is too large.", name=name))
        return self._zip.read(name)


@contextmanager
def open_archive(path: Path) -> Iterator[Archive]:
    try:
        file = path.open("rb")
    except OSError as error:
        raise UserError(phrase("Can't read %(path)s: %(cause)s", path=path, cause=error.strerror)) from error
    with file:
        if not zipfile.is_zipfile(file):
            raise UserError(phrase("The file is not a zip, or its end is missing. Copy or download it again."))
        try:
            archive = Archive(zipfile.ZipFile(file))
        except _ZIP_ERRORS as error:
            raise DamagedBackup(error) from error
        yield archive


def _not_a_backup_error() -> UserError:
    return UserError(phrase("This zip is not an AutoControl backup."))


def _checksum_error(name: str) -> UserError:
    return DamagedBackup(phrase("%(name)s does not match its checksum.", name=name))


def _newer_release_error(sign: Phrase | str) -> UserError:
    return UserError(phrase("The backup is from a newer release (%(sign)s). Upgrade AutoControl first.", sign=sign))
