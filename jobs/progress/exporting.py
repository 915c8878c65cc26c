"""Export what a board shows: a row for each account, with a group of columns for each chore."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from django.http import HttpResponseBase
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from core.tabular import table_writer
from core.tabular.exporting import ExportField, ExportResource
from jobs.progress.board import Board
from jobs.progress.chores import Chore
from jobs.progress.filters import BoardFilter
from jobs.progress.rows import Cell, DetailedRow, ProgressStatus


class _CellField(ExportField):
    def __init__(self, chore: Chore, heading: str, read: Callable[[Cell], object]) -> None:
        super().__init__("cells", f"{chore.name}: {heading}" if chore.name else heading)
        self.chore, self.read = chore, read

    def get_value(self, instance: DetailedRow) -> object:
        cell = instance.cells.get(self.chore.name)
        return cell and self.read(cell)


class BoardResource(ExportResource):
    account = ExportField("name", _("Account"))
    name = ExportField("display_name", _("Name"))
    owner = ExportField("owner", _("Owner"))
    phone = ExportField("phone", _("Phone"))
    status = ExportField("status", _("Status"), ProgressStatus.choices)

    def __init__(self, board: Board, shown: BoardFilter) -> None:
        super().__init__()
        self.board, self.shown = board, shown
        chores = shown.chores(board)
        fields = [field for chore in chores for field in _fields_of(chore, with_status=len(chores) > 1)]
        self.fields |= {f"cell_{number}": field for number, field in enumerate(fields)}

    def as_download(self, *, as_csv: bool = False) -> HttpResponseBase:
        rows = self.shown.detailed_rows(self.board)
        kind: Any = "csv" if as_csv or len(rows) > table_writer.MAX_XLSX_ROWS else "xlsx"
        return table_writer.download(f"{self.board.job} {self.board.period.label}", *self.stream(rows), kind)

    def save_as(self, path: Path) -> None:
        table_writer.save(path, *self.stream(self.shown.detailed_rows(self.board)))


def _fields_of(chore: Chore, *, with_status: bool) -> list[_CellField]:
    columns: list[tuple[bool, str, Callable[[Cell], object]]] = [
        (with_status, gettext("Result"), lambda cell: cell.status.label),
        # Two numbers, since a spreadsheet takes 2/3 for a date.
        (chore.times > 1, gettext("Times done"), lambda cell: cell.done),
        (chore.times > 1, gettext("Times due"), lambda cell: cell.times),
        (bool(chore.period.times), gettext("Period"), lambda cell: cell.period),
        (True, gettext("Time"), lambda cell: cell.when),
        (bool(chore.period.cooldown), gettext("Due again"), lambda cell: cell.due_at),
        (True, gettext("Evidence"), lambda cell: cell.evidence and cell.evidence.label),
        (True, gettext("Why"), lambda cell: cell.why),
    ]
    return [_CellField(chore, heading, read) for is_shown, heading, read in columns if is_shown]
