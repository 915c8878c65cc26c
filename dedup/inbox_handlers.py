"""Carry out the choices on inbox items about doubts in the ledger."""

from dedup import corrections
from dedup.models import LedgerEntry, LedgerQuerySet, State
from dedup.notifications import IN_DOUBT
from notify.models import InboxItem


@IN_DOUBT.handles("confirm")
def confirm(item: InboxItem) -> None:
    corrections.confirm(_doubt(item))


@IN_DOUBT.handles("forget")
def forget(item: InboxItem) -> None:
    corrections.forget(_doubt(item))


def _doubt(item: InboxItem) -> LedgerQuerySet:
    return LedgerEntry.objects.filter(scope_key=item.cause, state=State.IN_DOUBT)
