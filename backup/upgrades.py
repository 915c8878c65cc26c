"""Refuse a database from a newer release, and back up an older one before it is migrated."""

import logging
from pathlib import Path

from django.apps import apps
from django.conf import settings

from backup.format import coverage
from core.phrases import UserError, phrase

logger = logging.getLogger(__name__)


def refuse_newer_database() -> None:
    # Importing the migrations takes megabytes, and is needed only for one that has no file, such as a squashed one.
    folders = {app.label: Path(app.path, "migrations") for app in apps.get_app_configs()}
    applied = coverage.applied_migrations()
    if all(app in folders and (folders[app] / f"{name}.py").exists() for app, name in applied):
        return
    if unknown := applied - coverage.known_migrations():
        raise UserError(
            phrase(
                "The database is from a newer release (%(migration)s). Install that release again, "
                "or follow “Going back” in the help. The panel can't start, so open that page as a file: %(page)s",
                migration=".".join(min(unknown)),
                page=str(settings.BASE_DIR / "docs" / "reference" / "upgrading.md"),
            )
        )


def back_up() -> None:
    from backup import backup_store
    from backup.format import writing  # Every command runs the check above, and few need these.

    if ("core", "0001_initial") not in coverage.applied_migrations():  # The very first start was cut short.
        return
    try:
        # Files are left out: the storage's own tables may be among those that are out of date.
        path = backup_store.add(backup_store.Kind.BEFORE_UPGRADE, writing.Options(largest_file=0))
    except UserError as problem:
        raise UserError(
            phrase("The database was not upgraded, because its backup failed. %(cause)s", cause=problem.phrase)
        ) from problem
    logger.info("Saved %s before upgrading the database", path)
