"""Show the list of runs and one run's page in the admin."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import timedelta
from itertools import groupby
from typing import Any

from django.contrib import admin, messages
from django.core.paginator import Paginator
from django.db import transaction
from django.db.models import QuerySet
from django.db.models.fields.files import FieldFile
from django.http import FileResponse, Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import URLPattern
from django.utils.text import Truncator
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy, pgettext_lazy

from core.admin import panel
from core.admin.changelist import ChoiceFilter, LargeTableAdmin, SinceFilter, UntilFilter
from core.phrases import UserError, phrase
from core.templatetags.panel import badge, duration, when, with_subtitle
from jobs.admin import causes, run_screens
from jobs.admin.filters import SEARCH_HELP, JobFilter, PhoneFilter, search_by_name
from jobs.admin.stepping_in import report_started
from jobs.models import Run, RunPicture, StepRecord
from jobs.models.picture import is_stored
from jobs.models.run import RunQuerySet
from jobs.models.steplog import ACCOUNT_TYPE
from jobs.resources import RunResource
from jobs.scheduling import parameters, queueing

STEPS_PER_PAGE = 250


class StatusFilter(ChoiceFilter):
    title = gettext_lazy("Status")
    parameter_name = lookup = "status"


@admin.register(Run)
class RunAdmin(LargeTableAdmin):
    time_field = "queued_at"
    resource_class = RunResource
    live_seconds = 4
    list_display = ["number_and_job", "status_badge", "device", "started_by", "queued", "took", "why"]
    list_filter = [JobFilter, PhoneFilter, StatusFilter, SinceFilter, UntilFilter]
    search_fields = ["=id", "=job__name", "=device__name"]
    search_help_text = SEARCH_HELP
    actions = ["stop_selected", "run_selected_again", "export_selected"]
    action_questions = {
        "run_selected_again": gettext_lazy("Run these jobs again on these phones? A job with no guard will act again.")
    }

    def extra_urls(self) -> list[URLPattern]:
        return [
            *super().extra_urls(),
            self.route("causes/", causes.causes, "jobs.view_job", methods=["GET"]),
            self.route("causes/<int:job_id>/", causes.settle, "jobs.view_job", methods=["POST"]),
            self.route("picture/<int:picture_id>/", picture, "jobs.view_run", methods=["GET"]),
            self.route("<int:run_id>/change/", change, "jobs.view_run", methods=["GET"]),
            self.route("<int:run_id>/screenshot/", screenshot, "jobs.view_run", methods=["GET"]),
            self.route("<int:run_id>/hierarchy/", hierarchy, "jobs.view_run", methods=["GET"]),
            self.route("<int:run_id>/stop/", stop, "jobs.run_job", methods=["POST"]),
            self.route("<int:run_id>/again/", again, "jobs.run_job", methods=["POST"]),
        ]

    def has_run_permission(self, request: HttpRequest) -> bool:
        return request.user.has_perm("jobs.run_job")

    def get_queryset(self, request: HttpRequest) -> QuerySet[Run]:
        return Run.objects.prefetch_related("job", "device")

    def get_search_results(self, request: HttpRequest, queryset: QuerySet[Any], search_term: str) -> Any:
        if not (term := search_term.strip()):
            return queryset, False
        found = search_by_name(queryset, term)
        return queryset.filter(pk=panel.whole_number(term.lstrip("#"))) if found is None else found, False

    @admin.display(description=pgettext_lazy("noun", "Run"))
    def number_and_job(self, run: Run) -> str:
        return f"{run} {run.job}"

    @admin.display(description=gettext_lazy("Status"))
    def status_badge(self, run: Run) -> str:
        return badge(run.status, run.get_status_display())

    @admin.display(description=gettext_lazy("Started by"))
    def started_by(self, run: Run) -> str:
        attempt = _("Attempt %(number)s") % {"number": run.attempt} if run.attempt > 1 else ""
        return with_subtitle(run.get_trigger_display(), attempt)

    @admin.display(description=pgettext_lazy("time", "Queued"))
    def queued(self, run: Run) -> str:
        return when(run.queued_at)

    @admin.display(description=gettext_lazy("Took"))
    def took(self, run: Run) -> str:
        return duration(run.duration_ms)

    @admin.display(description=gettext_lazy("Why"))
    def why(self, run: Run) -> str:
        return Truncator(str(run.reason)).chars(200)

    @admin.action(description=gettext_lazy("Stop"), permissions=["run"])
    def stop_selected(self, request: HttpRequest, runs: RunQuerySet) -> None:
        count = sum(queueing.stop_runs(runs.filter(pk=run.pk), run) for run in runs.unfinished())
        messages.success(request, _("Runs told to stop: %(count)d") % {"count": count})

    @admin.action(description=gettext_lazy("Run again"), permissions=["run"])
    @transaction.atomic
    def run_selected_again(self, request: HttpRequest, runs: RunQuerySet) -> None:
        started: list[Run] = []
        for job, its_runs in groupby(runs.order_by("job_id"), lambda run: run.job):
            started += queueing.run_now(job, device_ids={run.device_id for run in its_runs})
        report_started(request, started)


def change(request: HttpRequest, run_id: int) -> HttpResponse:
    run = get_object_or_404(Run.objects.select_related("job", "device", "revision"), pk=run_id)
    pages = Paginator(list(_folded(_tree(run), request.GET.get("account"))), STEPS_PER_PAGE)
    # What is happening, or what went wrong, is at the end.
    page = pages.get_page(request.GET.get("page", 1 if run.status == Run.Status.SUCCESS else pages.num_pages))
    return panel.page(
        request,
        "jobs/run.html",
        _("Run %(number)s") % {"number": run},
        run=run,
        page=page,
        strip=run_screens.strip_of(request, run),
        has_screenshot=is_stored(run.screenshot),
        has_hierarchy=is_stored(run.hierarchy),
    )


@dataclass(frozen=True)
class _StepRow:
    path: str
    type: str
    label: str
    # None for a step that holds others and has not ended: it is logged after them.
    record: StepRecord | None
    # For an account's heading: whether its steps are left out.
    is_folded: bool = False

    @property
    def depth(self) -> int:
        return self.path.count(".")


def _tree(run: Run) -> Iterator[_StepRow]:
    nodes = {node.path: node for node in run.revision.spec.nodes}
    previous = ""
    for record in StepRecord.objects.filter(run_id=run.pk).order_by("position"):
        ancestors = list(nodes[record.path].ancestors()) if record.path in nodes else []
        for node in reversed(ancestors):
            if not f"{previous}.".startswith(f"{node.path}."):
                yield _StepRow(node.path, node.step.type_name, node.step.label, None)
        yield _StepRow(record.path, record.type, record.label, record)
        previous = record.path


def _folded(rows: Iterator[_StepRow], opened: str | None) -> Iterator[_StepRow]:
    """Leave out the steps of each account whose turn in a visit went well, but for the one that is `opened`."""
    hidden_until = None
    for row in rows:
        record = row.record
        if record and record.type == ACCOUNT_TYPE:
            is_folded = record.result == StepRecord.Result.OK and record.selector != opened
            hidden_until = record.started_at + timedelta(milliseconds=record.duration_ms) if is_folded else None
            yield replace(row, is_folded=is_folded)
        elif not (record and hidden_until and record.started_at < hidden_until):
            yield row


def screenshot(request: HttpRequest, run_id: int) -> FileResponse:
    return FileResponse(_opened(get_object_or_404(Run, pk=run_id).screenshot), content_type="image/jpeg")


def picture(request: HttpRequest, picture_id: int) -> FileResponse:
    return FileResponse(_opened(get_object_or_404(RunPicture, pk=picture_id).image), content_type="image/jpeg")


def hierarchy(request: HttpRequest, run_id: int) -> FileResponse:
    # As plain text, because a browser would run a script that it found in XML.
    file = _opened(get_object_or_404(Run, pk=run_id).hierarchy)
    return FileResponse(file, as_attachment=True, content_type="text/plain; charset=utf-8")


def _opened(file: FieldFile) -> FieldFile:
    if not is_stored(file):
        raise Http404
    return file.open()


def stop(request: HttpRequest, run_id: int) -> HttpResponse:
    run = get_object_or_404(Run, pk=run_id)
    if not queueing.stop_runs(Run.objects.filter(pk=run.pk), run):
        raise UserError(phrase("The run had already ended."))
    return panel.done(request, _("The run was told to stop."))


def again(request: HttpRequest, run_id: int) -> HttpResponse:
    run = get_object_or_404(Run, pk=run_id)
    if not (started := queueing.run_now(run.job, device_ids=[run.device_id], parameters=parameters.reveal(run))):
        raise UserError(phrase("Everyone on the roster is done in this period, so there is nothing to run."))
    return redirect(started[0])
