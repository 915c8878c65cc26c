"""End a run, and queue its retries, handovers and reports, in one transaction."""

from dataclasses import dataclass, field
from functools import partial

from django.db import transaction

from accounts.presence import problems
from core import clock
from core.models import Worker
from core.phrases import Phrase, phrase
from dedup import claims
from dedup.models import State
from devices.models import Lease
from jobs.models import Job, Run
from jobs.models.run import Status, Trigger
from jobs.models.steplog import Result
from jobs.progress import reports
from jobs.progress.board import Board
from jobs.progress.tallies import Tallies
from jobs.runner import questions, steplog
from jobs.runner.artifacts import Artifacts
from jobs.runner.outcomes import Failure
from jobs.scheduling import following, pausing, queueing
from jobs.sheets import job_accounts
from jobs.steps.ask import Unanswered

# A run that kills its worker every time must not be recovered for ever.
MAX_RECOVERIES = 20
# Nor may two phones pass the accounts that fail on both back and forth for ever.
MAX_HANDOVERS = 5


@dataclass
class Outcome:
    status: Status
    reason: Phrase = field(default_factory=Phrase)
    reached_phone: bool | None = None
    finished_pass: bool = False
    unseen: Phrase = field(default_factory=Phrase)
    failure: Failure | None = None
    # The failed step had worked earlier in the run, as it does for all accounts but a signed-out one.
    step_worked: bool = False
    rows: list[steplog.Row] = field(default_factory=list)
    dropped_rows: int = 0
    # It stopped because all jobs were paused, and another run goes on from there.
    paused: bool = False


@transaction.atomic
def finish(run: Run, outcome: Outcome, *, sender_stopped: bool = True) -> None:
    job = Job.objects.lock(run.job_id)
    failure = outcome.failure
    artifacts = (failure.artifacts if failure else None) or Artifacts()
    ended = run.transition(
        Status.RUNNING,
        outcome.status,
        reason=outcome.reason,
        reached_phone=outcome.reached_phone,
        finished_pass=outcome.finished_pass,
        unseen=outcome.unseen,
        failed_step=failure.path if failure else "",
        step_looks_broken=_looks_broken(job, run, outcome),
        dropped_rows=outcome.dropped_rows,
        screenshot=artifacts.screenshot,
        hierarchy=artifacts.hierarchy,
    )
    claims.abandon_run(run.pk, outcome.reason, artifacts.screenshot, sender_stopped=sender_stopped)
    if not ended:  # It was given up while it was paused. All that is new is that it can no longer act.
        if sender_stopped:
            claims.senders_stopped([run.pk])
        return
    steplog.save(outcome.rows)
    questions.close_for(run)
    Lease.objects.release(run.device_id, holder=run.lease_holder)
    _follow_up(job, Run.objects.get(pk=run.pk), paused=outcome.paused)


def interrupt_orphans(worker: Worker, with_threads: set[int]) -> None:
    """End the runs of lost workers, and any of this worker's own that has no thread."""
    for run in Run.objects.orphaned(worker, with_threads).prefetch_related("worker"):
        stopped = run.worker is None or run.worker == worker or run.worker.gone_at is not None
        finish(
            run, Outcome(Status.INTERRUPTED, phrase("Its worker died or stopped answering.")), sender_stopped=stopped
        )
    if unsure := claims.runs_that_may_still_send():
        gone = Run.objects.filter(pk__in=unsure, worker__gone_at__isnull=False)
        if run_ids := list(gone.values_list("pk", flat=True)):
            claims.senders_stopped(run_ids)


def _looks_broken(job: Job, run: Run, outcome: Outcome) -> bool:
    if not outcome.failure or outcome.failure.result != Result.MISS or outcome.step_worked:
        return False
    if isinstance(outcome.failure.problem, Unanswered):
        return False
    return not job.current_entries().filter(device_id=run.device_id, state=State.DONE).exists()


def _follow_up(job: Job, run: Run, *, paused: bool) -> None:
    pausing.pause_if_broken(job, run)
    if run.stop_requested:
        job.seen_identities.filter(device=run.device_id, waiting=True).update(waiting=False)
    if job.enabled and not job.paused_because:
        if paused and not (run.run_again or run.stop_requested):
            queueing.queue(
                job, {run.device_id}, Trigger.RESUME, expires_at=run.expires_at, attempt=run.attempt, follows=run
            )
        elif run.run_again or not run.stop_requested:
            _queue_retry(job, run)
        hand_over(job)
    failed = run.status == Status.FAILED and not job.runs.unfinished().filter(device=run.device_id).exists()
    if failed and (not job.next_rerun_at or run.device_id in queueing.out_of_attempts(job)):
        reports.report_final_failure(job, run)
    if not job.runs.unfinished().exists():
        problems.report_vanished(job_accounts.accounts_of(job.pk))
        reports.report_outcome(Board(job, run.queued_at))
    following.start_followers(job)


def _queue_retry(job: Job, run: Run) -> None:
    if run.status == Status.SUCCESS and not run.run_again:
        return
    spec, phone = run.revision.spec, {run.device_id}
    attempts_remain = run.attempt < spec.retry.max_attempts
    queue_next = partial(queueing.queue, job, phone, expires_at=run.expires_at, attempt=run.attempt + 1, follows=run)
    if run.run_again:
        queueing.queue(
            job, phone, Trigger.MANUAL if run.stop_requested else Trigger.SCHEDULE, expires_at=job.deadline_at
        )
    elif run.status == Status.FAILED and attempts_remain and not _past_the_cap(job, run):
        queue_next(Trigger.RETRY, delay=spec.retry.delay)
    elif run.status == Status.INTERRUPTED:
        safe = bool(spec.blocks) or not run.sent_input
        if attempts_remain or (safe and run.attempt < spec.retry.max_attempts + MAX_RECOVERIES):
            queue_next(Trigger.RECOVERY)
        else:
            reports.report_final_failure(job, run)


def _past_the_cap(job: Job, run: Run) -> bool:
    """Tell whether a retry would exceed the cap of the `until_done` that began the run."""
    firsts = job.runs.filter(device=run.device_id, attempt=1, pk__lte=run.pk).exclude(trigger=Trigger.RESUME)
    first = firsts.order_by("pk").last()
    return bool(first and first.trigger == Trigger.UNTIL_DONE) and run.device_id in queueing.out_of_attempts(job)


def hand_over(job: Job) -> None:
    """Queue the phones that skipped an identity which is open again."""
    busy = job.runs.unfinished().values("device")
    waiting = list(job.seen_identities.filter(waiting=True).exclude(device__in=busy))
    if not waiting:
        return
    now = clock.now()
    tallies = Tallies(job, {seen.identity for seen in waiting}, now)
    decided = [seen for seen in waiting if not tallies.of(seen.block, seen.identity).is_working]
    job.seen_identities.filter(pk__in=[seen.pk for seen in decided]).update(waiting=False)
    phones = {seen.device_id for seen in decided if tallies.of(seen.block, seen.identity).due}
    phones = {device_id for device_id in phones if _handovers_in_a_row(job, device_id) < MAX_HANDOVERS}
    queueing.queue(job, phones, Trigger.HANDOVER, expires_at=queueing.deadline_after(job, now))


def _handovers_in_a_row(job: Job, device_id: int) -> int:
    latest = job.runs.filter(device=device_id, attempt=1).order_by("-pk").values_list("trigger", flat=True)
    return list(latest[:MAX_HANDOVERS]).count(Trigger.HANDOVER)
