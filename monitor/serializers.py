"""Serialize records, with the same field names for the command, the API and exports."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from monitor import labels
from monitor.analytics import growth
from monitor.analytics.ranking import Rise
from monitor.models import Comment, Event, Post, Task, TaskRun
from monitor.models.content import METRICS
from monitor.models.task import Mode
from monitor.task_editing import SETTINGS

RUN_FIELDS = ["id", "task_id", "status", "trigger", "reason", "is_baseline", "queued_at", "started_at", "finished_at"]
RUN_FIELDS += ["posts", "comments", "creators", "new_posts", "new_comments", "new_snapshots", "fault_count", "faults"]


def with_raw(metrics: Iterable[str]) -> list[str]:
    return [name for metric in metrics for name in (metric, f"raw_{metric}")]


def task(task: Task) -> dict[str, Any]:
    settings = _fields(task, ["id", *SETTINGS, "next_run_at", "observed_to", "blind_to"])
    return settings | {"job": task.job.name if task.job else None}


def run(run: TaskRun) -> dict[str, Any]:
    return _fields(run, RUN_FIELDS)


def event(event: Event) -> dict[str, Any]:
    names = ["id", "type", "severity", "task_id", "run_id", "text", "data", "created_at", "is_read"]
    return _fields(event, names) | {"post_id": event.post_key or None}


def posts(task: Task, rows: Iterable[Post]) -> Iterator[dict[str, Any]]:
    names = ["title", "url", "kind", "creator_key", "creator_name", "published_at", "first_seen_at", "observed_at"]
    rows = iter(rows)
    while batch := list(islice(rows, 500)):
        keys = [post.key for post in batch]
        aliases, tags = labels.aliases(task.platform, Mode.POST, keys), labels.tags(task.platform, keys)
        creators = labels.aliases(task.platform, Mode.CREATOR, {post.creator_key for post in batch})
        for post in batch:
            yield {
                "post_id": post.key,
                **_fields(post, [*names, *with_raw(METRICS)]),
                "alias": aliases.get(post.key, ""),
                "creator_alias": creators.get(post.creator_key, ""),
                "tags": [tag.name for tag in tags[post.key]],
            }


def rises(rows: Iterable[Rise]) -> Iterator[dict[str, Any]]:
    for rise in rows:
        yield {
            "post_id": rise.subject.key,
            **_fields(rise.subject, ["title", "creator_name", "url"]),
            "growth": rise.growth.amount,
            "is_exact": rise.growth.is_exact,
            "before": growth.value(rise.before),
            "after": growth.value(rise.after),
            **_fields(rise, ["before_at", "after_at"]),
            "hours": round((rise.after_at - rise.before_at).total_seconds() / 3600, 2),
        }


def comment(comment: Comment) -> dict[str, Any]:
    ids = {"comment_id": comment.key, "post_id": comment.post_key, "parent_id": comment.parent_key or None}
    names = ["content", "creator_key", "creator_name", "published_at", "first_seen_at", "liked", "raw_liked", "replies"]
    return ids | _fields(comment, names)


def _fields(row: object, names: Iterable[str]) -> dict[str, Any]:
    return {name: getattr(row, name) for name in names}
