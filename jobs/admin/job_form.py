"""Adding and editing a job as the text of its file."""

from pathlib import Path

from django import forms
from django.conf import settings
from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.utils.translation import gettext as _

from core import listing, panel
from core.phrases import Problem, phrase
from jobs import saving
from jobs.definition import document
from jobs.definition.faults import MAX_SHOWN, InvalidJob
from jobs.maestro import flows
from jobs.models import Job

EXAMPLE = Path(settings.FIXTURE_DIRS[0]) / "jobs" / "daily-check-in.yaml"


class WouldReplace(Problem):
    """A new job has the key of one that exists."""


class JobForm(forms.Form):
    text = forms.CharField(required=False, strip=False)
    file = forms.FileField(required=False, allow_empty_file=True)
    # The number of the one that the text was made from.
    revision = listing.Id()
    allow_copy = forms.BooleanField(required=False)
    replace = forms.BooleanField(required=False)
    only_check = forms.BooleanField(required=False)
    # Of a Maestro flow that is being asked about.
    flow_name = forms.CharField(required=False)
    skip_unsupported = forms.BooleanField(required=False)


def add(request: HttpRequest) -> HttpResponse:
    if request.method == "POST":
        return _submit(request, None)
    return _render(request, None, text=EXAMPLE.read_text(encoding="utf-8") if "example" in request.GET else "")


def change(request: HttpRequest, job_id: int) -> HttpResponse:
    job = get_object_or_404(Job, pk=job_id)
    if request.method == "GET":
        return _render(request, job, text=document.write(saving.dump(job)), revision=job.published.number)
    if not request.user.has_perm("jobs.change_job"):
        raise PermissionDenied
    return _submit(request, job)


def _submit(request: HttpRequest, job: Job | None) -> HttpResponse:
    form = JobForm(request.POST, request.FILES)
    text, outcome = request.POST.get("text", ""), dict[str, object]()
    try:
        if not form.is_valid():
            raise Problem(phrase("The form could not be read: %(why)s", why=next(iter(form.errors.values()))[0]))
        if upload := form.cleaned_data["file"]:
            text = document.decode(upload.read(document.MAX_BYTES + 1))
        if flows.is_flow(documents := document.read_all(text)):
            return _converted(request, documents, text, job, form)
        if not form.cleaned_data["only_check"]:
            return _saved(request, _save(document.only(documents), job, form))
        outcome = {"checked": True, "warnings": saving.check(document.only(documents)).warnings}
    except InvalidJob as refusal:
        outcome = {"faults": refusal.faults[:MAX_SHOWN], "more_faults": len(refusal.faults[MAX_SHOWN:])}
    except saving.LooksLikeCopy as question:
        outcome = {"question": question, "answer": "allow_copy"}
    except (WouldReplace, saving.Stale) as question:
        outcome = {"question": question, "answer": "replace"}
    except Problem as problem:
        outcome = {"problem": problem}
    return _render(request, job, text=text, revision=form.cleaned_data.get("revision"), **outcome)


def _converted(
    request: HttpRequest, documents: list[document.Document], text: str, job: Job | None, form: JobForm
) -> HttpResponse:
    """A Maestro flow is shown as a job first, so that its warnings are read before anything is saved."""
    given = form.cleaned_data
    name, revision = given["file"].name if given["file"] else given["flow_name"], given["revision"]
    try:
        converted, warnings = flows.convert(documents, Path(name or "-"), skip=given["skip_unsupported"])
    except flows.HasUnsupported as refusal:
        return _render(request, job, text=text, revision=revision, faults=refusal.faults, flow={"name": name})
    text = document.write(converted.data | ({"name": job.name, "key": job.key} if job else {}))
    return _render(request, job, text=text, revision=revision, converted=True, warnings=warnings)


@transaction.atomic
def _save(source: document.Document, job: Job | None, form: JobForm) -> saving.Saved:
    replace = form.cleaned_data["replace"]
    based_on = form.cleaned_data["revision"] if job and not replace else None
    saved = saving.save(source, job=job, allow_copy=form.cleaned_data["allow_copy"], based_on=based_on)
    if not (job or saved.created or replace):
        raise WouldReplace(
            phrase(
                "A job with the key “%(key)s” exists. For a second job, give another name and key.", key=saved.job.key
            )
        )
    return saved


def _saved(request: HttpRequest, saved: saving.Saved) -> HttpResponse:
    text = _("%(job)s was saved.") if saved.changed else _("Nothing in %(job)s has changed.")
    messages.success(request, text % {"job": saved.job})
    for warning in saved.warnings[:MAX_SHOWN]:
        messages.warning(request, str(warning))
    return redirect(saved.job)


def _render(request: HttpRequest, job: Job | None, **context: object) -> HttpResponse:
    editable = job is None or request.user.has_perm("jobs.change_job")
    title = job.name if job else _("New job")
    return panel.page(request, "jobs/form.html", title, job=job, tab="change", editable=editable, **context)
