from django.utils.translation import gettext_lazy as _

from dedup.models import LedgerEntry, LedgerQuerySet, State
from notify.inbox import Choice, Kind
from notify.models import InboxItem


def _doubt(item: InboxItem) -> LedgerQuerySet:
    return LedgerEntry.objects.filter(scope_key=item.cause, state=State.IN_DOUBT)


def _it_happened(item: InboxItem) -> None:
    from dedup.corrections import confirm  # It closes items of the kind below.

    confirm(_doubt(item))


def _do_it_again(item: InboxItem) -> None:
    from dedup.corrections import forget

    forget(_doubt(item))


IN_DOUBT = Kind(
    "in_doubt",
    label=_("In doubt"),
    priority=0,
    permission="dedup.change_ledgerentry",
    view_permission="dedup.view_ledgerentry",
    choices=[Choice("confirm", _("It happened"), _it_happened), Choice("forget", _("Do it again"), _do_it_again)],
)
