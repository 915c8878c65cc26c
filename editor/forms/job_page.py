"""Serve the pages that add and change a job."""

import json
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import get_object_or_404, redirect
from django.urls import reverse
from django.utils.http import content_disposition_header
from django.utils.text import slugify
from django.utils.translation import gettext as _

from accounts.models import AccountList
from core.admin import panel
from core.phrases import phrase
from core.secrets import vault
from editor.forms import duplicating, failures, feedback, page, recipes
from editor.models import RecordedStep
from editor.recording import adoption, recorded_commits
from jobs.maestro import flows
from jobs.models import Calendar, Draft, Job
from jobs.publishing import bundles, revisions, saving
from jobs.publishing.copies import LooksLikeCopy
from jobs.publishing.schedule_references import with_names
from jobs.spec import document
from jobs.spec.document import Document
from jobs.spec.job import JobSpec
from jobs.steps.call import Call


def add(request: HttpRequest) -> HttpResponse:
    if request.method == "POST":
        return _answer(request, None)
    recipe = recipes.EXAMPLE if "example" in request.GET else recipes.FILES.get(request.GET.get("recipe", ""))
    original = _original(request, request.GET)
    data = (
        duplicating.copy_of(original, whole=_sees_accounts(request))
        if original
        else recipes.read(recipe)
        if recipe
        else {}
    )
    setup = job_setup(request, data, editable=True, base={"copy_of": original.pk} if original else {})
    return panel.page(request, "editor/job.html", _("New job"), setup=setup, original=original, recipes=recipes.TITLES)


def download(request: HttpRequest, job_id: int) -> HttpResponse:
    job = get_object_or_404(Job, pk=job_id)
    text = document.write(bundles.with_actions(job, saving.dump(job, whole=_sees_accounts(request))))
    disposition = content_disposition_header(True, f"{slugify(job.name, allow_unicode=True) or 'job'}.yaml")
    return HttpResponse(text, "application/yaml; charset=utf-8", headers={"Content-Disposition": disposition})


def change(request: HttpRequest, job_id: int) -> HttpResponse:
    job, editable = get_object_or_404(Job, pk=job_id), request.user.has_perm("jobs.change_job")
    if request.method == "POST":
        if not (editable or page.is_read_only(request)):
            raise PermissionDenied
        return _answer(request, job)
    draft = Draft.objects.filter(job=job).first() if editable else None
    if draft and "draft" in request.GET:
        data, base = with_names(json.loads(draft.source)), {"based_on": draft.based_on, "version": draft.version}
    else:
        data, base = saving.dump(job), {"based_on": job.published.number, "version": 0}
    run = None if base["version"] else failures.asked_for(request)
    failure = failures.for_job(run, job) if run and run.job_id == job.pk else None
    if failure and failure["action"] and request.user.has_perm("jobs.change_action"):
        return redirect(reverse("admin:jobs_action_change", args=[failure["action"]], query=request.GET))
    setup = job_setup(request, data, editable=editable, base=base, jobId=job.pk, failure=failure)
    return panel.page(request, "editor/job.html", job.name, setup=setup, job=job, draft=draft, tab="change")


def job_setup(request: HttpRequest, data: dict[str, Any], **more: Any) -> dict[str, Any]:
    """Build the data that a job's editor starts from, with the names for its menus."""
    menus = {
        "accountLists": AccountList.objects.shared(),
        "jobs": Job.objects.filter(archived_at=None).exclude(pk=more.get("jobId", 0)),
    }
    names = {key: [*rows.order_by("name").values_list("name", flat=True)] for key, rows in menus.items()}
    calendars = [[calendar.name, str(calendar)] for calendar in Calendar.objects.all()]
    return page.setup(request, JobSpec, data, kind="job", calendars=calendars, **names, **more)


def _sees_accounts(request: HttpRequest) -> bool:
    return request.user.has_perm("accounts.view_account")


def _original(request: HttpRequest, fields: QueryDict) -> Job | None:
    """Find the job that is being duplicated."""
    if "copy_of" not in fields:
        return None
    if not request.user.has_perm("jobs.view_job"):
        raise PermissionDenied
    return get_object_or_404(Job, pk=panel.whole_number(fields.get("copy_of")))


def _answer(request: HttpRequest, job: Job | None) -> HttpResponse:
    save = partial(_update, request, job) if job else partial(_create, request)
    return page.answer(request, partial(feedback.on_job, job=job), save, partial(_convert, request, job))


def _convert(request: HttpRequest, job: Job | None, text: str) -> page.Reply:
    if flows.is_flow(documents := document.read_all(text)):
        return _from_maestro(request, job, documents)
    content = document.only(documents)
    return _take_actions(request, content) if bundles.carries_actions(content) else {}


