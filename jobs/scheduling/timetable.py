"""Work out a job's days off and its next start, from its schedule, its calendar and the job that it follows."""

from collections.abc import Iterator
from datetime import date, datetime, timedelta
from typing import TYPE_CHECKING, NamedTuple, Self

from django.utils.functional import cached_property

from core import clock
from core.phrases import Phrase, phrase
from dedup.periods import MIDNIGHT, Period, instant, wall_time
from jobs.models import Calendar, Job, Revision, ScheduleState
from jobs.models.calendar import DayKind

if TYPE_CHECKING:
    from jobs.spec.dedup import Dedup
    from jobs.spec.schedule import Schedule

INSTANT = timedelta(microseconds=1)
LOOK_AHEAD_DAYS = 5 * 366
# The most that is recorded at once, after the site has stood still or been upgraded.
LOOK_BACK_DAYS = 400
MAX_CHAIN = 20
_DAY = timedelta(days=1)


class DayStatus(NamedTuple):
    # Nothing starts or reruns on it, because of the calendar or `except`.
    off: bool
    # The schedule has no start for it, as for a weekday that `weekly` does not list.
    left_out: bool


class Timetable:
    """When a job works. Days are the app's, from `dedup.starts_at`. Make a new one after any change."""

    def __init__(self, schedule: "Schedule", dedup: "Dedup", revision: Revision | None = None, depth: int = 0) -> None:
        self.schedule = schedule
        self._day_starts_at = dedup.starts_at or MIDNIGHT
        self._revision = revision
        self._depth = depth
        self._zone = clock.zone()

    @classmethod
    def of(cls, job: Job) -> Self:
        return cls(job.spec.schedule, job.spec.dedup, job.published)

    @property
    def has_days_off(self) -> bool:
        schedule = self.schedule
        return bool(schedule.calendar or schedule.except_dates or schedule.after or schedule.on_any_day)

    @cached_property
    def calendar(self) -> Calendar | None:
        return Calendar.objects.filter(key=self.schedule.calendar).first() if self.schedule.calendar else None

    @cached_property
    def followed(self) -> Job | None:
        """The job that `after` names."""
        if not self.schedule.after:
            return None
        return Job.objects.select_related("revision").filter(key=self.schedule.after).first()

    def day_of(self, moment: datetime) -> date:
        day = wall_time(moment, self._zone).date()
        return day if moment >= self.start_of(day) else day - _DAY

    def is_period_off(self, period: Period) -> bool:
        """Tell whether every day of a period is off, or the schedule starts on none of them."""
        if not period.end:
            return False
        days = list(_days(self.day_of(period.start), self.day_of(period.end - INSTANT) + _DAY))
        return all(self.status(day).off for day in days) or all(self.status(day).left_out for day in days)

    def is_day_off(self, moment: datetime, period: Period) -> bool:
        """Tell whether nothing starts or reruns by itself at a moment of that period."""
        return self.status(self.day_of(moment)).off or self.is_period_off(period)

    def status(self, day: date) -> DayStatus:
        """Return what a day is or, if it has passed, what it was."""
        if self._revision and day < self.day_of(clock.now()) and day < self._state.recorded_until:
            return DayStatus(str(day) in self._state.days_off, str(day) in self._state.days_left_out)
        if day in self.schedule.days_excepted:
            return DayStatus(off=True, left_out=True)
        if before := self._followed_timetable:
            inherited = before.status(day)
            return DayStatus(inherited.off or self._is_off(day), inherited.left_out)
        if not self.schedule.on_any_day or self._is_added(day):
            return DayStatus(self._is_off(day), left_out=False)
        slot = self.schedule.next_after(self.start_of(day) - INSTANT, self._zone)
        return DayStatus(self._is_off(day), left_out=not slot or self.day_of(slot) != day)

    def next_start(self, moment: datetime) -> datetime | None:
        """Return the first time after `moment` at which the clock starts the job. A job with `after` has none."""
        schedule = self.schedule
        usual = schedule.next_after(moment, self._zone)
        if not (usual and (schedule.calendar or schedule.except_dates or schedule.also)):
            return usual
        today = self.day_of(moment)
        for day in _days(today, today + LOOK_AHEAD_DAYS * _DAY):
            if self._is_off(day):
                continue
            since = max(moment, self.start_of(day) - INSTANT)
            if usual and usual <= since:
                usual = schedule.next_after(since, self._zone)
            slot = usual
            if schedule.on_any_day and self._is_added(day):
                slot = schedule.on_any_day.next_after(since, self._zone)
            if not slot or self.day_of(slot) == day:
                return slot
        return usual if usual and not self._is_off(self.day_of(usual)) else None

    def first_start_in(self, period: Period) -> datetime | None:
        """Return when the clock first starts the job in a period or, with `after`, the first job of its chain."""
        if before := self._followed_timetable:
            return before.first_start_in(period)
        slot = self.next_start(period.start - INSTANT)
        return slot if slot and period.holds(slot) else None

    def why_not_started(self) -> Phrase:
        """Say why a job with `after` has not run on a phone. It is empty for any other job."""
        if not (other := self.followed):
            return Phrase()
        if not other.enabled:
            return phrase("It starts after %(job)s, which is disabled or archived.", job=other)
        if other.paused_because:
            return phrase("It starts after %(job)s, which has paused itself.", job=other)
        if other.runs.filter(finished_at__gte=other.period().start, finished_at__lt=self.follows_since).exists():
            return phrase("It starts after %(job)s, and was not waiting when that ran. Run it by hand.", job=other)
        return phrase("It starts after %(job)s, which has not finished.", job=other)

    def record_past_days(self) -> None:
        """Store what the past days were, before anything can change that. The job must be locked."""
        state, today = self._state, self.day_of(clock.now())
        if state.pk and state.recorded_until == today:
            return
        # After the clock is set back, days that were recorded are still to come.
        state.days_off = [day for day in state.days_off if day < str(today)]
        state.days_left_out = [day for day in state.days_left_out if day < str(today)]
        for day in _days(max(state.recorded_until, today - LOOK_BACK_DAYS * _DAY), today):
            status = self.status(day)
            state.days_off += [str(day)] * status.off
            state.days_left_out += [str(day)] * status.left_out
        state.recorded_until = today
        state.save()

    @property
    def follows_since(self) -> datetime:
        return (self._revision and self._state.follows_since) or clock.now()

    @cached_property
    def _state(self) -> ScheduleState:
        assert self._revision
        job_id, saved_on = self._revision.job_id, self.day_of(self._revision.created_at)
        return ScheduleState.objects.filter(job=job_id).first() or ScheduleState(job_id=job_id, recorded_until=saved_on)

    @cached_property
    def _followed_timetable(self) -> "Timetable | None":
        # Saving refuses a circle, but two saves at the same moment could make one.
        if not (other := self.followed) or self._depth >= MAX_CHAIN:
            return None
        return Timetable(other.spec.schedule, other.spec.dedup, other.published, self._depth + 1)

    def start_of(self, day: date) -> datetime:
        return instant(datetime.combine(day, self._day_starts_at), self._zone)

    def _is_off(self, day: date) -> bool:
        if day in self.schedule.days_added:
            return False
        return day in self.schedule.days_excepted or bool(self.calendar and self.calendar.kind_of(day) == DayKind.OFF)

    def _is_added(self, day: date) -> bool:
        """Tell whether the job starts on a day whatever its weekday.

        A make-up workday stands for any working weekday, so it starts only a job that starts on them all.
        """
        if day in self.schedule.days_added:
            return True
        calendar, weekdays = self.calendar, self.schedule.weekdays
        return bool(calendar and weekdays >= set(calendar.weekdays) and calendar.kind_of(day) == DayKind.MAKE_UP)


def is_day_off(job: Job, moment: datetime) -> bool:
    return Timetable.of(job).is_day_off(moment, job.period(moment))


def next_start(job: Job, moment: datetime | None = None) -> datetime | None:
    return Timetable.of(job).next_start(moment or clock.now())


def _days(first: date, end: date) -> Iterator[date]:
    return (first + ahead * _DAY for ahead in range((end - first).days))
