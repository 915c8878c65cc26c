"""Export runs and the step log. Import and export rosters and work lists."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from itertools import islice
from typing import Any, Literal

from django.db.models import Q, QuerySet
from django.utils.translation import gettext_lazy as _
from django.utils.translation import pgettext_lazy
from import_export.results import RowResult
from tablib import Dataset

from core import clock
from core.phrases import Phrase, UserError, phrase
from core.tabular.exporting import ExportField, ExportResource
from core.tabular.importing import Cells, Changes, ImportField, ImportResource, ValuesField, columns_in
from core.tabular.table_reader import BadTable, Row
from dedup import identities
from devices.models import Device
from jobs.models import Run, Sheet, SheetRow, StepRecord
from jobs.sheets import column_detection, sheet_writing
from jobs.spec.roster import MAX_ROWS, too_many_rows

MAX_COLUMNS = 50
MAX_CELLS = 2_000_000
MAX_CELL = 10_000
MAX_NAME = 200

_NAME_ALIASES = ["display name", "nickname", "名称", "昵称", "姓名", "显示名称", "名字"]


class RunResource(ExportResource):
    newest_first_by = "queued_at"

    number = ExportField("pk", _("Run number"))
    job = ExportField("job", _("Job"))
    phone = ExportField("device", _("Phone"))
    attempt = ExportField("attempt", _("Attempt"))
    status = ExportField("status", _("Status"), Run.Status.choices)
    trigger = ExportField("trigger", _("Started by"), Run.Trigger.choices)
    queued = ExportField("queued_at", pgettext_lazy("time", "Queued"))
    started = ExportField("started_at", _("Started"))
    finished = ExportField("finished_at", pgettext_lazy("time", "Finished"))
    step = ExportField("failed_step", _("Step"))
    reason = ExportField("reason", _("Why"))

    def filter_export(self, queryset: QuerySet[Run], **kwargs: Any) -> QuerySet[Run]:
        return queryset.prefetch_related("job", "device")


class StepResource(ExportResource):
    newest_first_by = "started_at"

    time = ExportField("started_at", _("Time"))
    job = ExportField("job_name", _("Job"))
    phone = ExportField("device_name", _("Phone"))
    run = ExportField("run_id", _("Run number"))
    step = ExportField("path", _("Step"))
    type = ExportField("type", _("Type"))
    label = ExportField("label", _("Label"))
    selector = ExportField("selector", _("Selector"))
    result = ExportField("result", _("Result"), StepRecord.Result.choices)
    detail = ExportField("detail", _("Detail"))
    duration = ExportField("duration_ms", _("Duration (ms)"))


class SheetResource(ImportResource):
    """The rows of one roster or work list. An import adds rows, and sets the given columns of those that exist.

    `column` is the heading or number of a file's identities or items. `remove` says which of the stored rows go if
    they are not given: "from_file" is for a job's own file, and takes only those that came from it.
    """

    can_replace = True
    previewed_rows = 20
    max_faults = 10

    def __init__(self, sheet: Sheet, *, column: str = "", remove: Literal["none", "all", "from_file"] = "none") -> None:
        super().__init__()
        self.sheet, self._column, self._remove = sheet, column.strip(), remove
        self._own_columns = set(self.fields)
        self.fields |= {f"values.{name}": ValuesField(name, name) for name in sheet.columns}

    def iter_queryset(self, queryset: Iterable[SheetRow]) -> Iterator[SheetRow]:
        """Read the rows in one query, so that an export never has half of an import."""
        return queryset.iterator(2000) if isinstance(queryset, QuerySet) else iter(queryset)

    def import_file(self, content: bytes | str, *, preview: bool = False) -> Changes:
        table, choices = column_detection.read(content, self.columns(), picked=self._column, stored=self.sheet.columns)
        columns = len({*table.keys} - self._own_columns)
        _refuse_too_many(0, columns)
        rows = list(islice(table, min(MAX_ROWS, MAX_CELLS // max(columns, 1)) + 1))
        _refuse_too_many(len(rows), columns)
        changes = self.import_rows(rows, preview=preview)
        changes.warnings[:0] = table.warnings
        changes.column_choices = choices
        return changes

    def import_rows(self, rows: Sequence[Row], *, preview: bool = False) -> Changes:
        if self._remove != "from_file":  # A job's file needs the right to save the job, and may empty its roster.
            sheet_writing.require_change(self.sheet)
            if not rows:
                raise UserError(phrase("There are no rows. Nothing was changed."))
        return super().import_rows(self._under_stored_headings(rows), preview=preview)

    def _under_stored_headings(self, rows: Sequence[Row]) -> Sequence[Row]:
        """Let “CITY” update the column “city”. As a second column, it would leave `${row.city}` with the old text."""
        given = set(columns_in(rows))
        stored = {_loosely(column): column for column in self.sheet.columns if column not in given}
        new = sorted(given - self._own_columns - {*self.sheet.columns})
        if not (renamed := {column: stored.pop(_loosely(column)) for column in new if _loosely(column) in stored}):
            return rows
        return [Row(row.number, {renamed.get(k, k): cell for k, cell in row.cells.items()}) for row in rows]

    def compare(self, rows: Sequence[Row]) -> Changes:
        columns = dict.fromkeys([*self.sheet.columns, *columns_in(rows)])
        self._further_columns = [column for column in columns if column not in self._own_columns]
        _refuse_too_many(0, len(self._further_columns))
        return super().compare(rows)

    def before_import(self, dataset: Dataset, **kwargs: Any) -> None:
        concerned = self.sheet.current_rows().select_related(None)
        # A small change to a long roster stays quick.
        if self._remove != "all" and len(dataset) <= sheet_writing.MAX_KEYS_IN_A_QUERY:
            keys = [identities.canonical(cell) for cell in dataset[self.sheet.key_column] if cell]
            # Half of a character can't go into a query. Its row is refused later.
            keys = [key.encode(errors="replace").decode() for key in keys]
            concerned = concerned.filter(Q(key__in=keys) | Q(from_file=True))
        self._stored = {row.key: row for row in concerned}
        self._given: dict[str, dict[str, Any]] = {}
        self._now = clock.now()

    def before_import_row(self, row: dict[str, Any], **kwargs: Any) -> None:
        self._key = identities.normalise(row.pop(self.sheet.key_column, ""))
        for column, cell in row.items():
            if len(cell) > (limit := MAX_NAME if column == "name" else MAX_CELL) or not 0 < len(column) <= MAX_NAME:
                reason = phrase(
                    "The column “%(column)s” needs a short heading, and holds up to %(limit)s characters.",
                    column=column[:60],
                    limit=limit,
                )
                raise UserError(reason)

    def get_instance(self, instance_loader: Any, row: Cells) -> SheetRow | None:
        return self._stored.get(self._key)

    def init_instance(self, row: Cells) -> SheetRow:
        from_file = self._remove == "from_file"
        return SheetRow(sheet_id=self.sheet.pk, key=self._key, added_at=self._now, from_file=from_file)

    def import_instance(self, instance: SheetRow, row: dict[str, Any], **kwargs: Any) -> None:
        if self._given.setdefault(instance.key, row) != row:
            raise UserError(phrase("“%(key)s” is also in an earlier row, with other values.", key=instance.key))
        before = (instance.name, instance.device_id, instance.values, instance.from_file)
        instance.name = row.get("name", instance.name)
        if self.sheet.is_roster and "phone" in row:
            instance.device_id = row["phone"] or None
        values = (instance.values | row).items()
        instance.values = {column: cell for column, cell in values if cell and column not in self._own_columns}
        # A row that a person has imported is theirs from then on, whatever a later file leaves out.
        instance.from_file = instance.from_file and self._remove == "from_file"
        self._is_changed = before != (instance.name, instance.device_id, instance.values, instance.from_file)

    def skip_row(self, instance: SheetRow, *args: Any) -> bool:
        return instance.pk is not None and not self._is_changed

    def after_import_row(self, row: Cells, row_result: RowResult, **kwargs: Any) -> None:
        if self._given[self._key] is not row:  # It repeats an earlier row, and is not counted.
            row_result.import_type = None

    def after_import(self, dataset: Dataset, result: Changes, **kwargs: Any) -> None:
        super().after_import(dataset, result, **kwargs)
        if repeated := len(dataset) - len(self._given):
            result.warnings.append(phrase("Repeated rows, counted once: %(count)s.", count=repeated))
        absent = (row for key, row in self._stored.items() if key not in self._given)
        if self._remove == "all":
            result.removed = list(absent)
        elif self._remove == "from_file":
            result.removed = [row for row in absent if row.from_file]
            if count := sum(not row.from_file for row in result.updated):
                result.warnings.append(phrase("This file changed %(count)s imported rows of the roster.", count=count))
        size = self.sheet.current_rows().count() + len(result.added) - len(result.removed)
        _refuse_too_many(size, len(self._further_columns))

    def refusal(self, faults: list[Phrase]) -> UserError:
        return BadTable(phrase("Nothing was changed. %(faults)s", faults=" ".join(map(str, faults))))

    def save_changes(self, compare: Callable[[], Changes]) -> Changes:
        return sheet_writing.change(self.sheet, compare, columns=lambda: self._further_columns)

    def preview_cells(self, instance: SheetRow) -> list[str]:
        further = [str(instance.device or ""), instance.further]
        return [instance.key, instance.name, " · ".join(filter(None, further))]


class RosterResource(SheetResource):
    help_text = _(
        "The header names the columns: identity, and if you like name, phone and any others. Without a header, each "
        "line is an identity."
    )
    column_label = _("The column that has the accounts")
    preview_headings = [_("Identity"), _("Display name"), _("Further columns")]

    identity = ImportField(
        "key",
        ["account", "身份", "账号", "帐号", "账户", "账号ID", "用户ID", "account id", "user id", "uid", "id"],
        required=True,
        is_id=True,
    )
    name = ImportField("name", _NAME_ALIASES)
    phone = ImportField("device", ["device", "手机", "设备"])

    def before_import(self, dataset: Dataset, **kwargs: Any) -> None:
        super().before_import(dataset, **kwargs)
        self._phone_id = cache(lambda name: Device.objects.get_by_name(name).pk)

    def before_import_row(self, row: dict[str, Any], **kwargs: Any) -> None:
        super().before_import_row(row, **kwargs)
        if row.get("phone"):
            row["phone"] = self._phone_id(row["phone"])


class WorkListResource(SheetResource):
    help_text = _(
        "The header names the columns: item, and if you like name and any others. Without a header, each line is an "
        "item."
    )
    column_label = _("The column that has the items")
    preview_headings = [_("Item"), _("Display name"), _("Further columns")]

    item = ImportField("key", ["条目", "link", "链接", "url", "网址", "项目", "id"], required=True, is_id=True)
    name = ImportField("name", _NAME_ALIASES)


def resource_for(sheet: Sheet, *, column: str = "", replace: bool = False) -> SheetResource:
    """Return the resource of a roster or work list. With `replace`, its import removes the rows that are not given."""
    resource_class = RosterResource if sheet.is_roster else WorkListResource
    return resource_class(sheet, column=column, remove="all" if replace else "none")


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


def _loosely(heading: str) -> str:
    return "".join(heading.casefold().replace("_", " ").split())
