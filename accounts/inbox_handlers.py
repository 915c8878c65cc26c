"""Carry out the choices on inbox items about accounts."""

from accounts import states
from accounts.models import Account, AccountList
from accounts.notifications import FOUND, SIGNED_OUT, STATE_OF_CHOICE, VANISHED
from accounts.presence import found
from notify.inbox import do_nothing
from notify.models import InboxItem

VANISHED.handles("keep")(do_nothing)


@SIGNED_OUT.handles("activate", "pause", "retire")
@VANISHED.handles("pause", "retire")
def set_state(item: InboxItem) -> None:
    states.set_state(Account.objects.filter(pk=item.cause), STATE_OF_CHOICE[item.choice])


@FOUND.handles("accept", "ignore")
def decide_on_all(item: InboxItem) -> None:
    decide = found.accept if item.choice == "accept" else found.ignore
    decide(AccountList.objects.get(pk=item.cause), None)
