"""Restore the stored files, atomically with the database.

A storage inside the database shares the restore's transaction. For one on the disk, the files are unpacked into a
hidden folder and renamed into place after the commit. That needs no room, and the next start finishes it after a crash.
"""

import shutil
import uuid
from pathlib import Path
from typing import TYPE_CHECKING

from django.conf import settings
from django.core.files import File
from django.core.files.storage import FileSystemStorage, default_storage
from django.db import connection

from backup import maintenance
from backup.format.coverage import STAGING
from backup.models import Restore

if TYPE_CHECKING:
    from backup.format.archive import Archive


def unpack(archive: "Archive", restore_uid: uuid.UUID) -> None:
    """Unpack a backup's files. Call it inside the restore's transaction, and `finish_staging` after it in any case."""
    for name, member in archive.manifest.files.items():
        with archive.file(name) as source:
            if isinstance(default_storage, FileSystemStorage):
                staged = _root() / f"{STAGING}{restore_uid}" / name
                staged.parent.mkdir(parents=True, exist_ok=True)
                with staged.open("wb") as target:
                    shutil.copyfileobj(source, target)
            else:
                content = File(source, name)
                content.size = member.size
                default_storage.delete(name)
                default_storage.save(name, content)


def finish_staging() -> None:
    """Move the staged files of a committed restore into place, and delete those of one that rolled back."""
    for staging in _stagings():
        if Restore.objects.filter(uid=staging.name.removeprefix(STAGING)).exists():
            for staged in [path for path in staging.rglob("*") if path.is_file()]:
                target = _root() / staged.relative_to(staging)
                target.parent.mkdir(parents=True, exist_ok=True)
                staged.replace(target)
        shutil.rmtree(staging)


def finish_interrupted() -> None:
    if (
        _stagings()
        and not maintenance.restore_is_running()
        and Restore._meta.db_table in connection.introspection.table_names()
    ):
        with maintenance.restoring():
            finish_staging()


def _root() -> Path:
    return Path(settings.MEDIA_ROOT).resolve()


def _stagings() -> list[Path]:
    return list(_root().glob(f"{STAGING}*"))
