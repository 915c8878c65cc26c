from argparse import Namespace

from django.utils.translation import gettext as _

from autocontrol import admin_user
from core.management import base


class Command(base.Command):
    def declare(self) -> None:
        self.verb(None, self.reset).add_argument("user", nargs="?", help=_("default: the first administrator"))

    def reset(self, options: Namespace) -> None:
        username, password = admin_user.reset_password(options.user)
        self.report(
            {"username": username, "password": password},
            _("User: %(username)s\nPassword: %(password)s") % {"username": username, "password": password},
        )
