from typing import Any

from django.db import models

BATCH = 5000


def delete_in_batches(rows: models.QuerySet[Any]) -> int:
    """Delete in short transactions, so that a purge of millions of rows holds up no run."""
    deleted = 0
    while ids := list(rows.order_by("pk").values_list("pk", flat=True)[:BATCH]):
        rows.filter(pk__gte=ids[0], pk__lte=ids[-1]).delete()
        deleted += len(ids)
    return deleted
