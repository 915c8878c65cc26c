"""Rank posts and creators by their growth since a given time."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.db.models import F, OuterRef, QuerySet, Subquery
from django.db.models.functions import Coalesce

from monitor.analytics import growth
from monitor.analytics.growth import Growth
from monitor.models import Creator, CreatorSnapshot, Post, Snapshot, Task

MOST_WEIGHED = 2000


@dataclass(frozen=True)
class Rise:
    subject: Any
    before: str
    after: str
    growth: Growth


def fastest_posts(task: Task, since: datetime, metric: str = "liked", limit: int = 50) -> list[Rise]:
    known = Snapshot.objects.filter(post=OuterRef("pk"), **{f"{metric}__isnull": False})
    posts = task.posts.filter(observed_at__gte=since, first_seen_at__lt=F("observed_at"))
    # The database ranks by plain values. Those that only rounding or a floor has moved are dropped below.
    gains = posts.annotate(gain=F(metric) - _value_at(since, known, metric)).order_by("-gain", "pk")
    ids = [pk for pk, gain in gains.values_list("pk", "gain")[:MOST_WEIGHED] if gain and gain > 0]
    rises: list[Rise] = []
    for start in range(0, len(ids), 2 * limit):
        chosen = Post.objects.annotate(before=_value_at(since, known, f"raw_{metric}")).in_bulk(
            ids[start:][: 2 * limit]
        )
        for post in (chosen[pk] for pk in ids[start:][: 2 * limit] if pk in chosen):
            before, after = post.before, getattr(post, f"raw_{metric}")
            if change := growth.between(before, after):
                rises.append(Rise(post, before, after, change))
        if len(rises) >= limit:
            break
    return rises[:limit]


def changed_fans(task: Task, since: datetime, limit: int = 10) -> list[Rise]:
    known = CreatorSnapshot.objects.filter(task=task, profile_key=OuterRef("profile_key"), fans__isnull=False)
    observed = task.creator_snapshots.filter(observed_at__gte=since).values("profile_key")
    creators = Creator.objects.filter(task=task, profile_key__in=observed).annotate(
        before=_value_at(since, known, "raw_fans"),
        after=Subquery(known.order_by("-observed_at").values("raw_fans")[:1]),
    )
    rises = [
        Rise(creator, creator.before, creator.after, change)
        for creator in creators
        if (change := growth.between(creator.before or "", creator.after or "")) and change.amount
    ]
    return sorted(rises, key=lambda rise: -abs(rise.growth.amount))[:limit]


def _value_at(moment: datetime, snapshots: QuerySet[Any], column: str) -> Coalesce:
    """Select the last reading up to `moment`, or else the first one."""
    before = snapshots.filter(observed_at__lte=moment).order_by("-observed_at")
    return Coalesce(Subquery(before.values(column)[:1]), Subquery(snapshots.order_by("observed_at").values(column)[:1]))
