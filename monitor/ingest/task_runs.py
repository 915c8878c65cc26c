"""Queue and begin a monitor run, store its records, and finish it, whatever its source."""

from collections.abc import Callable, Iterable, Sequence
from itertools import islice

from django.db import transaction

from core import changes, clock
from core.db.executor import in_turns, retry_on_database_error
from core.phrases import Phrase, UserError, joined, phrase
from monitor import change_log, timing
from monitor.ingest import blindness
from monitor.ingest.blindness import Tally
from monitor.ingest.records import Item, Record
from monitor.ingest.storing import Batch
from monitor.models import Task, TaskRun
from monitor.models.event import Type
from monitor.models.task import Source, Status, Trigger
from notify.escaping import escape_phrase, for_storage

# Each batch is a transaction, short enough that the ledger never waits long for SQLite's one write lock.
BATCH_SIZE = 1000
MOST_FAULTS_KEPT = 100


class NothingToRead(UserError):
    """The error for a folder of records that is missing or holds no file of records."""


def ingest(
    task: Task, items: Iterable[Item], trigger: Trigger, progress: Callable[[int], object] = lambda count: None
) -> TaskRun:
    """Do a whole run over records that are at hand. A `UserError` from `items` ends it as failed."""
    with transaction.atomic():
        run = queue(task, trigger, Source.FILES)
        begin(run)
    try:
        store_all(run, items, progress)
    except NothingToRead as problem:
        return finish(run, Status.FAILED, problem.phrase, Type.NO_DATA_FOUND)
    except UserError as problem:
        return finish(run, Status.FAILED, problem.phrase)
    except KeyboardInterrupt:
        finish(run, Status.INTERRUPTED, phrase("It was stopped. What had been read is kept."))
        raise
    except Exception as error:
        finish(run, Status.FAILED, phrase("An internal error: %(error)s", error=type(error).__name__))
        raise
    return finish(run)


def queue(task: Task, trigger: Trigger, source: str, job_id: int | None = None) -> TaskRun:
    task = Task.objects.lock(task.pk)
    settings = {"source": source, "job_id": job_id, "mode": task.mode, "comment_limit": task.comment_limit}
    return TaskRun.objects.create(task=task, trigger=trigger, queued_at=clock.now(), **settings)


@transaction.atomic
def begin(run: TaskRun) -> bool:
    """Claim a pending run. Return False if another worker has claimed it."""
    task, now = Task.objects.lock(run.task_id), clock.now()
    won = TaskRun.objects.filter(pk=run.pk).claim(started_at=now, heard_at=now, is_baseline=not task.has_baseline)
    run.refresh_from_db()
    return won


def store_all(run: TaskRun, items: Iterable[Item], progress: Callable[[int], object] = lambda count: None) -> None:
    items = iter(items)
    for batch in in_turns(iter(lambda: list(islice(items, BATCH_SIZE)), [])):
        progress(retry_on_database_error(store_batch, run.pk, run.task_id, batch).records)


@transaction.atomic
def store_screen(run_id: int, task_id: int, items: list[Item], absent: Sequence[str]) -> list[str]:
    """Store what one step has read, and return the counts that it is blind to, along with the `absent` ones.

    Each step is judged alone, since the app may have been updated on one phone only.
    """
    task = Task.objects.lock(task_id)
    before = Tally(task.runs.get(pk=run_id).tally)
    run = store_batch(run_id, task_id, items)
    blind_to = Tally(Tally(run.tally) - before).blind_to(task) or list(absent)
    if blind_to:
        run.tally |= {f"missed {name}": 1 for name in blind_to}
        run.save(update_fields=["tally"])
    return blind_to


@transaction.atomic
def store_batch(run_id: int, task_id: int, items: list[Item]) -> TaskRun:
    """Store records with their events and alerts, so that a crash loses none of the three without the others."""
    task = Task.objects.lock(task_id)
    run = task.runs.get(pk=run_id)
    if run.status != Status.RUNNING:
        raise UserError(phrase("The monitor run has already ended: %(reason)s", reason=run.reason))
    batch = Batch(task, run)
    batch.store([item for item in items if isinstance(item, Record)])
    change_log.add_changes(task, run, batch.changes)
    faults = [item for item in items if isinstance(item, Phrase)]
    run.fault_count += len(faults)
    run.fault_data += [
        escape_phrase(f, for_storage).to_data() for f in faults[: MOST_FAULTS_KEPT - len(run.fault_data)]
    ]
    run.heard_at, run.tally = clock.now(), dict(Tally(run.tally) + batch.tally)
    run.save()
    return run


@transaction.atomic
def finish(
    run: TaskRun, status: Status | None = None, reason: Phrase | None = None, kind: Type | None = None
) -> TaskRun:
    """End the run. With no `status`, the source reported no failure, and the records that it delivered decide."""
    task = Task.objects.lock(run.task_id)
    run = task.runs.get(pk=run.pk)
    if run.finished_at:
        return run
    if status is None:
        status, reason, kind = _verdict(task, run)
    tally = Tally(run.tally)
    if blind_to := tally.blind_to(task):
        status = Status.PARTIAL if status == Status.SUCCESS else status
        reason = joined([blindness.describe(blind_to), reason or Phrase()])
    run.status, run.reason, run.finished_at = status, escape_phrase(reason or Phrase(), for_storage), clock.now()
    run.is_baseline = run.is_baseline and run.went_well
    run.save()

    task.has_baseline = task.has_baseline or run.went_well
    task.observed_to = max(filter(None, [task.observed_to, run.observed_to]), default=None)
    if run.new_snapshots or run.new_comments:
        task.quiet_at = timing.quiet_at(task)
    if blind_to:
        is_news = not set(blind_to) <= set(task.blind_to)
        change_log.add_failure(task, run, Type.COUNTS_UNREADABLE, run.reason, alert=is_news)
    task.blind_to = sorted({*blind_to, *(name for name in task.blind_to if not tally.settles(name))})
    task.save(update_fields=["has_baseline", "observed_to", "quiet_at", "blind_to"])
    if not run.went_well:
        # Whoever uploads a file is looking at the answer.
        change_log.add_failure(task, run, kind or Type.RUN_FAILED, run.reason, alert=run.trigger != Trigger.UPLOAD)
    changes.publish("monitor_run", run.pk, {"task": task.pk, "status": run.status})
    return run


def _verdict(task: Task, run: TaskRun) -> tuple[Status, Phrase | None, Type | None]:
    if run.fault_count:
        words = {"count": run.fault_count, "first": run.faults[0]}
        if run.records:
            return Status.PARTIAL, phrase("Faults: %(count)s. %(first)s", **words), None
        return Status.FAILED, phrase("Nothing could be read. Faults: %(count)s. %(first)s", **words), None
    if run.records:
        return Status.SUCCESS, None, None
    if task.has_baseline:
        reason = phrase("Nothing came, though it did before. Check that the collector or the phone is signed in.")
        return Status.FAILED, reason, Type.SUSPECTED_AUTH_FAILURE
    return Status.FAILED, phrase("Nothing came. Check the targets, and where the output goes."), Type.NO_DATA_FOUND
