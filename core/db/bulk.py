"""Write many rows with plain SQL.

`bulk_create` spends most of its time on model instances and on compiling SQL, and gives no count of the rows written.
"""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache, partial
from itertools import chain
from typing import Any, TypeVar

from django.db import DEFAULT_DB_ALIAS, connection, connections, models, transaction

from core.db.plain_sql import stored_time
from core.phrases import PhraseField

BATCH = 500
# The most that every SQLite takes in one statement.
SQLITE_MAX_VALUES = 999

T = TypeVar("T")


def batched(items: Sequence[T]) -> list[Sequence[T]]:
    """Split items into parts that are small enough for one query."""
    return [items[start : start + BATCH] for start in range(0, len(items), BATCH)]


def insert(
    model: type[models.Model],
    names: Sequence[str],
    rows: Sequence[Sequence[Any]],
    *,
    unique: Sequence[str] = (),
    skip_existing: bool = False,
) -> int:
    """Insert rows of values for the fields `names`, and return how many the database wrote.

    A row that repeats the `unique` fields replaces the stored one. Text must already fit its column: with
    `skip_existing`, MySQL would cut it silently.
    """
    if not rows:
        return 0
    return _insert(model, tuple(names), _as_stored(model, names, rows), tuple(unique), skip_existing)


