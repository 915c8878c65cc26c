"""Fire monitor tasks' schedules, send their reports, and notice runs and tasks that have gone silent.

`core.worker.timers` calls this on every host. Each decision is made with the task's row locked, so it is made once.
"""

from datetime import datetime, timedelta
from typing import Any

from django.db.models import QuerySet

from backup import maintenance
from core import clock
from core.phrases import phrase
from core.worker import timers
from monitor import change_log, task_editing, timing
from monitor.analytics import reports
from monitor.ingest import task_runs
from monitor.models import Task, TaskRun
from monitor.models.event import Type
from monitor.models.task import Source, Status, Trigger
from monitor.sources import collector, phones

SILENCE = timedelta(minutes=5)
UNCLAIMED = timedelta(minutes=1)


def pending_work(until: datetime) -> list[QuerySet[Any]]:
    return [TaskRun.objects.unfinished(), _TIMERS.due_by(until)]


def tick() -> None:
    if maintenance.is_active():
        return
    _TIMERS.fire_due()
    timers.for_each(TaskRun.objects.unfinished().order_by("pk"), _check_run)


def _start_run(task: Task, now: datetime) -> None:
    task_editing.start(task, Trigger.SCHEDULED)
    task.next_run_at = timing.next_run_at(task)


def _send_report(task: Task, now: datetime) -> None:
    reports.send(task, task.report)
    task.next_report_at = timing.next_report_at(task)


def _report_quiet(task: Task, now: datetime) -> None:
    # After a long stop, the run that has just been started gets its chance first.
    if task.runs.unfinished().exists():
        return
    text = phrase("The task has gone quiet, and has had no data yet.")
    if task.observed_to:
        since = f"{task.observed_to.astimezone(clock.zone()):%Y-%m-%d %H:%M}"
        text = phrase("The task has gone quiet: its latest data is from %(time)s.", time=since)
    change_log.add_failure(task, None, Type.NO_DATA_FOUND, text)
    task.quiet_at = None


_TIMERS = timers.Timers(
    Task.objects.filter(enabled=True),
    Task.objects.lock,
    {"next_run_at": _start_run, "next_report_at": _send_report, "quiet_at": _report_quiet},
)


def _check_run(run: TaskRun) -> None:
    now = clock.now()
    if run.source == Source.JOB:
        phones.advance_run(run)
    elif run.heard_at and run.heard_at < now - SILENCE:
        task_runs.finish(run, Status.INTERRUPTED, phrase("Its process ended. What had been read is kept."))
    elif run.status == Status.PENDING and run.queued_at < now - UNCLAIMED and not _some_host_collects():
        reason = phrase("No server has a collector. Set %(variable)s and restart.", variable=collector.VARIABLE)
        task_runs.finish(run, Status.FAILED, reason)


def _some_host_collects() -> bool:
    at_work = TaskRun.objects.filter(source=Source.COLLECTOR, heard_at__gt=clock.now() - UNCLAIMED)
    return collector.is_set() or at_work.exists()
