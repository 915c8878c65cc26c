"""Fire jobs' schedules and `until_done` reruns, and report what is missing at a deadline.

`core.worker.timers` calls this on every host. Each decision is made with the job's row locked, so it is made once.
"""

import operator
import time
from collections.abc import Callable
from datetime import datetime, timedelta
from functools import partial
from typing import Any
from zoneinfo import ZoneInfo

from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet

from backup import maintenance
from core import clock
from core.phrases import Phrase, phrase
from core.worker import timers
from jobs import notifications
from jobs.models import Job, Run, ScheduleSlot
from jobs.models.run import Trigger
from jobs.progress import blanket_doubts, clock_jumps, reports, tallies
from jobs.progress.board import Board
from jobs.publishing import stalls
from jobs.scheduling import following, queueing, recent_changes
from jobs.scheduling.timetable import INSTANT, Timetable

# How long after its last run a job with no deadline is still expected to become complete.
WATCHED_FOR = timedelta(days=7)
LATE_AFTER = timedelta(seconds=30)
REVIEWED_AT_ONCE = 10
# A change of the clock that is smaller than this is a correction, and no jump.
CLOCK_JUMP_SECONDS = 5


def pending_work(until: datetime) -> list[QuerySet[Any]]:
    return [Run.objects.late(until), _TIMERS.due_by(until)]


def tick(through: Callable[..., Any] = operator.call) -> None:
    """Expire late runs, and fire the timers that are due.

    Each job is a call of its own `through` the executor, so that phones need not wait for a hundred jobs to start.
    """
    timers.for_each(through(_expire_and_find_due), partial(through, _TIMERS.fire))


def _expire_and_find_due() -> list[Job]:
    if maintenance.restore_hold():
        return []
    now = clock.now()
    if Run.objects.late(now).exists():
        Run.objects.expire(now)
    # By priority, since the first job's runs take the free phones while the others are still being queued.
    due = _TIMERS.due_by(now).select_related("revision").order_by()
    return sorted(due, key=lambda job: (-_priority(job), job.name))


def _priority(job: Job) -> int:
    try:
        return job.spec.pacing.priority
    except Exception:  # It fails again when it is fired, which is logged and stops no other job.
        return 0


class Reviewer:
    """Takes a few jobs in turn through `review_jobs`, so that this costs no more on a site with many.

    With them go those that have just been changed. It takes them all at first, and when the clock or the time zone has
    changed.
    """

    def __init__(self) -> None:
        self._last_id = 0
        self._zone: ZoneInfo | None = None
        self._clock_offset = 0.0
        self._position = recent_changes.Position(0, 0)

    def review_next(self) -> None:
        zone, offset = clock.zone(), clock.now().timestamp() - time.monotonic()
        position = recent_changes.Position.now()
        if zone != self._zone or abs(offset - self._clock_offset) > CLOCK_JUMP_SECONDS:
            review_jobs()
        else:
            ids = Job.objects.in_use().order_by("pk").values_list("pk", flat=True)
            turn = list(ids.filter(pk__gt=self._last_id)[:REVIEWED_AT_ONCE])
            turn += ids.filter(pk__lte=self._last_id)[: REVIEWED_AT_ONCE - len(turn)]
            review_jobs(Q(pk__in={*turn, *recent_changes.jobs_to_review(self._position)}))
            self._last_id = turn[-1] if turn else 0
        self._zone, self._clock_offset, self._position = zone, offset, position


def review_jobs(*only: Q) -> None:
    """Check for what no timer covers: a changed clock or time zone, lost phones, and what people have settled."""
    jobs = Job.objects.in_use().filter(*only)
    timers.for_each(jobs.all(), _realign)
    recent = Run.objects.filter(job=OuterRef("pk"), queued_at__gte=clock.now() - WATCHED_FOR)
    timers.for_each(jobs.filter(Q(deadline_at__isnull=False) | Exists(recent)), _report_if_complete)


def keeps_up() -> bool:
    """Tell /healthz whether no timer is overdue. This also notices one job that fails at every tick."""
    return not _TIMERS.due_by(clock.now() - LATE_AFTER).exists()


@transaction.atomic
def _realign(unlocked: Job) -> None:
    job, now = Job.objects.lock(unlocked.pk), clock.now()
    if not job.enabled:
        return
    clock_jumps.review(job)
    stalls.review(job)
    blanket_doubts.close_inbox_item_if_settled(job)
    schedule, timetable, before = job.spec.schedule, Timetable.of(job), _timer_values(job)
    if timetable.has_days_off:
        timetable.record_past_days()
    following.start_if_due(job)
    if _may_never_start(job, timetable, now):
        job.deadline_at = job.deadline_at or _deadline_without_start(job, timetable, now)
    elif job.deadline_at and (latest := queueing.deadline_after(job, now)):
        job.deadline_at = min(job.deadline_at, latest)
    if not job.next_slot_at or job.next_slot_at > now:
        job.next_slot_at = timetable.next_start(now)
    if job.next_rerun_at and schedule.until_done:
        job.next_rerun_at = min(job.next_rerun_at, now + timedelta(seconds=schedule.until_done.every))
    if _timer_values(job) != before:
        job.save(update_fields=list(before))


