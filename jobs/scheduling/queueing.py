"""Start and stop a job, by queueing and cancelling runs. A queued `Run` is all that a worker needs."""

from collections import Counter
from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Count, Max

from backup import maintenance
from core import clock
from core.access import audit
from core.db import bulk
from core.phrases import UserError, phrase
from dedup import corrections
from dedup.models import State
from devices.models import Device
from jobs.models import Job, Run
from jobs.models.run import RunQuerySet, Status, Trigger
from jobs.progress.board import Board
from jobs.scheduling import pacing, pausing, schedule_state
from jobs.scheduling import parameters as start_parameters


@transaction.atomic
def run_now(
    job: Job,
    *,
    only_missing: bool = False,
    device_ids: Iterable[int] | None = None,
    seen: str | None = None,
    parameters: Mapping[str, str] | None = None,
    first: bool = False,
) -> list[Run]:
    """Start a job by hand. Return the runs that are now queued or running: none if there is nothing left to do.

    With `seen`, from `version_of_runs`, it is refused if the job has been run since. `parameters` take the place of
    the job's own for this start. With `first`, the runs go before the other queued runs of their phones.
    """
    maintenance.refuse_if_active()
    job = Job.objects.lock(job.pk)
    if job.archived_at or not job.enabled:
        raise UserError(phrase("%(job)s is archived or disabled. Enable it first.", job=job))
    if seen is not None and seen != version_of_runs(job):
        raise corrections.out_of_date()
    board = Board(job)
    chosen = set(board.target_ids)
    if device_ids is not None:
        chosen = _among_targets(job, set(device_ids), chosen)
    if not chosen:
        raise UserError(phrase("%(job)s has no enabled phone to run on. Add one, or change its target.", job=job))
    if only_missing or board.roster_is_done:
        chosen &= board.phones_with_work()
    unfinished = job.runs.unfinished().filter(device__in=chosen)
    values = start_parameters.checked(job.spec, parameters) if parameters else {}
    for run in unfinished.select_related("device") if parameters else ():
        if run.stop_requested or start_parameters.reveal(run) != values:
            reason = phrase(
                "%(phone)s has a run of this job with other parameters. Stop it, or wait for it to end.",
                phone=run.device,
            )
            raise UserError(reason)
    stored = start_parameters.store(job.spec, values)
    pausing.resume(job)
    start(job, chosen, Trigger.MANUAL, stored)
    if first:
        _put_first(job, unfinished.queued())
    given = {"parameters": Run(parameters=stored).shown_parameters} if stored else {}
    audit.record(phrase("Ran a job"), job, after={"phones": len(chosen)} | given | ({"first": True} if first else {}))
    return list(unfinished.select_related("device").order_by("pk"))


@transaction.atomic
def run_next(job: Job, *, seen: str | None = None) -> list[Run]:
    """Put a job's queued runs before the others on their phones, and return them. With none queued, start it."""
    job, now = Job.objects.lock(job.pk), clock.now()
    queued = job.runs.unfinished().queued().exclude(expires_at__lte=now)
    if not (count := _put_first(job, queued, not_before=now)):
        return run_now(job, seen=seen, first=True)
    audit.record(phrase("Put a job first in the queue"), job, after={"phones": count})
    return list(queued.select_related("device").order_by("pk"))


def _put_first(job: Job, runs: RunQuerySet, **fields: object) -> int:
    now = clock.now()
    return runs.update(put_first_at=now, queue_position=pacing.queue_position(job, now, now), **fields)


def version_of_runs(job: Job) -> str:
    """Identify how far a job's runs had got when a page showed it."""
    return str(job.runs.order_by("-queued_at", "-pk").values_list("pk", flat=True).first() or 0)


def _among_targets(job: Job, asked: set[int], targets: set[int]) -> set[int]:
    if others := sorted(asked - targets)[:20]:
        known = Device.objects.in_bulk(others)
        names = ", ".join(str(known.get(pk, pk)) for pk in others)
        raise UserError(phrase("A phone is disabled, or is not a target of %(job)s: %(names)s.", job=job, names=names))
    return asked


def start(job: Job, device_ids: set[int], trigger: Trigger, parameters: start_parameters.Stored | None = None) -> None:
    """Begin the period's work, and with it `until_done` and the watch on the deadline. The job must be locked."""
    now = clock.now()
    job.deadline_at = deadline_after(job, now)
    until_done = job.spec.schedule.until_done
    job.next_rerun_at = now + timedelta(seconds=until_done.every) if until_done else None
    job.save(update_fields=["deadline_at", "next_rerun_at"])

    if job.runs.unfinished().exists():
        _restart_unfinished(job, device_ids, trigger, now)
    queue(job, device_ids, trigger, expires_at=job.deadline_at, parameters=parameters)


