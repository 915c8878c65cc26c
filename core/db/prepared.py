"""Queries that are compiled once, for what every run and every poll asks.

The ORM takes ten times as long to build a query as the database takes to answer it.
"""

from collections.abc import Callable, Iterator
from datetime import datetime
from functools import cache, partial
from typing import Any, Generic, ParamSpec, TypeVar

from django.db import DEFAULT_DB_ALIAS, connections, models, transaction
from django.db.models import sql

P = ParamSpec("P")
M = TypeVar("M", bound=models.Model)
Build = Callable[..., models.QuerySet[Any, Any]]


def prepared(build: Callable[P, models.QuerySet[M]]) -> Callable[P, "Query[M]"]:
    """Decorates a function that returns a queryset, and is called with stand-ins for its arguments.

    So it may only hand them to lookups. They are positional, and each is text, a number or a time, never None.
    """
    return partial(Query, build)


class Query(Generic[M]):
    """These methods do what a queryset's do, but send no signals and cascade to nothing."""

    def __init__(self, build: Build, *arguments: object) -> None:
        if None in arguments:
            raise TypeError("A prepared query can't compare with None.")
        self._build, self._arguments = build, arguments
        self._connection: Any = connections[DEFAULT_DB_ALIAS]

    def __iter__(self) -> Iterator[M]:
        statement, compiler = _select(self._build, len(self._arguments))
        model, columns = compiler.query.model, [column for column, *_ in compiler.select]
        if rows := self._execute(statement, lambda cursor: cursor.fetchall()):
            names = [column.target.attname for column in columns]
            for row in compiler.apply_converters(rows, _converters(compiler)):
                yield model.from_db(DEFAULT_DB_ALIAS, names, row)

    def first(self) -> M | None:
        return next(iter(self), None)

    def get(self) -> M:
        if (found := self.first()) is None:
            raise _select(self._build, len(self._arguments))[1].query.model.DoesNotExist
        return found

    def exists(self) -> bool:
        return bool(self._execute(_exists(self._build, len(self._arguments)), lambda cursor: cursor.fetchall()))

    def update(self, **values: object) -> int:
        statement, fields = _update(self._build, len(self._arguments), tuple(values))
        stored = [field.get_db_prep_save(values[name], self._connection) for name, field in fields.items()]
        return self._write(statement, *stored)

    def delete(self) -> int:
        return self._write(_delete(self._build, len(self._arguments)))

    def _write(self, statement: "_Statement", *more: object) -> int:
        with transaction.mark_for_rollback_on_error():
            return int(self._execute(statement, lambda cursor: cursor.rowcount, *more))

    def _execute(self, statement: "_Statement", result: Callable[[Any], Any], *more: object) -> Any:
        adapt = self._connection.ops.adapt_datetimefield_value
        given = [*(adapt(each) if isinstance(each, datetime) else each for each in self._arguments), *more]
        text, values = statement
        with self._connection.cursor() as cursor:
            cursor.execute(text, [given[each.place] if isinstance(each, _StandIn) else each for each in values])
            return result(cursor)


_Statement = tuple[str, tuple[Any, ...]]


class _StandIn(models.Expression):
    def __init__(self, place: int) -> None:
        super().__init__(output_field=models.Field())
        self.place = place

    def as_sql(self, compiler: Any, connection: Any) -> Any:
        return "%s", [self]


def _query(build: Build, count: int) -> Any:
    return build(*map(_StandIn, range(count))).query


@cache
def _select(build: Build, count: int) -> tuple[_Statement, Any]:
    query = _query(build, count)
    assert not query.select_related and not query.values_select, "A prepared query reads one model's own fields."
    compiler = query.get_compiler(DEFAULT_DB_ALIAS)
    return compiler.as_sql(), compiler


@cache
def _converters(compiler: Any) -> Any:
    return compiler.get_converters([column for column, *_ in compiler.select])


@cache
def _exists(build: Build, count: int) -> _Statement:
    return _text(_query(build, count).exists())


@cache
def _update(build: Build, count: int, names: tuple[str, ...]) -> tuple[_Statement, dict[str, Any]]:
    query = _query(build, count).chain(sql.UpdateQuery)
    query.clear_ordering(force=True)
    query.add_update_values({name: _StandIn(place) for place, name in enumerate(names, count)})
    return _text(query), {name: query.model._meta.get_field(name) for name in names}


@cache
def _delete(build: Build, count: int) -> _Statement:
    return _text(_query(build, count).chain(sql.DeleteQuery))


def _text(query: Any) -> _Statement:
    text, values = query.get_compiler(DEFAULT_DB_ALIAS).as_sql()
    return text, values
