"""Show and edit work lists, and a job's accounts on its tab. The tab is reached by the job's id."""

from typing import Any

from django.contrib import admin, messages
from django.core.paginator import Paginator
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect
from django.urls import URLPattern, reverse
from django.utils.text import capfirst
from django.utils.translation import gettext as _

from accounts.models import AccountList
from accounts.sheets import editing, views
from core.admin import panel
from jobs.models import Job, Sheet
from jobs.sheets import job_accounts, list_changes, sheet_editing

PER_PAGE = 100
_ROSTER, _WORK_LIST = "roster/<int:job_id>/", "list/<int:sheet_id>/"


@admin.register(Sheet)
class SheetAdmin(panel.CustomPagesAdmin):
    def extra_urls(self) -> list[URLPattern]:
        urls = [
            self.route("", changelist, "jobs.view_sheet", methods=["GET"]),
            self.route("add/", add, "jobs.add_sheet", methods=["POST"]),
            self.route(_WORK_LIST, rows, "jobs.view_sheet", methods=["GET"]),
            self.route(f"{_WORK_LIST}drop/", delete, "jobs.delete_sheet", methods=["POST"]),
            self.route(_ROSTER, roster, "accounts.view_account", methods=["GET"]),
            self.route(f"{_ROSTER}drop/", drop, "accounts.delete_accountlist", methods=["POST"]),
            self.route(f"{_ROSTER}share/", share, "accounts.add_accountlist", methods=["POST"]),
        ]
        for base, permission in ((_ROSTER, "accounts.{}_account"), (_WORK_LIST, "jobs.{}_sheet")):
            urls += [
                self.route(f"{base}export/", export, permission.format("view"), methods=["GET"]),
                self.route(f"{base}paste/", paste, permission.format("change")),
                self.route(f"{base}import/", upload, permission.format("change")),
                self.route(f"{base}remove/", remove, permission.format("change"), methods=["POST"]),
            ]
        return urls


def changelist(request: HttpRequest) -> HttpResponse:
    sheets = Sheet.objects.prefetch_related("used_by").with_size().order_by("name")
    return panel.page(request, "jobs/sheets/list.html", _("Work lists"), sheets=sheets)


def add(request: HttpRequest) -> HttpResponse:
    return redirect(sheet_editing.make_list(request.POST.get("name", "")))


def rows(request: HttpRequest, sheet_id: int) -> HttpResponse:
    sheet = _sheet(sheet_id=sheet_id)
    return _rows_page(request, "rows", sheet, [_("Item"), _("Display name"), *sheet.columns])


def roster(request: HttpRequest, job_id: int) -> HttpResponse:
    job = get_object_or_404(Job, pk=job_id)
    in_force = job_accounts.list_of(job.pk)
    sheet = in_force or AccountList(job_key=job.key, roster_of=job.name)
    header = [_("Account"), _("Display name"), _("Phone"), _("Owner"), _("State"), *sheet.all_columns]
    others = [name for name in sheet.job_names() if name != job.name] if in_force else []
    return _rows_page(request, "roster", sheet, header, job=job, tab="roster", in_force=in_force, other_jobs=others)


def export(request: HttpRequest, **which: int) -> HttpResponseBase:
    sheet = _sheet(**which)
    return views.export(request, sheet, _matching(request, sheet))


def paste(request: HttpRequest, **which: int) -> HttpResponse:
    return views.paste(request, _sheet(**which), _url_of(which))


def upload(request: HttpRequest, **which: int) -> HttpResponse:
    return views.upload(request, _sheet(**which), _url_of(which))


def remove(request: HttpRequest, **which: int) -> HttpResponse:
    return panel.done(request, str(editing.remove(_sheet(**which), request.POST.getlist("key")).summary))


def delete(request: HttpRequest, sheet_id: int) -> HttpResponse:
    sheet_editing.delete_list(get_object_or_404(Sheet, pk=sheet_id))
    messages.success(request, _("The work list was deleted."))
    return redirect("admin:jobs_sheet_changelist")


def drop(request: HttpRequest, job_id: int) -> HttpResponse:
    for warning in list_changes.stop_using(get_object_or_404(Job, pk=job_id)):
        messages.warning(request, str(warning))
    return redirect("admin:jobs_sheet_roster", job_id)


def share(request: HttpRequest, job_id: int) -> HttpResponse:
    shared = list_changes.share_roster(get_object_or_404(Job, pk=job_id), request.POST.get("name", ""))
    return panel.done(request, _("Any job can now use the account list %(list)s.") % {"list": shared})


def _rows_page(
    request: HttpRequest, name: str, sheet: Sheet | AccountList, header: list[str], **context: Any
) -> HttpResponse:
    page = Paginator(_matching(request, sheet), PER_PAGE).get_page(request.GET.get("page"))
    context |= {"sheet": sheet, "page": page, "words": _words(request), "header": header}
    context["may_change"] = request.user.has_perm(sheet.change_permission)
    context["lines"] = [(row, [row.shown_cell(column) for column in sheet.all_columns]) for row in page]
    return panel.page(request, f"jobs/sheets/{name}.html", capfirst(str(sheet)), **context)


def _words(request: HttpRequest) -> str:
    return request.GET.get("q", "").strip()[:200]


def _matching(request: HttpRequest, sheet: Sheet | AccountList) -> QuerySet[Any]:
    found, words = sheet.current_rows(), _words(request)
    in_key = Q(**{f"{found.model.key_field}__icontains": words})
    return found.filter(in_key | Q(name__icontains=words)) if words else found


def _sheet(job_id: int | None = None, sheet_id: int | None = None) -> Sheet | AccountList:
    if job_id is not None:
        return sheet_editing.roster_of(get_object_or_404(Job, pk=job_id))
    return get_object_or_404(Sheet, pk=sheet_id)


def _url_of(which: dict[str, int]) -> str:
    return reverse("admin:jobs_sheet_roster" if "job_id" in which else "admin:jobs_sheet_rows", kwargs=which)
