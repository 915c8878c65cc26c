"""Changing rosters and work lists. Pasted text, files, the API and a job's own file all come through `put`."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import islice
from typing import Any

from django.db import transaction
from django.db.models import Q

from core import clock
from core.access import audit
from core.phrases import NotFound, Phrase, UserError, phrase
from core.tabular import table_reader
from core.tabular.table_reader import Column
from dedup import identities
from devices.models import Device
from jobs.models import Job, Sheet, SheetRow
from jobs.models.sheet import SheetRowQuerySet
from jobs.sheets import sheet_import, sheet_writing
from jobs.spec.roster import MAX_ROWS, too_many_rows

MAX_COLUMNS = 50
MAX_CELLS = 2_000_000
MAX_CELL = 10_000
MAX_NAME = 200
MAX_FAULTS = 10
_BATCH = 500


@dataclass
class Changes:
    added: list[SheetRow] = field(default_factory=list)
    updated: list[SheetRow] = field(default_factory=list)
    removed: list[SheetRow] = field(default_factory=list)
    unchanged: int = 0
    # The further columns, with those that the given rows bring. Empty if no rows were given.
    columns: list[str] = field(default_factory=list)
    warnings: list[Phrase] = field(default_factory=list)
    # The columns of an imported table that could be picked for its identities or items.
    column_choices: sheet_import.Choices = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.added or self.updated or self.removed)

    @property
    def counts(self) -> dict[str, int]:
        lists = {"added": self.added, "updated": self.updated, "removed": self.removed}
        return {name: len(rows) for name, rows in lists.items()} | {"unchanged": self.unchanged}

    def to_data(self) -> dict[str, Any]:
        return self.counts | {"warnings": [str(warning) for warning in self.warnings]}

    @property
    def summary(self) -> Phrase:
        return phrase(
            "Rows: %(added)s added, %(updated)s updated, %(removed)s removed, %(unchanged)s unchanged.", **self.counts
        )


def roster_of(job: Job) -> Sheet:
    """Unsaved, if the job has never had one."""
    return Sheet.objects.filter(job=job).first() or Sheet(job=job)


def list_called(name: str) -> Sheet:
    """Unsaved, if there is none yet."""
    name = name.strip()
    if not 0 < len(name) <= 120:
        raise UserError(phrase("A work list's name has 1 to 120 characters."))
    return Sheet.objects.filter(name=name).first() or Sheet(name=name)


@transaction.atomic
def make_list(name: str) -> Sheet:
    """An empty work list, unless there is one of that name."""
    sheet = list_called(name)
    if sheet.pk is None:
        _require_change(sheet)
        sheet_writing.lock(sheet)
        audit.record(phrase("Added"), sheet)
    return sheet


def rows_of(sheet: Sheet) -> SheetRowQuerySet:
    return SheetRow.objects.current().filter(sheet=sheet.pk or 0).select_related("device").order_by("pk")


def columns_of(sheet: Sheet) -> list[Column]:
    return sheet_import.ROSTER_COLUMNS if sheet.is_roster else sheet_import.LIST_COLUMNS


def put_table(
    sheet: Sheet, content: bytes | str, *, column: str = "", replace: bool = False, preview: bool = False
) -> Changes:
    """Import a CSV or Excel file, or pasted text. `column` is the heading or number of the identities or items."""
    table, choices = sheet_import.read(content, columns_of(sheet), picked=column.strip(), stored=sheet.columns)
    columns = len({*table.keys} - {own.key for own in columns_of(sheet)})
    _refuse_too_many(0, columns)
    rows = list(islice(table, min(MAX_ROWS, MAX_CELLS // max(columns, 1)) + 1))
    _refuse_too_many(len(rows), columns)
    changes = put(sheet, rows, replace=replace, preview=preview)
    changes.warnings[:0] = table.warnings
    changes.column_choices = choices
    return changes


def numbered(sheet: Sheet, rows: Iterable[str | Mapping[str, str]]) -> list[table_reader.Row]:
    """Rows for `put`, from bare identities or items and from mappings of columns."""
    cells = ({sheet.key_column: row} if isinstance(row, str) else row for row in rows)
    return [table_reader.Row(n, {k.strip(): v.strip() for k, v in row.items()}) for n, row in enumerate(cells, 1)]


def put(sheet: Sheet, rows: Sequence[table_reader.Row], *, replace: bool = False, preview: bool = False) -> Changes:
    """Add rows, and set the given columns of those that exist. With `replace`, remove the rest. All or nothing."""
    _require_change(sheet)
    if not rows:
        raise UserError(phrase("There are no rows. Nothing was changed."))
    compare = partial(_compare, sheet, _under_stored_headings(sheet, rows), remove="all" if replace else "none")
    return compare() if preview else sheet_writing.change(sheet, compare)


def follow_file(job: Job, roster: Sequence[str | Mapping[str, str]] | Mapping[Any, bool] | None) -> Changes:
    """Bring in the roster of a job's file. Rows that came another way stay. The job must be locked."""
    sheet = roster_of(job)
    if roster is None and not sheet.in_force:
        return Changes()
    if isinstance(roster, Mapping):
        sheet_writing.change(sheet, Changes)
        empty = phrase("The roster is empty, so nobody acts until its rows are imported.")
        return Changes(warnings=[] if rows_of(sheet).exists() else [empty])
    rows = _under_stored_headings(sheet, numbered(sheet, roster or []))
    changes = sheet_writing.change(sheet, partial(_compare, sheet, rows, remove="from_file"))
    left = rows_of(sheet).count()
    if changes.removed and not left:
        sheet_writing.set_in_force(sheet, False)
    elif (kept := left - len(changes.added) - len(changes.updated) - changes.unchanged) or not left:
        reason = phrase(
            "The roster stays in force, with %(count)s imported rows that this file doesn't name.", count=kept
        )
        changes.warnings.append(reason)
    return changes


