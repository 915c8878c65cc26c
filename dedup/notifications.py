"""Declare the events and the kinds of inbox item about doubts in the ledger."""

from django.utils.translation import gettext_lazy as _

from notify.events import Event
from notify.inbox import Choice, Kind

IN_DOUBT_EVENT = Event("in_doubt", label=_("An account is in doubt"), severity="warning")

IN_DOUBT = Kind(
    "in_doubt",
    label=_("In doubt"),
    priority=0,
    permission="dedup.change_ledgerentry",
    view_permission="dedup.view_ledgerentry",
    choices=[Choice("confirm", _("It happened")), Choice("forget", _("Do it again"))],
)
