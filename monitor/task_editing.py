"""Save, delete and start tasks, and change their targets."""

from collections.abc import Iterable
from typing import Any

import pydantic
from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import QuerySet

from core.access import audit
from core.phrases import UserError, phrase, verbatim
from core.worker.retention import delete_in_batches
from monitor import covers, timing
from monitor.ingest import platforms, task_runs
from monitor.models import Snapshot, Target, Task, TaskRun
from monitor.models.task import Source, Trigger

MOST_TARGETS = 1000
LONGEST_PASTED_LINE = 10_000
SHORTEST_INTERVAL = 60

SETTINGS = [field.name for field in Task._meta.fields if field.editable and not field.primary_key]


def check(task: Task) -> None:
    """Tidy the task's settings, or refuse them."""
    task.name, task.platform = task.name.strip(), platforms.normalise(task.platform)
    task.schedule = _checked_schedule(task.schedule)
    if task.source == Source.JOB and not task.job_id:
        raise UserError(phrase("Choose the job that reads the posts."))
    if task.source != Source.JOB and task.job_id:
        raise UserError(phrase("The task has a job, but is not collected by a job on phones. Change one of the two."))
    if task.source == Source.FILES and task.schedule:
        raise UserError(phrase("A schedule needs a job or the collector to run. Files are read when they come."))
    stored = Task.objects.filter(pk=task.pk).first()
    if stored and stored.platform != task.platform and (stored.observed_to or stored.targets.exists()):
        raise UserError(phrase("The task already holds targets or data of %(platform)s.", platform=stored.platform))
    if task.job_id and not (stored and stored.job_id == task.job_id):
        # Or watching posts would be a way to start any job.
        audit.current_actor().require("jobs.run_job")


@transaction.atomic
def save(task: Task, pasted: str = "") -> Task:
    """Add or change a task, and add the targets in `pasted`."""
    audit.current_actor().require("monitor.change_task" if task.pk else "monitor.add_task")
    stored = Task.objects.lock(task.pk) if task.pk else None
    check(task)
    try:
        task.full_clean(exclude=[field.name for field in Task._meta.fields if not field.editable])
    except ValidationError as error:
        faults = (f"{name}: {' '.join(messages)}" for name, messages in error.message_dict.items())
        raise UserError(verbatim(" ".join(faults))) from None
    task.observed_to = stored.observed_to if stored else None
    task.next_run_at, task.next_report_at = timing.next_run_at(task), timing.next_report_at(task)
    task.quiet_at = timing.quiet_at(task)
    if stored:
        task.save(update_fields=[*SETTINGS, "next_run_at", "next_report_at", "quiet_at"])
        audit.record_edit(phrase("Changed a monitor task"), task, audit.snapshot(stored))
    else:
        task.save()
        audit.record(phrase("Added a monitor task"), task, after=audit.snapshot(task))
    if pasted.strip():
        add_targets(task, pasted)
    return task


def remove(task: Task) -> None:
    """Delete a task with all that it has observed. Aliases and tags stay."""
    Task.objects.filter(pk=task.pk).update(enabled=False)
    covers.remove_all(task)
    large: list[QuerySet[Any]] = [Snapshot.objects.filter(post__task=task), task.comments.all(), task.posts.all()]
    for rows in [*large, task.events.all()]:
        delete_in_batches(rows)
    with transaction.atomic():
        audit.record(phrase("Deleted a monitor task"), task, before=audit.snapshot(task))
        Task.objects.lock(task.pk).delete()


def read_targets(pasted: str, platform: str, mode: str) -> dict[str, tuple[str, str]]:
    """Parse pasted targets into the link and the line of each id. One bad line refuses all."""
    found: dict[str, tuple[str, str]] = {}
    for number, line in enumerate(map(str.strip, pasted.splitlines()), 1):
        try:
            if len(line) > LONGEST_PASTED_LINE:
                raise UserError(phrase("It is longer than %(limit)s characters.", limit=LONGEST_PASTED_LINE))
            found |= {each.key: (each.link, line) for each in platforms.references(line, platform, mode)}
        except UserError as problem:
            raise UserError(phrase("Line %(line)s: %(why)s", line=number, why=problem.phrase)) from None
        _refuse_many(found)
    return found


@transaction.atomic
def add_targets(task: Task, pasted: str) -> int:
    """Add the pasted targets, and count the new ones. Pasting one again renews its link, whose token expires."""
    task = Task.objects.lock(task.pk)
    found = read_targets(pasted, task.platform, task.mode)
    stored = {target.key: target for target in task.targets.filter(kind=task.mode)}
    _refuse_many(stored.keys() | found.keys())
    for key, (link, line) in found.items():
        target = stored.get(key) or Target(task=task, kind=task.mode, key=key)
        if not target.pk or "?" in link:
            target.link, target.raw = link, line
            target.save()
    new = sorted(found.keys() - stored.keys())
    if new:
        audit.record(phrase("Added monitor targets"), task, after=new)
    return len(new)


@transaction.atomic
def change_target(target: Target, *, enabled: bool, label: str) -> None:
    before = audit.snapshot(target)
    target.enabled, target.label = enabled, label.strip()[:200]
    target.save(update_fields=["enabled", "label"])
    audit.record_edit(phrase("Changed a monitor target"), target, before)


@transaction.atomic
def remove_target(target: Target) -> None:
    audit.record(phrase("Removed a monitor target"), target.task, before=target.key)
    target.delete()


def enabled_targets(run: TaskRun) -> list[Target]:
    return list(Target.objects.filter(task_id=run.task_id, kind=run.mode, enabled=True).order_by("pk"))


@transaction.atomic
def run_now(task: Task) -> TaskRun:
    if task.source == Source.FILES:
        raise UserError(phrase("%(task)s has no job or collector to run. Give it files instead.", task=task))
    audit.record(phrase("Ran a monitor task"), task)
    return start(task, Trigger.MANUAL)


@transaction.atomic
def start(task: Task, trigger: Trigger) -> TaskRun:
    """Queue a run for a worker, unless the task has one already."""
    task = Task.objects.lock(task.pk)
    return task.runs.collecting().first() or task_runs.queue(task, trigger, task.source, task.job_id)


def _refuse_many(keys: Iterable[str]) -> None:
    if len(list(keys)) > MOST_TARGETS:
        raise UserError(phrase("A task holds up to %(limit)s targets.", limit=MOST_TARGETS))


def _checked_schedule(data: Any) -> dict[str, Any]:
    from jobs.spec.schedule import Schedule  # Slow to import, and most commands never need it.

    try:
        schedule = Schedule.model_validate(data or {})
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        cause = first.get("ctx", {}).get("error")
        why = cause.phrase if isinstance(cause, UserError) else first["msg"]
        raise UserError(phrase("The schedule can't be used. %(why)s", why=why)) from None
    if any(value for key, value in schedule if key not in ("every", "daily", "weekly")):
        raise UserError(phrase("A monitor's schedule is “every”, “daily” or “weekly”."))
    if schedule.every and schedule.every < SHORTEST_INTERVAL:
        raise UserError(phrase("A task runs once a minute at most. Write the interval as 30m or 6h."))
    return schedule.to_data()
