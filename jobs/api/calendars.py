"""Serve the API routes for calendars."""

import datetime
from typing import Any, Literal

from django.http import HttpRequest
from django.shortcuts import get_object_or_404
from ninja import Router, Schema, Status

from core.api.rest import Id, needs
from jobs.calendars import describing, editing
from jobs.models import Calendar
from jobs.models.calendar import DayKind

router = Router(tags=["calendars"])


class CalendarOut(Schema):
    id: int
    name: str
    weekdays: list[str]
    country: str
    jobs: list[str]
    checked_years: list[int]
    warning: str


class CalendarDayOut(Schema):
    date: datetime.date
    kind: DayKind
    holiday: str
    by_hand: bool


class CalendarYearOut(CalendarOut):
    year: int
    days: list[CalendarDayOut]


class CalendarIn(Schema):
    name: str | None = None
    weekdays: list[str] | None = None
    country: str | None = None


class CalendarDatesIn(Schema):
    dates: list[str]
    kind: Literal["off", "workday", "usual"]


class DaysSetOut(Schema):
    days: int


@router.get("/calendars", auth=needs("read"), response=list[CalendarOut])
def list_calendars(request: HttpRequest) -> list[dict[str, Any]]:
    return [describing.calendar_data(calendar) for calendar in Calendar.objects.all()]


@router.post("/calendars", auth=needs("write"), response=CalendarOut)
def add_calendar(request: HttpRequest, body: CalendarIn) -> dict[str, Any]:
    """Add a calendar. `weekdays` are mon to fri unless given. `country`, such as CN, brings its public holidays."""
    return describing.calendar_data(editing.add(body.name or "", weekdays=body.weekdays, country=body.country))


@router.get("/calendars/{int:calendar_id}", auth=needs("read"), response=CalendarYearOut)
def get_calendar(request: HttpRequest, calendar_id: Id, year: int | None = None) -> dict[str, Any]:
    """Show a calendar with a year's holidays, make-up workdays and dates set by hand."""
    return describing.year_data(get_object_or_404(Calendar, pk=calendar_id), year)


@router.patch("/calendars/{int:calendar_id}", auth=needs("write"), response=CalendarOut)
def change_calendar(request: HttpRequest, calendar_id: Id, body: CalendarIn) -> dict[str, Any]:
    """Change what is given. An empty `country` takes the public holidays out."""
    return describing.calendar_data(editing.change(get_object_or_404(Calendar, pk=calendar_id), **body.dict()))


@router.post("/calendars/{int:calendar_id}/dates", auth=needs("write"), response=DaysSetOut)
def set_calendar_dates(request: HttpRequest, calendar_id: Id, body: CalendarDatesIn) -> dict[str, int]:
    """Set dates, and ranges such as 2030-10-01..2030-10-07."""
    return {"days": editing.set_dates(get_object_or_404(Calendar, pk=calendar_id), "\n".join(body.dates), body.kind)}


@router.put("/calendars/{int:calendar_id}/checked-years/{int:year}", auth=needs("write"), response=CalendarOut)
def mark_calendar_year_checked(request: HttpRequest, calendar_id: Id, year: int) -> dict[str, Any]:
    """Say that a year's dates are right, though the holidays library does not know them."""
    return describing.calendar_data(editing.mark_checked(get_object_or_404(Calendar, pk=calendar_id), year))


@router.delete("/calendars/{int:calendar_id}", auth=needs("write"), response={204: None})
def delete_calendar(request: HttpRequest, calendar_id: Id) -> Status[None]:
    """Delete a calendar. Refused while a job names it."""
    editing.delete(get_object_or_404(Calendar, pk=calendar_id))
    return Status(204, None)
