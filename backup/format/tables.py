"""Dump and load a table in Django's JSON Lines fixture format.

It works on the database's own rows, since building a model instance for each takes ten times as long as all the rest.
"""

import json
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from types import SimpleNamespace
from typing import Any

import orjson
from django.db import connection, models

from backup.format.coverage import NATURAL_KEYS, Coverage, target_of

Convert = Callable[[Any], Any]

ROWS_AT_ONCE = 1000
_UNCONVERTED = (models.IntegerField, models.FloatField, models.CharField, models.TextField, models.FileField)
_LINE = orjson.OPT_APPEND_NEWLINE | orjson.OPT_NAIVE_UTC


class Table:
    def __init__(self, label: str, coverage: Coverage) -> None:
        self.label, self._coverage = label, coverage
        meta = coverage.models[label]._meta
        self._fields: list[Any] = [f for f in meta.local_concrete_fields if not f.generated and not f.primary_key]
        self._pk: Any = meta.pk
        self._name = connection.ops.quote_name(meta.db_table)
        self._columns = [connection.ops.quote_name(str(field.column)) for field in [*self._fields, self._pk]]

    def dump(self) -> Iterator[list[bytes]]:
        """Yield the lines in batches. It pages by primary key, because MySQL's driver buffers a whole result."""
        label, names = self.label, [field.name for field in self._fields]
        writers = [(field.name, write) for field in self._fields if (write := self._writer(field))]
        write_pk = self._writer(self._pk)
        select, pk = f"SELECT {', '.join(self._columns)} FROM {self._name}", self._columns[-1]
        after: list[Any] = []
        with connection.cursor() as cursor:
            while True:
                cursor.execute(
                    f"{select} {f'WHERE {pk} > %s' if after else ''} ORDER BY {pk} LIMIT {ROWS_AT_ONCE}", after
                )
                if not (rows := cursor.fetchall()):
                    return
                lines = []
                for row in rows:
                    fields = dict(zip(names, row))  # noqa: B905
                    for name, write in writers:
                        if (value := fields[name]) is not None:
                            fields[name] = write(value)
                    key = write_pk(row[-1]) if write_pk else row[-1]
                    lines.append(orjson.dumps({"model": label, "pk": key, "fields": fields}, option=_LINE))
                yield lines
                after = [rows[-1][-1]]

    def empty(self) -> None:
        with connection.cursor() as cursor:
            cursor.execute(f"DELETE FROM {self._name}")

    def load(self, batches: Iterable[list[bytes]]) -> None:
        fields = [*self._fields, self._pk]
        names = [field.name for field in self._fields]
        readers = [(index, read) for index, field in enumerate(fields) if (read := self._reader(field))]
        json_null = [i for i, field in enumerate(fields) if isinstance(field, models.JSONField) and not field.null]
        # A permission that this release lacks can't be given to anyone.
        needed = [i for i, field in enumerate(fields) if target_of(field) in NATURAL_KEYS and not field.null]
        # orjson would round a number of more than 64 bits, which only a JSON column can hold.
        parse: Convert = json.loads if any(isinstance(field, models.JSONField) for field in fields) else orjson.loads
        insert = f"INSERT INTO {self._name} ({', '.join(self._columns)}) VALUES ({', '.join(['%s'] * len(fields))})"
        with connection.cursor() as cursor:
            for lines in batches:
                rows = [[*map(item["fields"].__getitem__, names), item["pk"]] for item in map(parse, lines)]
                for index, read in readers:
                    for row in rows:
                        if row[index] is not None or index in json_null:
                            row[index] = read(row[index])
                if needed:
                    rows = [row for row in rows if all(row[index] is not None for index in needed)]
                cursor.executemany(insert, rows)

    def _writer(self, field: Any) -> Convert | None:
        if target := target_of(field):
            if target in NATURAL_KEYS:
                return self._natural_keys(target).get
            return self._writer(field.target_field) if target in self._coverage.kept else lambda value: None
        if isinstance(field, (*_UNCONVERTED, models.DateTimeField)):
            return None
        if isinstance(field, models.BooleanField):
            return bool
        if isinstance(field, models.JSONField):
            return lambda text: orjson.Fragment(str(text).replace("\n", " "))
        column = field.get_col(field.model._meta.db_table)
        converters = connection.ops.get_db_converters(column) + column.get_db_converters(connection)

        def as_django_would(value: Any) -> str:
            for convert in converters:
                value = convert(value, column, connection)
            return field.value_to_string(SimpleNamespace(**{field.attname: value}))

        return as_django_would

    def _reader(self, field: Any) -> Convert | None:
        if target := target_of(field):
            if target in NATURAL_KEYS:
                ids = {key: pk for pk, key in self._natural_keys(target).items()}
                return lambda key: ids.get(tuple(key))
            return self._reader(field.target_field) if target in self._coverage.kept else lambda value: None
        if isinstance(field, (*_UNCONVERTED, models.BooleanField)):
            return None
        if isinstance(field, models.DateTimeField):
            return lambda text: str(datetime.fromisoformat(text.removesuffix("+00:00")))
        if isinstance(field, models.JSONField):
            return json.dumps
        return lambda value: field.get_db_prep_save(field.to_python(value), connection)

    def _natural_keys(self, label: str) -> dict[int, tuple[str, ...]]:
        rows = self._coverage.models[label]._base_manager.values_list("pk", *NATURAL_KEYS[label])
        return {row[0]: row[1:] for row in rows}
