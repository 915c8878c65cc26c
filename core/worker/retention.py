"""Changes to many rows in short transactions, so that a purge of millions holds up no run."""

from collections.abc import Iterator
from typing import Any

from django.db import models

from core.db import executor

BATCH = 2000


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
