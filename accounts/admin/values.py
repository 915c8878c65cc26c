"""Show and export a list's table of values, and set the thresholds on them."""

from django.core.paginator import Paginator
from django.db.models import Q
from django.http import HttpRequest, HttpResponseBase
from django.urls import URLPattern
from django.utils.translation import gettext as _

from accounts.lists import get_list
from accounts.models import AccountList
from accounts.models.account import AccountQuerySet
from accounts.preferences import VALUE_DAYS
from accounts.values import recording, tables
from core.admin import panel
from core.tabular import table_writer

PER_PAGE = 50


def urls(model_admin: panel.ModelAdmin) -> list[URLPattern]:
    prefix = "values/<int:accountlist_id>/"
    return [
        model_admin.route(prefix, values, "accounts.view_account", methods=["GET"]),
        model_admin.route(f"{prefix}export/", export_values, "accounts.view_account", methods=["GET"]),
        model_admin.route(f"{prefix}thresholds/", thresholds, recording.PERMISSION, methods=["POST"]),
        model_admin.route(f"{prefix}delete/", delete_value, recording.PERMISSION, methods=["POST"]),
    ]


def values(request: HttpRequest, accountlist_id: int) -> HttpResponseBase:
    account_list = get_list(accountlist_id)
    columns = list(account_list.value_columns.all())
    page = Paginator(_chosen(request, account_list), PER_PAGE).get_page(request.GET.get("page"))
    latest = tables.latest(list(page))
    return panel.page(
        request,
        "accounts/values.html",
        _("Values of %(list)s") % {"list": account_list},
        account_list=account_list,
        columns=columns,
        page=page,
        rows=[(account, [latest[account.pk].get(column.name) for column in columns]) for account in page],
        owners=account_list.current_rows()
        .exclude(owner="")
        .order_by("owner")
        .values_list("owner", flat=True)
        .distinct(),
        orders=_orders(),
        keep_days=VALUE_DAYS.get(),
    )


def export_values(request: HttpRequest, accountlist_id: int) -> HttpResponseBase:
    account_list = get_list(accountlist_id)
    accounts, name = _chosen(request, account_list), _("Values of %(list)s") % {"list": account_list}
    if "history" in request.GET:
        kind = table_writer.kind_for(tables.history(accounts.order_by()))
        return table_writer.download(name, *tables.export_history(accounts), kind)
    return table_writer.download(name, *tables.export_latest(account_list, accounts), table_writer.kind_for(accounts))


def thresholds(request: HttpRequest, accountlist_id: int) -> HttpResponseBase:
    account_list, form = get_list(accountlist_id), request.POST
    recording.set_thresholds(account_list, form.get("name", ""), above=form.get("above"), below=form.get("below"))
    return panel.done(request, _("Saved. The thresholds apply from the next time that the value is recorded."))


def delete_value(request: HttpRequest, accountlist_id: int) -> HttpResponseBase:
    recording.delete_column(get_list(accountlist_id), request.POST.get("name", ""))
    return panel.done(request, _("The value was deleted."))


def _orders() -> dict[str, str]:
    return {
        "-number": _("Highest first"),
        "number": _("Lowest first"),
        "-change": _("Largest rise first"),
        "change": _("Largest fall first"),
    }


def _chosen(request: HttpRequest, account_list: AccountList) -> AccountQuerySet:
    accounts = account_list.current_rows().select_related(None).only("identity", "name", "owner", "state")
    if search := request.GET.get("q", "").strip():
        accounts = accounts.filter(Q(identity__icontains=search) | Q(name__icontains=search))
    if owner := request.GET.get("owner"):
        accounts = accounts.filter(owner=owner)
    if name := request.GET.get("sort"):
        order = request.GET["order"] if request.GET.get("order") in _orders() else "-number"
        accounts = tables.sorted_by(accounts, name, field=order.lstrip("-"), descending=order.startswith("-"))
    return accounts
