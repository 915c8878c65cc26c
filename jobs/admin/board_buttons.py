"""Handle the board's buttons, which decide about one account or about several."""

from urllib.parse import unquote

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.utils.translation import gettext as _

from core.admin import panel
from core.phrases import UserError, phrase
from jobs.models import Job
from jobs.progress import decisions, hand_marks


def mark_done(request: HttpRequest, job_id: int) -> HttpResponse:
    """Mark the cell that the address names, or else the ticked rows, each posted as `version:identity`."""
    job, given = get_object_or_404(Job, pk=job_id), request.GET
    if "identity" in given:
        count = hand_marks.mark_done(job, [given["identity"]], given.get("block"), seen=[given.get("seen", "")])
    else:
        ticked = [value.partition(":") for value in request.POST.getlist("ticked")]
        count = hand_marks.mark_done(
            job,
            [unquote(identity) for _version, _sign, identity in ticked],
            request.POST.get("block") or None,
            note=request.POST.get("note", ""),
            seen=[version for version, _sign, _identity in ticked],
        )
    return panel.done(request, _("Chores marked as done by hand: %(count)s.") % {"count": count})


def undo_done(request: HttpRequest, job_id: int) -> HttpResponse:
    job, given = get_object_or_404(Job, pk=job_id), request.GET
    count = hand_marks.undo(job, [given.get("identity", "")], given.get("block"), seen=[given.get("seen", "")])
    return panel.done(request, _("Marks taken back: %(count)s.") % {"count": count})


def excuse(request: HttpRequest, job_id: int) -> HttpResponse:
    decisions.exempt(_job_in_period(request, job_id), request.GET.get("identity", ""), for_good=False)
    return panel.done(request, _("Excused for this period."))


def retire(request: HttpRequest, job_id: int) -> HttpResponse:
    decisions.exempt(_job_in_period(request, job_id), request.GET.get("identity", ""), for_good=True)
    return panel.done(request, _("Retired. It no longer acts, and is not counted as missing."))


def expect(request: HttpRequest, job_id: int) -> HttpResponse:
    job = _job_in_period(request, job_id)
    decisions.expect_again(job, request.GET.get("identity", ""), seen=request.GET.get("seen"))
    return panel.done(request, _("It is expected again."))


def forget(request: HttpRequest, job_id: int) -> HttpResponse:
    job, given = _job_in_period(request, job_id), request.GET
    decisions.forget(job, given.get("identity", ""), given.get("block"), seen=given.get("seen"))
    return panel.done(request, _("Forgotten. It will act again in the next run."))


def confirm(request: HttpRequest, job_id: int) -> HttpResponse:
    job, given = _job_in_period(request, job_id), request.GET
    decisions.confirm(job, given.get("identity", ""), given.get("block"), seen=given.get("seen"))
    return panel.done(request, _("Confirmed as done."))


def settle(request: HttpRequest, job_id: int) -> HttpResponse:
    job, happened = _job_in_period(request, job_id), request.GET.get("happened") != "0"
    count = decisions.settle_doubts(job, happened=happened, seen=request.GET.get("seen", ""))
    return panel.done(request, _("Doubts settled: %(count)d") % {"count": count})


def clear(request: HttpRequest, job_id: int) -> HttpResponse:
    count = decisions.clear(_job_in_period(request, job_id), seen=request.GET.get("seen"))
    return panel.done(request, _("Entries forgotten: %(count)d") % {"count": count})


def _job_in_period(request: HttpRequest, job_id: int) -> Job:
    """Return the job, unless the page's period has ended: one left open past midnight must not decide the new day."""
    job = get_object_or_404(Job, pk=job_id)
    if request.GET.get("period") != job.period().label:
        raise UserError(phrase("That period has ended, so nothing was changed. This is how things stand now."))
    return job
