"""Add, change, remove and read the rows of an account list or a work list."""

from collections.abc import Iterable, Mapping
from typing import Any

from django.utils.module_loading import import_string

from accounts.models.sheet import BaseSheet
from accounts.sheets import writing
from accounts.sheets.resource import SheetResource
from core.access import audit
from core.phrases import NotFound, phrase
from core.tabular.importing import Changes
from core.tabular.table_reader import Row
from dedup import identities


def resource_for(sheet: BaseSheet, **options: Any) -> SheetResource:
    resource_class: type[SheetResource] = import_string(sheet.resource_path)
    return resource_class(sheet, **options)


def save_if_new(sheet: BaseSheet) -> None:
    if sheet.pk is None:
        writing.require_change(sheet)
        writing.lock(sheet)
        audit.record(phrase("Added"), sheet)


def put_table(sheet: BaseSheet, content: bytes | str, *, preview: bool = False, **options: Any) -> Changes:
    """Import a CSV or Excel file, or pasted text. `options` are those of the sheet's resource."""
    return resource_for(sheet, **options).import_file(content, preview=preview)


def put_rows(
    sheet: BaseSheet, rows: Iterable[str | Mapping[str, str]], *, preview: bool = False, **options: Any
) -> Changes:
    """Import bare identities or items, and mappings of columns."""
    return resource_for(sheet, **options).import_rows(numbered(sheet, rows), preview=preview)


def numbered(sheet: BaseSheet, rows: Iterable[str | Mapping[str, str]]) -> list[Row]:
    cells = ({sheet.key_column: row} if isinstance(row, str) else row for row in rows)
    return [Row(n, {k.strip(): v.strip() for k, v in row.items()}) for n, row in enumerate(cells, 1)]


def remove(sheet: BaseSheet, keys: Iterable[str]) -> Changes:
    writing.require_change(sheet)
    wanted = {identities.normalise(key) for key in keys}

    def compare() -> Changes:
        concerned = sheet.current_rows()
        if len(wanted) <= writing.MAX_KEYS_IN_A_QUERY:
            concerned = concerned.filter(concerned.model.with_keys(wanted))
        changes = Changes(removed=[row for row in concerned if str(row) in wanted])
        if unknown := wanted - {*map(str, changes.removed)}:
            raise NotFound(phrase("%(sheet)s has no row “%(key)s”.", sheet=sheet, key=min(unknown)))
        return changes

    return writing.change(sheet, compare) if wanted else Changes()


def as_data(sheet: BaseSheet) -> list[dict[str, str]]:
    """Return the rows as mappings of their filled columns."""
    header, lines = resource_for(sheet).stream(sheet.current_rows())
    return [{k: cell for k, cell in zip(header, line, strict=True) if cell} for line in lines]
