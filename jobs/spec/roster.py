"""Validate `roster`: identities, rows with columns, or `{stored: true}` for the rows that the site has."""

from collections.abc import Callable
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator

from accounts import headings
from core.phrases import phrase
from core.secrets.scrubbing import MASK
from dedup import identities
from jobs.spec.errors import Invalid

STORED = {"stored": True}


def split_secrets(
    data: dict[str, Any], is_secret: Callable[[str], bool] = headings.is_secret
) -> tuple[dict[str, Any], dict[str, dict[str, str]]]:
    """Return a valid job file with its roster's secret cells masked, and those cells by identity and column."""
    secrets = {
        row["identity"]: cells
        for row in _rows_with_columns(data)
        if (cells := {column: cell for column, cell in row.items() if cell not in ("", MASK) and is_secret(column)})
    }
    return _with_cells(data, lambda row, column: MASK if column in secrets.get(row["identity"], ()) else None), secrets


def with_secrets(data: dict[str, Any], secrets: dict[str, dict[str, str]]) -> dict[str, Any]:
    """Put secret cells back where the job file's roster still has the mask."""
    return _with_cells(
        data, lambda row, column: secrets.get(row["identity"], {}).get(column) if row[column] == MASK else None
    )


def _rows_with_columns(data: dict[str, Any]) -> list[dict[str, str]]:
    return [row for row in data.get("roster") or () if isinstance(row, dict)]


def _with_cells(data: dict[str, Any], cell: Callable[[dict[str, str], str], str | None]) -> dict[str, Any]:
    if not _rows_with_columns(data):
        return data
    rows = [row if isinstance(row, str) else {k: cell(row, k) or row[k] for k in row} for row in data["roster"]]
    return data | {"roster": rows}


def _roster(value: Any) -> Any:
    if isinstance(value, dict) and list(value) == ["stored"] and str(value["stored"]).lower() == "true":
        return STORED
    rows = value if isinstance(value, list | tuple) else [value]
    if not rows:
        raise Invalid(phrase("This can't be empty."))
    read: list[str | dict[str, str]] = []
    try:
        read.extend(map(_row, rows))
    except Invalid as error:
        error.below = (len(read),)
        raise
    return read


def _row(row: Any) -> str | dict[str, str]:
    if not isinstance(row, dict):
        return _identity(row)
    if "identity" not in row:
        raise Invalid(phrase("A roster's row needs an “identity”."))
    return {str(key): _text(value, str(key)) for key, value in row.items()} | {"identity": _identity(row["identity"])}


def _identity(value: Any) -> str:
    try:
        return identities.normalise(_text(value))
    except identities.Unreadable as error:
        raise Invalid(error.phrase) from error


def _text(value: Any, heading: str = "") -> str:
    if not isinstance(value, str | int | None) or isinstance(value, bool):
        given = MASK if headings.is_secret(heading) else repr(value)[:60]
        raise Invalid(phrase("A roster holds text, not %(given)s.", given=given))
    return "" if value is None else str(value)


Roster = Annotated[list[str | dict[str, str]] | dict[Literal["stored"], bool], BeforeValidator(_roster)]
