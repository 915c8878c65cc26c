"""Show the form that starts a rehearsal, and its results."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import URLPattern
from django.utils.translation import gettext as _

from core.admin import panel
from core.phrases import UserError, phrase
from editor.models import PERMISSION, RehearsalResult
from editor.trials import rehearsing, trying
from jobs.models import Draft, Job
from jobs.models.run import Status

_TONES = {RehearsalResult.WOULD_SEND: "ok", RehearsalResult.FAILED: "failed", RehearsalResult.NOT_REACHED: "unknown"}


def urls(pages: panel.ModelAdmin) -> list[URLPattern]:
    return [
        pages.route("<int:job_id>/rehearse/", rehearse, PERMISSION),
        pages.route("<int:job_id>/rehearse/stop/", stop_rehearsal, PERMISSION, methods=["POST"]),
    ]


def rehearse(request: HttpRequest, job_id: int) -> HttpResponse:
    job = get_object_or_404(Job, pk=job_id)
    phones = job.targets().order_by("name", "serial")
    if request.method == "POST":
        if not (device := phones.filter(pk=panel.whole_number(request.POST.get("phone"))).first()):
            raise UserError(phrase("Choose one of the job's phones."))
        version = "draft" if request.POST.get("version") == "draft" else "published"
        started = rehearsing.start(job, device, draft=version == "draft")
        return redirect(f"{request.path}?rehearsal={started.pk}&version={version}")
    context: dict[str, object] = {"phones": phones, "has_draft": Draft.objects.filter(job=job).exists()}
    if trial_id := panel.whole_number(request.GET.get("rehearsal")):
        trial = rehearsing.find(trial_id)
        rows = [
            row | {"label": RehearsalResult(row["result"]).label, "tone": _TONES.get(row["result"], "")}
            for row in trial.to_data()["rehearsed"]
        ]
        context |= {"trial": trial, "status": Status(trial.status), "rows": rows}
    return panel.page(request, "editor/rehearsal.html", job.name, job=job, **context)


def stop_rehearsal(request: HttpRequest, job_id: int) -> HttpResponse:
    trying.stop(rehearsing.find(panel.whole_number(request.GET.get("rehearsal"))))
    return panel.done(request, _("The rehearsal was told to stop."))
