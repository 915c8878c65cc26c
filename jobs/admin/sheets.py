"""The pages of rosters and work lists. A roster is reached by its job, and a work list by its own id."""

from functools import partial
from typing import Any

from django.contrib import admin, messages
from django.core.paginator import Paginator
from django.db.models import Q
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect
from django.urls import URLPattern
from django.utils.text import capfirst
from django.utils.translation import gettext as _

from core.access.actors import Forbidden
from core.admin import panel
from core.phrases import UserError
from core.tabular import formats, table_writer
from jobs.models import Job, Sheet
from jobs.models.sheet import SheetRowQuerySet
from jobs.sheets import sheet_editing, sheet_import

PER_PAGE = 100
PREVIEWED = 20


@admin.register(Sheet)
class SheetAdmin(panel.OwnPages):
    def extra_urls(self) -> list[URLPattern]:
        urls = [
            self.route("", changelist, "jobs.view_sheet", methods=["GET"]),
            self.route("add/", add, "jobs.add_sheet", methods=["POST"]),
        ]
        for base in ("roster/<int:job_id>/", "list/<int:sheet_id>/"):
            urls += [
                self.route(base, rows, "jobs.view_sheet", methods=["GET"]),
                self.route(f"{base}export/", export, "jobs.view_sheet", methods=["GET"]),
                self.route(f"{base}paste/", paste, "jobs.change_sheet"),
                self.route(f"{base}import/", upload, "jobs.change_sheet"),
                self.route(f"{base}remove/", remove, "jobs.change_sheet", methods=["POST"]),
                self.route(f"{base}drop/", drop, "jobs.delete_sheet", methods=["POST"]),
            ]
        return urls


def changelist(request: HttpRequest) -> HttpResponse:
    shown = Sheet.objects.filter(Q(job=None) | Q(in_force=True)).select_related("job").prefetch_related("used_by")
    counted = shown.with_size().order_by("job__name", "name")
    return panel.page(request, "jobs/sheets/list.html", _("Rosters and work lists"), sheets=counted)


def add(request: HttpRequest) -> HttpResponse:
    return redirect(sheet_editing.make_list(request.POST.get("name", "")))


def rows(request: HttpRequest, **which: int) -> HttpResponse:
    sheet, words = _sheet(**which), request.GET.get("q", "").strip()[:200]
    page = Paginator(_matching(sheet, words), PER_PAGE).get_page(request.GET.get("page"))
    lines = [(row, sheet_editing.line_of(sheet, row)) for row in page]
    return _render(request, "rows", sheet, page=page, lines=lines, words=words, header=_headings(sheet))


def export(request: HttpRequest, **which: int) -> HttpResponseBase:
    sheet = _sheet(**which)
    found = _matching(sheet, request.GET.get("q", "").strip()[:200])
    kind = table_writer.kind_for(found, as_csv="csv" in request.GET)
    return table_writer.download(str(sheet), sheet_editing.header_of(sheet), sheet_editing.lines_of(sheet, found), kind)


def paste(request: HttpRequest, **which: int) -> HttpResponse:
    sheet, text, outcome = _sheet(**which), request.POST.get("text", ""), dict[str, Any]()
    replace, preview = "replace" in request.POST, "save" not in request.POST
    column = request.POST.get("column", "")
    if request.method == "POST":
        try:
            changes = sheet_editing.put_table(sheet, text, column=column, replace=replace, preview=preview)
            if not preview:
                return _changed(request, sheet, changes)
            outcome = {"changes": changes}
        except Forbidden:
            raise
        except UserError as problem:
            outcome = {"problem": problem}
    elif keys := request.GET.getlist("key"):
        chosen = sheet_editing.lines_of(sheet, sheet_editing.rows_of(sheet).filter(key__in=keys[:PER_PAGE]))
        text = b"".join(table_writer.csv_chunks(sheet_editing.header_of(sheet), chosen)).decode("utf-8-sig")
    return _render(request, "paste", sheet, text=text, replace=replace, **_preview(**outcome))


def upload(request: HttpRequest, **which: int) -> HttpResponse:
    sheet, replace = _sheet(**which), "replace" in request.POST
    put = partial(sheet_editing.put_table, sheet, column=request.POST.get("column", ""), replace=replace)
    outcome = formats.Upload(Sheet, put, curable=(sheet_import.UnclearColumn,)).answer(request)
    if outcome.get("saved"):
        return _changed(request, sheet, outcome["changes"])
    return _render(request, "import", sheet, replace=replace, **_preview(**outcome))


def remove(request: HttpRequest, **which: int) -> HttpResponse:
    return panel.done(request, str(sheet_editing.remove(_sheet(**which), request.POST.getlist("key")).summary))


def drop(request: HttpRequest, **which: int) -> HttpResponse:
    sheet = _sheet(**which)
    sheet_editing.drop(sheet)
    messages.success(request, _("The job has no roster now.") if sheet.is_roster else _("The work list was deleted."))
    return redirect("admin:jobs_sheet_changelist")


def _matching(sheet: Sheet, words: str) -> SheetRowQuerySet:
    found = sheet_editing.rows_of(sheet)
    return found.filter(Q(key__icontains=words) | Q(name__icontains=words)) if words else found


def _sheet(job_id: int | None = None, sheet_id: int | None = None) -> Sheet:
    if job_id is not None:
        return sheet_editing.roster_of(get_object_or_404(Job, pk=job_id))
    return get_object_or_404(Sheet, pk=sheet_id, job=None)


def _headings(sheet: Sheet) -> list[str]:
    own = [_("Identity"), _("Display name"), _("Phone")] if sheet.is_roster else [_("Item"), _("Display name")]
    return [*own, *sheet.columns]


def _preview(changes: sheet_editing.Changes | None = None, problem: object = None, **context: Any) -> dict[str, Any]:
    if changes is None:
        if isinstance(problem, sheet_import.UnclearColumn):
            return context | {"problem": problem.cause, "choices": problem.choices}
        return context | {"problem": problem}
    kinds = [(_("Removed"), "bad", changes.removed), (_("Updated"), "warn", changes.updated)]
    kinds += [(_("Added"), "good", changes.added)]
    examples = [(title, tone, row) for title, tone, some in kinds for row in some[:PREVIEWED]]
    shown = {"summary": changes.summary, "warnings": changes.warnings, "examples": examples}
    return context | shown | {"choices": changes.column_choices}


def _changed(request: HttpRequest, sheet: Sheet, changes: sheet_editing.Changes) -> HttpResponse:
    messages.success(request, str(changes.summary))
    for warning in changes.warnings:
        messages.warning(request, str(warning))
    return redirect(sheet)


def _render(request: HttpRequest, name: str, sheet: Sheet, **context: Any) -> HttpResponse:
    title, template = capfirst(str(sheet)), f"jobs/sheets/{name}.html"
    return panel.page(request, template, title, sheet=sheet, job=sheet.job, tab="roster", **context)