def _restart_unfinished(job: Job, device_ids: set[int], trigger: Trigger, now: datetime) -> None:
    """Apply a start to the runs that the job still has: a retry waits no longer, and an old run is run again."""
    job.runs.unfinished().expire(now)
    busy = job.runs.unfinished().filter(device__in=device_ids)
    if busy.filter(status=Status.QUEUED, not_before__gt=now).update(not_before=now):
        pacing.update_positions(job)
    busy.filter(status=Status.RUNNING, queued_at__lt=job.period(now).start).update(run_again=True)
    if trigger == Trigger.MANUAL:
        busy.filter(status=Status.RUNNING, stop_requested=True).update(run_again=True)


def queue(
    job: Job,
    device_ids: set[int],
    trigger: Trigger,
    *,
    expires_at: datetime | None,
    attempt: int = 1,
    delay: float = 0,
    parameters: start_parameters.Stored | None = None,
    follows: Run | None = None,
) -> None:
    """Queue one run for each phone that has none unfinished. The job must be locked.

    A run that goes on with the work of another, `follows`, keeps its parameters and its place in the queue.
    """
    if not (phones := device_ids - set(job.runs.unfinished().values_list("device", flat=True))):
        return
    now = clock.now()
    not_before, put_first_at = now + timedelta(seconds=delay), follows.put_first_at if follows else None
    template = Run(
        job=job,
        trigger=trigger,
        attempt=attempt,
        queued_at=now,
        not_before=not_before,
        expires_at=expires_at,
        put_first_at=put_first_at,
        queue_position=pacing.queue_position(job, not_before, put_first_at),
    )
    goes_on = follows or (trigger in (Trigger.UNTIL_DONE, Trigger.HANDOVER) and job.spec.parameters)
    kept = _kept_parameters(job, phones, follows) if goes_on else {}
    rows = [(phone, *kept.get(phone, (parameters or {}, job.revision_id))) for phone in sorted(phones)]
    bulk.insert_like(template, ("device_id", "parameters", "revision_id"), rows)
    job.runs.unfinished().filter(device__in=phones).publish()


def _kept_parameters(job: Job, phones: set[int], follows: Run | None) -> dict[int, tuple[start_parameters.Stored, int]]:
    """Map phones to the parameters of the run that they follow: their last in this period, or else the job's.

    With them goes the revision that they were checked against. The dispatcher moves a run on to the published one.
    """
    earlier = {} if follows else job.runs.filter(queued_at__gte=job.period().start).latest_by_device()
    latest = follows or max(earlier.values(), key=lambda run: run.pk, default=None)
    sources = {phone: earlier.get(phone, latest) for phone in phones}
    return {phone: (run.parameters, run.revision_id) for phone, run in sources.items() if run and run.parameters}


def out_of_attempts(job: Job) -> set[int]:
    """Return the phones that `until_done` has given up on for this period."""
    if not (until_done := job.spec.schedule.until_done):
        return set()
    runs = job.runs.filter(queued_at__gte=job.period().start).attempts().exclude(trigger=Trigger.RESUME)
    if job.block_rules:
        # Accounts come due again within the period, so count from the last run in which the phone got one done.
        done = job.ledger.filter(state=State.DONE, counts_at__gte=job.period().start).exclude(run_id=None)
        last_done = dict(done.values_list("device_id").annotate(Max("run_id")))
        counts = Counter(phone for pk, phone in runs.values_list("pk", "device") if pk > last_done.get(phone, 0))
        return {phone for phone, count in counts.items() if count >= until_done.max_attempts}
    attempts = runs.values("device").annotate(n=Count("pk"))
    return set(attempts.filter(n__gte=until_done.max_attempts).values_list("device", flat=True))


def deadline_after(job: Job, moment: datetime) -> datetime | None:
    """Return the deadline of work that began at `moment`: `until`, or else the end of the period."""
    return min(
        filter(None, [job.period(moment).end, job.spec.schedule.deadline_after(moment, clock.zone())]), default=None
    )


@transaction.atomic
def stop(job: Job) -> int:
    """Stop every run, and queue no more until the job is started again. Return how many there were."""
    job = Job.objects.lock(job.pk)
    job.next_rerun_at = None
    job.save(update_fields=["next_rerun_at"])
    period = job.period()
    if job.spec.schedule.after and job.runs.filter(queued_at__gte=period.start).exists():
        schedule_state.follow_from(job, period.end or clock.now())
    job.seen_identities.filter(waiting=True).update(waiting=False)
    return stop_runs(Run.objects.filter(job=job), job)


@transaction.atomic
def stop_runs(runs: RunQuerySet, what: Job | Run | str) -> int:
    cancelled = runs.cancel_queued(phrase("Stopped by %(person)s.", person=audit.current_actor().name))
    count = cancelled + runs.filter(status=Status.RUNNING).update(stop_requested=True, run_again=False)
    if count:
        audit.record(phrase("Stopped runs"), what, after={"runs": count})
    return count
