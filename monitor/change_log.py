"""Record events in the change feed, and send those that the task asks for to the outbox."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from django.db.models import QuerySet

from core import clock
from core.admin.panel import MAX_COUNT
from core.db import bulk
from core.phrases import Phrase, phrase
from monitor.models import Event, Task, TaskRun
from monitor.models.event import Type
from monitor.notifications import ALERTS

MOST_ALERTS = 100
_COLUMNS = ("task", "run", "type", "severity", "post_key", "text", "data", "created_at", "is_read")


@dataclass(frozen=True, slots=True)
class Change:
    type: Type
    post_key: str
    text: Phrase
    data: dict[str, Any] = field(default_factory=dict)


def add_changes(task: Task, run: TaskRun, changes: Sequence[Change]) -> None:
    """Record the changes, and alert for the first few. The caller holds the task's lock, and saves the run."""
    now = clock.now()
    rows = [(task.pk, run.pk, c.type, ALERTS[c.type].severity, c.post_key, c.text, c.data, now, False) for c in changes]
    bulk.insert(Event, _COLUMNS, rows)
    for change in changes:
        if run.alerts > MOST_ALERTS:
            break
        if task.notify_new_posts if change.type == Type.NEW_NOTE else task.notify_changes:
            run.alerts += 1
            text, link = change.text, Event(task=task, post_key=change.post_key).get_absolute_url()
            if run.alerts > MOST_ALERTS:
                text, link = phrase("There are more changes. Read them in the panel."), task.get_absolute_url()
            ALERTS[change.type].emit(f"{run.pk}:{run.queued_at}:{run.alerts}", _with_task_name(task, text), link)


def add_failure(task: Task, run: TaskRun | None, kind: Type, text: Phrase, *, alert: bool = True) -> None:
    """Record a failure. Channels hear of each kind once, until the task has had newer data."""
    event = Event.objects.create(
        task=task, run=run, type=kind, severity=ALERTS[kind].severity, text=text, created_at=clock.now()
    )
    if alert and task.notify_failures:
        ALERTS[kind].emit(f"{task.pk}:{task.observed_to}", _with_task_name(task, text), event.get_absolute_url())


def unread_count(events: QuerySet[Event]) -> int:
    return events.filter(is_read=False).values("pk")[:MAX_COUNT].count()


def mark_read(events: QuerySet[Event], up_to: int | None = None) -> int:
    """Mark events as read, `up_to` the last one that the reader was shown. One that came since stays unread."""
    return (events if up_to is None else events.filter(pk__lte=up_to)).filter(is_read=False).update(is_read=True)


def _with_task_name(task: Task, text: Phrase) -> Phrase:
    return phrase("%(task)s: %(text)s", task=task, text=text)
