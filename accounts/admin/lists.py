"""Register the admin pages for account lists: the overview, a list's name and columns, and its imports."""

from django.contrib import admin, messages
from django.db.models import Count
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect
from django.urls import URLPattern
from django.utils.text import capfirst
from django.utils.translation import gettext as _

from accounts import lists, secret_columns
from accounts.models import Account, AccountList, AccountState
from accounts.sheets import views
from core.admin import panel


@admin.register(AccountList)
class AccountListAdmin(panel.CustomPagesAdmin):
    def extra_urls(self) -> list[URLPattern]:
        one = "<int:accountlist_id>/"
        return [
            self.route("", changelist, "accounts.view_accountlist", methods=["GET"]),
            self.route("add/", add, "accounts.add_accountlist", methods=["POST"]),
            self.route(one, accounts, "accounts.view_account", methods=["GET"]),
            self.route(f"{one}settings/", settings, "accounts.view_accountlist", methods=["GET"]),
            self.route(f"{one}export/", export, "accounts.view_account", methods=["GET"]),
            self.route(f"{one}paste/", paste, "accounts.change_account"),
            self.route(f"{one}import/", upload, "accounts.change_account"),
            self.route(f"{one}rename/", rename, "accounts.change_accountlist", methods=["POST"]),
            self.route(f"{one}make-secret/", make_secret, "accounts.change_account", methods=["POST"]),
            self.route(f"{one}remove-column/", remove_column, "accounts.change_account", methods=["POST"]),
            self.route(f"{one}delete/", delete, "accounts.delete_accountlist", methods=["POST"]),
        ]


def changelist(request: HttpRequest) -> HttpResponse:
    counted = Account.objects.current().values_list("account_list", "state").annotate(Count("pk")).order_by()
    counts = {(list_id, state): count for list_id, state, count in counted}
    visible = AccountList.objects.visible()
    jobs = visible.job_names()
    lines = [
        (each, jobs[each.pk], [(state, counts.get((each.pk, state), 0)) for state in AccountState.values])
        for each in visible.order_by("roster_of", "name")
    ]
    return panel.page(request, "accounts/lists.html", _("Account lists"), lines=lines, states=AccountState.labels)


def add(request: HttpRequest) -> HttpResponse:
    return redirect(lists.make_list(request.POST.get("name", "")))


def accounts(request: HttpRequest, accountlist_id: int) -> HttpResponse:
    return redirect(_list(accountlist_id))


def settings(request: HttpRequest, accountlist_id: int) -> HttpResponse:
    account_list = _list(accountlist_id)
    return panel.page(request, "accounts/list_settings.html", capfirst(str(account_list)), account_list=account_list)


def export(request: HttpRequest, accountlist_id: int) -> HttpResponseBase:
    account_list = _list(accountlist_id)
    return views.export(request, account_list, account_list.current_rows())


def paste(request: HttpRequest, accountlist_id: int) -> HttpResponse:
    account_list = _list(accountlist_id)
    return views.paste(request, account_list, account_list.get_absolute_url())


def upload(request: HttpRequest, accountlist_id: int) -> HttpResponse:
    account_list = _list(accountlist_id)
    return views.upload(request, account_list, account_list.get_absolute_url())


def rename(request: HttpRequest, accountlist_id: int) -> HttpResponse:
    for warning in lists.rename(_list(accountlist_id), request.POST.get("name", "")):
        messages.warning(request, str(warning))
    return panel.done(request, _("Renamed."))


def make_secret(request: HttpRequest, accountlist_id: int) -> HttpResponse:
    secret_columns.make_secret(_list(accountlist_id), request.POST.get("column", ""))
    return panel.done(request, _("The column is encrypted and hidden now."))


def remove_column(request: HttpRequest, accountlist_id: int) -> HttpResponse:
    lists.remove_column(_list(accountlist_id), request.POST.get("column", ""))
    return panel.done(request, _("Removed."))


def delete(request: HttpRequest, accountlist_id: int) -> HttpResponse:
    lists.delete(_list(accountlist_id))
    messages.success(request, _("The account list was deleted."))
    return redirect("admin:accounts_accountlist_changelist")


def _list(accountlist_id: int) -> AccountList:
    return get_object_or_404(AccountList.objects.visible(), pk=accountlist_id)
