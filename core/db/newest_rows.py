"""Read the newest rows of a filtered table of millions, by an index that we name to the database.

Left to itself, MariaDB walks the index of times for a filter that has an index of its own, and SQLite takes any index
that fits one of the filters. Either may then read the whole table for one page. Django has no index hints, so an
execute wrapper adds them.
"""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

from django.db import connection, models


def fetch(ordered: models.QuerySet[Any], time_field: str, count: int) -> list[Any]:
    """Return the first `count` rows of a queryset that is ordered by `time_field` and then by id."""
    with connection.execute_wrapper(partial(_execute_with_hint, ordered.model, time_field)):
        # The ids come from the index alone. Asked for whole rows, MariaDB would read each one that it then rejects.
        ids = list(ordered.values_list("pk", flat=True)[:count])
        return list(ordered.filter(pk__in=ids))


def _execute_with_hint(
    model: type[models.Model], time_field: str, execute: Callable[..., Any], sql: str, *arguments: Any
) -> Any:
    table = connection.ops.quote_name(model._meta.db_table)
    conditions = re.findall(rf"{table}\.\W(\w+)\W (=|IN|>=) ", sql.partition(" WHERE ")[2])
    equal = {column for column, operator in conditions if operator != ">="}
    ranges = {column for column, operator in conditions if operator == ">="} - {time_field}
    name = None if "id" in equal else best_index(model, time_field, equal, ranges)
    if connection.vendor == "mysql":
        hint = f"FORCE INDEX (`{name or 'PRIMARY'}`)"
    else:
        hint = f'INDEXED BY "{name}"' if name else "NOT INDEXED"
    return execute(sql.replace(f" FROM {table}", f" FROM {table} {hint}", 1), *arguments)


def best_index(model: Any, time_field: str, equal: set[str], ranges: set[str]) -> str:
    """Choose an index that finds a few rows to sort, or else the one in time order that holds most of the filters.

    Of equals, the last in `Meta.indexes` is taken.
    """
    in_time_order: list[tuple[int, int, str]] = []
    for index in model._meta.indexes:
        columns = [model._meta.get_field(name).column for name in index.fields]
        if columns[0] in ranges or equal.issuperset(columns):
            return str(index.name)
        if time_field in columns and equal.issuperset(columns[: columns.index(time_field)]):
            in_time_order.append((len(equal.intersection(columns)), len(in_time_order), str(index.name)))
    return max(in_time_order)[2]
