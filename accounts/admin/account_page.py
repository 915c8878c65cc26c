"""Show one account, with the cards that higher apps add, and list a phone's accounts on the phone's page."""

from typing import Any

from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import get_object_or_404
from django.urls import URLPattern
from django.utils.translation import gettext as _

from accounts import states
from accounts.models import Account, AccountList, AccountState
from accounts.presence import problems
from accounts.values import tables
from core import cards
from core.admin import panel
from devices.models import Device

CHANGES_SHOWN = 10
ACCOUNTS_ON_PHONE_PAGE = 100


def urls(model_admin: panel.ModelAdmin) -> list[URLPattern]:
    return [
        model_admin.route("<int:account_id>/page/", page, "accounts.view_account", methods=["GET"]),
        model_admin.route("<int:account_id>/state/", state, "accounts.change_account", methods=["POST"]),
    ]


def page(request: HttpRequest, account_id: int) -> HttpResponseBase:
    account = get_object_or_404(Account.objects.select_related("account_list", "device"), pk=account_id)
    sightings = account.account_list.sightings.filter(identity=account.identity, device=account.device_id or 0)
    return panel.page(
        request,
        "accounts/account.html",
        account.label,
        account=account,
        sighting=sightings.order_by("seen_at").last(),
        problems=[problems.describe(problem) for problem in account.problems.filter(reported=True)],
        buttons=[(name, label) for name, label in _state_buttons().items() if name != account.state],
        values=list(tables.latest([account])[account.pk].values()),
        trends=tables.trends(account),
        changes=account.state_changes.order_by("-pk")[:CHANGES_SHOWN],
        cards=cards.ACCOUNT_PAGE.render(request, account),
    )


def state(request: HttpRequest, account_id: int) -> HttpResponseBase:
    account = get_object_or_404(Account.objects.current(), pk=account_id)
    states.set_state(account, request.POST.get("state", ""))
    return panel.done(request, f"{account.label}: {account.get_state_display()}")


@cards.PHONE_PAGE.register("accounts/phone_accounts.html", permission="accounts.view_account", order=10)
def accounts_on_phone(request: HttpRequest, device: Device) -> dict[str, Any] | None:
    accounts = Account.objects.current().filter(device=device, account_list__in=AccountList.objects.visible())
    shown = accounts.select_related("account_list").prefetch_related("problems").order_by("identity", "pk")
    if count := accounts.count():
        return {"accounts": shown[:ACCOUNTS_ON_PHONE_PAGE], "count": count, "more": count > ACCOUNTS_ON_PHONE_PAGE}
    return None


def _state_buttons() -> dict[str, str]:
    return {
        AccountState.ACTIVE: _("Make active"),
        AccountState.PAUSED: _("Pause the account"),
        AccountState.SIGNED_OUT: _("Mark as signed out"),
        AccountState.RETIRED: _("Retire the account"),
    }
