"""Add, change and delete calendars. A change moves its jobs' next starts at once, and leaves their past days alone."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from django.db import IntegrityError, transaction

from core import clock
from core.access import audit
from core.phrases import NotFound, UserError, phrase
from jobs.calendars import dates, public_holidays, unknown_years
from jobs.models import Calendar, Job
from jobs.scheduling import scheduler
from jobs.scheduling.timetable import Timetable

MAX_DATES = 5000
# What dates can be set to, and whether they are then worked.
WORKED = {"off": False, "workday": True, "usual": None}


@transaction.atomic
def add(name: str, *, weekdays: Iterable[str] | None = None, country: str | None = None) -> Calendar:
    """Add a calendar. Unless told otherwise, it works from Monday to Friday and has no public holidays."""
    audit.current_actor().require("jobs.add_calendar")
    calendar = Calendar()
    _assign(calendar, name, weekdays, country)
    calendar.key = calendar.name
    _store(calendar)
    audit.record(phrase("Added"), calendar, after=audit.snapshot(calendar))
    return calendar


def change(
    calendar: Calendar, *, name: str | None = None, weekdays: Iterable[str] | None = None, country: str | None = None
) -> Calendar:
    """Change what is given. An empty `country` takes the public holidays out."""
    with _editing(calendar) as locked:
        before = audit.snapshot(locked)
        _assign(locked, name, weekdays, country)
        audit.record_edit(phrase("Changed"), locked, before)
    return locked


def set_dates(calendar: Calendar, text: str, kind: str, *, year: int | None = None) -> int:
    """Make the dates in `text` days off, workdays or as usual again. Return how many it names.

    `year` is for dates that give none.
    """
    if kind not in WORKED:
        raise UserError(phrase("Say what the dates are: %(kinds)s.", kinds=", ".join(WORKED)))
    worked = WORKED[kind]
    days = [str(day) for day in dates.parse_days(text, year)]
    with _editing(calendar) as locked:
        before = {day: locked.dates.pop(day, None) for day in days}
        if worked is not None:
            locked.dates = dict(sorted((locked.dates | dict.fromkeys(days, worked)).items()))
        if len(locked.dates) > MAX_DATES:
            raise UserError(phrase("A calendar holds up to %(limit)s dates. Clear some old ones.", limit=MAX_DATES))
        audit.record(phrase("Changed"), locked, before, dict.fromkeys(days, worked))
    return len(days)


def mark_checked(calendar: Calendar, year: int) -> Calendar:
    """Record that a person has checked a year that the library does not know, which ends the warnings."""
    with _editing(calendar) as locked:
        before = audit.snapshot(locked)
        locked.checked_years = sorted({*locked.checked_years, dates.valid_year(year)})
        audit.record_edit(phrase("Changed"), locked, before)
    return locked


@transaction.atomic
def delete(calendar: Calendar) -> None:
    audit.current_actor().require("jobs.delete_calendar")
    locked = _lock(calendar)
    if jobs := ", ".join(map(str, locked.jobs[:20])):
        reason = phrase(
            "%(calendar)s is in use. First take it out of these jobs: %(jobs)s.", calendar=locked, jobs=jobs
        )
        raise UserError(reason)
    audit.record(phrase("Deleted"), locked, before=audit.snapshot(locked))
    locked.delete()
    unknown_years.review()


@contextmanager
def _editing(calendar: Calendar) -> Iterator[Calendar]:
    """Lock a calendar and its jobs for a change, then save it and bring the jobs up to date."""
    audit.current_actor().require("jobs.change_calendar")
    with transaction.atomic():
        # The jobs first, as when one of them is saved.
        jobs = [Job.objects.lock(job.pk) for job in calendar.jobs]
        locked, now, was_off = _lock(calendar), clock.now(), {}
        for job in jobs:
            timetable = Timetable.of(job)
            timetable.record_past_days()
            was_off[job] = timetable.is_day_off(now, job.period(now))
        yield locked
        _store(locked)
        for job in jobs:
            if job.enabled:
                scheduler.follow_calendar(job, was_off=was_off[job])
        unknown_years.review()


def _lock(calendar: Calendar) -> Calendar:
    if locked := Calendar.objects.select_for_update().filter(pk=calendar.pk).first():
        return locked
    raise NotFound(phrase("Somebody has deleted %(calendar)s.", calendar=calendar))


def _store(calendar: Calendar) -> None:
    try:
        calendar.save()
    except IntegrityError as error:
        raise UserError(phrase("There is already a calendar named “%(name)s”.", name=calendar.name)) from error


def _assign(calendar: Calendar, name: str | None, weekdays: Iterable[str] | None, country: str | None) -> None:
    if name is not None:
        calendar.name = _free_name(calendar, name.strip())
    if weekdays is not None:
        calendar.weekdays = _weekday_numbers(weekdays)
    if country is not None and (code := public_holidays.country_code(country)) != calendar.country:
        calendar.country, calendar.checked_years = code, []


def _free_name(calendar: Calendar, name: str) -> str:
    if not (0 < len(name) <= 120 and name.isprintable()):
        raise UserError(phrase("Give the calendar a name of up to 120 characters, on one line."))
    for other in Calendar.objects.exclude(pk=calendar.pk):
        if other.name.casefold() == name.casefold():
            raise UserError(phrase("There is already a calendar named “%(name)s”.", name=other.name))
        if other.is_called(name):
            reason = phrase(
                "Job files still know %(calendar)s as “%(name)s”. Choose another name.", calendar=other, name=name
            )
            raise UserError(reason)
    return name


def _weekday_numbers(weekdays: Iterable[str]) -> list[int]:
    from jobs.spec.schedule import DAYS, day_key  # It imports pydantic, which would slow every command.

    keys = [day_key(day) for day in weekdays]
    if unknown := [key for key in keys if key not in DAYS]:
        raise UserError(phrase("“%(day)s” is no weekday. Use: %(known)s.", day=unknown[0][:40], known=", ".join(DAYS)))
    return sorted({DAYS.index(key) for key in keys})
