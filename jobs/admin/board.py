"""Show a job's board, phones and calendar, and export the board."""

from typing import Any

from django import forms
from django.core.paginator import Page, Paginator
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404
from django.utils.translation import gettext as _

from core import clock
from core.admin import panel
from core.admin.changelist import TimeField
from core.phrases import UserError, phrase
from jobs.models import Job
from jobs.progress import blanket_doubts, decisions, progress_cache
from jobs.progress import calendar as calendars
from jobs.progress.board import Board
from jobs.progress.exporting import BoardResource
from jobs.progress.filters import BoardFilter, column_values
from jobs.progress.rows import EXPECTED, ProgressStatus
from notify.owners import match_key

PER_PAGE = 50
# Each of its rows is worked out for fourteen periods.
PER_CALENDAR_PAGE = 25
MOST_SUGGESTIONS = 100


class _Query(forms.Form):
    at = TimeField(required=False)
    standing = forms.ChoiceField(choices=ProgressStatus.choices, required=False)
    chore = forms.CharField(max_length=200, required=False)
    owner = forms.CharField(max_length=200, required=False)
    column = forms.CharField(max_length=200, required=False)
    value = forms.CharField(max_length=1000, required=False)
    unconfirmed = forms.BooleanField(required=False)
    q = forms.CharField(max_length=200, required=False)


def board(request: HttpRequest, job_id: int) -> HttpResponse:
    shown, wanted = _board_and_filter(request, job_id)
    page, chores = _page(request, wanted.rows(shown)), wanted.chores(shown)
    rows, blocks = shown.detailed(list(page), chores), shown.spec.blocks
    return _render(
        request,
        "board",
        shown,
        page=page,
        chores=chores,
        grid=[(row, [row.cells.get(chore.name) for chore in chores]) for row in rows],
        has_phone_column=any(block.identity_parts for block in blocks),
        may_mark=blocks and shown.is_current and request.user.has_perm("dedup.change_ledgerentry"),
        **_filter_choices(request, shown, wanted),
    )


def export(request: HttpRequest, job_id: int) -> HttpResponseBase:
    return BoardResource(*_board_and_filter(request, job_id, fresh=True)).as_download(as_csv="csv" in request.GET)


def phones(request: HttpRequest, job_id: int) -> HttpResponse:
    shown, wanted = _board_and_filter(request, job_id)
    found = [phone for phone in shown.phones if wanted.search.casefold() in str(phone.device).casefold()]
    return _render(request, "phones", shown, page=_page(request, sorted(found, key=lambda phone: phone.passed)))


def calendar(request: HttpRequest, job_id: int) -> HttpResponse:
    shown, wanted = _board_and_filter(request, job_id)
    page = _page(request, sorted(wanted.rows(shown), key=lambda row: row.identity), PER_CALENDAR_PAGE)
    periods = calendars.periods_up_to(shown)
    labels = {status: str(status.label) for status in ProgressStatus}
    rows = [
        (row, [(status.value, labels[status]) if status else ("", "") for status in statuses])
        for row, statuses in zip(page, calendars.rows(shown, list(page), periods, wanted.chore), strict=True)
    ]
    choices = _filter_choices(request, shown, wanted)
    return _render(request, "calendar", shown, page=page, periods=periods, rows=rows, **choices)


def _board_and_filter(request: HttpRequest, job_id: int, *, fresh: bool = False) -> tuple[Board, BoardFilter]:
    job = get_object_or_404(Job.objects.select_related("revision"), pk=job_id)
    form = _Query(request.GET)
    if not form.is_valid():
        raise UserError(phrase("The address has a date, a status or a search that can't be read."))
    given = form.cleaned_data
    at, status, search = given.pop("at"), given.pop("standing"), given.pop("q")
    if not (given["column"] and _may_see_columns(request)):
        given |= {"column": "", "value": ""}
    wanted = BoardFilter(status=status, search=search, **given)
    if at and at < job.period().start:
        return Board(job, at), wanted
    return progress_cache.current_board(job, is_refresh=fresh or panel.is_update(request)), wanted


def _may_see_columns(request: HttpRequest) -> bool:
    return request.user.has_perm("accounts.view_account")


def _filter_choices(request: HttpRequest, shown: Board, wanted: BoardFilter) -> dict[str, Any]:
    values = set(column_values(shown, wanted.column).values()) - {""} if wanted.column else set()
    owners = {match_key(owner): owner for owner in sorted({row.owner for row in shown.rows} - {""})}
    return {
        "wanted": wanted,
        "is_filtered": wanted != BoardFilter(column=wanted.column),
        "row_heading": _row_heading(shown),
        "statuses": ProgressStatus.choices,
        "owners": list(owners.values()),
        "chosen_owner": owners.get(match_key(wanted.owner)),
        "columns": shown.expected.columns if _may_see_columns(request) else [],
        "values": sorted(values)[:MOST_SUGGESTIONS],
    }


def _row_heading(shown: Board) -> str:
    blocks = shown.spec.blocks
    if any(map(shown.spec.names_account, blocks)):
        return _("Account and item") if any(block.has_items for block in blocks) else _("Account")
    return _("Item") if any(block.identity_parts for block in blocks) else _("Phone")


def _page(request: HttpRequest, rows: list[Any], size: int = PER_PAGE) -> Page[Any]:
    return Paginator(rows, size).get_page(request.GET.get("page"))


def _render(request: HttpRequest, tab: str, shown: Board, **context: object) -> HttpResponse:
    job, period = shown.job, shown.period
    statuses = [*EXPECTED, *(s for s in ProgressStatus if s not in EXPECTED and shown.counts[s.value])]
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
