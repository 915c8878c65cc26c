"""Parse the stored raw counts again, as after a release that knows more spellings."""

from typing import Any

from django.db.models import F, OuterRef, QuerySet, Subquery
from django.db.models.functions import Coalesce

from monitor.analytics import growth
from monitor.models import Post, Snapshot, Task
from monitor.models.content import CREATOR_METRICS, METRICS


def reparse(task: Task) -> int:
    """Update the task's counts, and return how many came out differently."""
    tables: list[tuple[QuerySet[Any], Any]] = [
        (task.posts.all(), METRICS),
        (Snapshot.objects.filter(post__task=task), METRICS),
        (task.comments.all(), ["liked"]),
        (task.creator_snapshots.all(), CREATOR_METRICS),
    ]
    changed = 0
    for rows, metrics in tables:
        for metric in metrics:
            pairs = rows.values_list(f"raw_{metric}", metric).distinct().iterator()
            for raw, stored in [pair for pair in pairs if growth.value(pair[0]) != pair[1]]:
                changed += rows.filter(**{f"raw_{metric}": raw, metric: stored}).update(**{metric: growth.value(raw)})
    if changed:
        refresh_counts(task.posts.all())
    return changed


def refresh_counts(posts: QuerySet[Post]) -> None:
    """Set each count of the posts to the last that their snapshots know."""
    latest: dict[str, Coalesce] = {}
    for metric in METRICS:
        known = Snapshot.objects.filter(post=OuterRef("pk"), **{f"{metric}__isnull": False}).order_by("-observed_at")
        latest |= {name: Coalesce(Subquery(known.values(name)[:1]), F(name)) for name in (metric, f"raw_{metric}")}
    posts.update(**latest)
