"""Run a parameterised SQL statement, for the few that every run or action takes.

Building a QuerySet's SQL takes Django ten times as long as the database takes to run it. Statements must suit SQLite,
MySQL and MariaDB alike.
"""

from datetime import UTC, datetime
from typing import Any

from django.db import connection


def rows(statement: str, *values: object) -> list[tuple[Any, ...]]:
    with connection.cursor() as cursor:
        cursor.execute(statement, _as_stored(values))
        return list(cursor.fetchall())


def update(statement: str, *values: object) -> int:
    """Return how many rows matched."""
    with connection.cursor() as cursor:
        cursor.execute(statement, _as_stored(values))
        return int(cursor.rowcount)


def stored_time(moment: datetime) -> str:
    """Spell a time as Django stores it on both databases: in UTC, with no offset."""
    return moment.astimezone(UTC).isoformat(" ")[:-6]


def read_time(stored: datetime | None) -> datetime | None:
    return stored and stored.replace(tzinfo=UTC)


def _as_stored(values: tuple[object, ...]) -> list[Any]:
    return [stored_time(value) if isinstance(value, datetime) else value for value in values]
