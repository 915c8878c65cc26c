"""Show and change a job's revisions, its draft and its pacing."""

import json
from collections.abc import Callable

from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.utils.translation import gettext as _

from core import clock
from core.access.actors import Forbidden
from core.admin import panel
from core.phrases import UserError
from dedup import corrections
from jobs.models import Draft, Job
from jobs.publishing import questions, revisions, saving
from jobs.scheduling import pacing as pace
from jobs.spec import document
from jobs.spec.pacing import Pacing

PER_PAGE = 30
_KEPT_WHILE_ASKING = ("number", "based_on", "version", "overwrite", "seen")
_TONES = {"+": "ac-good", "-": "ac-bad", "@": "ac-quiet"}


def history(request: HttpRequest, job_id: int) -> HttpResponse:
    job = get_object_or_404(Job, pk=job_id)
    listed = job.revisions.defer("source", "resolved").order_by("-number")
    page = Paginator(listed, PER_PAGE).get_page(request.GET.get("page"))
    new = revisions.get_revision(job, panel.whole_number(request.GET.get("new")) or job.published.number)
    old = revisions.get_revision(job, panel.whole_number(request.GET.get("old")) or max(new.number - 1, 1))
    context = {"page": page, "old": old, "new": new, "diff": diff_lines(revisions.diff(old, new))}
    return _render(request, "history", job, draft=Draft.objects.filter(job=job).first(), **context)


def draft(request: HttpRequest, job_id: int) -> HttpResponse:
    """Show and save the draft. It also takes the form of the job's editor, which names a revision by its id."""
    job = get_object_or_404(Job, pk=job_id)
    kept, problem = Draft.objects.filter(job=job).first(), None
    revision, version = None if kept else job.revision_id, kept.version if kept else 0
    if request.method == "POST":
        text, version = request.POST.get("text", ""), panel.whole_number(request.POST.get("version"))
        revision = panel.whole_number(request.POST.get("revision")) or None
        based_on = job.revisions.filter(pk=revision or 0).values_list("number", flat=True).first()
        try:
            if upload := request.FILES.get("file"):
                text = document.decode(upload.read(document.MAX_BYTES + 1))
            _draft, warnings = revisions.save_draft(job, document.read(text), based_on=based_on, version=version)
        except UserError as error:
            problem = error
        else:
            messages.success(request, _("The draft was saved. It does not run until it is published."))
            for warning in warnings[:20]:
                messages.warning(request, str(warning))
            return redirect("admin:jobs_job_draft", job.pk)
    else:
        text = document.write(json.loads(kept.source) if kept else saving.dump(job))
    context = {"text": text, "version": version, "revision": revision, "problem": problem, "draft": kept}
    if kept:
        context |= {
            "diff": diff_lines(revisions.diff(job.published, kept)),
            "seen": _version_of_draft(job, kept),
            "stale": saving.changed_since(job, kept.based_on),
        }
    return _render(request, "draft", job, **context)


def publish(request: HttpRequest, job_id: int) -> HttpResponse:
    job, version = get_object_or_404(Job, pk=job_id), panel.whole_number(request.POST.get("version"))

    def save() -> saving.Saved:
        if request.POST.get("seen") not in (None, _version_of_draft(job, revisions.draft_of(job))):
            raise corrections.out_of_date()
        return revisions.publish(job, version=version, overwrite="overwrite" in request.POST)

    return _save(request, job, save)


def _version_of_draft(job: Job, draft: Draft) -> str:
    """Identify a draft as its page shows it.

    A new draft's versions count from 1 again, and "Publish anyway" must not undo a save that was not shown.
    """
    return f"{job.published.number}.{draft.saved_at.timestamp()}"


def discard(request: HttpRequest, job_id: int) -> HttpResponse:
    revisions.discard_draft(get_object_or_404(Job, pk=job_id))
    messages.success(request, _("The draft was discarded."))
    return redirect("admin:jobs_job_history", job_id)


def roll_back(request: HttpRequest, job_id: int) -> HttpResponse:
    number, based_on = (panel.whole_number(request.POST.get(name)) for name in ("number", "based_on"))
    job = get_object_or_404(Job, pk=job_id)
    return _save(request, job, lambda: revisions.roll_back(job, number, based_on=based_on))


def pacing(request: HttpRequest, job_id: int) -> HttpResponse:
    job = get_object_or_404(Job, pk=job_id)
    values, problem = job.spec.pacing.to_data() | {"hours": ", ".join(job.spec.pacing.hours)}, None
    if request.method == "POST":
        if not request.user.has_perm("jobs.change_job"):
            raise PermissionDenied
        values = {key: request.POST.get(key, "").strip() for key in Pacing.known_keys()}
        try:
            revisions.set_pacing(job, values)
        except UserError as error:
            problem = error
        else:
            messages.success(request, _("The pacing was saved."))
            return redirect(request.path)
    return _render(request, "pacing", job, values=values, problem=problem, room=pace.capacity(job, clock.now()))


def _save(request: HttpRequest, job: Job, save: Callable[[], saving.Saved]) -> HttpResponse:
    try:
        with questions.asking(questions.Answer.of_form(request.POST)):
            saved = save()
    except questions.NeedsAnswer as question:
        fields = {name: request.POST[name] for name in _KEPT_WHILE_ASKING if name in request.POST}
        return _render(request, "question", job, question=question, fields=fields)
    except UserError as problem:  # The page that asked can't be fetched again, so there is no going back to it.
        if "answer" not in request.POST or isinstance(problem, Forbidden):
            raise
        messages.error(request, str(problem))
        return redirect("admin:jobs_job_history", job.pk)
    messages.success(request, _("Revision %(number)d is published.") % {"number": saved.job.published.number})
    for warning in saved.warnings[:20]:
        messages.warning(request, str(warning))
    return redirect("admin:jobs_job_history", saved.job.pk)


def diff_lines(diff: str) -> list[tuple[str, str]]:
    return [(_TONES.get(line[:1], ""), line) for line in diff.split("\n")[2:]]


def _render(request: HttpRequest, name: str, job: Job, **context: object) -> HttpResponse:
    tab = "pacing" if name == "pacing" else "history"
    return panel.page(request, f"jobs/revisions/{name}.html", job.name, job=job, tab=tab, **context)
