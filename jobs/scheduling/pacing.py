"""Decide whether a job may start more runs now. The answer holds across hosts while the job's row is locked."""

import sys
from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING

from django.db.models import F, QuerySet

from core import clock
from core.phrases import Phrase, phrase
from jobs.models import Job, Run
from jobs.models.job import parse_spec
from jobs.models.run import Status

if TYPE_CHECKING:
    from jobs.spec.pacing import Pacing

# Priority is a head start and not a rank, so a run that has waited long enough goes before any other.
HEAD_START = timedelta(minutes=30)
# Runs that were put first have positions before this, and all others after it.
_FRONT = datetime(2000, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class Capacity:
    runs: int
    why_none: Phrase = field(default_factory=Phrase)


def capacity(job: Job, now: datetime) -> Capacity:
    pacing = job.spec.pacing
    running = job.runs.unfinished().filter(status=Status.RUNNING).count() if pacing.phones_at_once else 0
    return _capacity(pacing, running, job.last_start_at, now)


def rooms(jobs: QuerySet[Job], now: datetime) -> dict[int, int]:
    """Map those of the jobs that have a limit now to the number of runs that they may start."""
    rows = jobs.order_by().values_list("pk", "last_start_at", "revision__source", "revision__resolved")
    paced = [(pk, parse_spec(source, resolved).pacing, last_start_at) for pk, last_start_at, source, resolved in rows]
    is_needed = any(pacing.phones_at_once for _pk, pacing, _at in paced)
    running = Counter(Run.objects.running().values_list("job", flat=True) if is_needed else ())
    found = {pk: _capacity(pacing, running[pk], last_start_at, now).runs for pk, pacing, last_start_at in paced}
    return {pk: room for pk, room in found.items() if room != sys.maxsize}


def _capacity(pacing: "Pacing", running: int, last_start_at: datetime | None, now: datetime) -> Capacity:
    if not pacing.allows(now.astimezone(clock.zone()).time()):
        return Capacity(0, phrase("The job starts runs only during %(hours)s.", hours=", ".join(pacing.hours)))
    free = sys.maxsize
    if pacing.phones_at_once:
        free = pacing.phones_at_once - running
        if free <= 0:
            return Capacity(0, phrase("The job runs on at most %(count)s phones at once.", count=pacing.phones_at_once))
    if not pacing.gap:
        return Capacity(free)
    # Either way round, or a clock that was set back a day would hold the job up for a day.
    if last_start_at and abs(now - last_start_at) < timedelta(seconds=pacing.gap):
        return Capacity(0, phrase("The job leaves %(seconds)s s between starts.", seconds=f"{pacing.gap:g}"))
    return Capacity(1)


def is_counted(job: Job) -> bool:
    """Tell whether one start changes the capacity for the next."""
    return bool(job.spec.pacing.phones_at_once or job.spec.pacing.gap)


def record_start(job: Job, moment: datetime) -> None:
    if job.spec.pacing.gap:
        job.last_start_at = moment
        job.save(update_fields=["last_start_at"])


def queue_position(job: Job, not_before: datetime, put_first_at: datetime | None) -> datetime:
    """Return a run's sort key. The runs that were put first come before all others, the latest of them first."""
    return _FRONT - (put_first_at - _FRONT) if put_first_at else not_before - job.spec.pacing.priority * HEAD_START


def update_positions(job: Job) -> None:
    """Store the positions of a job's queued runs again, after a change of its priority or of their `not_before`."""
    runs = job.runs.unfinished().filter(started_at=None, put_first_at=None)
    runs.update(queue_position=F("not_before") - job.spec.pacing.priority * HEAD_START)
