"""Delete expired data. Apps declare what expires in `tasks.py`, and one daily task applies every rule.

Rows go in short transactions, so that a purge of millions holds up no run.
"""

from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from typing import Any

from django.db import models

from core import clock
from core.db import executor
from core.site_settings import Preference
from core.worker import periodic

BATCH = 2000

_rules: list[Callable[[], object]] = []


def expire(rows: models.QuerySet[Any], field: str, *, after: timedelta | Preference[int]) -> None:
    """Declare that `rows` are deleted once their `field` is older than `after`, a duration or a setting in days."""
    register(lambda: delete_in_batches(rows.filter(**{f"{field}__lt": cutoff(after)})))


def register(rule: Callable[[], object]) -> Callable[[], object]:
    """Add a function to the daily purge, for what `expire` can't say, such as files. It also serves as a decorator."""
    _rules.append(rule)
    return rule


def cutoff(age: timedelta | Preference[int]) -> datetime:
    """Return the moment before which things are older than `age`, a duration or a setting in days."""
    return clock.now() - (age if isinstance(age, timedelta) else timedelta(days=age.get()))


def purge() -> None:
    """Apply every rule, each app's in the order of its `tasks.py`. Failures are raised together, after the rest."""
    periodic.discover()
    errors = []
    for rule in _rules:
        try:
            rule()
        except Exception as error:
            errors.append(error)
    if errors:
        raise ExceptionGroup("Some expired data could not be deleted", errors)


def in_batches(rows: models.QuerySet[Any]) -> Iterator[models.QuerySet[Any]]:
    """Yield `rows` in parts to write to, and let other writers in between them."""
    ids = rows.order_by("pk").values_list("pk", flat=True)

    def parts() -> Iterator[models.QuerySet[Any]]:
        left = ids
        while some := list(left[:BATCH]):
            yield rows.filter(pk__gte=some[0], pk__lte=some[-1])
            left = ids.filter(pk__gt=some[-1])

    return executor.in_turns(parts())


def delete_in_batches(rows: models.QuerySet[Any]) -> int:
    """Delete the rows, and return how many there were."""
    return sum(
        executor.retry_on_database_error(part.delete)[1].get(rows.model._meta.label, 0) for part in in_batches(rows)
    )
