from argparse import Namespace

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from autocontrol import environment
from autocontrol.autostart import switch
from autocontrol.serving import running
from autocontrol.serving.address import AUTOMATIC
from core.management import base


class Command(base.Command):
    def declare(self) -> None:
        kinds = self.verb("on", self.on).add_mutually_exclusive_group()
        kinds.add_argument("--bind", metavar="HOST:PORT", help=_("default: as `serve` is running now"))
        kinds.add_argument("--no-web", action="store_true", help=_("only workers, as on a second computer"))
        self.verb("off", self.off)
        self.verb("status", self.status)

    @base.described(gettext_lazy("Start AutoControl automatically, from the computer's next start on."))
    def on(self, options: Namespace) -> None:
        server = running.find()
        bind = None if options.no_web else options.bind or (server.bind if server else AUTOMATIC)
        switch.turn_on(bind, environment.given_names())
        self.status(options)

    @base.described(gettext_lazy("Don't start it automatically. If it is running, it goes on."))
    def off(self, options: Namespace) -> None:
        switch.turn_off()
        self.status(options)

    @base.described(gettext_lazy("Say whether it is on."))
    def status(self, options: Namespace) -> None:
        on, entry = switch.is_on(), switch.entry()
        text = f"{entry.when()}\n{entry.place}" if on else _("AutoControl does not start automatically.")
        self.report({"on": on, "entry": str(entry.place)}, text)