def remove(sheet: Sheet, keys: Iterable[str]) -> Changes:
    _require_change(sheet)
    wanted = {identities.normalise(key) for key in keys}

    def compare() -> Changes:
        concerned = rows_of(sheet).filter(key__in=wanted) if len(wanted) <= _BATCH else rows_of(sheet)
        changes = Changes(removed=[row for row in concerned if row.key in wanted])
        if unknown := wanted - {row.key for row in changes.removed}:
            raise NotFound(phrase("%(sheet)s has no row “%(key)s”.", sheet=sheet, key=min(unknown)))
        return changes

    return sheet_writing.change(sheet, compare) if wanted else Changes()


def drop(sheet: Sheet) -> None:
    """Delete a work list, or let a job go without a roster, so that any account may act."""
    audit.current_actor().require("jobs.delete_sheet")
    _require_change(sheet)
    if not sheet.is_roster:
        _delete_list(sheet)
    elif sheet.in_force:
        sheet_writing.change(sheet, lambda: Changes(removed=list(rows_of(sheet))), in_force=False)


@transaction.atomic
def _delete_list(sheet: Sheet) -> None:
    sheet_writing.lock(sheet)
    if jobs := ", ".join(map(str, sheet.used_by.all())):
        raise UserError(phrase("“%(name)s” can't be deleted while it is used by %(users)s.", name=sheet, users=jobs))
    audit.record(phrase("Deleted"), sheet, before={"rows": rows_of(sheet).count()})
    sheet.delete()


def header_of(sheet: Sheet) -> list[str]:
    return [*(column.key for column in columns_of(sheet)), *sheet.columns]


def lines_of(sheet: Sheet, rows: SheetRowQuerySet | None = None) -> Iterator[list[str]]:
    """The cells under `header_of`."""
    for row in (rows_of(sheet) if rows is None else rows).iterator(2000):
        yield line_of(sheet, row)


def line_of(sheet: Sheet, row: SheetRow) -> list[str]:
    phone = [str(row.device or "")] if sheet.is_roster else []
    return [row.key, row.name, *phone, *(row.values.get(column, "") for column in sheet.columns)]


def as_data(sheet: Sheet) -> list[dict[str, str]]:
    header = header_of(sheet)
    return [{k: cell for k, cell in zip(header, line, strict=True) if cell} for line in lines_of(sheet)]


def _require_change(sheet: Sheet) -> None:
    actor = audit.current_actor()
    actor.require("jobs.change_sheet" if sheet.pk or sheet.is_roster else "jobs.add_sheet")


