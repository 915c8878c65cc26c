"""Store the changes to a sheet's rows: all or nothing, and with the write lock held only briefly."""

from collections.abc import Callable
from functools import partial
from itertools import chain
from operator import attrgetter

from django.db import IntegrityError, transaction

from accounts.models.sheet import BaseSheet
from core import clock
from core.access import audit
from core.db import bulk, executor
from core.phrases import UserError, phrase
from core.tabular.importing import Changes

MAX_KEYS_IN_A_QUERY = 500


def require_change(sheet: BaseSheet) -> None:
    is_new = sheet.name and not sheet.pk
    audit.current_actor().require(sheet.add_permission if is_new else sheet.change_permission)


def change(
    sheet: BaseSheet,
    compare: Callable[[], Changes],
    *,
    columns: Callable[[], list[str]] | None = None,
    finish: Callable[[Changes], None] = lambda changes: None,
) -> Changes:
    """Store the changes that `compare` finds, and return them. Only the writing holds the lock.

    `columns` is asked after each comparison, for the further columns with any that the new rows bring. `finish` is
    called in the transaction, after the rows are written and before the sheet is saved.
    """
    model = sheet.current_rows().model
    fields = [field.attname for field in model._meta.fields if field.name != model.sheet_field]

    def version() -> int:
        if sheet.pk:
            sheet.refresh_from_db()
        return sheet.version

    def attempt(take_lock: Callable[[], None]) -> Changes:
        changes = compare()
        now, columns_after = clock.now(), _columns_after(sheet, changes, columns() if columns else sheet.columns)
        for row in changes.removed:
            row.mark_removed(now)
        rows = [*map(attrgetter(*fields), chain(changes.removed, changes.updated, changes.added))]
        with bulk.staged(model, fields, rows, unique=["id"]) as insert, transaction.atomic():
            take_lock()
            if changes:
                insert(**{f"{model.sheet_field}_id": sheet.pk})
                sheet.columns = columns_after
            finish(changes)
            if changes:
                sheet.mark_changed()
                _record(sheet, changes)
        return changes

    return executor.optimistically(attempt, partial(lock, sheet), version)


def lock(sheet: BaseSheet) -> None:
    """Save the sheet if it is new, lock its row and read it again."""
    try:
        if sheet.pk is None:
            sheet.save()
    except IntegrityError as error:
        raise UserError(phrase("Somebody made %(sheet)s at the same moment. Try again.", sheet=sheet)) from error
    sheet.lock()


def _record(sheet: BaseSheet, changes: Changes) -> None:
    keys = {"first_added": changes.added, "first_updated": changes.updated, "first_removed": changes.removed}
    examples = {name: [*map(str, some_rows[:100])] for name, some_rows in keys.items() if some_rows}
    audit.record(phrase("Changed rows"), sheet, after=changes.counts | examples)


def _columns_after(sheet: BaseSheet, changes: Changes, columns: list[str]) -> list[str]:
    """Return the further columns. One that is left empty by the removal of rows goes with them."""
    if not changes.removed:
        return columns
    touched = {row.pk for row in chain(changes.removed, changes.updated)}
    stored = sheet.current_rows().values_list("pk", "values").iterator()
    filled = {column for pk, values in stored if pk not in touched for column in values}
    filled |= {column for row in chain(changes.updated, changes.added) for column in row.values}
    return [column for column in columns if column in filled]
