"""List calendars in the admin, and edit one on a month view."""

from contextlib import suppress
from datetime import date, timedelta

from django.contrib import admin, messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import URLPattern
from django.utils.dates import WEEKDAYS_ABBR
from django.utils.translation import gettext as _

from core.admin import panel
from core.phrases import UserError
from jobs.calendars import dates, describing, editing, public_holidays, unknown_years
from jobs.models import Calendar


@admin.register(Calendar)
class CalendarAdmin(panel.CustomPagesAdmin):
    def extra_urls(self) -> list[URLPattern]:
        return [
            self.route("", self.changelist, "jobs.view_calendar", methods=["GET"]),
            self.route("create/", self.create, "jobs.add_calendar", methods=["POST"]),
            self.route("<int:calendar_id>/", self.change, "jobs.view_calendar", methods=["GET"]),
            self.route("<int:calendar_id>/save/", self.save, "jobs.change_calendar", methods=["POST"]),
            self.route("<int:calendar_id>/dates/", self.set_dates, "jobs.change_calendar", methods=["POST"]),
            self.route("<int:calendar_id>/checked/", self.mark_checked, "jobs.change_calendar", methods=["POST"]),
            self.route("<int:calendar_id>/remove/", self.remove, "jobs.delete_calendar", methods=["POST"]),
        ]

    def changelist(self, request: HttpRequest) -> HttpResponse:
        countries = _countries()
        rows = [
            {
                "calendar": calendar,
                "weekdays": [WEEKDAYS_ABBR[number] for number in calendar.weekdays],
                "country": countries.get(calendar.country, ""),
                "warning": unknown_years.warning(calendar),
            }
            for calendar in Calendar.objects.all()
        ]
        return panel.page(request, "jobs/calendars/list.html", _("Calendars"), rows=rows, **_settings(Calendar()))

    def create(self, request: HttpRequest) -> HttpResponse:
        form = request.POST
        return redirect(
            editing.add(form.get("name", ""), weekdays=form.getlist("weekday"), country=form.get("country"))
        )

    def change(self, request: HttpRequest, calendar_id: int) -> HttpResponse:
        calendar, month = get_object_or_404(Calendar, pk=calendar_id), _month(request)
        doubtful_year = unknown_years.unknown_year(calendar) if calendar.knows(month.year) else month.year
        return panel.page(
            request,
            "jobs/calendars/month.html",
            str(calendar),
            month=month,
            earlier=month - timedelta(days=1),
            later=month + timedelta(days=31),
            today=dates.today(),
            weeks=describing.weeks_of(calendar, month),
            ticked=request.POST.getlist("day"),
            doubtful_year=doubtful_year,
            warning=unknown_years.warning(calendar, doubtful_year),
            **_settings(calendar),
        )

    def save(self, request: HttpRequest, calendar_id: int) -> HttpResponse:
        calendar, form = get_object_or_404(Calendar, pk=calendar_id), request.POST
        editing.change(
            calendar, name=form.get("name", ""), weekdays=form.getlist("weekday"), country=form.get("country")
        )
        return panel.done(request, _("The calendar was saved."))

    def set_dates(self, request: HttpRequest, calendar_id: int) -> HttpResponse:
        """Set the ticked days, the range and the pasted dates together."""
        calendar, form, month = get_object_or_404(Calendar, pk=calendar_id), request.POST, _month(request)
        span = "..".join(filter(None, [form.get("first"), form.get("last")]))
        text = "\n".join([*form.getlist("day"), span, form.get("pasted", "")])
        try:
            count = editing.set_dates(calendar, text, form.get("kind", ""), year=month.year)
        except UserError as error:  # Shown with the form as it was filled in, so that a long paste is not lost.
            messages.error(request, str(error))
            return self.change(request, calendar_id)
        messages.success(request, _("Days set: %(count)d.") % {"count": count})
        return redirect(f"{calendar.get_absolute_url()}?month={month:%Y-%m}")

    def mark_checked(self, request: HttpRequest, calendar_id: int) -> HttpResponse:
        editing.mark_checked(get_object_or_404(Calendar, pk=calendar_id), panel.whole_number(request.GET.get("year")))
        return panel.done(request, _("The calendar was saved."))

    def remove(self, request: HttpRequest, calendar_id: int) -> HttpResponse:
        editing.delete(get_object_or_404(Calendar, pk=calendar_id))
        messages.success(request, _("The calendar was deleted."))
        return redirect("admin:jobs_calendar_changelist")


def _month(request: HttpRequest) -> date:
    """Return the first day of the month in the address, or else of this month."""
    with suppress(UserError):
        return dates.parse_days(f"{request.GET.get('month', '')}-01")[0].replace(day=1)
    return dates.today().replace(day=1)


def _settings(calendar: Calendar) -> dict[str, object]:
    from jobs.spec.schedule import DAYS  # It imports pydantic, which would slow every command.

    weekdays = [(key, WEEKDAYS_ABBR[number], number in calendar.weekdays) for number, key in enumerate(DAYS)]
    return {"calendar": calendar, "weekdays": weekdays, "countries": _countries()}


def _countries() -> dict[str, str]:
    """Map codes to names, with the nearest choices first and translated."""
    first = {"CN": _("China (mainland)"), "HK": _("Hong Kong"), "MO": _("Macau"), "TW": _("Taiwan")}
    return first | {code: name for code, name in public_holidays.countries().items() if code not in first}
