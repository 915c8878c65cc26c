"""Decide whether a job may start more runs now. The answer holds across hosts while the job's row is locked."""

import sys
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from core import clock
from core.phrases import Phrase, phrase
from jobs.models import Job
from jobs.models.run import Status

# Priority is a head start and not a rank, so a run that has waited long enough goes before any other.
HEAD_START = timedelta(minutes=30)


@dataclass(frozen=True)
class Capacity:
    runs: int
    why_none: Phrase = field(default_factory=Phrase)


def capacity(job: Job, now: datetime) -> Capacity:
    pacing = job.spec.pacing
    if not pacing.allows(now.astimezone(clock.zone()).time()):
        return Capacity(0, phrase("The job starts runs only during %(hours)s.", hours=", ".join(pacing.hours)))
    free = sys.maxsize
    if pacing.phones_at_once:
        free = pacing.phones_at_once - job.runs.unfinished().filter(status=Status.RUNNING).count()
        if free <= 0:
            return Capacity(0, phrase("The job runs on at most %(count)s phones at once.", count=pacing.phones_at_once))
    if not pacing.gap:
        return Capacity(free)
    # Either way round, or a clock that was set back a day would hold the job up for a day.
    if job.last_start_at and abs(now - job.last_start_at) < timedelta(seconds=pacing.gap):
        return Capacity(0, phrase("The job leaves %(seconds)s s between starts.", seconds=f"{pacing.gap:g}"))
    return Capacity(1)


def is_counted(job: Job) -> bool:
    """Tell whether one start changes the capacity for the next."""
    return bool(job.spec.pacing.phones_at_once or job.spec.pacing.gap)


def record_start(job: Job, moment: datetime) -> None:
    if job.spec.pacing.gap:
        job.last_start_at = moment
        job.save(update_fields=["last_start_at"])


def queue_position(job: Job, ready_since: datetime) -> datetime:
    """Return a run's sort key. Of the runs that want one phone, the one with the earliest gets it."""
    return ready_since - job.spec.pacing.priority * HEAD_START
