from argparse import Namespace

from django.utils.translation import gettext as _

from core.management import base
from notify import inbox

HISTORY = 200


class Command(base.Command):
    help = "See and settle what needs a person."

    def declare(self) -> None:
        listing = self.verb("list", self.list)
        listing.add_argument("--closed", action="store_true", help=f"the last {HISTORY} closed items instead")
        settling = self.verb("settle", self.settle)
        settling.add_argument("id", type=int)
        settling.add_argument("choice", help="one of the choices that `inbox list` shows")

    def list(self, options: Namespace) -> None:
        """List the open items, the most pressing first."""
        if options.closed:
            rows = map(inbox.describe, inbox.history()[:HISTORY])
            self.table(rows, "id", "kind", "choice", "settled_by", "text", empty="Nothing has been closed yet.")
        else:
            rows = map(inbox.describe, inbox.visible().open())
            self.table(rows, "id", "kind", "choices", "text", empty="Nothing needs a person.")

    def settle(self, options: Namespace) -> None:
        """Make one of an item's choices."""
        item = inbox.settle(inbox.find(options.id), options.choice)
        self.report(
            inbox.describe(item), _("Item %(id)s: %(outcome)s") % {"id": item.pk, "outcome": inbox.outcome_of(item)}
        )
