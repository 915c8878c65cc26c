"""Show the Reports page: the two downloads, above the list of daily summaries."""

from typing import Any

from django import forms
from django.contrib import admin
from django.db import models
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponseBase
from django.urls import URLPattern
from django.utils.translation import gettext_lazy as _
from unfold.widgets import UnfoldAdminTextInputWidget

from core.admin import panel
from jobs.calendars import dates
from jobs.models import DailySummary, Job
from jobs.reports import summaries
from jobs.reports.resources import DayReport, MonthReport
from notify import owners


class _TimeInput(forms.TimeInput, UnfoldAdminTextInputWidget):
    input_type = "time"


@admin.register(DailySummary)
class DailySummaryAdmin(panel.ModelAdmin):
    audit_edits = False
    list_display = ["channel", "time", "for_owner"]
    list_select_related = ["channel"]
    list_before_template = "jobs/reports.html"
    formfield_overrides = {models.TimeField: {"widget": _TimeInput(format="%H:%M")}}
    actions = ["send_now"]

    def extra_urls(self) -> list[URLPattern]:
        return [
            self.route("day/", self.day, "jobs.view_job", methods=["GET"]),
            self.route("month/", self.month, "jobs.view_job", methods=["GET"]),
        ]

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> Any:
        context = {"title": _("Reports"), "today": dates.today(), "jobs": Job.objects.order_by("name").only("name")}
        return super().changelist_view(request, context | (extra_context or {}))

    def day(self, request: HttpRequest) -> HttpResponseBase:
        return DayReport(*(request.GET.get(name, "") for name in ("date", "job", "owner"))).as_download()

    def month(self, request: HttpRequest) -> HttpResponseBase:
        return MonthReport(*(request.GET.get(name, "") for name in ("month", "job", "owner"))).as_download()

    def save_model(self, request: HttpRequest, obj: DailySummary, form: Any, change: bool) -> None:
        summaries.save(obj)
        if warning := owners.unknown_warning([obj.owner] if obj.owner else []):
            self.message_user(request, str(warning), "warning")

    def delete_model(self, request: HttpRequest, obj: DailySummary) -> None:
        summaries.remove(obj)

    def delete_queryset(self, request: HttpRequest, queryset: QuerySet[DailySummary]) -> None:
        for summary in queryset:
            summaries.remove(summary)

    @admin.display(description=_("owner"))
    def for_owner(self, summary: DailySummary) -> str:
        return summary.owner or str(_("Everything"))

    @admin.action(description=_("Send now"), permissions=["change"])
    def send_now(self, request: HttpRequest, queryset: QuerySet[DailySummary]) -> None:
        for summary in queryset:
            summaries.send_now(summary)
        self.message_user(request, _("Summaries on their way: %(count)d") % {"count": len(queryset)})
