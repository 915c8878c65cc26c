import sys
import threading
from typing import Any

from django.core.management.base import CommandError
from django.utils.translation import gettext as _

from autocontrol.serving import browser, launch, running
from autocontrol.serving.address import AUTOMATIC
from autocontrol.serving.supervisor import Supervisor
from core.management import base
from core.monitoring import diagnosis


class Command(base.Command):
    def declare(self) -> None:
        self.parser.add_argument(
            "--bind",
            default=AUTOMATIC,
            metavar="HOST:PORT",
            help=_("default: port 8000 or the next free one, for this computer only unless `share` is on"),
        )
        kinds = self.parser.add_mutually_exclusive_group()
        kinds.add_argument("--open", action="store_true", help=_("open the browser, also if it is already running"))
        kinds.add_argument("--no-web", action="store_true", help=_("only workers, as on a second computer"))

    def handle(self, *args: str, **options: Any) -> None:
        self.opens = options["open"]
        if self.opens and self._open_running_panel():
            return
        diagnosis.check_before_serving()
        try:
            launch.serve(None if options["no_web"] else options["bind"], write=self.stdout.write, on_ready=self._ready)
        except running.AlreadyRunning:  # As after a second double-click.
            if not (self.opens and self._open_running_panel()):
                raise

    def _open_running_panel(self) -> bool:
        """Open the panel of the `serve` that runs already. Return False if there is none, or it has made way."""
        if running.find():
            self.stdout.write(_("AutoControl is already running."))
        server = running.wait_until_ready()
        if not server or not server.url:
            return False
        if not server.is_this_copy:
            other = _("The one that is running is another copy: version %(version)s, in %(program)s.") % vars(server)
            self.stdout.write(other)
            if not self.confirm(_("Stop it, and start this one? Type y and press Enter.")):
                raise CommandError(_("The other copy goes on running, at %(url)s") % {"url": server.url})
            running.stop()
            return False
        launch.report_ready(self.stdout.write, server)
        browser.open_page(launch.first_page(server))
        return True

    def _ready(self, supervisor: Supervisor) -> None:
        if self.opens and (server := running.find()):
            if sys.stdout.isatty():
                self.stdout.write(_("Keep this window open. Closing it stops AutoControl."))
            # Some browsers' commands return only when their window closes.
            threading.Thread(target=browser.open_page, args=[launch.first_page(server)], daemon=True).start()
        diagnosis.watch(lambda problem: self.warn([problem]), lambda: supervisor.stopping)
