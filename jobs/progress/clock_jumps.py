"""Notice records that are dated in the future, and keep them from blocking a job until that date.

Either the clock was ahead when they were made, or it is behind now. So they first count for the current period as
well as their own, and give their own up only when a person says so, or the clock has gone on into another period.
"""

from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import F, Max, Min, Q
from django.db.models.functions import Coalesce

from core import clock
from core.access import audit
from core.phrases import Phrase, phrase
from dedup import corrections, doubts
from dedup.claims import Scope
from dedup.models import FINISHED, LedgerEntry, LedgerQuerySet, State
from dedup.periods import Period
from dedup.tally import Tally
from jobs import notifications
from jobs.models import Job

# Less than this is a clock that was merely put right.
SMALLEST_JUMP = timedelta(minutes=5)
WARNING = phrase(
    "The clock has jumped back: this job has records that are dated in the future. Check the date and time of the "
    "server. If they are right now, say so in the inbox."
)


def blocking_entries(job: Job) -> LedgerQuerySet:
    """Select the entries that keep their accounts from acting until some later period."""
    horizon = _horizon(job)
    return job.ledger.filter(counts_at__gte=horizon, state__in=FINISHED) if horizon else job.ledger.none()


def review(job: Job) -> None:
    """Report a jump, and follow it up as time goes on. The job must be locked."""
    if not (horizon := _horizon(job)):
        return
    if job.clock_jumped_at:
        _open_doubts_for_arrived_dates(job, horizon)
    entries = blocking_entries(job).aggregate(first=Min("counts_at"), last=Max("counts_at"))
    runs = job.runs.filter(queued_at__gte=horizon).aggregate(first=Min("queued_at"), last=Max("queued_at"))
    dates = sorted(filter(None, [*entries.values(), *runs.values()]))
    if dates and not job.clock_jumped_at:
        _report(job, dates[-1])
    if not job.clock_jumped_at:
        return
    # A clock that is behind finds the job's whole history ahead of it. One that was briefly ahead left one period.
    was_ahead = dates and _shortest_period(job, dates[0]) == _shortest_period(job, dates[-1]) and _existed_by_now(job)
    if entries["first"]:
        if was_ahead:
            _count_for_this_period(job, horizon)
    elif not (dates or _misdated(job, horizon).exists()):
        _close(job)
    elif (was_ahead or not dates) and _shortest_period(job).start > job.clock_jumped_at:
        redate(job)


@transaction.atomic
def redate(job: Job) -> None:
    """Take the clock as right, and move what is dated in the future to the period in which the jump was noticed."""
    job, now = Job.objects.lock(job.pk), clock.now()
    if horizon := _horizon(job):
        at = min(job.clock_jumped_at or now, now)
        for entry in _misdated(job, horizon).filter(state__in=FINISHED).order_by("state"):
            when = min(entry.counts_at, now)
            times = {"claimed_at": when, "acted_at": when, "counts_at": when, "quiet_from": entry.quiet_from and when}
            if not corrections.refile(entry, **_scope_at(job, entry, when).filing(when), **times):
                duplicate, note = job.ledger.filter(pk=entry.pk), phrase("It was dated by a clock that was ahead.")
                doubts.settle(duplicate, State.OPEN, note)
                duplicate.transition(State.OPEN, note, **times)
        job.runs.filter(queued_at__gte=horizon).update(queued_at=at)
        job.slots.filter(due_at__gt=now).delete()
        job.seen_identities.filter(first_seen_at__gt=now).update(first_seen_at=at)
        job.blanket_doubts.filter(counts_at__gt=now).update(since=at, counts_at=at)
    audit.record(phrase("Corrected dates after a clock jump"), job)
    _close(job)


def _horizon(job: Job) -> datetime | None:
    """Return when "a later period" begins. A job that acts once ever has none."""
    end = _shortest_period(job).end
    return end and max(end, clock.now() + SMALLEST_JUMP)


def _shortest_period(job: Job, moment: datetime | None = None) -> Period:
    """Return the job's period or a block's, whichever is shorter."""
    moment = moment or clock.now()
    periods = [job.period(moment), *(job.period_of(block, moment) for block in job.block_rules)]
    return min(periods, key=lambda period: period.end - period.start if period.end else timedelta.max)


def _scope_at(job: Job, entry: LedgerEntry, moment: datetime) -> Scope:
    """Find where an entry belongs if it was made at `moment`."""
    period = job.period_of(entry.block, moment)
    others = job.ledger.filter(block=entry.block, identity=entry.identity, period=period.label).exclude(pk=entry.pk)
    turn = Tally(period, moment, list(others)).free_turns(1)[0] if period.has_turns else 1
    return Scope(job.key, entry.block, entry.identity, period, turn)


def _existed_by_now(job: Job) -> bool:
    return job.revisions.filter(created_at__lte=clock.now() + SMALLEST_JUMP).exists()


def _report(job: Job, latest: datetime) -> None:
    job.clock_jumped_at = clock.now()
    job.save(update_fields=["clock_jumped_at"])
    job.runs.filter(queued_at__gt=job.clock_jumped_at).cancel_queued(phrase("The clock jumped back."))
    text = _describe(job, latest)
    notifications.CLOCK_JUMPED.open(job.key, text, link=job.get_absolute_url())
    notifications.CLOCK_JUMPED_EVENT.emit(f"{job.key}:{latest.isoformat()}", text, link=job.get_absolute_url())


def _describe(job: Job, latest: datetime) -> Phrase:
    then, now = (f"{moment.astimezone(clock.zone()):%Y-%m-%d %H:%M}" for moment in (latest, clock.now()))
    return phrase(
        "%(job)s has records dated %(then)s, but the clock says %(now)s. If it is wrong, set it. If it is right, "
        "say so in the inbox: those accounts then count as done now, and are due again in the next period.",
        job=job,
        then=then,
        now=now,
    )


def _count_for_this_period(job: Job, horizon: datetime) -> None:
    # They keep their key and `acted_at`, so that nobody acts twice if the clock goes forward again.
    now = clock.now()
    blocking_entries(job).update(acted_at=Coalesce("acted_at", "counts_at"))
    blocking_entries(job).update(counts_at=now, claimed_at=now)
    job.slots.filter(due_at__gte=horizon).delete()


def _misdated(job: Job, horizon: datetime) -> LedgerQuerySet:
    recent = job.ledger.filter(counts_at__gte=min(job.clock_jumped_at or horizon, horizon))
    return recent.filter(Q(counts_at__gte=horizon) | Q(acted_at__gte=horizon))


def _open_doubts_for_arrived_dates(job: Job, horizon: datetime) -> None:
    """Open doubts for misdated entries whose date has come.

    Nothing says whether it came by itself, or the clock was put right.
    """
    moved = job.ledger.filter(counts_at__gte=job.clock_jumped_at, acted_at__gt=F("counts_at") + SMALLEST_JUMP)
    come = moved.filter(acted_at__range=(_shortest_period(job).start, horizon), state__in=FINISHED)
    now, note = clock.now(), phrase("It was recorded before the clock jumped, perhaps in another period.")
    times = {"claimed_at": now, "acted_at": now, "counts_at": now, "quiet_from": now}
    for entry in come.transition(State.IN_DOUBT, note, absent_sign=None, **times):
        doubts.announce(entry, note, "")


def _close(job: Job) -> None:
    job.clock_jumped_at = None
    job.save(update_fields=["clock_jumped_at"])
    notifications.CLOCK_JUMPED.close(job.key)
