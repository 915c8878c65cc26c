"""The list of runs, and one run's page."""

from collections.abc import Iterator
from dataclasses import dataclass

from django.contrib import admin
from django.core.paginator import Paginator
from django.db.models.fields.files import FieldFile
from django.http import FileResponse, Http404, HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect
from django.urls import URLPattern
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from core.admin import listing, panel
from core.phrases import UserError, phrase
from jobs.admin.filters import ByJobAndPhone
from jobs.models import Run, StepRecord
from jobs.resources import RunResource
from jobs.scheduling import queueing

STEPS_PER_PAGE = 250


class RunFilters(ByJobAndPhone):
    time_field = "queued_at"
    columns = {"job": "job", "phone": "device", "status": "status"}

    status = listing.Choice(gettext_lazy("Status"), Run.Status.choices)


@admin.register(Run)
class RunAdmin(panel.OwnPages):
    def extra_urls(self) -> list[URLPattern]:
        return [
            self.route("", changelist, "jobs.view_run", methods=["GET"]),
            self.route("export/", export, "jobs.view_run", methods=["GET"]),
            self.route("<int:run_id>/change/", change, "jobs.view_run", methods=["GET"]),
            self.route("<int:run_id>/screenshot/", screenshot, "jobs.view_run", methods=["GET"]),
            self.route("<int:run_id>/hierarchy/", hierarchy, "jobs.view_run", methods=["GET"]),
            self.route("<int:run_id>/stop/", stop, "jobs.run_job", methods=["POST"]),
            self.route("<int:run_id>/again/", again, "jobs.run_job", methods=["POST"]),
        ]


def changelist(request: HttpRequest) -> HttpResponse:
    filters = RunFilters(request)
    # With a join, MySQL starts from the small table and sorts every run.
    found = filters.slice(Run.objects.prefetch_related("job", "device"))
    return panel.page(request, "jobs/runs.html", _("Runs"), filters=filters, slice=found)


def export(request: HttpRequest) -> HttpResponseBase:
    return RunFilters(request).download(RunResource(), Run.objects.all())


def change(request: HttpRequest, run_id: int) -> HttpResponse:
    run = get_object_or_404(Run.objects.select_related("job", "device", "revision"), pk=run_id)
    pages = Paginator(list(_tree(run)), STEPS_PER_PAGE)
    # What is happening, or what went wrong, is at the end.
    page = pages.get_page(request.GET.get("page", 1 if run.status == Run.Status.SUCCESS else pages.num_pages))
    return panel.page(
        request,
        "jobs/run.html",
        _("Run %(number)s") % {"number": run},
        run=run,
        page=page,
        has_screenshot=_is_here(run.screenshot),
        has_hierarchy=_is_here(run.hierarchy),
    )


@dataclass(frozen=True)
class _Branch:
    path: str
    type: str
    label: str
    # None for a step that holds others and has not ended: it is logged after them.
    record: StepRecord | None

    @property
    def depth(self) -> int:
        return self.path.count(".")


def _tree(run: Run) -> Iterator[_Branch]:
    places = {place.path: place for place in run.revision.spec.nodes}
    previous = ""
    for record in StepRecord.objects.filter(run_id=run.pk).order_by("position"):
        ancestors = list(places[record.path].ancestors()) if record.path in places else []
        for place in reversed(ancestors):
            if not f"{previous}.".startswith(f"{place.path}."):
                yield _Branch(place.path, place.step.type_name, place.step.label, None)
        yield _Branch(record.path, record.type, record.label, record)
        previous = record.path


def screenshot(request: HttpRequest, run_id: int) -> FileResponse:
    return FileResponse(_opened(get_object_or_404(Run, pk=run_id).screenshot), content_type="image/jpeg")


def hierarchy(request: HttpRequest, run_id: int) -> FileResponse:
    # As plain text, because a browser would run a script that it found in XML.
    file = _opened(get_object_or_404(Run, pk=run_id).hierarchy)
    return FileResponse(file, as_attachment=True, content_type="text/plain; charset=utf-8")


def _is_here(file: FieldFile) -> bool:
    return bool(file.name and file.storage.exists(file.name))


def _opened(file: FieldFile) -> FieldFile:
    if not _is_here(file):
        raise Http404
    return file.open()


def stop(request: HttpRequest, run_id: int) -> HttpResponse:
    run = get_object_or_404(Run, pk=run_id)
    if not queueing.stop_runs(Run.objects.filter(pk=run.pk), run):
        raise UserError(phrase("The run had already ended."))
    return panel.done(request, _("The run was told to stop."))


def again(request: HttpRequest, run_id: int) -> HttpResponse:
    run = get_object_or_404(Run, pk=run_id)
    if not (started := queueing.run_now(run.job, device_ids=[run.device_id])):
        raise UserError(phrase("Everyone on the roster is done in this period, so there is nothing to run."))
    return redirect(started[0])
