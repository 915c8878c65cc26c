"""Validate `roster`: identities, rows with columns, or `{stored: true}` for the rows that the site has."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator

from core.phrases import Phrase, phrase
from dedup import identities
from jobs.spec.errors import Invalid

MAX_ROWS = 200_000
STORED = {"stored": True}


def too_many_rows() -> Phrase:
    return phrase("A roster or list has at most %(limit)s rows.", limit=MAX_ROWS)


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
    return {str(key): _text(value) for key, value in row.items()} | {"identity": _identity(row["identity"])}


def _identity(value: Any) -> str:
    try:
        return identities.normalise(_text(value))
    except identities.Unreadable as error:
        raise Invalid(error.phrase) from error


def _text(value: Any) -> str:
    if not isinstance(value, str | int | None) or isinstance(value, bool):
        raise Invalid(phrase("A roster holds text, not %(given)s.", given=repr(value)[:60]))
    return "" if value is None else str(value)


Roster = Annotated[list[str | dict[str, str]] | dict[Literal["stored"], bool], BeforeValidator(_roster)]
