"""Pause and resume all jobs, and start one job next or with parameters."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import URLPattern
from django.utils.translation import gettext as _
from django.utils.translation import ngettext
from django.views.decorators.debug import sensitive_post_parameters

from core.admin import panel
from core.phrases import UserError
from core.secrets.vault import scrub
from jobs.models import Job, Run
from jobs.scheduling import parameters, queueing, site_pause

FIELD_PREFIX = "parameter."


def urls(pages: panel.ModelAdmin) -> list[URLPattern]:
    return [
        pages.route("pause/", pause_all, site_pause.PERMISSION),
        pages.route("resume/", resume_all, site_pause.PERMISSION, methods=["POST"]),
        pages.route("<int:job_id>/run_next/", run_next, "jobs.run_job", methods=["POST"]),
        pages.route("<int:job_id>/run_with/", run_with, "jobs.run_job"),
    ]


def report_started(request: HttpRequest, runs: list[Run]) -> None:
    if runs:
        text = ngettext("Started on %(count)d phone.", "Started on %(count)d phones.", len(runs))
        messages.success(request, text % {"count": len(runs)})
    else:
        messages.info(request, _("No phone has anything left to do in this period."))


def pause_all(request: HttpRequest) -> HttpResponse:
    if request.method == "POST":
        site_pause.pause(request.POST.get("note", ""))
        return redirect("admin:index")
    state, limit = site_pause.describe(), site_pause.MAX_NOTE_LENGTH
    return panel.page(request, "jobs/pause.html", _("Pause all jobs"), state=state, limit=limit)


def resume_all(request: HttpRequest) -> HttpResponse:
    return panel.done(request, _("Jobs may start again.") if site_pause.resume() else _("Jobs were not paused."))


def run_next(request: HttpRequest, job_id: int) -> HttpResponse:
    job = get_object_or_404(Job, pk=job_id)
    if runs := queueing.run_next(job, seen=request.GET.get("seen")):
        text = _("%(job)s goes next. Phones: %(count)d. A run that is under way finishes first.")
        return panel.done(request, text % {"job": job, "count": len(runs)})
    report_started(request, runs)
    return panel.back(request)


@sensitive_post_parameters()
def run_with(request: HttpRequest, job_id: int) -> HttpResponse:
    job, problem = get_object_or_404(Job, pk=job_id), ""
    own = job.spec.parameters
    hidden = {name for name, value in own.items() if parameters.is_secret(job.spec, name) or scrub(value) != value}
    typed = {name: request.POST.get(FIELD_PREFIX + name) for name in own}
    # A browser sends every line break as CR LF, and a hidden value's field is empty unless somebody fills it in.
    given = {
        name: value.replace("\r\n", "\n")
        for name, value in typed.items()
        if value is not None and (value or name not in hidden)
    }
    if request.method == "POST":
        try:
            runs = queueing.run_now(job, parameters=given, first="first" in request.POST, seen=request.GET.get("seen"))
        except UserError as error:
            problem = scrub(str(error))
        else:
            report_started(request, runs)
            return redirect(job)
    fields = [
        {"name": name, "is_hidden": name in hidden, "value": "" if name in hidden else value, "is_long": "\n" in value}
        for name, value in (own | given).items()
    ]
    return panel.page(request, "jobs/run_with.html", job.name, job=job, fields=fields, problem=problem)
