"""Count runs and tally step results for the last two weeks."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Count, Max, Min, Sum, Value

from core import clock
from dedup.periods import Period, Reset, period_at
from jobs.models import Run, StepRecord, StepTally
from jobs.models.steplog import Result

DAYS = 14
RECORDS_AT_ONCE = 50_000
_SUMS = ("tries", "misses", "successes", "success_ms")


@dataclass(frozen=True)
class StepFigures:
    job_id: int
    path: str
    tries: int
    misses: int
    successes: int
    success_ms: int

    @property
    def average_ms(self) -> float:
        return self.success_ms / self.successes if self.successes else 0


def days() -> list[Period]:
    """List the last two weeks' days, oldest first, ending with today."""
    found = [_day_of(clock.now())]
    while len(found) < DAYS:
        found.insert(0, _day_of(found[0].start - timedelta(seconds=1)))
    return found


def runs_by_day(status: str) -> dict[Period, int]:
    # A range of the index for each day. Grouping by date would convert the time of every run.
    periods, runs = days(), Run.objects.filter(status=status)
    first, *others = (
        runs.filter(queued_at__gte=day.start, queued_at__lt=day.end)
        .values_list("status")
        .annotate(day=Value(index), count=Count("*"))
        for index, day in enumerate(periods)
    )
    counts = Counter({index: count for _status, index, count in first.union(*others, all=True)})
    return {day: counts[index] for index, day in enumerate(periods)}


def steps() -> list[StepFigures]:
    """Sum each step's tallies.

    Steps that hold others are left out: they take as long and miss as often as what they hold.
    """
    recent = StepTally.objects.filter(day__gte=days()[0].label)
    sums = recent.values_list("job_id", "path").annotate(*(Sum(name) for name in _SUMS))
    found = [StepFigures(job_id, path, *map(int, figures)) for job_id, path, *figures in sums]
    holders = {(step.job_id, step.path.rpartition(".")[0]) for step in found}
    return [step for step in found if (step.job_id, step.path) not in holders]


def tally_steps() -> None:
    """Add the log's new rows to the tallies. Each batch is whole or absent, so it may be cut off at any point."""
    first_day = days()[0]
    StepTally.objects.filter(day__lt=first_day.label).delete()
    newest = StepRecord.objects.aggregate(id=Max("pk"))["id"] or 0
    if 0 < newest < _tallied_up_to():  # The log has been replaced, as by restoring a backup.
        StepTally.objects.all().delete()
    reached = _tallied_up_to()
    while reached < newest:
        start = StepRecord.objects.filter(pk__gt=reached).aggregate(id=Min("pk"))["id"] or newest
        reached = min(start + RECORDS_AT_ONCE, newest)
        if not _tally(start, reached, first_day):
            return


def _tally(first_id: int, last_id: int, first_day: Period) -> bool:
    """Add a range of log rows to the tallies. Return False if another worker has got there first."""
    batch = StepRecord.objects.filter(pk__range=(first_id, last_id))
    # Counted here and not in SQL, where a date in a named zone needs tables that MySQL often lacks.
    fresh: dict[tuple[int, str, str], Counter[str]] = {}
    day = first_day
    for job_id, path, result, milliseconds, at in batch.values_list(
        "job_id", "path", "result", "duration_ms", "started_at"
    ):
        if at < first_day.start or result in (Result.SKIP, Result.CAP):
            continue
        day = day if day.holds(at) else _day_of(at)
        sums = fresh.setdefault((job_id, path, day.label), Counter())
        sums["tries"] += 1
        sums["misses"] += result == Result.MISS
        if result == Result.OK:
            sums["successes"] += 1
            sums["success_ms"] += milliseconds
    with transaction.atomic():
        stored = list(StepTally.objects.select_for_update().filter(day__in={label for _job, _path, label in fresh}))
        if _tallied_up_to() >= first_id:
            return False
        replaced = []
        for tally in stored:
            if sums := fresh.get((tally.job_id, tally.path, tally.day.isoformat()), Counter()):
                sums.update({name: getattr(tally, name) for name in _SUMS})
                replaced.append(tally.pk)
        StepTally.objects.filter(pk__in=replaced).delete()
        StepTally.objects.bulk_create(
            StepTally(job_id=job_id, path=path, day=label, last_record_id=last_id, **sums)
            for (job_id, path, label), sums in fresh.items()
        )
    return True


def _tallied_up_to() -> int:
    return StepTally.objects.aggregate(id=Max("last_record_id"))["id"] or 0


def _day_of(moment: datetime) -> Period:
    return period_at(moment, clock.zone(), Reset.DAY)
