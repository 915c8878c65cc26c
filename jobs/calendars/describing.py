"""Describe a calendar and its days, for the panel, the command, the API and the assistant."""

from calendar import monthrange
from datetime import date
from typing import Any

from django.utils.translation import get_language

from jobs.calendars import public_holidays, unknown_years
from jobs.calendars.dates import DateRange, today, valid_year
from jobs.models import Calendar
from jobs.models.calendar import DayKind


def calendar_data(calendar: Calendar) -> dict[str, Any]:
    from jobs.spec.schedule import DAYS  # It imports pydantic, which would slow every command.

    return {
        "id": calendar.pk,
        "name": calendar.name,
        "weekdays": [DAYS[number] for number in calendar.weekdays],
        "country": calendar.country,
        "jobs": [job.name for job in calendar.jobs],
        "checked_years": calendar.checked_years,
        "warning": str(unknown_years.warning(calendar)),
    }


def year_data(calendar: Calendar, year: int | None = None) -> dict[str, Any]:
    """Describe a calendar with the days of one year that are holidays, make-up workdays or set by hand."""
    year = valid_year(year or today().year)
    days = (day_data(calendar, day) for day in DateRange(date(year, 1, 1), date(year, 12, 31)))
    unusual = [day for day in days if day["holiday"] or day["by_hand"] or day["kind"] == DayKind.MAKE_UP]
    warning = unknown_years.warning(calendar, year) or unknown_years.warning(calendar)
    return calendar_data(calendar) | {"year": year, "days": unusual, "warning": str(warning)}


def weeks_of(calendar: Calendar, month: date) -> list[list[dict[str, Any] | None]]:
    """Lay the month that begins on that date out in weeks from Monday, with None for other months' days."""
    blanks, length = monthrange(month.year, month.month)
    days = [day_data(calendar, day) for day in DateRange(month, month.replace(day=length))]
    cells = [*[None] * blanks, *days, *[None] * (-(blanks + length) % 7)]
    return [cells[start : start + 7] for start in range(0, len(cells), 7)]


def day_data(calendar: Calendar, day: date) -> dict[str, Any]:
    language = "zh_CN" if (get_language() or "").startswith("zh") else "en_US"
    names = public_holidays.of_year(calendar.country, day.year, language).names if calendar.country else {}
    by_hand = str(day) in calendar.dates
    return {"date": day, "kind": calendar.kind_of(day), "holiday": names.get(day, ""), "by_hand": by_hand}
