"""Filter a board's rows, for its page, its export, `job progress` and the API."""

from dataclasses import dataclass, replace

from core.phrases import UserError, phrase
from jobs.progress.board import Board
from jobs.progress.chores import Chore
from jobs.progress.rows import URGENCY, DetailedRow, Row
from notify.owners import match_key


@dataclass(frozen=True)
class BoardFilter:
    """Which rows and chores of a board to show. An empty field lets everything through."""

    status: str = ""
    # Only this chore's cell is shown, and it is the row's status.
    chore: str = ""
    owner: str = ""
    # A further column of the account list, and the whole text that it must have.
    column: str = ""
    value: str = ""
    # Any part of an account, its name, its owner or its phone.
    search: str = ""
    unconfirmed: bool = False

    def chores(self, board: Board) -> list[Chore]:
        return [board.chore(self.chore)] if self.chore else board.chores

    def rows(self, board: Board) -> list[Row]:
        """List the rows that match, first those that most need a person."""
        return sorted(self.matching_rows(board), key=lambda row: URGENCY[row.status])

    def matching_rows(self, board: Board) -> list[Row]:
        rows, chores = board.rows, self.chores(board)
        if self.chore:
            statuses = chores[0].statuses
            rows = [replace(row, status=statuses[row.identity]) for row in rows if row.identity in statuses]
        if self.status:
            rows = [row for row in rows if row.status == self.status]
        if owner := match_key(self.owner):
            rows = [row for row in rows if match_key(row.owner) == owner]
        if self.unconfirmed:
            rows = [row for row in rows if row.status == "done" and any(row.identity in c.unconfirmed for c in chores)]
        if value := self.value.strip().casefold():
            values = column_values(board, self.column)
            rows = [row for row in rows if values.get(row.account, "").casefold() == value]
        if words := self.search.strip().casefold():
            on_phones = board.on_phones({pk for pk, name in board.device_names.items() if words in name.casefold()})
            rows = [
                row
                for row in rows
                if row.identity in on_phones or words in f"{row.name}\n{row.display_name}\n{row.owner}".casefold()
            ]
        return rows

    def detailed_rows(self, board: Board, limit: int | None = None) -> list[DetailedRow]:
        return board.detailed(self.rows(board)[:limit], self.chores(board))


def column_values(board: Board, column: str) -> dict[str, str]:
    """Map accounts to their text in a further column of the job's list. A secret column is not one of those."""
    if column not in board.expected.columns:
        known = ", ".join(board.expected.columns) or "—"
        raise UserError(phrase("The list has no column “%(name)s”. Columns: %(known)s.", name=column, known=known))
    return {account: values.get(column, "") for account, values in board.further_cells.items()}
