"""Show and edit rosters and work lists. A roster is reached by its job, and a work list by its own id."""

from typing import Any

from django.contrib import admin, messages
from django.core.paginator import Paginator
from django.db.models import Q
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect
from django.urls import URLPattern
from django.utils.text import capfirst
from django.utils.translation import gettext as _

from core.admin import panel
from core.tabular import table_writer
from core.tabular.admin import import_page, try_import
from jobs.models import Job, Sheet
from jobs.models.sheet import SheetRowQuerySet
from jobs.resources import SheetResource, resource_for
from jobs.sheets import sheet_editing

PER_PAGE = 100


@admin.register(Sheet)
class SheetAdmin(panel.CustomPagesAdmin):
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
    lines = list(zip(page, resource_for(sheet).stream(page)[1], strict=True))
    return _render(request, "rows", sheet, page=page, lines=lines, words=words, header=_headings(sheet))


def export(request: HttpRequest, **which: int) -> HttpResponseBase:
    sheet = _sheet(**which)
    found = _matching(sheet, request.GET.get("q", "").strip()[:200])
    return resource_for(sheet).download(found, str(sheet), as_csv="csv" in request.GET)


def paste(request: HttpRequest, **which: int) -> HttpResponse:
    sheet, text = _sheet(**which), request.POST.get("text", "")
    resource = _resource(request, sheet)
    if request.method == "POST":
        shown = try_import(request, resource, text, preview="save" not in request.POST)
        return _render(request, "paste", sheet, resource=resource, text=text, **shown) if shown else redirect(sheet)
    if keys := request.GET.getlist("key"):
        chosen = sheet.current_rows().filter(key__in=keys[:PER_PAGE])
        text = b"".join(table_writer.csv_chunks(*resource.stream(chosen))).decode("utf-8-sig")
    return _render(request, "paste", sheet, resource=resource, text=text)


def upload(request: HttpRequest, **which: int) -> HttpResponse:
    sheet = _sheet(**which)
    return import_page(request, _resource(request, sheet), capfirst(str(sheet)), sheet.get_absolute_url())


def remove(request: HttpRequest, **which: int) -> HttpResponse:
    return panel.done(request, str(sheet_editing.remove(_sheet(**which), request.POST.getlist("key")).summary))


def drop(request: HttpRequest, **which: int) -> HttpResponse:
    sheet = _sheet(**which)
    sheet_editing.drop(sheet)
    messages.success(request, _("The job has no roster now.") if sheet.is_roster else _("The work list was deleted."))
    return redirect("admin:jobs_sheet_changelist")


def _matching(sheet: Sheet, words: str) -> SheetRowQuerySet:
    found = sheet.current_rows()
    return found.filter(Q(key__icontains=words) | Q(name__icontains=words)) if words else found


def _sheet(job_id: int | None = None, sheet_id: int | None = None) -> Sheet:
    if job_id is not None:
        return sheet_editing.roster_of(get_object_or_404(Job, pk=job_id))
    return get_object_or_404(Sheet, pk=sheet_id, job=None)


def _headings(sheet: Sheet) -> list[str]:
    own = [_("Identity"), _("Display name"), _("Phone")] if sheet.is_roster else [_("Item"), _("Display name")]
    return [*own, *sheet.columns]


def _resource(request: HttpRequest, sheet: Sheet) -> SheetResource:
    return resource_for(sheet, column=request.POST.get("column", ""), replace="replace" in request.POST)


def _render(request: HttpRequest, name: str, sheet: Sheet, **context: Any) -> HttpResponse:
    title, template = capfirst(str(sheet)), f"jobs/sheets/{name}.html"
    return panel.page(request, template, title, sheet=sheet, job=sheet.job, tab="roster", **context)