def insert_like(template: models.Model, names: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    """Insert copies of an unsaved instance, each with a row's values for the attributes `names`."""
    model = type(template)
    others = [field.attname for field in model._meta.fields if not (field.primary_key or field.attname in names)]
    (shared,) = _as_stored(model, others, [[vars(template)[name] for name in others]])
    _insert(model, (*names, *others), [row + shared for row in _as_stored(model, names, rows)], (), False)


def insert_instances(instances: Sequence[models.Model]) -> None:
    """Insert one or more instances of a model. They get no ids."""
    model = type(instances[0])
    fields = [field for field in model._meta.fields if not field.primary_key]
    rows = [[field.pre_save(instance, add=True) for field in fields] for instance in instances]
    insert(model, [field.attname for field in fields], rows)


def create(instances: Sequence[models.Model]) -> None:
    """Insert instances and give them their ids. The caller holds a lock that keeps others from adding to the table."""
    if not instances:
        return
    model: Any = type(instances[0])
    ids = model.objects.order_by("pk").values_list("pk", flat=True)
    last = ids.last() or 0
    insert_instances(instances)
    for instance, pk in zip(instances, ids.filter(pk__gt=last), strict=True):  # MySQL tells no ids for a bulk insert.
        instance.pk = pk


def update(instances: Sequence[models.Model], name: str) -> None:
    """Save one field of each instance, in their order. `bulk_update` has no order, which a unique field needs."""
    if not instances:
        return
    model = type(instances[0])
    rows = _as_stored(model, [name, "id"], [(getattr(instance, name), instance.pk) for instance in instances])
    with transaction.atomic(savepoint=False), connection.cursor() as cursor:
        cursor.executemany(f"UPDATE `{model._meta.db_table}` SET {_column(model, name)} = %s WHERE id = %s", rows)


@contextmanager
def staged(
    model: type[models.Model], names: Sequence[str], rows: Sequence[Sequence[Any]], *, unique: Sequence[str] = ()
) -> Iterator[Callable[..., None]]:
    """Prepare a large `insert` before its transaction, and yield the function that writes it within.

    That function takes the numbers or texts that all rows share, by field. On SQLite, where a write holds up every
    other, the rows wait in a temporary table, which takes no lock, and one statement then copies them.
    """
    batches = batched(rows)

    def insert_batches(**shared: int | str) -> None:
        for batch in batches:
            insert(model, [*names, *shared], [(*row, *shared.values()) for row in batch], unique=unique)

    def copy(**shared: int | str) -> None:
        # Without a WHERE, SQLite would read ON CONFLICT as the start of a join.
        source = f"SELECT *{', %s' * len(shared)} FROM temp.staged WHERE true ORDER BY rowid"
        cursor.execute(_insert_sql(model, (*names, *shared), tuple(unique), False, source), [*shared.values()])

    if connection.vendor != "sqlite" or connection.in_atomic_block or len(batches) <= 1:
        yield insert_batches
        return
    with connection.cursor() as cursor:
        cursor.execute(f"CREATE TEMP TABLE staged ({', '.join(_column(model, name) for name in names)})")
        try:
            for batch in batches:
                values = _as_stored(model, names, batch)
                cursor.executemany(f"INSERT INTO temp.staged VALUES ({', '.join(['%s'] * len(names))})", values)
            yield copy
        finally:
            cursor.execute("DROP TABLE temp.staged")


def _insert(
    model: type[models.Model],
    names: tuple[str, ...],
    stored: list[tuple[Any, ...]],
    unique: tuple[str, ...],
    skip_existing: bool,
) -> int:
    with transaction.atomic(savepoint=False), connection.cursor() as cursor:
        if connection.vendor != "sqlite":  # Its driver joins the rows into one statement.
            cursor.executemany(_insert_sql(model, names, unique, skip_existing), stored)
            return int(cursor.rowcount)
        # SQLite's would give up the GIL twice for each row, and then queue for it behind the phones' threads.
        written, size = 0, SQLITE_MAX_VALUES // len(names)
        for start in range(0, len(stored), size):
            batch = stored[start : start + size]
            sql = _insert_sql(model, names, unique, skip_existing, _values(len(names), len(batch)))
            cursor.execute(sql, list(chain.from_iterable(batch)))
            written += cursor.rowcount
        return written


def _values(columns: int, rows: int = 1) -> str:
    return "VALUES " + ", ".join([f"({', '.join(['%s'] * columns)})"] * rows)


def _as_stored(model: type[models.Model], names: Sequence[str], rows: Sequence[Sequence[Any]]) -> list[tuple[Any, ...]]:
    database = connections[DEFAULT_DB_ALIAS]  # Going through the `connection` proxy for each value is slow.
    columns: list[Any] = list(zip(*rows, strict=True))
    for place, field in enumerate(map(model._meta.get_field, names)):
        if isinstance(field, models.DateTimeField):
            columns[place] = [moment and stored_time(moment) for moment in columns[place]]
        elif isinstance(field, models.JSONField):
            encode = (field.encoder or json.JSONEncoder)().encode
            columns[place] = [None if value is None else encode(value) for value in columns[place]]
        elif isinstance(field, PhraseField):
            columns[place] = map(partial(field.get_db_prep_save, connection=database), columns[place])
    return list(zip(*columns, strict=True))


@lru_cache(maxsize=256)
def _insert_sql(
    model: type[models.Model], names: tuple[str, ...], unique: tuple[str, ...], skip_existing: bool, source: str = ""
) -> str:
    columns = {name: _column(model, name) for name in names}
    replaced = [column for name, column in columns.items() if name not in unique]
    source = source or _values(len(names))
    into = f"INTO `{model._meta.db_table}` ({', '.join(columns.values())}) {source}"
    is_mysql = connection.vendor == "mysql"
    if not unique:
        return f"INSERT {('IGNORE' if is_mysql else 'OR IGNORE') if skip_existing else ''} {into}"
    if is_mysql:
        return f"INSERT {into} ON DUPLICATE KEY UPDATE {', '.join(f'{each} = VALUES({each})' for each in replaced)}"
    keys = ", ".join(columns[name] for name in unique)
    updates = ", ".join(f"{each} = excluded.{each}" for each in replaced)
    return f"INSERT {into} ON CONFLICT ({keys}) DO UPDATE SET {updates}"


def _column(model: type[models.Model], name: str) -> str:
    """Return a field's column in backticks, which both databases take."""
    field: Any = model._meta.get_field(name)
    return f"`{field.column}`"
