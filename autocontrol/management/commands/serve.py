from typing import Any

from django.utils.translation import gettext as _

from autocontrol.serving.address import DEFAULT_BIND
from autocontrol.serving.launch import serve
from autocontrol.serving.supervisor import Supervisor
from core.management import base
from core.monitoring import diagnosis


class Command(base.Command):
    def declare(self) -> None:
        self.parser.add_argument(
            "--bind",
            default=DEFAULT_BIND,
            metavar="HOST:PORT",
            help=_("default: %(default)s; 0.0.0.0 lets other PCs in"),
        )
        self.parser.add_argument("--no-web", action="store_true", help=_("only workers, as on a second computer"))

    def handle(self, *args: str, **options: Any) -> None:
        diagnosis.check_before_serving()
        serve(None if options["no_web"] else options["bind"], write=self.stdout.write, on_ready=self._watch_storage)

    def _watch_storage(self, supervisor: Supervisor) -> None:
        diagnosis.watch(lambda problem: self.warn([problem]), lambda: supervisor.stopping)
