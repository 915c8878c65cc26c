"""Store the changes to a roster or work list: all or nothing, and with the write lock held only briefly."""

import secrets
from collections.abc import Callable
from functools import partial
from itertools import chain
from operator import attrgetter

from django.db import IntegrityError, transaction

from core import clock
from core.access import audit
from core.db import bulk, executor
from core.phrases import UserError, phrase
from core.tabular.importing import Changes
from jobs.models import Sheet, SheetRow

MAX_KEYS_IN_A_QUERY = 500
_FIELDS = ("id", "key", "name", "device_id", "values", "from_file", "added_at", "removed_at", "present")


def require_change(sheet: Sheet) -> None:
    audit.current_actor().require("jobs.change_sheet" if sheet.pk or sheet.is_roster else "jobs.add_sheet")


def change(
    sheet: Sheet, compare: Callable[[], Changes], *, columns: Callable[[], list[str]] = list, in_force: bool = True
) -> Changes:
    """Store the changes that `compare` finds, and return them. Only the writing holds the lock.

    `columns` is asked after each comparison, for the further columns with any that the new rows bring.
    """

    def version() -> int:
        if sheet.pk:
            sheet.refresh_from_db()
        return sheet.version

    def attempt(take_lock: Callable[[], None]) -> Changes:
        changes = compare()
        now, columns_after = clock.now(), _columns_after(sheet, changes, columns() or sheet.columns)
        for row in changes.removed:
            row.present, row.removed_at = None, now
        rows = [*map(attrgetter(*_FIELDS), chain(changes.removed, changes.updated, changes.added))]
        with bulk.staged(SheetRow, _FIELDS, rows, unique=["id"]) as insert, transaction.atomic():
            take_lock()
            set_in_force(sheet, in_force)
            if changes:
                insert(sheet_id=sheet.pk)
                _record(sheet, changes, columns_after)
        return changes

    return executor.optimistically(attempt, partial(lock, sheet), version)


def lock(sheet: Sheet) -> None:
    """Save the sheet if it is new, lock its row and read it again."""
    try:
        if sheet.pk is None:
            sheet.save()
    except IntegrityError as error:
        raise UserError(phrase("Somebody made %(sheet)s at the same moment. Try again.", sheet=sheet)) from error
    sheet.refresh_from_db(from_queryset=Sheet.objects.select_for_update())


def set_in_force(sheet: Sheet, in_force: bool) -> None:
    if sheet.is_roster and sheet.in_force != in_force:
        sheet.in_force = in_force
        sheet.save(update_fields=["in_force"])
        audit.record(phrase("Turned a roster on") if in_force else phrase("Turned a roster off"), sheet)


def _record(sheet: Sheet, changes: Changes, columns: list[str]) -> None:
    sheet.columns, sheet.version = columns, secrets.randbits(31)
    sheet.save(update_fields=["columns", "version"])
    keys = {"first_added": changes.added, "first_updated": changes.updated, "first_removed": changes.removed}
    examples = {name: [row.key for row in some_rows[:100]] for name, some_rows in keys.items() if some_rows}
    audit.record(phrase("Changed rows"), sheet, after=changes.counts | examples)


def _columns_after(sheet: Sheet, changes: Changes, columns: list[str]) -> list[str]:
    """Return the further columns. One that is left empty by the removal of rows goes with them."""
    if not changes.removed:
        return columns
    touched = {row.pk for row in chain(changes.removed, changes.updated)}
    stored = sheet.rows.current().values_list("pk", "values").iterator()
    filled = {column for pk, values in stored if pk not in touched for column in values}
    filled |= {column for row in chain(changes.updated, changes.added) for column in row.values}
    return [column for column in columns if column in filled]
