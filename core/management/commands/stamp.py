from argparse import Namespace
from typing import Any

from django.conf import settings
from django.utils.translation import gettext as _

from core.db import environment_stamp
from core.management import base


class Command(base.Command):
    help = "Show or change the environment that the database is stamped with."

    def declare(self) -> None:
        self.verb("show", self.show)
        self.verb("set", self.set)

    def prepare(self) -> None:
        """Nothing: a database with the wrong stamp can't be upgraded until this command has run."""

    def execute(self, *args: Any, **options: Any) -> Any:
        with environment_stamp.restamping():
            return super().execute(*args, **options)

    def show(self, options: Namespace) -> None:
        """Show the stamp."""
        stamp = environment_stamp.stamp()
        text = _("Stamped {environment} at {stamped_at:%Y-%m-%d %H:%M %Z}, deployment {deployment_id}")
        self.report(stamp, text.format(**stamp) if stamp["environment"] else _("Not stamped."))

    def set(self, options: Namespace) -> None:
        """Stamp the database with DEPLOY_ENV and a new deployment id."""
        was = environment_stamp.stamp()["environment"]
        if (
            not was
            or self.confirm(_("Change the stamp from %(was)s to %(new)s?") % {"was": was, "new": settings.DEPLOY_ENV})
            is not False
        ):
            environment_stamp.restamp()
        self.show(options)
