"""Start, follow and finish the monitor runs that a job collects on phones."""

from datetime import timedelta

from django.db import transaction

from core import clock
from core.phrases import UserError, phrase
from jobs.models import Job, Run
from jobs.scheduling import queueing
from monitor.ingest import task_runs
from monitor.models import Task, TaskRun
from monitor.models.task import Source, Status, Trigger


@transaction.atomic
def get_or_start_run(job_id: int, task_name: str | None) -> TaskRun:
    """Return the run that a step's records belong to. A job that no task has started opens one of its own."""
    running = TaskRun.objects.filter(status=Status.RUNNING, job_id=job_id).select_related("task")
    if task_name:
        task = Task.objects.get_by_name(task_name)
    elif run := running.first():
        return run
    elif len(users := Task.objects.filter(job_id=job_id)[:2]) == 1:
        task = users[0]
    else:
        raise UserError(phrase("Say which monitor task this is for, with “task”, or run the job from its task."))
    Task.objects.lock(task.pk)
    if not running.filter(task=task).exists():
        task_runs.begin(task_runs.queue(task, Trigger.JOB, Source.JOB, job_id))
    return running.filter(task=task)[0]


@transaction.atomic
def advance_run(run: TaskRun) -> None:
    task = Task.objects.lock(run.task_id)
    run.refresh_from_db()
    assert run.job_id
    job = Job.objects.lock(run.job_id)
    is_late = clock.now() > (run.started_at or run.queued_at) + timedelta(seconds=task.timeout)
    is_busy = job.runs.unfinished().exists()
    if run.status == Status.PENDING:
        # Steps find their task by their job, so a job works for one at a time.
        if not is_busy and not TaskRun.objects.filter(status=Status.RUNNING, job=job).exists():
            _start(run, job)
        elif is_late:
            task_runs.finish(run, Status.TIMEOUT, phrase("The job %(job)s was busy for too long.", job=job))
    elif run.status == Status.RUNNING and not is_busy:
        _conclude(run, job)
    elif run.status == Status.RUNNING and is_late and run.trigger != Trigger.JOB:
        queueing.stop(job)
        task_runs.finish(run, Status.TIMEOUT, phrase("The job was stopped after %(seconds)s s.", seconds=task.timeout))


def _start(run: TaskRun, job: Job) -> None:
    task_runs.begin(run)
    try:
        if job.paused_because and run.trigger == Trigger.SCHEDULED:
            raise UserError(phrase("The job %(job)s has paused itself.", job=job))
        queueing.run_now(job)
    except UserError as problem:
        task_runs.finish(run, Status.FAILED, problem.phrase)


def _conclude(run: TaskRun, job: Job) -> None:
    latest = job.runs.filter(finished_at__gte=run.started_at).latest_by_device().values()
    failed = next((each for each in latest if each.status != Run.Status.SUCCESS), None)
    if failed is None:
        task_runs.finish(run)
        return
    cut_short = failed.status in (Run.Status.INTERRUPTED, Run.Status.STOPPED)
    status = Status.INTERRUPTED if cut_short else Status.PARTIAL if run.records else Status.FAILED
    task_runs.finish(run, status, phrase("%(phone)s: %(reason)s", phone=failed.device, reason=failed.reason))
