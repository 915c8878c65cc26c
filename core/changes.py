"""Publish and read the API's change feed.

Ids are handed out when rows are inserted, not when they commit, so a cursor over ids would pass a row whose
transaction is slow. Writers therefore only insert. Readers number the rows that have committed, one reader at a time,
and the cursor follows those numbers.
"""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from django.db import transaction
from django.db.models import F, Max

from core import clock
from core.db import bulk
from core.models import Change, ChangeFeed
from core.phrases import UserError, phrase
from core.worker.retention import delete_in_batches

BATCH = 900


class CursorLost(UserError):
    """The error for a cursor that the feed no longer has."""


def publish(kind: str, id: object, data: Mapping[str, object] | None = None) -> None:
    """Add a change to the feed, inside the transaction that makes it. Any key can read `data`: pass ids and states."""
    publish_all(kind, {id: data or {}})


def publish_all(kind: str, data_by_id: Mapping[Any, Mapping[str, object]]) -> None:
    now = clock.now()
    rows = [(now, kind, str(id), dict(data)) for id, data in data_by_id.items()]
    bulk.insert(Change, ("at", "kind", "object_id", "data"), rows)


def read(after: int | None, limit: int) -> tuple[list[Change], int]:
    """Return the changes that follow the cursor `after`, or the oldest that are kept, and the next cursor."""
    _number_committed()
    start = _feed().purged_to if after is None else after
    found = list(Change.objects.filter(position__gt=start).order_by("position")[:limit])
    feed = _feed()  # Read last, so that a purge during the query above is noticed.
    if after is not None and not feed.purged_to <= after <= feed.numbered_to:
        raise CursorLost(phrase("The feed no longer has this cursor. Read the lists again, and take a new one."))
    return found, (found[-1].position or start) if found else start


def latest() -> int:
    """Return the cursor that follows everything so far."""
    _number_committed()
    return _feed().numbered_to


def purge(before: datetime) -> None:
    _number_committed()
    last = Change.objects.filter(at__lt=before).aggregate(last=Max("position"))["last"]
    if last is None:
        return
    ChangeFeed.objects.filter(purged_to__lt=last).update(purged_to=last)
    delete_in_batches(Change.objects.filter(position__lte=last))


def _feed() -> ChangeFeed:
    return ChangeFeed.objects.get_or_create(pk=1)[0]


def _number_committed() -> None:
    waiting = Change.objects.filter(position=None).order_by("pk").values_list("pk", flat=True)
    more = waiting.exists()
    while more:
        _feed()
        with transaction.atomic():
            feed = ChangeFeed.objects.select_for_update().get(pk=1)
            # By id, because an UPDATE of all unnumbered rows would wait for the writers that are still open.
            if ids := list(waiting[:BATCH]):
                offset = feed.numbered_to + 1 - ids[0]
                Change.objects.filter(pk__in=ids).update(position=F("pk") + offset)
                ChangeFeed.objects.update(numbered_to=ids[-1] + offset)
        more = len(ids) == BATCH
