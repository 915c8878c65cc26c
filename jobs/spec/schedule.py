"""Define `schedule`, and work out when it is next due."""

import re
from datetime import UTC, date, datetime, timedelta
from functools import cached_property
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

from croniter import CroniterError, croniter
from django.utils.translation import gettext_noop as _
from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from core.phrases import UserError, phrase
from dedup.periods import ORIGIN, instant, wall_time
from jobs.calendars import dates
from jobs.spec.errors import Invalid
from jobs.spec.types import Name, OneOrMore, Seconds, SpecModel, TimeOfDay

_WEEK = (_("Monday"), _("Tuesday"), _("Wednesday"), _("Thursday"), _("Friday"), _("Saturday"), _("Sunday"))
DAY_LABELS = {name[:3].lower(): name for name in _WEEK}
DAYS = tuple(DAY_LABELS)
_DAY_NAMES = {name.lower(): day for day, name in DAY_LABELS.items()}
_DAY_NAMES |= {prefix + n: day for prefix in ("周", "星期") for n, day in zip("一二三四五六日", DAYS, strict=True)}


def day_key(value: Any) -> Any:
    return _DAY_NAMES.get(name := str(value).strip().lower(), name)


def _cron_line(line: str) -> str:
    if len(fields := line.split()) in (6, 7):
        reason = phrase(
            "“%(line)s” is not a cron line of five fields (minute, hour, day, month, weekday): it has %(count)s. "
            "If the first is the seconds, write “%(five)s”.",
            line=line,
            count=len(fields),
            five=" ".join(fields[1:6]),
        )
        raise Invalid(reason)
    if len(fields) != 5 and not line.startswith("@"):
        raise Invalid(phrase("“%(line)s” needs five fields: minute, hour, day, month and weekday.", line=line))
    try:
        if re.search(r"\br\b", line, re.IGNORECASE):  # croniter would pick another time whenever it is asked.
            raise CroniterError("R")
        croniter(line, ORIGIN).get_next(datetime)
    except (CroniterError, ValueError) as error:
        raise Invalid(
            phrase("“%(line)s” is not a cron line that ever runs (%(why)s).", line=line, why=error)
        ) from error
    return line


def _for_croniter(line: str) -> str:
    """Spell a range of one, such as 9-9, as that value. cron means that by it, and croniter the whole cycle."""
    return re.sub(r"(?<![\w/])0*(\w+)-0*\1\b(?:/\d+)?", r"\1", line.lower())


def _moment(value: Any) -> Any:
    if isinstance(value, datetime):
        return value
    # Year first only: 01/02/2027 means two different days.
    text = re.sub(r"^(\d{4})[-/.](\d\d?)[-/.](\d\d?)[ T]+(\d\d?):", _padded, str(value).strip())
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        moment = None
    if not moment or ":" not in text or not 2000 < moment.year < 3000:
        raise Invalid(phrase("“%(value)s” is no date and time. Write it as 2030-01-31 09:00.", value=str(value)[:60]))
    return moment


def _padded(match: re.Match[str]) -> str:
    return "{}-{:0>2}-{:0>2} {:0>2}:".format(*match.groups())


def _dates(value: Any) -> str:
    try:
        return ", ".join(map(str, dates.parse_ranges(str(value))))
    except UserError as error:
        raise Invalid(error.phrase) from error


Dates = Annotated[OneOrMore[Annotated[str, BeforeValidator(_dates)]], Field(max_length=400)]
Day = Annotated[Literal["mon", "tue", "wed", "thu", "fri", "sat", "sun"], BeforeValidator(day_key)]


class Weekly(SpecModel):
    days: OneOrMore[Day] = Field(min_length=1, max_length=7)
    at: TimeOfDay

    @classmethod
    def expand_shorthand(cls, value: Any) -> Any:
        if isinstance(value, str):  # "mon, thu 09:00"
            *days, at = re.split(r"[\s,，]+", value.strip())
            return {"days": days, "at": at}
        return value


class UntilDone(SpecModel):
    every: Seconds = Field(600, ge=1)
    until: TimeOfDay | None = None
    max_attempts: int = Field(10, ge=1, le=1000)


