"""Import and export the rows of a sheet: what account lists and work lists do alike."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

from django.db.models import Q, QuerySet
from import_export.results import RowResult
from tablib import Dataset

from accounts.models.sheet import BaseRow, BaseSheet
from accounts.sheets import column_detection, writing
from accounts.sheets.limits import MAX_CELL, MAX_NAME, most_rows, refuse_too_many
from core import clock
from core.phrases import Phrase, UserError, phrase
from core.tabular.importing import Cells, Changes, ImportResource, ValuesField, columns_in
from core.tabular.table_reader import BadTable, Row
from dedup import identities

NAME_ALIASES = ["display name", "nickname", "名称", "昵称", "姓名", "显示名称", "名字"]


class _CellField(ValuesField):
    def get_value(self, instance: BaseRow) -> str:
        return instance.shown_cell(self.key)


class SheetResource(ImportResource):
    """The rows of one sheet. An import adds rows, and sets the given columns of those that exist.

    `column` is the heading or number of a file's identities or items. With `replace`, rows that are not given go.
    """

    can_replace = True
    previewed_rows = 20
    max_faults = 10

    def __init__(self, sheet: BaseSheet, *, column: str = "", replace: bool = False) -> None:
        super().__init__()
        self.sheet, self._column, self._replace = sheet, column.strip(), replace
        self._model = sheet.current_rows().model
        self.own_columns = set(self.fields)
        self.fields |= {f"values.{name}": _CellField(name, name) for name in sheet.all_columns}

    def is_secret(self, heading: str) -> bool:
        return False

    def iter_queryset(self, queryset: Iterable[Any]) -> Iterator[Any]:
        """Read the rows in one query, so that an export never has half of an import."""
        return queryset.iterator(2000) if isinstance(queryset, QuerySet) else iter(queryset)

    def import_file(self, content: bytes | str, *, preview: bool = False) -> Changes:
        table, choices = column_detection.read(
            content, self.columns(), picked=self._column, stored=self.sheet.columns, is_secret=self.is_secret
        )
        columns = len({*table.keys} - self.own_columns)
        refuse_too_many(0, columns)
        rows = list(islice(table, most_rows(columns) + 1))
        refuse_too_many(len(rows), columns)
        changes = self.import_rows(rows, preview=preview)
        changes.warnings[:0] = table.warnings
        changes.column_choices = choices
        return changes

    def import_rows(self, rows: Sequence[Row], *, preview: bool = False) -> Changes:
        self.check_import(rows)
        if renamed := self.renamed_columns(rows):
            rows = [Row(row.number, {renamed.get(k, k): cell for k, cell in row.cells.items()}) for row in rows]
        return super().import_rows(rows, preview=preview)

    def check_import(self, rows: Sequence[Row]) -> None:
        writing.require_change(self.sheet)
        if not rows:
            raise UserError(phrase("There are no rows. Nothing was changed."))

    def renamed_columns(self, rows: Sequence[Row]) -> dict[str, str]:
        """Let “CITY” update the column “city”. As a second column, it would leave `${row.city}` with the old text."""
        given, known = set(columns_in(rows)), self.sheet.all_columns
        stored = {_loosely(column): column for column in known if column not in given}
        new = sorted(given - self.own_columns - {*known})
        return {column: stored.pop(_loosely(column)) for column in new if _loosely(column) in stored}

    def compare(self, rows: Sequence[Row]) -> Changes:
        columns = dict.fromkeys([*self.sheet.all_columns, *columns_in(rows)])
        further = [column for column in columns if column not in self.own_columns]
        refuse_too_many(0, len(further))
        self._secret_columns = [*filter(self.is_secret, further)]
        # In their order.
        self._plain_columns = dict.fromkeys(column for column in further if column not in self._secret_columns)
        return super().compare(rows)

    def concerned_rows(self, keys: list[str]) -> Q:
        return self._model.with_keys(keys)

    def before_import(self, dataset: Dataset, **kwargs: Any) -> None:
        concerned = self.sheet.current_rows().select_related(None)
        # A small change to a long list stays quick.
        if not self._replace and len(dataset) <= writing.MAX_KEYS_IN_A_QUERY:
            keys = [identities.canonical(cell) for cell in dataset[self.sheet.key_column] if cell]
            # Half of a character can't go into a query. Its row is refused later.
            concerned = concerned.filter(self.concerned_rows([key.encode(errors="replace").decode() for key in keys]))
        self._stored = {str(row): row for row in concerned}
        self._given: dict[str, dict[str, Any]] = {}
        self._now = clock.now()
        blank = self._model(added_at=self._now)
        self._defaults = [getattr(blank, field.attname) for field in self._model._meta.concrete_fields]

    def before_import_row(self, row: dict[str, Any], **kwargs: Any) -> None:
        self._key = identities.normalise(row.pop(self.sheet.key_column, ""))
        for column, cell in row.items():
            limit = MAX_NAME if column in self.own_columns else MAX_CELL
            if len(cell) > limit or not 0 < len(column) <= MAX_NAME:
                reason = phrase(
                    "The column “%(column)s” needs a short heading, and holds up to %(limit)s characters.",
                    column=column[:60],
                    limit=limit,
                )
                raise UserError(reason)

    def get_instance(self, instance_loader: Any, row: Cells) -> Any:
        return self._stored.get(self._key)

    def init_instance(self, row: Cells) -> Any:
        # By position, as for a row that is read, since working out each field's default takes three times as long.
        instance = self._model(*self._defaults)
        setattr(instance, self._model.key_field, self._key)
        return instance

    def import_instance(self, instance: Any, row: dict[str, Any], **kwargs: Any) -> None:
        if self._given.setdefault(self._key, row) != row:
            raise UserError(phrase("“%(key)s” is also in an earlier row, with other values.", key=self._key))
        before = vars(instance).copy()
        self.set_cells(instance, row)
        self._is_changed = before != vars(instance)

    def set_cells(self, instance: Any, row: dict[str, Any]) -> None:
        """Assign the row's cells to the instance's fields. Changing a field's value in place would go unnoticed."""
        instance.name = row.get("name", instance.name)
        values = (instance.values | row).items()
        instance.values = {column: cell for column, cell in values if cell and column in self._plain_columns}

    def skip_row(self, instance: Any, *args: Any) -> bool:
        return instance.pk is not None and not self._is_changed

    def after_import_row(self, row: Cells, row_result: RowResult, **kwargs: Any) -> None:
        if self._given[self._key] is not row:  # It repeats an earlier row, and is not counted.
            row_result.import_type = None

    def goes_if_absent(self, instance: Any) -> bool:
        return self._replace

    def after_import(self, dataset: Dataset, result: Changes, **kwargs: Any) -> None:
        super().after_import(dataset, result, **kwargs)
        if repeated := len(dataset) - len(self._given):
            result.warnings.append(phrase("Repeated rows, counted once: %(count)s.", count=repeated))
        absent = (row for key, row in self._stored.items() if key not in self._given)
        result.removed = [*filter(self.goes_if_absent, absent)]
        size = self.sheet.current_rows().count() + len(result.added) - len(result.removed)
        refuse_too_many(size, len(self._plain_columns) + len(self._secret_columns))

    def refusal(self, faults: list[Phrase]) -> UserError:
        return BadTable(phrase("Nothing was changed. %(faults)s", faults=" ".join(map(str, faults))))

    def save_changes(self, compare: Callable[[], Changes]) -> Changes:
        return writing.change(self.sheet, compare, columns=lambda: [*self._plain_columns], finish=self.finish)

    def finish(self, changes: Changes) -> None:
        """Do more in the import's transaction. The sheet is locked."""

    def preview_cells(self, instance: Any) -> list[str]:
        return [str(instance), instance.name, instance.further]


def _loosely(heading: str) -> str:
    return "".join(heading.casefold().replace("_", " ").split())
