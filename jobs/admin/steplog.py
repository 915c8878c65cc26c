"""Show the step log in the admin."""

from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.urls import reverse
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _
from django.utils.translation import pgettext_lazy

from core.admin import panel
from core.admin.changelist import ID_FIELD, ChoiceFilter, InputFilter, LargeTableAdmin, SinceFilter, UntilFilter
from core.templatetags.panel import badge, duration, when, with_subtitle
from jobs.admin.filters import SEARCH_HELP, JobFilter, PhoneFilter, search_by_name
from jobs.models import StepRecord
from jobs.resources import StepResource
from jobs.templatetags.job_pages import step_title


class ResultFilter(ChoiceFilter):
    title = _("Result")
    parameter_name = lookup = "result"


class RunFilter(InputFilter):
    title = _("Run number")
    parameter_name = "run"
    lookup = "run_id"
    field = ID_FIELD
    input_type = "number"


class StepFilter(InputFilter):
    title = _("Step")
    parameter_name = "step"
    lookup = "path"
    placeholder = "2.1.3"

    def clean(self, request: HttpRequest) -> Any:
        if (path := super().clean(request)) and not any(map(request.GET.get, ["job", "run", "q"])):
            raise forms.ValidationError(_("Choose a job too: each job numbers its own steps."))
        return path


@admin.register(StepRecord)
class StepRecordAdmin(LargeTableAdmin):
    time_field = "started_at"
    resource_class = StepResource
    list_display = ["step", "result_badge", "detail", "job_name", "device_name", "run", "time", "took"]
    list_filter = [JobFilter, PhoneFilter, ResultFilter, RunFilter, StepFilter, SinceFilter, UntilFilter]
    search_fields = ["=run_id", "=job_name", "=device_name"]
    search_help_text = SEARCH_HELP
    actions = ["export_selected"]
    fields = list_display

    def get_search_results(self, request: HttpRequest, queryset: QuerySet[Any], search_term: str) -> Any:
        if not (term := search_term.strip()):
            return queryset, False
        found = search_by_name(queryset, term)
        return queryset.filter(run_id=panel.whole_number(term.lstrip("#"))) if found is None else found, False

    @admin.display(description=_("Step"))
    def step(self, step: StepRecord) -> str:
        return with_subtitle(f"{step.path} {step.label or step_title(step.type)}", step.selector)

    @admin.display(description=_("Result"))
    def result_badge(self, step: StepRecord) -> str:
        return badge(step.result, step.get_result_display())

    @admin.display(description=pgettext_lazy("noun", "Run"))
    def run(self, step: StepRecord) -> str:
        url = reverse("admin:jobs_run_change", args=[step.run_id])
        return format_html('<a class="ac-link" href="{}">#{}</a>', url, step.run_id)

    @admin.display(description=_("Time"))
    def time(self, step: StepRecord) -> str:
        return when(step.started_at, "seconds")

    @admin.display(description=_("Took"))
    def took(self, step: StepRecord) -> str:
        return duration(step.duration_ms)
