from argparse import Namespace

from django.utils.translation import gettext as _

from core.management import base
from jobs.scheduling import site_pause


class Command(base.Command):
    def declare(self) -> None:
        self.verb(None, self.pause).add_argument("--note", default="", metavar="TEXT", help=_("why, for the banner"))

    def pause(self, options: Namespace) -> None:
        site_pause.pause(options.note)
        state = site_pause.describe()
        stopping = _("Runs that stop at their next safe point: %(running)s.") % state if state["running"] else ""
        self.report(state, f"{state['reason']} {stopping}".strip())