def follow_calendar(job: Job, *, was_off: bool) -> None:
    """Move a job's timers after an edit of its calendar. The job must be locked."""
    now, timetable = clock.now(), Timetable.of(job)
    period = job.period(now)
    if not job.next_slot_at or job.next_slot_at > now:
        job.next_slot_at = timetable.next_start(now)
    is_off, first = timetable.is_day_off(now, period), timetable.first_start_in(period)
    if is_off and not was_off:
        job.runs.filter(~Q(trigger=Trigger.MANUAL)).cancel_queued(phrase("It is a day off."))
    elif was_off and not is_off and first and first <= now:
        # A start that has gone by is not made up for, so somebody must hear who is missing.
        job.deadline_at = job.deadline_at or queueing.deadline_after(job, now)
    job.save(update_fields=["next_slot_at", "deadline_at"])


def _may_never_start(job: Job, timetable: Timetable, now: datetime) -> bool:
    """Tell whether there is work in this period that no time of day will start.

    The job waits for another, or its only start in a working week or month falls on a day off.
    """
    schedule, period = job.spec.schedule, job.period(now)
    if not (schedule.after or schedule.calendar) or timetable.is_period_off(period):
        return False
    if schedule.after:
        return not job.slots.filter(due_at__gte=period.start, fired=True).exists()
    skipped = schedule.next_after(max(period.start - INSTANT, job.published.created_at), clock.zone())
    return bool(skipped and period.holds(skipped)) and not timetable.first_start_in(period)


def _deadline_without_start(job: Job, timetable: Timetable, now: datetime) -> datetime | None:
    """Return the deadline that the period's first start would have set, unless that has passed."""
    period = job.period(now)
    first = timetable.first_start_in(period)
    deadline = queueing.deadline_after(job, first) if first else period.end
    return deadline if deadline and deadline > now else None


def _timer_values(job: Job) -> dict[str, datetime | None]:
    return {column: getattr(job, column) for column in _TIMERS.handlers}


def _report_if_complete(job: Job) -> None:
    if job.runs.unfinished().exists():
        return
    board = Board(Job.objects.get(pk=job.pk))
    if board.runs.exists():
        # With no deadline to come, this is the only word on runs that never started, and so never finished.
        (reports.report_if_complete if board.period.end else reports.report_outcome)(board)


def _lock(job_id: int) -> Job:
    job = Job.objects.lock(job_id)
    if job.clock_jumped_at:
        clock_jumps.review(job)
    return job


def _report_deadline(job: Job, now: datetime) -> None:
    assert job.deadline_at
    board = Board(job, job.deadline_at - INSTANT)
    if board.is_day_off and not board.timetable.is_period_off(board.period):
        job.deadline_at = board.period.end  # A day off in a working week or month only puts the deadline off.
        return
    reports.report_deadline(board, job.deadline_at)
    job.deadline_at = job.next_rerun_at = None
    following.start_followers(job)


def _fire_schedule(job: Job, now: datetime) -> None:
    """Start the job once, if any of the slots that went by while nothing was running is still in time."""
    assert job.next_slot_at
    timetable, due = Timetable.of(job), job.next_slot_at
    job.next_slot_at = timetable.next_start(now)
    # Its day may have become a day off since the timer was set.
    slot = first = timetable.next_start(due) if timetable.is_day_off(due, job.period(due)) else due
    while slot and slot <= now and (deadline := queueing.deadline_after(job, slot)) and deadline <= now:
        slot = timetable.next_start(deadline - INSTANT)
    if first and slot != first:
        _report_missed(job, first, phrase("AutoControl was not running, and now its time has passed."))
    if not slot or slot > now:
        return
    if job.paused_because or timetable.is_day_off(now, job.period(now)):
        late = phrase("AutoControl was not running, and today is a day off.")
        _report_missed(job, slot, phrase("The job has paused itself.") if job.paused_because else late)
        job.deadline_at = queueing.deadline_after(job, now)
    elif ScheduleSlot.objects.get_or_create(job=job, due_at=slot, defaults={"fired": True})[1]:
        board = Board(job)
        stalls.review(job)
        queueing.start(job, set() if board.roster_is_done else board.target_ids, Trigger.SCHEDULE)
        if board.roster_is_done:  # No run of it will end, and so set off the next.
            following.start_followers(job)


def _report_missed(job: Job, slot: datetime, reason: Phrase) -> None:
    ScheduleSlot.objects.get_or_create(job=job, due_at=slot, defaults={"fired": False})
    when = f"{slot.astimezone(clock.zone()):%Y-%m-%d %H:%M}"
    text = phrase("%(job)s did not start at %(when)s. %(reason)s", job=job, when=when, reason=reason)
    notifications.SCHEDULE_MISSED_EVENT.emit(f"{job.key}:{job.period(slot).label}", text, link=job.get_absolute_url())


def _rerun(job: Job, now: datetime) -> None:
    until_done = job.spec.schedule.until_done
    job.next_rerun_at = now + timedelta(seconds=until_done.every) if until_done else None
    if not until_done or job.paused_because or Timetable.of(job).is_day_off(now, job.period(now)):
        return
    job.next_rerun_at = min(filter(None, [job.next_rerun_at, tallies.next_due_at(job)]))
    board = Board(job)
    phones = board.phones_with_work() - queueing.out_of_attempts(job)
    if job.spec.schedule.after:
        phones &= board.last_runs.keys()  # The others still wait for the other job.
    queueing.queue(job, phones, Trigger.UNTIL_DONE, expires_at=job.deadline_at)


# The deadline first: at midnight the next slot is due at the same moment, and sets a new one.
_TIMERS = timers.Timers(
    Job.objects.in_use(),
    _lock,
    {"deadline_at": _report_deadline, "next_slot_at": _fire_schedule, "next_rerun_at": _rerun},
)
