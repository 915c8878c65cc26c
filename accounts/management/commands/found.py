from argparse import Namespace

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from accounts.models import AccountList
from accounts.presence import found
from core.management import base
from core.phrases import UserError, phrase


class Command(base.Command):
    def declare(self) -> None:
        parser = self.verb("list", self.list_found)
        parser.add_argument("list", metavar="LIST")
        parser.add_argument("--ignored", action="store_true", help=_("list the ignored ones"))
        for name, action in (("accept", self.accept), ("ignore", self.ignore)):
            parser = self.verb(name, action)
            parser.add_argument("list", metavar="LIST")
            parser.add_argument("accounts", metavar="ACCOUNT", nargs="*")
            parser.add_argument("--all", action="store_true", help=_("all that wait for a decision"))

    @base.described(gettext_lazy("List the accounts that the phones show and the list lacks."))
    def list_found(self, options: Namespace) -> None:
        accounts = found.find(AccountList.objects.get_by_name(options.list), ignored=options.ignored)
        self.table((each.to_data() for each in accounts), "identity", "phone", "seen_at", empty=_("There are none."))

    @base.described(gettext_lazy("Add them to the list."))
    def accept(self, options: Namespace) -> None:
        count = found.accept(AccountList.objects.get_by_name(options.list), _chosen(options))
        self.report({"count": count}, _("Accounts added: %(count)d") % {"count": count})

    @base.described(gettext_lazy("Stop offering them."))
    def ignore(self, options: Namespace) -> None:
        count = found.ignore(AccountList.objects.get_by_name(options.list), _chosen(options))
        self.report({"count": count}, _("Accounts ignored: %(count)d") % {"count": count})


def _chosen(options: Namespace) -> list[str] | None:
    if options.all == bool(options.accounts):
        raise UserError(phrase("Give either some accounts or --all."))
    return options.accounts or None