def _take_actions(request: HttpRequest, content: Document) -> page.Reply:
    """Add the custom actions that a file carries, once the person has agreed, and leave the job for the editor."""
    with transaction.atomic():
        job, added = bundles.add_actions(content)
        if added and "add_actions" not in request.POST:
            transaction.set_rollback(True)
            asked = _("The file brings custom actions that this site lacks: %(names)s.") % {"names": ", ".join(added)}
            return page.question(asked, _("Add them, and open the job"), add_actions="on")
    return {"text": document.write(job.data)}


def _from_maestro(request: HttpRequest, job: Job | None, documents: list[Document]) -> page.Reply:
    path = Path(str(request.FILES["file"]))
    store = vault.store if request.user.has_perms(["core.add_secret", "core.change_secret"]) else None
    try:
        converted, warnings = flows.convert(
            documents, path, skip="skip_unsupported" in request.POST, store_secret=store
        )
    except flows.HasUnsupported as refusal:
        return page.question(refusal, _("Convert the flow without them"), skip_unsupported="on")
    told = [_("The Maestro flow was turned into the job below. It is not saved yet."), *map(str, warnings)]
    data = converted.data | ({"name": job.name, "key": job.key} if job else {})
    return {"text": document.write(data), "converted": "\n".join(told)}


def _create(request: HttpRequest, content: Document) -> page.Reply:
    if original := _original(request, request.POST):
        duplicating.refuse_repeat(saving.check(content).spec, original)
    try:
        saved = saving.save(content, allow_copy="allow_copy" in request.POST)
    except LooksLikeCopy as copy:
        raise page.Question(copy, _("Save as a second job"), allow_copy="on") from copy
    if not (saved.created or "replace" in request.POST):
        reason = phrase(
            "A job with the key “%(key)s” exists. For a second job, give another name and key.", key=saved.job.key
        )
        raise page.Question(reason, _("Replace it with mine"), replace="on")
    unidentified = adoption.adopt(request.POST.get("session", ""), saved.job)
    return _published(request, replace(saved, warnings=saved.warnings + unidentified))


def _update(request: HttpRequest, job: Job, content: Document) -> page.Reply:
    based_on, version = (panel.whole_number(request.POST.get(name)) for name in ("based_on", "version"))
    as_draft = (verb := request.POST.get("verb")) in ("draft", "rehearse")
    # Somebody else may have published or discarded the draft that this edit began from.
    version = version if Draft.objects.filter(job=job).exists() else 0
    try:
        if as_draft:
            draft, _warnings = revisions.save_draft(job, content, based_on=based_on, version=version)
            if verb == "rehearse":
                return {"go": reverse("admin:jobs_job_rehearse", args=[job.pk])}
            return {"base": {"based_on": based_on, "version": draft.version}}
        if not version:
            return _published(request, saving.save(content, job=job, based_on=based_on))
        with transaction.atomic():
            revisions.save_draft(job, content, based_on=based_on, version=version)
            return _published(request, revisions.publish(job))
    except saving.Stale:
        theirs = Draft.objects.filter(job=job).exclude(version=version).first()
        if theirs and (as_draft or version):
            return page.conflict(theirs.author, f"{request.path}?draft", version=theirs.version)
        latest = Job.objects.get(pk=job.pk).published
        return page.conflict(latest.author, request.path, based_on=latest.number)


def _published(request: HttpRequest, saved: saving.Saved) -> page.Reply:
    for warning in saved.warnings:
        if isinstance(warning, recorded_commits.Unidentified) and "may_repeat" not in request.POST:
            raise page.Question(warning.reason, _("Save, and let it act again"), may_repeat="on")
    if "unguarded" not in request.POST and (taps := _recorded_without_guard(request, saved.job)):
        asked = _("Which of these must happen only once? With no guard, every run does all of them again.")
        raise page.Question(asked, _("None: save without a guard"), taps=taps, unguarded="on")
    text = _("%(job)s was saved.") if saved.changed else _("Nothing in %(job)s has changed.")
    return page.leave(
        saved.job.get_absolute_url(), text % {"job": saved.job}, [*map(feedback.in_words, saved.warnings)]
    )


def _recorded_without_guard(request: HttpRequest, job: Job) -> list[str]:
    """List the paths of the steps that could be guarded, if the job has no guard and was built on a phone."""
    paths = [
        node.path
        for node in job.spec.unguarded_actions
        if node.location[0] == "steps" and not any(isinstance(outer.step, Call) for outer in node.ancestors())
    ]
    session = request.POST.get("session")
    return paths if paths and session and RecordedStep.objects.filter(session=session).exists() else []
