"""Import tables through django-import-export resources: all or nothing, and with a short write lock."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from typing import Any

from django.db import DEFAULT_DB_ALIAS
from django.utils.functional import Promise
from import_export.fields import Field
from import_export.instance_loaders import BaseInstanceLoader
from import_export.results import Result, RowResult
from tablib import Dataset

from core.access.actors import Forbidden
from core.phrases import Phrase, UserError, phrase
from core.tabular.exporting import ExportResource
from core.tabular.table_reader import BadTable, Column, Row

MAX_FAULTS_LISTED = 50

# A row's text, by column. A column that the row lacks is absent.
Cells = dict[str, str]
# Each value that picks a key column, with its label.
Choices = list[tuple[str, Phrase]]


class BadRows(UserError):
    """A refusal that lists the rows to mend."""

    def __init__(self, faults: list[Phrase]) -> None:
        self.faults = faults[:MAX_FAULTS_LISTED]
        listed = "\n".join(f"  {fault}" for fault in self.faults)
        super().__init__(phrase("Nothing was saved. Rows to mend: %(count)s.\n%(all)s", count=len(faults), all=listed))


class UnclearColumn(BadTable):
    """A refusal that picking the key column cures."""

    def __init__(self, cause: Phrase, choices: Choices, *, may_be_headless: bool) -> None:
        reason = phrase(
            "%(cause)s Give --column (in the API, column) one of these: %(values)s.",
            cause=cause,
            values=", ".join(f"“{value[:40]}”" for value, _label in choices),
        )
        if may_be_headless:
            reason = phrase("%(reason)s A number says that the table has no header.", reason=reason)
        super().__init__(reason)
        self.cause, self.choices = cause, choices

    def details(self) -> dict[str, list[str]]:
        return {"columns": [value for value, _label in self.choices]}


@dataclass
class Changes(Result):
    """The records that an import adds, updates and removes."""

    added: list[Any] = field(default_factory=list)
    updated: list[Any] = field(default_factory=list)
    removed: list[Any] = field(default_factory=list)
    unchanged: int = 0
    warnings: list[Phrase] = field(default_factory=list)
    # The columns of the file that could be picked as its key.
    column_choices: Choices = field(default_factory=list)

    def __post_init__(self) -> None:
        super().__init__()

    def __bool__(self) -> bool:
        return bool(self.added or self.updated or self.removed)

    def append_row_result(self, row_result: RowResult) -> None:
        """Keep the record alone. A result for each of 200,000 rows would take as much memory again."""
        if row_result.is_new():
            self.added.append(row_result.instance)
        elif row_result.is_update():
            self.updated.append(row_result.instance)
        elif row_result.is_skip():
            self.unchanged += 1

    @property
    def counts(self) -> dict[str, int]:
        lists = {"added": self.added, "updated": self.updated, "removed": self.removed}
        return {name: len(records) for name, records in lists.items()} | {"unchanged": self.unchanged}

    @property
    def summary(self) -> Phrase:
        return phrase(
            "Rows: %(added)s added, %(updated)s updated, %(removed)s removed, %(unchanged)s unchanged.", **self.counts
        )

    def to_data(self) -> dict[str, Any]:
        return self.counts | {"warnings": [str(warning) for warning in self.warnings]}


def columns_in(rows: Sequence[Row]) -> list[str]:
    """List the columns that any of the rows has. The rows of an API request need not all have the same."""
    return list(dict.fromkeys(chain.from_iterable(row.cells for row in rows)))


class ImportField(Field):
    """A column that the reader also finds under its aliases. `table_reader.Column` explains the options."""

    def __init__(
        self, attribute: str, aliases: Sequence[str], *, required: bool = False, is_id: bool = False, widget: Any = None
    ) -> None:
        super().__init__(attribute, widget=widget)
        self.aliases, self.required, self.is_id = aliases, required, is_id


class ValuesField(Field):
    """A column that users made up, stored under `key` in the record's JSON field `values`."""

    def __init__(self, key: str, column_name: str) -> None:
        super().__init__("values", column_name)
        self.key = key

    def get_value(self, instance: Any) -> str:
        return str(instance.values.get(self.key, ""))


