"""Replace the rows of the database with a backup's."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db import DataError, IntegrityError, connection, transaction

from backup.format.archive import Archive, DamagedBackup
from backup.format.coverage import Coverage
from backup.format.tables import Table
from backup.format.writing import Progress, ignore_progress
from core.phrases import phrase

_BAD_ROW_ERRORS = (DataError, IntegrityError, KeyError, TypeError, ValueError, AttributeError, OverflowError)


@contextmanager
def unchecked_transaction() -> Iterator[None]:
    """Open a transaction in which tables may be filled in any order."""
    with connection.constraint_checks_disabled(), transaction.atomic():
        yield


def replace_rows(archive: Archive, coverage: Coverage, progress: Progress = ignore_progress) -> None:
    for model in coverage.emptied():
        Table(model._meta.label_lower, coverage).empty()
    for label in coverage.kept:
        progress(phrase("Restoring %(table)s", table=label))
        table = Table(label, coverage)
        table.empty()
        try:
            table.load(archive.lines(label) if label in archive.manifest.tables else ())
        except _BAD_ROW_ERRORS as error:
            raise DamagedBackup(
                phrase("a row of %(table)s does not fit: %(cause)s", table=label, cause=error)
            ) from error
    try:
        connection.check_constraints([model._meta.db_table for model in coverage.kept.values()])
    except IntegrityError as error:
        raise DamagedBackup(error) from error
