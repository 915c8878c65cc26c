"""End runs, and queue their retries, handovers and reports, in one transaction."""

from dataclasses import dataclass, field
from functools import partial

from django.db import transaction
from django.db.models import Q

from accounts.presence import problems
from core import clock
from core.models import Worker
from core.phrases import Phrase, phrase
from dedup import claims
from dedup.models import State
from devices.models import Lease
from jobs.models import Job, Run, SeenIdentity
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

    @property
    def artifacts(self) -> Artifacts:
        return (self.failure.artifacts if self.failure else None) or Artifacts()


@transaction.atomic
def finish_all(outcomes: dict[Run, Outcome], *, sender_stopped: bool = True) -> None:
    """Record how these runs ended. However many of them simply succeeded, those take one set of queries."""
    jobs = Job.objects.lock_all({run.job_id for run in outcomes})
    ended = _store(outcomes, jobs)
    for run_id in claims.runs_with_claims([run.pk for run in outcomes]):
        outcome = next(outcome for run, outcome in outcomes.items() if run.pk == run_id)
        claims.abandon_run(run_id, outcome.reason, outcome.artifacts.screenshot, sender_stopped=sender_stopped)
    # These were given up while they were paused. All that is new is that they can no longer act.
    if sender_stopped and (given_up := [run.pk for run in outcomes if run not in ended]):
        claims.senders_stopped(given_up)
    if not ended:
        return
    steplog.save([row for run in ended for row in outcomes[run].rows])
    for run in ended:
        questions.close_for(run)
    Lease.objects.release_all({run.device_id: run.lease_holder for run in ended})
    _follow_up({run: outcomes[run] for run in ended}, jobs)


def finish(run: Run, outcome: Outcome, *, sender_stopped: bool = True) -> None:
    finish_all({run: outcome}, sender_stopped=sender_stopped)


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


def _store(outcomes: dict[Run, Outcome], jobs: dict[int, Job]) -> list[Run]:
    """Write the outcomes, with one UPDATE for those that are alike. Return the runs that were still running."""
    alike: list[tuple[Status, dict[str, object], list[Run]]] = []
    for run, outcome in outcomes.items():
        fields: dict[str, object] = {
            "reason": outcome.reason,
            "reached_phone": outcome.reached_phone,
            "finished_pass": outcome.finished_pass,
            "unseen": outcome.unseen,
            "failed_step": outcome.failure.path if outcome.failure else "",
            "step_looks_broken": _looks_broken(jobs[run.job_id], run, outcome),
            "dropped_rows": outcome.dropped_rows,
            "screenshot": outcome.artifacts.screenshot,
            "hierarchy": outcome.artifacts.hierarchy,
        }
        if same := next((group for group in alike if group[:2] == (outcome.status, fields)), None):
            same[2].append(run)
        else:
            alike.append((outcome.status, fields, [run]))
    return [
        run for status, fields, runs in alike for run in Run.objects.transition(runs, Status.RUNNING, status, **fields)
    ]


def _looks_broken(job: Job, run: Run, outcome: Outcome) -> bool:
    if not outcome.failure or outcome.failure.result != Result.MISS or outcome.step_worked:
        return False
    if isinstance(outcome.failure.problem, Unanswered):
        return False
    return not job.current_entries().filter(device_id=run.device_id, state=State.DONE).exists()


def _follow_up(ended: dict[Run, Outcome], jobs: dict[int, Job]) -> None:
    """Queue and report what follows from these runs."""
    succeeded = [run.pk for run, outcome in ended.items() if outcome.status == Status.SUCCESS and not outcome.paused]
    nothing_follows = Q(pk__in=succeeded, stop_requested=False, run_again=False)
    others = list(Run.objects.filter(pk__in=[run.pk for run in ended]).exclude(nothing_follows).order_by("pk"))
    for run in others:
        _queue_next(jobs[run.job_id], run, paused=ended[run].paused)
    last_runs = {run.job_id: run for run in ended}
    waiting = SeenIdentity.objects.waiting().filter(job__in=last_runs)
    for job in (jobs[job_id] for job_id in set(waiting.values_list("job", flat=True))):
        if job.enabled and not job.paused_because:
            hand_over(job)
    for run in others:
        _report_if_final_failure(jobs[run.job_id], run)
    at_work = Run.objects.unfinished().filter(job__in=last_runs).values_list("job", flat=True).distinct()
    for job_id in last_runs.keys() - set(at_work):
        problems.report_vanished(job_accounts.accounts_of(job_id))
        reports.report_outcome(Board(jobs[job_id], last_runs[job_id].queued_at))
    following.start_followers(*(jobs[job_id] for job_id in last_runs))


def _queue_next(job: Job, run: Run, *, paused: bool) -> None:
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


def _report_if_final_failure(job: Job, run: Run) -> None:
    failed = run.status == Status.FAILED and not job.runs.unfinished().filter(device=run.device_id).exists()
    if failed and (not job.next_rerun_at or run.device_id in queueing.out_of_attempts(job)):
        reports.report_final_failure(job, run)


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
    waiting = list(job.seen_identities.waiting().exclude(device__in=busy))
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
