"""Compute the periods in which an identity acts once."""

from bisect import bisect_left
from dataclasses import dataclass, replace
from datetime import UTC, datetime, time, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from django.db import models
from django.utils.translation import gettext_lazy as _

# A Monday at midnight, so that days, weeks and windows of hours all count from it.
ORIGIN = datetime(2001, 1, 1)  # noqa: DTZ001
MIDNIGHT = time()


class Reset(models.TextChoices):
    DAY = "day", _("Once a day")
    WEEK = "week", _("Once a week")
    MONTH = "month", _("Once a month")
    HOURS = "hours", _("Once in a window of hours")
    ALL = "all", _("Once ever")


@dataclass(frozen=True)
class Period:
    reset: Reset
    label: str
    start: datetime
    end: datetime | None
    # How often an identity acts in it. None if only the cooldown limits that.
    times: int | None = 1
    cooldown: timedelta | None = None

    def holds(self, moment: datetime) -> bool:
        return self.start <= moment and (self.end is None or moment < self.end)

    @property
    def earliest_entry(self) -> datetime:
        """The earliest date of an entry with its label: no two time zones are two days apart."""
        return self.start - timedelta(days=2)

    @property
    def has_turns(self) -> bool:
        """Whether it takes more than the one entry of an identity to tell if that is due."""
        return self.times != 1 or self.cooldown is not None

    def window(self, now: datetime) -> "Period":
        """Return the span whose entries decide who is due `now`. A cooldown reaches back across periods."""
        if not self.cooldown:
            return self
        if not self.times:
            return replace(self, label="", start=now - self.cooldown, end=None)
        return replace(self, start=min(self.start, now - self.cooldown))


@dataclass(frozen=True)
class Rule:
    """How often an identity acts: `times` in each period, and at least `cooldown` apart.

    With a cooldown alone, `times` is None, and the periods only file the ledger's entries.
    """

    reset: Reset = Reset.DAY
    hours: int | None = None
    starts_at: time = MIDNIGHT
    times: int | None = 1
    cooldown: timedelta | None = None

    def period(self, moment: datetime, zone: ZoneInfo) -> Period:
        period = period_at(moment, zone, self.reset, self.hours, self.starts_at)
        return replace(period, times=self.times, cooldown=self.cooldown)

    def to_data(self) -> dict[str, Any]:
        cooldown = self.cooldown and self.cooldown.total_seconds()
        return vars(self) | {"reset": self.reset.value, "starts_at": self.starts_at.isoformat(), "cooldown": cooldown}

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> "Rule":
        cooldown = data["cooldown"] and timedelta(seconds=data["cooldown"])
        return cls(Reset(data["reset"]), data["hours"], time.fromisoformat(data["starts_at"]), data["times"], cooldown)


def period_at(
    moment: datetime, zone: ZoneInfo, reset: Reset, hours: int | None = None, starts_at: time = MIDNIGHT
) -> Period:
    """Return the period that holds `moment`. Periods follow the wall clock, so a day can have 23 or 25 hours."""
    if reset == Reset.ALL:
        return Period(reset, "all", ORIGIN.replace(tzinfo=UTC), None)
    shift = datetime.combine(ORIGIN, starts_at) - ORIGIN
    start, end = _wall_bounds(wall_time(moment, zone) - shift, reset, hours)
    # When clocks go back, a wall time comes round again after its window has closed.
    while instant(end + shift, zone) <= moment:
        start, end = _wall_bounds(end, reset, hours)
    return Period(reset, _label(start + shift, reset, hours), instant(start + shift, zone), instant(end + shift, zone))


def _label(start: datetime, reset: Reset, hours: int | None) -> str:
    """Name a period by its start. The ledger's keys are made of this, so days that start apart must not share one."""
    at = start.time().isoformat("seconds" if start.second else "minutes")
    if reset == Reset.HOURS:
        return f"{start:%Y-%m-%d} {at} +{hours}h"
    name = format(start, {Reset.DAY: "%Y-%m-%d", Reset.WEEK: "%G-W%V", Reset.MONTH: "%Y-%m"}[reset])
    return name if start.time() == MIDNIGHT else f"{name} {at}"


def wall_time(moment: datetime, zone: ZoneInfo) -> datetime:
    return moment.astimezone(zone).replace(tzinfo=None, fold=0)


def instant(wall: datetime, zone: ZoneInfo) -> datetime:
    """Convert a wall time to UTC: the first time if it happens twice, and at the jump if clocks skip it."""
    first, second = (wall.replace(tzinfo=zone, fold=fold).astimezone(UTC) for fold in (0, 1))
    if first <= second:
        return first
    # Only a skipped time has its two readings in this order, and the jump lies between them.
    base = second.replace(microsecond=0)
    seconds = range(int((first - second).total_seconds()) + 1)
    jump = bisect_left(seconds, wall, key=lambda passed: wall_time(base + timedelta(seconds=passed), zone))
    return base + timedelta(seconds=jump)


def _wall_bounds(wall: datetime, reset: Reset, hours: int | None) -> tuple[datetime, datetime]:
    if reset == Reset.MONTH:
        start = wall.replace(day=1, hour=0, minute=0, second=0, microsecond=0)
        return start, (start + timedelta(days=31)).replace(day=1)
    length = timedelta(hours={Reset.DAY: 24, Reset.WEEK: 7 * 24}.get(reset) or hours or 0)
    start = wall - (wall - ORIGIN) % length
    return start, start + length
