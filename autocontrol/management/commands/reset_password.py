import sys
from argparse import Namespace

from django.core.management.base import CommandError
from django.utils.translation import gettext as _

from autocontrol import admin_user, password_links
from autocontrol.serving import browser, running
from core.management import base


class Command(base.Command):
    def declare(self) -> None:
        parser = self.verb(None, self.reset)
        parser.add_argument("user", nargs="?", help=_("default: the first administrator"))
        parser.add_argument("--link", action="store_true", help=_("open a one-time link at which to choose it"))

    def reset(self, options: Namespace) -> None:
        if options.link:
            self._give_link(options.user)
            return
        username, password = admin_user.reset_password(options.user)
        self.report(
            {"username": username, "password": password},
            _("User: %(username)s\nPassword: %(password)s") % {"username": username, "password": password},
        )

    def _give_link(self, username: str | None) -> None:
        server = running.wait_until_ready()
        if not server or not server.url:
            raise CommandError(_("The panel is not running on this computer. Start AutoControl, and try again."))
        user = admin_user.find_user(username)
        if not user.is_active:
            raise CommandError(_("The user %(name)s is switched off, and can't log in.") % {"name": user.username})
        found = {"username": user.username, "link": password_links.create(user, server.url)}
        self.report(found, _("Choose a password for %(username)s at this link. It works once:\n%(link)s") % found)
        if sys.stdout.isatty() and not self.as_json:
            browser.open_page(found["link"])
