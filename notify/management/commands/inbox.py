from argparse import Namespace

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from core.management import base
from notify import inbox
from notify.models import InboxItem

HISTORY = 200


class Command(base.Command):
    def declare(self) -> None:
        listing = self.verb("list", self.list)
        listing.add_argument("--closed", action="store_true", help=_("the last %d closed items instead") % HISTORY)
        settling = self.verb("settle", self.settle)
        settling.add_argument("id", type=int)
        settling.add_argument("choice", help=_("one of the choices that `inbox list` shows"))
        answering = self.verb("answer", self.answer)
        answering.add_argument("id", type=base.positive)
        answering.add_argument("text", nargs="?", default="", metavar="TEXT", help=_("such as a code"))

    @base.described(gettext_lazy("List the open items, the most pressing first."))
    def list(self, options: Namespace) -> None:
        if options.closed:
            rows = map(inbox.describe, inbox.history()[:HISTORY])
            self.table(rows, "id", "kind", "choice", "settled_by", "text", empty=_("Nothing has been closed yet."))
        else:
            rows = map(inbox.describe, inbox.visible().open())
            self.table(rows, "id", "kind", "choices", "text", empty=_("Nothing needs a person."))

    @base.described(gettext_lazy("Make one of an item's choices."))
    def settle(self, options: Namespace) -> None:
        self._report_closed(inbox.settle(inbox.find(options.id), options.choice))

    @base.described(gettext_lazy("Answer a job's question, and let its run go on."))
    def answer(self, options: Namespace) -> None:
        self._report_closed(inbox.answer(inbox.find(options.id), options.text))

    def _report_closed(self, item: InboxItem) -> None:
        self.report(
            inbox.describe(item), _("Item %(id)s: %(outcome)s") % {"id": item.pk, "outcome": inbox.outcome_label(item)}
        )
