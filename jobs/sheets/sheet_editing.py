"""Find, change and delete rosters and work lists. Their rows are imported through `jobs.resources`."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from django.db import transaction

from core.access import audit
from core.phrases import NotFound, UserError, phrase
from core.tabular.importing import Changes
from core.tabular.table_reader import Row
from dedup import identities
from jobs.models import Job, Sheet
from jobs.resources import RosterResource, resource_for
from jobs.sheets import sheet_writing


def roster_of(job: Job) -> Sheet:
    """Return the job's roster, unsaved if it has never had one."""
    return Sheet.objects.filter(job=job).first() or Sheet(job=job)


def list_called(name: str) -> Sheet:
    """Return the work list of that name, unsaved if there is none yet."""
    name = name.strip()
    if not 0 < len(name) <= 120:
        raise UserError(phrase("A work list's name has 1 to 120 characters."))
    return Sheet.objects.filter(name=name).first() or Sheet(name=name)


@transaction.atomic
def make_list(name: str) -> Sheet:
    """Create an empty work list, unless there is one of that name."""
    sheet = list_called(name)
    if sheet.pk is None:
        sheet_writing.require_change(sheet)
        sheet_writing.lock(sheet)
        audit.record(phrase("Added"), sheet)
    return sheet


def put_table(
    sheet: Sheet, content: bytes | str, *, column: str = "", replace: bool = False, preview: bool = False
) -> Changes:
    """Import a CSV or Excel file, or pasted text. `column` is the heading or number of the identities or items."""
    return resource_for(sheet, column=column, replace=replace).import_file(content, preview=preview)


def put_rows(
    sheet: Sheet, rows: Iterable[str | Mapping[str, str]], *, replace: bool = False, preview: bool = False
) -> Changes:
    """Import bare identities or items, and mappings of columns."""
    return resource_for(sheet, replace=replace).import_rows(_numbered(sheet, rows), preview=preview)


def _numbered(sheet: Sheet, rows: Iterable[str | Mapping[str, str]]) -> list[Row]:
    cells = ({sheet.key_column: row} if isinstance(row, str) else row for row in rows)
    return [Row(n, {k.strip(): v.strip() for k, v in row.items()}) for n, row in enumerate(cells, 1)]


def follow_file(job: Job, roster: Sequence[str | Mapping[str, str]] | Mapping[Any, bool] | None) -> Changes:
    """Bring in the roster of a job's file. Rows that came another way stay. The job must be locked."""
    sheet = roster_of(job)
    if roster is None and not sheet.in_force:
        return Changes()
    if isinstance(roster, Mapping):
        sheet_writing.change(sheet, Changes)
        empty = phrase("The roster is empty, so nobody acts until its rows are imported.")
        return Changes(warnings=[] if sheet.current_rows().exists() else [empty])
    changes = RosterResource(sheet, remove="from_file").import_rows(_numbered(sheet, roster or []))
    left = sheet.current_rows().count()
    if changes.removed and not left:
        sheet_writing.set_in_force(sheet, False)
    elif (kept := left - len(changes.added) - len(changes.updated) - changes.unchanged) or not left:
        reason = phrase(
            "The roster stays in force, with %(count)s imported rows that this file doesn't name.", count=kept
        )
        changes.warnings.append(reason)
    return changes


def remove(sheet: Sheet, keys: Iterable[str]) -> Changes:
    sheet_writing.require_change(sheet)
    wanted = {identities.normalise(key) for key in keys}

    def compare() -> Changes:
        concerned = sheet.current_rows()
        if len(wanted) <= sheet_writing.MAX_KEYS_IN_A_QUERY:
            concerned = concerned.filter(key__in=wanted)
        changes = Changes(removed=[row for row in concerned if row.key in wanted])
        if unknown := wanted - {row.key for row in changes.removed}:
            raise NotFound(phrase("%(sheet)s has no row “%(key)s”.", sheet=sheet, key=min(unknown)))
        return changes

    return sheet_writing.change(sheet, compare) if wanted else Changes()


def drop(sheet: Sheet) -> None:
    """Delete a work list, or let a job go without a roster, so that any account may act."""
    audit.current_actor().require("jobs.delete_sheet")
    sheet_writing.require_change(sheet)
    if not sheet.is_roster:
        _delete_list(sheet)
    elif sheet.in_force:
        sheet_writing.change(sheet, lambda: Changes(removed=list(sheet.current_rows())), in_force=False)


@transaction.atomic
def _delete_list(sheet: Sheet) -> None:
    sheet_writing.lock(sheet)
    if jobs := ", ".join(map(str, sheet.used_by.all())):
        raise UserError(phrase("“%(name)s” can't be deleted while it is used by %(users)s.", name=sheet, users=jobs))
    audit.record(phrase("Deleted"), sheet, before={"rows": sheet.current_rows().count()})
    sheet.delete()


def header_of(sheet: Sheet) -> list[str]:
    return list(resource_for(sheet).get_export_headers())


def as_data(sheet: Sheet) -> list[dict[str, str]]:
    """Return the rows as mappings of their filled columns."""
    header, lines = resource_for(sheet).stream(sheet.current_rows())
    return [{k: cell for k, cell in zip(header, line, strict=True) if cell} for line in lines]
