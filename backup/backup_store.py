"""List, add and prune the backups in this host's data folder."""

import logging
import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum
from pathlib import Path

from django.conf import settings

from backup import hooks, preferences
from backup.format import writing
from core.phrases import NotFound, Phrase, UserError, phrase, verbatim

ABANDONED_AFTER_SECONDS = 3600

logger = logging.getLogger(__name__)


class Kind(StrEnum):
    MANUAL = "manual"
    DAILY = "daily"
    BEFORE_RESTORE = "before-restore"
    BEFORE_UPGRADE = "before-upgrade"


@dataclass(frozen=True)
class StoredBackup:
    name: str
    size: int
    saved_at: datetime


def folder() -> Path:
    path = Path(settings.DATA_DIR) / "backups"
    path.mkdir(mode=0o700, exist_ok=True)
    return path


def list_backups() -> list[StoredBackup]:
    """List the backups, the newest first."""
    found = ((path.name, path.stat()) for path in folder().glob("*.zip") if path.is_file())
    backups = [StoredBackup(name, stat.st_size, datetime.fromtimestamp(stat.st_mtime, UTC)) for name, stat in found]
    return sorted(backups, key=lambda backup: (backup.saved_at, backup.name), reverse=True)


def find(name: str) -> Path:
    if name not in {backup.name for backup in list_backups()}:
        raise NotFound(phrase("There is no backup named %(name)s on this host.", name=name))
    return folder() / name


def add(kind: Kind, options: writing.Options, progress: writing.Progress = writing.ignore_progress) -> Path:
    for temporary in folder().glob(f".*{writing.TEMP_SUFFIX}"):
        with suppress(OSError):
            if temporary.stat().st_mtime < time.time() - ABANDONED_AFTER_SECONDS:
                temporary.unlink()
    stem = f"{kind}-{datetime.now(UTC):%Y%m%d-%H%M%S}Z"
    while (path := folder() / f"{stem}.zip").exists():
        stem += "+"
    writing.write(path, options, progress)
    return path


def make_daily() -> None:
    if not preferences.DAILY.get():
        return
    failure = Phrase()
    try:
        largest = preferences.LARGEST_FILE_MB.get() * 10**6
        add(Kind.DAILY, writing.Options(preferences.WITH_LOGS.get(), largest, _daily_passphrase()))
        _delete_oldest()
    except Exception as error:
        logger.exception("The daily backup failed")
        failure = error.phrase if isinstance(error, UserError) else verbatim(error)
    for hook in hooks.daily_backup_hooks:
        hook(failure)


def _daily_passphrase() -> str:
    try:
        return preferences.PASSPHRASE.get()
    except UserError as problem:
        logger.warning("The daily backup is made without its passphrase: %s", problem)
        return ""


def _delete_oldest() -> None:
    for kind in set(Kind) - {Kind.MANUAL}:
        names = [backup.name for backup in list_backups() if backup.name.startswith(f"{kind}-")]
        for name in names[preferences.KEEP.get() :]:
            (folder() / name).unlink(missing_ok=True)
