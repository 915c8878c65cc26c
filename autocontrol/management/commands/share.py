import sys
import time
from argparse import Namespace

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from autocontrol.serving import running, sharing
from core.management import base
from core.phrases import UserError


class Command(base.Command):
    def declare(self) -> None:
        self.verb("on", self.on)
        self.verb("off", self.off)
        self.verb("status", self.status)

    @base.described(gettext_lazy("Let other computers on the network open the panel."))
    def on(self, options: Namespace) -> None:
        sharing.turn_on()
        self.status(options)
        if not self.as_json:
            self.stdout.write(_("Add a user for each colleague in the panel, under Administration, Users."))
            if sys.platform == "win32":
                self.stdout.write(str(sharing.FIREWALL))

    @base.described(gettext_lazy("Let only this computer open the panel."))
    def off(self, options: Namespace) -> None:
        sharing.turn_off()
        self.status(options)

    @base.described(gettext_lazy("Say whether it is on, and the address to give colleagues."))
    def status(self, options: Namespace) -> None:
        while sharing.is_switching(server := running.wait_until_ready()):
            time.sleep(0.2)
        if problem := sharing.failure(server):
            raise UserError(problem)
        urls, overruled = list(sharing.urls(server)), sharing.overruled(server)
        if overruled:
            state = str(overruled)
        elif not sharing.is_on():
            state = _("Only this computer can open the panel.")
        elif server:
            state = _("Colleagues can open the panel.")
        else:
            state = _("Colleagues can open the panel once AutoControl is started.")
        lines = [state, *(_("From another PC: %(url)s") % {"url": url} for url in urls)]
        self.report({"on": sharing.is_on(), "urls": urls, "overruled": overruled}, "\n".join(lines))
