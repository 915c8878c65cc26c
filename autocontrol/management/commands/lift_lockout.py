from argparse import Namespace

from django.utils.translation import gettext as _

from core.access import logins
from core.management import base


class Command(base.Command):
    def declare(self) -> None:
        self.verb(None, self.lift).add_argument("user", nargs="?", help=_("default: everybody"))

    def lift(self, options: Namespace) -> None:
        names = [options.user] if options.user else logins.names_with_failed_logins()
        count = sum(map(logins.lift_lockout, names))
        self.report({"lifted": count}, _("Lock-outs lifted: %(count)d") % {"count": count})