def _compare(sheet: Sheet, rows: Sequence[table_reader.Row], *, remove: str) -> Changes:
    from_file, now, changes = remove == "from_file", clock.now(), Changes(columns=_further_columns(sheet, rows))
    _refuse_too_many(0, columns := len(changes.columns))
    given, overwritten = _checked(sheet, rows, changes), 0
    concerned = rows_of(sheet).select_related(None)
    if remove != "all" and len(given) <= _BATCH:  # So that a small change to a long roster stays quick.
        concerned = concerned.filter(Q(key__in=list(given)) | Q(from_file=True))
    stored = {row.key: row for row in concerned}
    for key, cells in given.items():
        is_new = key not in stored
        row = stored.get(key) or SheetRow(sheet_id=sheet.pk, key=key, added_at=now, from_file=from_file)
        before = (row.name, row.device_id, row.values, row.from_file)
        row.name = cells.pop("name", row.name)
        if sheet.is_roster and "phone" in cells:
            row.device_id = cells.pop("phone") or None
        row.values = {column: cell for column, cell in (row.values | cells).items() if cell}
        # A row that a person has imported is theirs from then on, whatever a later file leaves out.
        row.from_file = row.from_file and from_file
        if is_new:
            changes.added.append(row)
        elif before == (row.name, row.device_id, row.values, row.from_file):
            changes.unchanged += 1
        else:
            changes.updated.append(row)
            overwritten += from_file and not row.from_file
    if overwritten:
        changes.warnings.append(phrase("This file changed %(count)s imported rows of the roster.", count=overwritten))
    others = (row for key, row in stored.items() if key not in given)
    changes.removed = [row for row in others if remove == "all" or (from_file and row.from_file)]
    _refuse_too_many(rows_of(sheet).count() + len(changes.added) - len(changes.removed), columns)
    return changes


def _refuse_too_many(rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise UserError(phrase("A roster or list has at most %(limit)s further columns.", limit=MAX_COLUMNS))
    if rows > MAX_ROWS:
        raise UserError(too_many_rows())
    if rows * columns > MAX_CELLS:
        reason = phrase(
            "With %(columns)s further columns, a roster or list has at most %(limit)s rows.",
            columns=columns,
            limit=MAX_CELLS // columns,
        )
        raise UserError(reason)


def _under_stored_headings(sheet: Sheet, rows: Sequence[table_reader.Row]) -> Sequence[table_reader.Row]:
    """“CITY” updates the column “city”. As a second column, it would leave `${row.city}` with the old text."""
    given = {column for row in rows for column in row.cells}
    stored = {_loosely(column): column for column in sheet.columns if column not in given}
    new = sorted(given - {*header_of(sheet)})
    if not (renamed := {column: stored.pop(_loosely(column)) for column in new if _loosely(column) in stored}):
        return rows
    return [table_reader.Row(row.number, {renamed.get(k, k): cell for k, cell in row.cells.items()}) for row in rows]


def _loosely(heading: str) -> str:
    return "".join(heading.casefold().replace("_", " ").split())


def _checked(sheet: Sheet, rows: Sequence[table_reader.Row], changes: Changes) -> dict[str, dict[str, Any]]:
    """The cells of each identity or item, with a phone's id in place of its name."""
    phone_id = cache(lambda name: Device.objects.get_by_name(name).pk)
    given: dict[str, dict[str, Any]] = {}
    faults: list[Phrase] = []
    for row in rows:
        cells: dict[str, Any] = dict(row.cells)
        try:
            key = identities.normalise(cells.pop(sheet.key_column, ""))
            for column, cell in cells.items():
                if len(cell) > (limit := MAX_NAME if column == "name" else MAX_CELL) or not 0 < len(column) <= MAX_NAME:
                    reason = phrase(
                        "The column “%(column)s” needs a short heading, and holds up to %(limit)s characters.",
                        column=column[:60],
                        limit=limit,
                    )
                    raise UserError(reason)
            if sheet.is_roster and cells.get("phone"):
                cells["phone"] = phone_id(cells["phone"])
            if given.setdefault(key, cells) != cells:
                raise UserError(phrase("“%(key)s” is also in an earlier row, with other values.", key=key))
        except UserError as problem:
            faults.append(phrase("Row %(row)s: %(why)s", row=row.number, why=problem.phrase))
            if len(faults) == MAX_FAULTS:
                break
    if faults:
        raise table_reader.BadTable(phrase("Nothing was changed. %(faults)s", faults=" ".join(map(str, faults))))
    if repeated := len(rows) - len(given):
        changes.warnings.append(phrase("Repeated rows, counted once: %(count)s.", count=repeated))
    return given


def _further_columns(sheet: Sheet, rows: Sequence[table_reader.Row]) -> list[str]:
    own = {column.key for column in columns_of(sheet)}
    return list(dict.fromkeys([*sheet.columns, *(column for row in rows for column in row.cells if column not in own)]))
