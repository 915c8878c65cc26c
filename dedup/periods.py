"""Compute the periods in which an identity acts once."""

from bisect import bisect_left
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from django.db import models
from django.utils.translation import gettext_lazy as _

# A Monday at midnight, so that days, weeks and windows of hours all count from it.
ORIGIN = datetime(2001, 1, 1)  # noqa: DTZ001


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

    def holds(self, moment: datetime) -> bool:
        return self.start <= moment and (self.end is None or moment < self.end)


def period_at(moment: datetime, zone: ZoneInfo, reset: Reset, hours: int | None = None) -> Period:
    """Return the period that holds `moment`. Periods follow the wall clock, so a day can have 23 or 25 hours."""
    if reset == Reset.ALL:
        return Period(reset, "all", ORIGIN.replace(tzinfo=UTC), None)
    start, end = _wall_bounds(wall_time(moment, zone), reset, hours)
    # When clocks go back, a wall time comes round again after its window has closed.
    while instant(end, zone) <= moment:
        start, end = _wall_bounds(end, reset, hours)
    label = {
        Reset.DAY: f"{start:%Y-%m-%d}",
        Reset.WEEK: f"{start:%G-W%V}",
        Reset.MONTH: f"{start:%Y-%m}",
        Reset.HOURS: f"{start:%Y-%m-%d %H:%M} +{hours}h",
    }[reset]
    return Period(reset, label, instant(start, zone), instant(end, zone))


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
