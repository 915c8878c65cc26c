"""Warn before a year whose public holidays the library does not know."""

from datetime import timedelta

from core.phrases import Phrase, phrase
from jobs import notifications
from jobs.calendars.dates import today
from jobs.models import Calendar

# China announces a year's holidays in the November before it.
NOTICE = timedelta(days=45)


def unknown_year(calendar: Calendar) -> int | None:
    """Return this year if it is not known, or else the next if that is near and not known."""
    return next((day.year for day in (today(), today() + NOTICE) if not calendar.knows(day.year)), None)


def warning(calendar: Calendar, year: int | None = None) -> Phrase:
    """Warn about that year, or about the one that matters now. It is empty if the year is known."""
    year = year or unknown_year(calendar)
    if not year or calendar.knows(year):
        return Phrase()
    return phrase(
        "%(calendar)s does not have the official holidays of %(year)s, so its days off are a guess and make-up "
        "workdays are missing. Upgrade the “holidays” package, or enter the dates and mark the year as checked.",
        calendar=calendar,
        year=str(year),
    )


def review() -> None:
    """Keep an inbox item open for each calendar in use that has such a year, with an alert for each new one."""
    causes = []
    for calendar in Calendar.objects.exclude(country=""):
        if any(job.enabled for job in calendar.jobs) and (year := unknown_year(calendar)):
            cause, text, link = f"{calendar.key}:{year}", warning(calendar, year), calendar.get_absolute_url()
            causes.append(cause)
            if notifications.UNKNOWN_YEAR.open(cause, text, link=f"{link}?month={year}-01"):
                notifications.UNKNOWN_YEAR_EVENT.emit(cause, text, link=link)
    notifications.UNKNOWN_YEAR.close_all_but(causes)
