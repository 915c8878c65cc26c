"""List the accounts that phones show and a list lacks, and accept or ignore them."""

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponseBase
from django.urls import URLPattern
from django.utils.translation import gettext as _

from accounts.lists import get_list
from accounts.presence import found as found_accounts
from core.admin import panel
from core.phrases import UserError, phrase

PER_PAGE = 200


def urls(model_admin: panel.ModelAdmin) -> list[URLPattern]:
    prefix = "found/<int:accountlist_id>/"
    return [
        model_admin.route(prefix, found, "accounts.view_account", methods=["GET"]),
        model_admin.route(f"{prefix}accept/", accept_found, found_accounts.PERMISSION, methods=["POST"]),
        model_admin.route(f"{prefix}ignore/", ignore_found, found_accounts.PERMISSION, methods=["POST"]),
    ]


def found(request: HttpRequest, accountlist_id: int) -> HttpResponseBase:
    account_list, ignored = (
        get_list(accountlist_id),
        "ignored" in request.GET,
    )
    page = Paginator(found_accounts.find(account_list, ignored=ignored), PER_PAGE).get_page(request.GET.get("page"))
    title = _("New accounts for %(list)s") % {"list": account_list}
    return panel.page(request, "accounts/found.html", title, account_list=account_list, page=page, ignored=ignored)


def accept_found(request: HttpRequest, accountlist_id: int) -> HttpResponseBase:
    count = found_accounts.accept(get_list(accountlist_id), _ticked(request))
    return panel.done(request, _("Accounts added: %(count)d") % {"count": count})


def ignore_found(request: HttpRequest, accountlist_id: int) -> HttpResponseBase:
    count = found_accounts.ignore(get_list(accountlist_id), _ticked(request))
    return panel.done(request, _("Accounts ignored: %(count)d") % {"count": count})


def _ticked(request: HttpRequest) -> list[str] | None:
    if "all" in request.POST:
        return None
    if ticked := request.POST.getlist("identity"):
        return ticked
    raise UserError(phrase("Tick at least one account."))