class Schedule(SpecModel):
    at: Annotated[datetime, BeforeValidator(_moment)] | None = None
    every: Annotated[Seconds, Field(ge=1)] | None = None
    daily: Annotated[OneOrMore[TimeOfDay], Field(min_length=1, max_length=288)] | None = None
    weekly: Weekly | None = None
    cron: Annotated[str, Field(max_length=200), AfterValidator(_cron_line)] | None = None
    # Once saved, these two hold the key of the job and of the calendar, which a rename does not change.
    after: Name | None = None
    calendar: Name | None = None
    except_dates: Dates = Field(default=[], alias="except")
    also: Dates = []
    until_done: UntilDone | None = None

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        given = [kind for kind in ("at", "every", "daily", "weekly", "cron", "after") if getattr(self, kind)]
        if len(given) > 1:
            raise Invalid(phrase("Give only one of %(keys)s.", keys=", ".join(given)))
        if both := self.days_excepted & self.days_added:
            raise Invalid(phrase("%(date)s is under both “except” and “also”. Take one out.", date=str(min(both))))
        return self

    @cached_property
    def days_excepted(self) -> frozenset[date]:
        return frozenset(day for text in self.except_dates for day in dates.parse_days(text))

    @cached_property
    def days_added(self) -> frozenset[date]:
        return frozenset(day for text in self.also for day in dates.parse_days(text))

    @cached_property
    def on_any_day(self) -> "Schedule | None":
        """The same times of day, for every day. None if the schedule leaves no day out."""
        if self.weekly:
            return Schedule(daily=[self.weekly.at])
        if self.cron:
            minutes, hours, *days = (",".join(map(str, values)) for values in self._cron_fields)
            return Schedule(cron=f"{minutes} {hours} * * *") if days != ["*"] * 3 else None
        return Schedule(every=86400) if self.every and self.every > 86400 else None

    @cached_property
    def weekdays(self) -> set[int]:
        """The weekdays on which `weekly` or `cron` starts in every week. Monday is 0."""
        if self.weekly:
            return {DAYS.index(day) for day in self.weekly.days}
        if self.cron and self._cron_fields[2:4] == [["*"], ["*"]] and "#" not in self.cron:
            return {(day - 1) % 7 for day in self._cron_fields[4] if isinstance(day, int)}
        return set()

    @cached_property
    def _cron_fields(self) -> list[list[Any]]:
        return croniter.expand(_for_croniter(self.cron or ""))[0]

    def next_after(self, moment: datetime, zone: ZoneInfo) -> datetime | None:
        """Return the first slot after `moment`, days off or not: `Timetable` takes those out.

        A wall time has one slot even on the days when clocks change.
        """
        if self.at:
            at = self.at.astimezone(UTC) if self.at.tzinfo else instant(self.at, zone)
            return at if at > moment else None
        if self.every and self.every <= 3600:
            # Short intervals keep their pace through a change of the clocks.
            return moment + self._until_next_interval(wall_time(moment, zone))
        wall: datetime | None = wall_time(moment, zone)
        while wall := wall and self._next_wall_time(wall):
            if (slot := instant(wall, zone)) > moment:
                return slot
        return None

    def deadline_after(self, moment: datetime, zone: ZoneInfo) -> datetime | None:
        """Return the first time after `moment` that the clock shows `until`."""
        until = self.until_done.until if self.until_done else None
        return None if until is None else Schedule(daily=[until]).next_after(moment, zone)

    def _until_next_interval(self, wall: datetime) -> timedelta:
        interval = timedelta(seconds=self.every or 0)
        return interval - (wall - ORIGIN) % interval

    def _next_wall_time(self, wall: datetime) -> datetime | None:
        if self.every:
            return wall + self._until_next_interval(wall)
        if self.cron:
            return croniter(_for_croniter(self.cron), wall).get_next(datetime)
        days, times = (self.weekly.days, [self.weekly.at]) if self.weekly else (DAYS, self.daily or [])
        week = [wall.date() + timedelta(days=ahead) for ahead in range(8)]
        slots = (datetime.combine(day, at) for day in week if DAYS[day.weekday()] in days for at in times)
        return min((slot for slot in slots if slot > wall), default=None)
