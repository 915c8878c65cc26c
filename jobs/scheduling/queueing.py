"""Start and stop a job, by queueing and cancelling runs. A queued `Run` is all that a worker needs."""

from collections import Counter
from collections.abc import Iterable
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Count, Max

from backup import maintenance
from core import clock
from core.access import audit
from core.phrases import UserError, phrase
from dedup import corrections
from dedup.models import State
from devices.models import Device
from jobs.models import Job, Run
from jobs.models.run import RunQuerySet, Status, Trigger
from jobs.progress.board import Board
from jobs.scheduling import pausing, schedule_state


@transaction.atomic
def run_now(
    job: Job, *, only_missing: bool = False, device_ids: Iterable[int] | None = None, seen: str | None = None
) -> list[Run]:
    """Start a job by hand. Return the runs that are now queued or running: none if there is nothing left to do.

    With `seen`, from `version_of_runs`, it is refused if the job has been run since.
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
    pausing.resume(job)
    start(job, chosen, Trigger.MANUAL)
    audit.record(phrase("Ran a job"), job, after={"phones": len(chosen)})
    return list(job.runs.unfinished().filter(device__in=chosen).select_related("device").order_by("pk"))


def version_of_runs(job: Job) -> str:
    """Identify how far a job's runs had got when a page showed it."""
    return str(job.runs.order_by("-queued_at", "-pk").values_list("pk", flat=True).first() or 0)


def _among_targets(job: Job, asked: set[int], targets: set[int]) -> set[int]:
    if others := sorted(asked - targets)[:20]:
        known = Device.objects.in_bulk(others)
        names = ", ".join(str(known.get(pk, pk)) for pk in others)
        raise UserError(phrase("A phone is disabled, or is not a target of %(job)s: %(names)s.", job=job, names=names))
    return asked


def start(job: Job, device_ids: set[int], trigger: Trigger) -> None:
    """Begin the period's work, and with it `until_done` and the watch on the deadline. The job must be locked."""
    now = clock.now()
    job.runs.expire(now)
    job.deadline_at = deadline_after(job, now)
    until_done = job.spec.schedule.until_done
    job.next_rerun_at = now + timedelta(seconds=until_done.every) if until_done else None
    job.save(update_fields=["deadline_at", "next_rerun_at"])

    busy = job.runs.unfinished().filter(device__in=device_ids)
    busy.filter(status=Status.QUEUED, not_before__gt=now).update(not_before=now)
    busy.filter(status=Status.RUNNING, queued_at__lt=job.period(now).start).update(run_again=True)
    if trigger == Trigger.MANUAL:
        busy.filter(status=Status.RUNNING, stop_requested=True).update(run_again=True)
    queue(job, device_ids, trigger, expires_at=job.deadline_at)


def queue(
    job: Job, device_ids: set[int], trigger: Trigger, *, expires_at: datetime | None, attempt: int = 1, delay: float = 0
) -> None:
    """Queue one run for each phone that has none unfinished. The job must be locked."""
    now = clock.now()
    busy = set(job.runs.unfinished().values_list("device", flat=True))
    Run.objects.bulk_create(
        Run(
            job=job,
            revision=job.published,
            device_id=device_id,
            trigger=trigger,
            attempt=attempt,
            queued_at=now,
            not_before=now + timedelta(seconds=delay),
            expires_at=expires_at,
        )
        for device_id in sorted(device_ids - busy)
    )
    Run.objects.unfinished().filter(job=job, device__in=device_ids - busy).publish()


def out_of_attempts(job: Job) -> set[int]:
    """Return the phones that `until_done` has given up on for this period."""
    if not (until_done := job.spec.schedule.until_done):
        return set()
    runs = job.runs.filter(queued_at__gte=job.period().start).attempts()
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
