"""Starts tasks on their schedules, sends reports, and notices runs and tasks that have gone silent.

Every host runs this. Each decision is made with the task's row locked, so it is made once.
"""

import logging
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Q, QuerySet

from backup import maintenance
from core import clock
from core.db.executor import retry_on_database_error
from core.phrases import phrase
from core.worker.services import WorkerContext
from monitor import change_log, task_editing, timing
from monitor.analytics import reports
from monitor.ingest import task_runs
from monitor.models import Task, TaskRun
from monitor.models.event import Type
from monitor.models.task import Source, Status, Trigger
from monitor.sources import collector, phones

TICK_SECONDS = 1.0
SILENCE = timedelta(minutes=5)
UNCLAIMED = timedelta(minutes=1)

logger = logging.getLogger(__name__)


def serve(worker_context: WorkerContext) -> None:
    while not worker_context.ending.wait(TICK_SECONDS):
        retry_on_database_error(tick)


def tick() -> None:
    if maintenance.jobs_are_held():
        return
    now = clock.now()
    for task in _due(now):
        try:
            _attend_to_task(task)
        except Exception:  # One task's trouble must not stop the rest.
            logger.exception("Could not attend to the monitor task %s", task.pk)
    for run in TaskRun.objects.unfinished().order_by("pk"):
        try:
            _attend_to_run(run)
        except Exception:
            logger.exception("Could not attend to the monitor run %s", run.pk)


@transaction.atomic
def _attend_to_task(task: Task) -> None:
    task, now = Task.objects.lock(task.pk), clock.now()
    if task.next_run_at and task.next_run_at <= now:
        task_editing.start(task, Trigger.SCHEDULED)
        task.next_run_at = timing.next_run_at(task)
    if task.next_report_at and task.next_report_at <= now:
        reports.send(task, task.report)
        task.next_report_at = timing.next_report_at(task)
    # After a long stop, the run that has just been started gets its chance first.
    if task.quiet_at and task.quiet_at <= now and not task.runs.unfinished().exists():
        text = phrase("The task has gone quiet, and has had no data yet.")
        if task.observed_to:
            since = f"{task.observed_to.astimezone(clock.zone()):%Y-%m-%d %H:%M}"
            text = phrase("The task has gone quiet: its latest data is from %(time)s.", time=since)
        change_log.add_trouble(task, None, Type.NO_DATA_FOUND, text)
        task.quiet_at = None
    task.save(update_fields=["next_run_at", "next_report_at", "quiet_at"])


def _attend_to_run(run: TaskRun) -> None:
    now = clock.now()
    if run.source == Source.JOB:
        phones.attend_to(run)
    elif run.heard_at and run.heard_at < now - SILENCE:
        task_runs.finish(run, Status.INTERRUPTED, phrase("Its process ended. What had been read is kept."))
    elif run.status == Status.PENDING and run.queued_at < now - UNCLAIMED and not _some_host_collects():
        reason = phrase("No server has a collector. Set %(variable)s and restart.", variable=collector.VARIABLE)
        task_runs.finish(run, Status.FAILED, reason)


def _some_host_collects() -> bool:
    at_work = TaskRun.objects.filter(source=Source.COLLECTOR, heard_at__gt=clock.now() - UNCLAIMED)
    return collector.is_set() or at_work.exists()


def _due(now: datetime) -> QuerySet[Task]:
    return Task.objects.filter(
        Q(next_run_at__lte=now) | Q(next_report_at__lte=now) | Q(quiet_at__lte=now), enabled=True
    )
