"""Writing rows of plain values. `bulk_create` spends most of its time on model instances and on compiling SQL."""

from collections.abc import Sequence
from datetime import UTC
from functools import cache, partial
from typing import Any

from django.db import DEFAULT_DB_ALIAS, connections, models, transaction
from django.db.models.constants import OnConflict

from core.phrases import PhraseField


def insert(
    model: type[models.Model],
    names: Sequence[str],
    rows: Sequence[Sequence[Any]],
    *,
    unique: Sequence[str] = (),
    skip_existing: bool = False,
) -> int:
    """A row that repeats the `unique` fields replaces the stored one. Returns how many rows the database wrote.

    Text must already fit its column: with `skip_existing`, MySQL would cut it silently.
    """
    if not rows:
        return 0
    connection = connections[DEFAULT_DB_ALIAS]
    sql, fields = _statement(model, tuple(names), tuple(unique), skip_existing)
    columns: list[Any] = list(zip(*rows, strict=True))
    for place, field in enumerate(fields):
        if isinstance(field, models.DateTimeField):
            # As Django stores it on both databases, in UTC with no offset, without asking for the settings each time.
            columns[place] = [moment and moment.astimezone(UTC).isoformat(" ")[:-6] for moment in columns[place]]
        elif isinstance(field, models.JSONField | PhraseField):
            columns[place] = map(partial(field.get_db_prep_save, connection=connection), columns[place])
    with transaction.atomic(savepoint=False), connection.cursor() as cursor:
        cursor.executemany(sql, list(zip(*columns, strict=True)))
        return int(cursor.rowcount)


@cache
def _statement(
    model: type[models.Model], names: tuple[str, ...], unique: tuple[str, ...], skip_existing: bool
) -> tuple[str, list[Any]]:
    ops: Any = connections[DEFAULT_DB_ALIAS].ops
    fields: list[Any] = [model._meta.get_field(name) for name in names]
    conflict = OnConflict.UPDATE if unique else OnConflict.IGNORE if skip_existing else None
    keys = [field.column for field in fields if field.name in unique]
    others = [field.column for field in fields if field.name not in unique]
    sql = (
        f"{ops.insert_statement(on_conflict=conflict)} {ops.quote_name(model._meta.db_table)} "
        f"({', '.join(ops.quote_name(field.column) for field in fields)}) VALUES ({', '.join(['%s'] * len(fields))}) "
        f"{ops.on_conflict_suffix_sql(fields, conflict, others, keys)}"
    )
    return sql, fields
