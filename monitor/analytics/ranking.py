"""Rank posts and creators by their growth since a given time, and say what span that growth really covers."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from django.db.models import DateTimeField, ExpressionWrapper, F, OuterRef, QuerySet, Subquery
from django.db.models.functions import Coalesce

from core import clock
from core.phrases import Phrase
from monitor.analytics import growth
from monitor.analytics.growth import Growth
from monitor.models import CreatorSnapshot, Snapshot, Task
from monitor.models.content import ROUND_LENGTH

MOST_WEIGHED = 2000
MOST_DAYS = 3650
LISTED = 50
_BATCH = 100


@dataclass(frozen=True)
class Rise:
    subject: Any
    before: str
    after: str
    growth: Growth
    before_at: datetime
    after_at: datetime

    @property
    def span(self) -> Phrase:
        return growth.span(self.after_at - self.before_at)

    def share_of(self, period: timedelta) -> float:
        """Return the size of the growth, scaled down to `period` if it took longer."""
        return abs(self.growth.amount) * min(1, period / (self.after_at - self.before_at))


def fastest_posts(task: Task, since: datetime, metric: str = "liked", limit: int = LISTED) -> list[Rise]:
    known = Snapshot.objects.filter(post=OuterRef("pk"), **{f"{metric}__isnull": False})
    posts = _with_last_time(task.posts.filter(observed_at__gte=since, first_seen_at__lt=F("observed_at")), known)
    # The database ranks by plain values. Those that only rounding or a floor has moved are dropped below.
    ranked = posts.annotate(gain=F(metric) - _value_at(since, known, metric)).order_by("-gain", "pk")
    gains = [(pk, gain) for pk, gain in ranked.values_list("pk", "gain")[:MOST_WEIGHED] if gain and gain > 0]
    period = clock.now() - since
    rises: list[Rise] = []
    for start in range(0, len(gains), _BATCH):
        if len(rises) >= limit and rises[limit - 1].share_of(period) >= gains[start][1]:
            break
        rises += _rises(posts.filter(pk__in=dict(gains[start : start + _BATCH])), known, since, metric)
        rises.sort(key=lambda rise: (-rise.share_of(period), rise.subject.pk))
    return rises[:limit]


def changed_fans(task: Task, since: datetime, limit: int = 10) -> list[Rise]:
    known = CreatorSnapshot.objects.filter(task=task, profile_key=OuterRef("profile_key"), fans__isnull=False)
    observed = task.creator_snapshots.filter(observed_at__gte=since).values("profile_key")
    creators = _with_last_time(task.creators.filter(profile_key__in=observed), known)
    period = clock.now() - since
    return sorted(_rises(creators, known, since, "fans"), key=lambda rise: -rise.share_of(period))[:limit]


def _rises(subjects: QuerySet[Any], known: QuerySet[Any], since: datetime, metric: str) -> Iterator[Rise]:
    rows = list(subjects.annotate(first=_value_at(since, known, "pk"), last=_first(known, "-observed_at", "pk")))
    readings = known.model.objects.in_bulk([pk for row in rows for pk in (row.first, row.last) if pk])
    for row in rows:
        first, last = readings.get(row.first), readings.get(row.last)
        if not (first and last) or last.observed_at < since:
            continue
        if first.run_id == last.run_id and last.observed_at - first.observed_at < ROUND_LENGTH:
            continue
        before, after = getattr(first, f"raw_{metric}"), getattr(last, f"raw_{metric}")
        if (change := growth.between(before, after)) and change.amount:
            yield Rise(row, before, after, change, first.observed_at, last.observed_at)


def _with_last_time(subjects: QuerySet[Any], known: QuerySet[Any]) -> QuerySet[Any]:
    began = ExpressionWrapper(_first(known, "-observed_at", "observed_at") - ROUND_LENGTH, DateTimeField())
    return subjects.alias(last_round_at=began)


def _value_at(since: datetime, known: QuerySet[Any], column: str) -> Coalesce:
    """Select the reading that growth starts from.

    That is the last one before the period. If it is over a period old, an earlier round within the period is nearer.
    """
    before = known.filter(observed_at__lte=since)
    return Coalesce(
        _first(before.filter(observed_at__gte=since - (clock.now() - since)), "-observed_at", column),
        _first(known.filter(observed_at__gt=since, observed_at__lte=OuterRef("last_round_at")), "observed_at", column),
        _first(before, "-observed_at", column),
        _first(known, "observed_at", column),
    )


def _first(snapshots: QuerySet[Any], order: str, column: str) -> Subquery:
    return Subquery(snapshots.order_by(order).values(column)[:1])
