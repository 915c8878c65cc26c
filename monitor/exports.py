"""A task's content as tables."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from django.db.models import QuerySet
from django.utils.functional import Promise
from django.utils.translation import gettext_lazy as _

from monitor import serializers
from monitor.models import Snapshot, Task
from monitor.models.content import CREATOR_METRICS, METRICS

BATCH = 2000

# The header, the lines, and the query whose length says whether Excel can have them.
Table = tuple[Sequence[str], Iterable[Sequence[Any]], QuerySet[Any, Any]]


def _posts(task: Task) -> Table:
    header = ["post_id", "title", "alias", "tags", "creator_name", "creator_alias", "published_at", "first_seen_at"]
    header += ["observed_at", *serializers.with_raw(METRICS), "url"]
    posts = (post | {"tags": ", ".join(post["tags"])} for post in serializers.posts(task, _each(task.posts.all())))
    return header, ([post[name] for name in header] for post in posts), task.posts.all()


def _snapshots(task: Task) -> Table:
    names = ["observed_at", *serializers.with_raw(METRICS)]
    rows = Snapshot.objects.filter(post__task=task).values_list("pk", "post__key", "post__title", *names, named=True)
    return ["post_id", "title", *names], (row[1:] for row in _each(rows)), rows


def _comments(task: Task) -> Table:
    header = ["post_id", "comment_id", "parent_id", "creator_name", "content", "published_at", "liked", "replies"]
    rows = task.comments.all()
    return header, ([row[name] for name in header] for row in map(serializers.comment, _each(rows))), rows


def _creators(task: Task) -> Table:
    names = ["observed_at", *serializers.with_raw(CREATOR_METRICS)]
    called = dict(task.creators.values_list("profile_key", "name"))
    rows = task.creator_snapshots.values_list("pk", "profile_key", *names, named=True)
    lines = ([called.get(row[1], ""), *row[1:]] for row in _each(rows))
    return ["creator_name", "profile_key", *names], lines, rows


def _each(rows: QuerySet[Any, Any]) -> Iterator[Any]:
    """By id, because MySQL's driver would hold the whole answer in memory."""
    last = 0
    while batch := list(rows.filter(pk__gt=last).order_by("pk")[:BATCH]):
        yield from batch
        last = batch[-1].pk


TABLES: dict[str, tuple[str | Promise, Callable[[Task], Table]]] = {
    "posts": (_("Posts"), _posts),
    "snapshots": (_("Every reading of every post"), _snapshots),
    "comments": (_("Comments"), _comments),
    "creators": (_("Every reading of every creator"), _creators),
}
