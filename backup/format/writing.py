"""Write a backup: one snapshot, streamed into a temporary file that is renamed only when it is complete."""

import hashlib
import os
import uuid
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from django.conf import settings
from django.core.files.storage import default_storage
from django.db import connection, transaction
from django.utils import translation

from backup import hooks
from backup.format import manifest as layout
from backup.format import passphrase
from backup.format.coverage import Coverage, applied_migrations, stored_files
from backup.format.manifest import Manifest, Member
from backup.format.tables import Table
from core import clock
from core.encrypted import EncryptedField
from core.phrases import Phrase, UserError, phrase

Progress = Callable[[Phrase], object]

TEMP_SUFFIX = ".draft"


@dataclass(frozen=True)
class Options:
    logs: bool = True
    # Stored files of more bytes are left out. 0 leaves out all of them.
    largest_file: int | None = None
    passphrase: str = field(default="", repr=False)


def ignore_progress(stage: Phrase) -> None:
    """Discard a progress message."""


def write(path: Path, options: Options, progress: Progress = ignore_progress) -> Manifest:
    """Write a backup to `path`. From a database that an earlier release left, it holds that release's tables."""
    passphrase.check(options.passphrase)
    temporary = path.parent / f".{path.name}.{uuid.uuid4().hex[:8]}{TEMP_SUFFIX}"
    try:
        temporary.touch(mode=0o600)
        with temporary.open("wb") as file:
            with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
                manifest = _fill(archive, options, progress)
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(path)
    except OSError as error:
        raise UserError(phrase("Can't write %(path)s: %(cause)s", path=path, cause=error.strerror or error)) from error
    finally:
        with suppress(OSError):
            temporary.unlink()
    return manifest


def _fill(archive: zipfile.ZipFile, options: Options, progress: Progress) -> Manifest:
    coverage = Coverage.at_migrations(applied_migrations())
    manifest = _describe(coverage)
    left_out = dict(coverage.left_out)
    if not options.logs:
        left_out |= dict.fromkeys(hooks.logs & coverage.kept.keys(), phrase("Logs were left out by choice."))
    with translation.override("en"):
        manifest.left_out = {label: str(why) for label, why in left_out.items()}
    with _snapshot():
        for label in sorted(coverage.kept.keys() - left_out.keys()):
            progress(phrase("Saving %(table)s", table=label))
            manifest.tables[label] = _add(archive, layout.table_path(label), Table(label, coverage).dump())
        if options.passphrase:
            locked = passphrase.encrypt_secrets(_tokens(coverage), options.passphrase)
            manifest.secrets = _add(archive, layout.SECRETS, [[locked]])
        if options.largest_file != 0:
            progress(phrase("Saving files"))
            _add_files(archive, manifest, options.largest_file)
    members = manifest.members()
    if len(members) > layout.MAX_MEMBERS or sum(member.size for member in members.values()) > layout.MAX_BYTES:
        raise UserError(phrase("This backup would be too large to restore. Leave out the step log or large files."))
    text = manifest.model_dump_json(indent=1).encode()
    archive.writestr(layout.MANIFEST, text)
    archive.writestr(layout.MANIFEST_CHECKSUM, hashlib.sha256(text).hexdigest())
    return manifest


def _describe(coverage: Coverage) -> Manifest:
    deployments = coverage.models["core.deployment"]._base_manager
    deployment = deployments.get_or_create(pk=1, defaults={"time_zone": settings.TIME_ZONE})[0]
    # A site with no DEPLOY_ENV has no stamp, but must still know its own backups.
    if getattr(deployment, "stamp_id", "") is None:
        deployments.filter(stamp_id=None).update(stamp_id=uuid.uuid4())
    stamp = deployments.values().get()
    return Manifest(
        format=layout.FORMAT,
        made_at=clock.now(),
        host=settings.HOST_NAME,
        database=connection.vendor,
        deployment_id=str(stamp.get("stamp_id", "")),
        environment=stamp.get("environment", ""),
        time_zone=stamp["time_zone"],
        migrations=sorted(applied_migrations()),
    )


@contextmanager
def _snapshot() -> Iterator[None]:
    """Read every table as of one moment, without blocking writers."""
    if connection.in_atomic_block:
        yield
    elif connection.vendor == "sqlite":
        # Not atomic(), which takes the write lock here.
        with connection.cursor() as cursor:
            cursor.execute("BEGIN DEFERRED")
        try:
            yield
        finally:
            connection.rollback()
    else:
        with connection.cursor() as cursor:
            cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        with transaction.atomic():
            yield


def _add(archive: zipfile.ZipFile, name: str, batches: Iterable[list[bytes]]) -> Member:
    digest, size, rows = hashlib.sha256(), 0, 0
    with archive.open(name, "w", force_zip64=True) as member:
        for batch in batches:
            data = b"".join(batch)
            digest.update(data)
            member.write(data)
            size, rows = size + len(data), rows + len(batch)
    return Member(size=size, sha256=digest.hexdigest(), rows=rows if name.startswith("tables/") else 0)


def _add_files(archive: zipfile.ZipFile, manifest: Manifest, largest: int | None) -> None:
    for name in stored_files():
        with suppress(FileNotFoundError):  # Purged since it was listed.
            if not layout.is_safe_path(name) or (largest is not None and default_storage.size(name) > largest):
                manifest.files_left_out += 1
                continue
            with default_storage.open(name) as file:
                manifest.files[name] = _add(archive, layout.file_path(name), ([chunk] for chunk in file.chunks()))


def _tokens(coverage: Coverage) -> Iterator[str]:
    for model in coverage.kept.values():
        for column in model._meta.local_fields:
            if isinstance(column, EncryptedField):
                values = model._base_manager.values_list(column.name, flat=True)
                yield from (value.token for value in values if value)