class ImportResource(ExportResource):
    """A resource that compares every row in memory, and only then writes them together.

    The library's `import_data` takes each row through `get_instance`, `init_instance`, `import_instance` and
    `skip_row`, which write nothing, and raise a `UserError` for a bad row. Its own dry run is not used: that writes
    and rolls back, which on SQLite holds up every run for as long as the import takes.
    """

    # For the import page. Only a resource with a `column_label` lets people pick its key column.
    help_text: str | Promise
    preview_headings: Sequence[str | Promise]
    column_label: str | Promise = ""
    previewed_rows = 50
    can_replace = False

    # Comparing stops at this many bad rows. With None, all are counted.
    max_faults: int | None = None

    class Meta:
        using_db = DEFAULT_DB_ALIAS
        instance_loader_class = BaseInstanceLoader
        import_id_fields = ()
        use_transactions = False
        use_bulk = True
        skip_diff = True
        store_instance = True

    def import_file(self, content: bytes | str, *, preview: bool = False) -> Changes:
        """Read a CSV or Excel file, or pasted text, and pass its rows to `import_rows`."""
        raise NotImplementedError

    def save_changes(self, compare: Callable[[], Changes]) -> Changes:
        """Store what `compare` returns in one transaction. Compare again if the records have changed meanwhile."""
        raise NotImplementedError

    def preview_cells(self, instance: Any) -> list[str]:
        """Return the cells under `preview_headings`."""
        raise NotImplementedError

    @classmethod
    def columns(cls) -> list[Column]:
        """Describe the declared fields to the reader."""
        return [Column(name, own.aliases, own.required, own.is_id) for name, own in cls.fields.items()]

    def import_rows(self, rows: Sequence[Row], *, preview: bool = False) -> Changes:
        return self.compare(rows) if preview else self.save_changes(partial(self.compare, rows))

    def compare(self, rows: Sequence[Row]) -> Changes:
        """Work out what the rows would change, and write nothing."""
        self._rows, self._faults, self.warnings = rows, list[Phrase](), list[Phrase]()
        headers = [*dict.fromkeys([*type(self).fields, *columns_in(rows)])]
        changes: Changes = self.import_data(Dataset(*(map(row.cells.get, headers) for row in rows), headers=headers))
        return changes

    def refusal(self, faults: list[Phrase]) -> UserError:
        return BadRows(faults)

    def in_this_row(self, reason: Phrase) -> Phrase:
        return phrase("Row %(row)s: %(reason)s", row=self.row_number, reason=reason)

    # The rest are the library's hooks.

    @classmethod
    def get_result_class(cls) -> type[Changes]:
        return Changes

    def import_row(self, row: dict[str, str | None], instance_loader: Any, **kwargs: Any) -> RowResult:
        """Collect a bad row's fault under its number in the spreadsheet, which the library's count is not."""
        read = self._rows[kwargs["row_number"] - 1]
        self.row_number = read.number
        if read.fault:
            self._add_fault(read.fault)
            return RowResult()
        cells = {column: cell for column, cell in row.items() if cell is not None}
        result = super().import_row(cells, instance_loader, **kwargs)
        if result.validation_error:  # Else the row would be left out in silence.
            raise result.validation_error
        if result.errors:
            error = result.errors.pop().error
            if not isinstance(error, UserError) or isinstance(error, Forbidden):
                raise error
            self._add_fault(self.in_this_row(error.phrase))
        return result

    def _add_fault(self, fault: Phrase) -> None:
        self._faults.append(fault)
        if len(self._faults) == self.max_faults:
            raise self.refusal(self._faults)

    def save_instance(self, instance: Any, is_create: bool, row: Cells, **kwargs: Any) -> None:
        """Leave the writing to `save_changes`."""

    def after_import(self, dataset: Dataset, result: Changes, **kwargs: Any) -> None:
        if self._faults:
            raise self.refusal(self._faults)
        result.warnings = self.warnings

    def handle_import_error(self, result: Changes, error: Exception, raise_errors: bool = False) -> None:
        raise error
