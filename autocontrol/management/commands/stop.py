from argparse import Namespace

from django.utils.translation import gettext as _

from autocontrol.serving import running
from core.management import base


class Command(base.Command):
    def declare(self) -> None:
        self.verb(None, self.stop)

    def prepare(self) -> None:
        """Leave the database alone: a newer release stops the older one with this, before it has upgraded anything."""

    def stop(self, options: Namespace) -> None:
        stopped = running.stop()
        self.report({"stopped": stopped}, _("Stopped.") if stopped else _("AutoControl is not running."))
