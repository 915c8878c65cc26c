"""Show a job's board, phones and calendar, and handle the buttons for one account."""

from typing import Any

from django import forms
from django.core.paginator import Page, Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.utils.translation import gettext as _

from core import clock
from core.admin import panel
from core.admin.changelist import TimeField
from core.phrases import UserError, phrase
from dedup.models import Evidence
from jobs.models import Job
from jobs.progress import blanket_doubts, decisions, progress_cache
from jobs.progress import calendar as calendars
from jobs.progress.board import Board, Line, ProgressStatus

PER_PAGE = 50
_ORDER = {status: order for order, status in enumerate(ProgressStatus)}
_ALWAYS_COUNTED = (ProgressStatus.DONE, ProgressStatus.WORKING, ProgressStatus.IN_DOUBT, ProgressStatus.MISSING)


class _Query(forms.Form):
    at = TimeField(required=False)
    standing = forms.ChoiceField(choices=ProgressStatus.choices, required=False)
    unconfirmed = forms.BooleanField(required=False)
    q = forms.CharField(max_length=200, required=False)


def board(request: HttpRequest, job_id: int) -> HttpResponse:
    shown, query = _board_and_query(request, job_id)
    page = _page(request, sorted(_matching(shown, query), key=lambda line: _ORDER[line.status]))
    return _render(request, "board", shown, page=page)


def phones(request: HttpRequest, job_id: int) -> HttpResponse:
    shown, query = _board_and_query(request, job_id)
    found = [phone for phone in shown.phones if query.get("q", "").casefold() in str(phone.device).casefold()]
    return _render(request, "phones", shown, page=_page(request, sorted(found, key=lambda phone: phone.passed)))


def calendar(request: HttpRequest, job_id: int) -> HttpResponse:
    shown, query = _board_and_query(request, job_id)
    page, periods = _page(request, _matching(shown, query)), calendars.periods_up_to(shown)
    labels = {status: str(status.label) for status in ProgressStatus}
    rows = [
        (line, [(status.value, labels[status]) if status else ("", "") for status in statuses])
        for line, statuses in zip(page, calendars.rows(shown, list(page), periods), strict=True)
    ]
    return _render(request, "calendar", shown, page=page, periods=periods, rows=rows, legend=ProgressStatus.choices)


def _board_and_query(request: HttpRequest, job_id: int) -> tuple[Board, dict[str, Any]]:
    job = get_object_or_404(Job.objects.select_related("revision"), pk=job_id)
    form = _Query(request.GET)
    if not form.is_valid():
        raise UserError(phrase("The address has a date, a status or a search that can't be read."))
    if (at := form.cleaned_data["at"]) and at < job.period().start:
        return Board(job, at), form.cleaned_data
    return progress_cache.current_board(job, is_refresh=panel.is_update(request)), form.cleaned_data


def _matching(shown: Board, query: dict[str, Any]) -> list[Line]:
    lines = shown.lines
    if status := query["standing"]:
        lines = [line for line in lines if line.status == status]
    if query["unconfirmed"]:
        lines = [line for line in lines if line.evidence == Evidence.SENT]
    if words := query["q"].casefold():
        lines = [line for line in lines if words in f"{line.name}\n{line.display_name}\n{line.phone}".casefold()]
    return lines


def _page(request: HttpRequest, rows: list[Any]) -> Page[Any]:
    return Paginator(rows, PER_PAGE).get_page(request.GET.get("page"))


def _render(request: HttpRequest, tab: str, shown: Board, **context: object) -> HttpResponse:
    job, period = shown.job, shown.period
    statuses = [*_ALWAYS_COUNTED, *(s for s in ProgressStatus if s not in _ALWAYS_COUNTED and shown.counts[s.value])]
    following = job.period(period.end) if period.end and not shown.is_current else None
    blankets = blanket_doubts.unresolved(job) if shown.is_current else []
    together = tab == "board" and shown.is_current and (blankets or shown.counts[ProgressStatus.IN_DOUBT.value] > 1)
    return panel.page(
        request,
        f"jobs/{tab}.html",
        job.name,
        tab=tab,
        job=job,
        board=shown,
        blankets=blankets,
        doubts_version=together and decisions.version_of_doubts(job),
        busy=job.runs.unfinished().exists(),
        counts=[(status, shown.counts[status.value]) for status in statuses],
        earlier=period.end and job.period(period.start - calendars.INSTANT).start.isoformat(),
        later=following.start.isoformat() if following and not following.holds(clock.now()) else None,
        **context,
    )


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
