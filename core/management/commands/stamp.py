from argparse import Namespace
from typing import Any

from django.conf import settings
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from core.db import environment_stamp
from core.management import base


class Command(base.Command):
    def declare(self) -> None:
        self.verb("show", self.show)
        self.verb("set", self.set)

    def prepare(self) -> None:
        """Skip the checks: a database with the wrong stamp can't be upgraded until this command has run."""

    def execute(self, *args: Any, **options: Any) -> Any:
        with environment_stamp.restamping():
            return super().execute(*args, **options)

    @base.described(gettext_lazy("Show the stamp."))
    def show(self, options: Namespace) -> None:
        stamp = environment_stamp.stamp()
        text = _("Stamped {environment} at {stamped_at:%Y-%m-%d %H:%M %Z}, deployment {deployment_id}")
        self.report(stamp, text.format(**stamp) if stamp["environment"] else _("Not stamped."))

    @base.described(gettext_lazy("Stamp the database with DEPLOY_ENV and a new deployment id."))
    def set(self, options: Namespace) -> None:
        was = environment_stamp.stamp()["environment"]
        if (
            not was
            or self.confirm(_("Change the stamp from %(was)s to %(new)s?") % {"was": was, "new": settings.DEPLOY_ENV})
            is not False
        ):
            environment_stamp.restamp()
        self.show(options)
