"""Starts jobs on their schedules, goes after what is left, and reports what a deadline finds missing.

Every host runs this. Each decision is made with the job's row locked, so it is made once.
"""

import logging
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Count, Q

from core import clock, database
from core.phrases import Phrase, phrase
from core.services import Shift
from jobs import events, queueing, reports
from jobs.board import Board
from jobs.models import Job, Run, Slot
from jobs.models.job import JobQuerySet
from jobs.models.run import Trigger

TICK_SECONDS = 0.5
LATE_AFTER = timedelta(seconds=30)
_INSTANT = timedelta(microseconds=1)

logger = logging.getLogger(__name__)


def serve(shift: Shift) -> None:
    while not shift.ending.wait(TICK_SECONDS):
        database.call(tick)


def tick() -> None:
    now = clock.now()
    Run.objects.expire(now)
    for job_id in due_by(now).values_list("pk", flat=True):
        try:
            _attend_to(job_id)
        except Exception:  # One job's trouble must not stop the schedules of the rest.
            logger.exception("Could not attend to the schedule of job %s", job_id)


def keeps_up() -> bool:
    """For /healthz. It goes by the work, so it also notices one job that fails at every tick."""
    return not due_by(clock.now() - LATE_AFTER).exists()


def due_by(moment: datetime) -> JobQuerySet:
    due = Q(next_slot_at__lte=moment) | Q(next_chase_at__lte=moment) | Q(deadline_at__lte=moment)
    return Job.objects.in_use().filter(due)


@transaction.atomic
def _attend_to(job_id: int) -> None:
    job, now = Job.objects.lock(job_id), clock.now()
    # The deadline first: at midnight the next slot is due at the same moment, and sets a new one.
    if job.deadline_at and job.deadline_at <= now:
        reports.deadline_came(Board(job, job.deadline_at - _INSTANT), job.deadline_at)
        job.deadline_at = job.next_chase_at = None
    if job.next_slot_at and job.next_slot_at <= now:
        _fire(job, job.next_slot_at, now)
    if job.next_chase_at and job.next_chase_at <= now:
        _chase(job, now)
    job.save(update_fields=["next_slot_at", "next_chase_at", "deadline_at"])


def _fire(job: Job, first: datetime, now: datetime) -> None:
    """However many slots went by while nothing was running, the job starts once, if any of them is still in time."""
    schedule, zone = job.spec.schedule, clock.zone()
    job.next_slot_at = schedule.next_after(now, zone)
    slot: datetime | None = first
    while slot and slot <= now and (deadline := queueing.deadline_after(job, slot)) and deadline <= now:
        slot = schedule.next_after(deadline - _INSTANT, zone)
    if slot != first:
        _miss(job, first, phrase("AutoControl was not running, and now its time has passed."))
    if not slot or slot > now:
        return
    if job.paused_because:
        _miss(job, slot, phrase("The job has paused itself."))
        job.deadline_at = queueing.deadline_after(job, now)
    elif Slot.objects.get_or_create(job=job, due_at=slot, defaults={"fired": True})[1]:
        board = Board(job)
        queueing.start(job, set() if board.roster_is_done else {d.pk for d in board.targets}, Trigger.SCHEDULE)


def _miss(job: Job, slot: datetime, reason: Phrase) -> None:
    Slot.objects.get_or_create(job=job, due_at=slot, defaults={"fired": False})
    when = f"{slot.astimezone(clock.zone()):%Y-%m-%d %H:%M}"
    text = phrase("%(job)s did not start at %(when)s. %(reason)s", job=job, when=when, reason=reason)
    events.SCHEDULE_MISSED.emit(f"{job.key}:{job.period(slot).label}", text, link=job.get_absolute_url())


def _chase(job: Job, now: datetime) -> None:
    until_done = job.spec.schedule.until_done
    job.next_chase_at = now + timedelta(seconds=until_done.every) if until_done else None
    if not until_done or job.paused_because:
        return
    board = Board(job)
    # A phone that never answered has had no attempt: one that comes back at noon must still get its turn.
    tries = board.runs.exclude(reached_phone=False).exclude(started_at=None).values("device").annotate(n=Count("pk"))
    used_up = {row["device"] for row in tries if row["n"] >= until_done.max_attempts}
    queueing.queue(job, board.phones_with_work() - used_up, Trigger.UNTIL_DONE, expires_at=job.deadline_at)
