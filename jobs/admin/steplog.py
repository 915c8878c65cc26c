from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import Max, Min, QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.urls import URLPattern
from django.utils.translation import gettext_lazy as _

from core.admin import listing, panel
from jobs.admin.filters import ByJobAndPhone
from jobs.models import StepRecord
from jobs.resources import StepResource


class StepFilters(ByJobAndPhone):
    time_field = "started_at"
    columns = {"job": "job_id", "phone": "device_id", "run": "run_id", "result": "result", "step": "path"}

    result = listing.Choice(_("Result"), StepRecord.Result.choices)
    run = listing.Id(_("Run number"))
    step = listing.Search(_("Step"), "2.1.3")

    def clean(self) -> None:
        if self.cleaned_data.get("step") and not (self.cleaned_data.get("job") or self.cleaned_data.get("run")):
            raise forms.ValidationError({"step": _("Choose a job too: each job numbers its own steps.")})

    def narrow(self, rows: QuerySet[Any]) -> QuerySet[Any]:
        if (run := self.cleaned_data["run"]) is not None:
            # With the run's span of time, it is quick by whichever index the database picks.
            span = rows.filter(run_id=run).aggregate(first=Min("started_at"), last=Max("started_at"))
            rows = rows.filter(started_at__range=(span["first"], span["last"])) if span["first"] else rows.none()
        return super().narrow(rows)


@admin.register(StepRecord)
class StepRecordAdmin(panel.OwnPages):
    def extra_urls(self) -> list[URLPattern]:
        return [
            self.route("", self.changelist, "jobs.view_steprecord", methods=["GET"]),
            self.route("export/", self.export, "jobs.view_steprecord", methods=["GET"]),
        ]

    def export(self, request: HttpRequest) -> HttpResponseBase:
        return StepFilters(request).download(StepResource(), StepRecord.objects.all())

    def changelist(self, request: HttpRequest) -> HttpResponse:
        filters = StepFilters(request)
        found = filters.slice(StepRecord.objects.all())
        return panel.page(request, "jobs/steplog.html", _("Step log"), filters=filters, slice=found)
