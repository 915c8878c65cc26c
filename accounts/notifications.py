"""Declare the events and the kinds of inbox item about accounts."""

from collections.abc import Iterable

from django.utils.translation import gettext_lazy as _

from accounts.models import Account, AccountState
from notify import owners
from notify.events import Event
from notify.inbox import Choice, Kind

SIGNED_OUT_EVENT = Event("account_signed_out", _("An account is signed out"))
VANISHED_EVENT = Event("account_vanished", _("An account is no longer on its phone"))
THRESHOLD_EVENT = Event("value_threshold", _("An account's value crossed a threshold"))

_PAUSE = Choice("pause", _("Pause the account"))
_RETIRE = Choice("retire", _("Retire the account"))
STATE_OF_CHOICE = {"activate": AccountState.ACTIVE, "pause": AccountState.PAUSED, "retire": AccountState.RETIRED}

SIGNED_OUT = Kind(
    "account_signed_out",
    label=_("An account is signed out"),
    priority=15,
    permission="accounts.change_account",
    view_permission="accounts.view_account",
    choices=[Choice("activate", _("It is signed in again")), _PAUSE, _RETIRE],
)
VANISHED = Kind(
    "account_vanished",
    label=_("An account is no longer on its phone"),
    priority=15,
    permission="accounts.change_account",
    view_permission="accounts.view_account",
    choices=[Choice("keep", _("Keep expecting it")), _PAUSE, _RETIRE],
)
FOUND = Kind(
    "accounts_found",
    label=_("New accounts on the phones"),
    priority=20,
    permission="accounts.change_accountlist",
    view_permission="accounts.view_account",
    choices=[Choice("accept", _("Add them all")), Choice("ignore", _("Ignore them all"))],
)


@owners.register
def _owners_of_accounts() -> Iterable[str]:
    return Account.objects.current().values_list("owner", flat=True).distinct()
