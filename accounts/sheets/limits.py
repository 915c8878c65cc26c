"""Limit the size of a sheet."""

from core.phrases import Phrase, UserError, phrase

MAX_ROWS = 200_000
MAX_COLUMNS = 50
MAX_CELLS = 2_000_000
MAX_CELL = 10_000
MAX_NAME = 200


def too_many_rows() -> Phrase:
    return phrase("A roster or list has at most %(limit)s rows.", limit=MAX_ROWS)


def most_rows(columns: int) -> int:
    return min(MAX_ROWS, MAX_CELLS // max(columns, 1))


def refuse_too_many(rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise UserError(phrase("A roster or list has at most %(limit)s further columns.", limit=MAX_COLUMNS))
    if rows > MAX_ROWS:
        raise UserError(too_many_rows())
    if rows > most_rows(columns):
        reason = phrase(
            "With %(columns)s further columns, a roster or list has at most %(limit)s rows.",
            columns=columns,
            limit=most_rows(columns),
        )
        raise UserError(reason)
