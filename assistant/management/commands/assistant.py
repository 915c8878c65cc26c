from argparse import Namespace

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from assistant.agent import endpoint
from core.management import base
from devices.models import Device


class Command(base.Command):
    def declare(self) -> None:
        self.verb("test", self.test)
        self.verb("score", self.score).add_argument("phone", help=_("a phone of `autocontrol demo`"))
        self.verb("repair", self.repair).add_argument("run", type=base.positive)

    @base.described(gettext_lazy("See whether the model answers and calls tools."))
    def test(self, options: Namespace) -> None:
        outcome = endpoint.test()
        self.report({"detail": outcome}, outcome)

    @base.described(gettext_lazy("Give the model a few tasks in the demo app, and count those that it does."))
    def score(self, options: Namespace) -> None:
        from assistant.agent import scoring

        rows = scoring.attempt_all(Device.objects.get_by_name(options.phone))
        self.table(rows, "task", "passed", "steps", "tokens", "note", empty="")

    @base.described(gettext_lazy("Draft a mended selector from a failed run's saved screen. It needs no model."))
    def repair(self, options: Namespace) -> None:
        from assistant.authoring import repair
        from assistant.tools.fleet import get_run

        proposal = repair.propose(get_run(options.run))
        data = {
            type(proposal.owner).__name__.lower(): proposal.owner.name,
            "diff": proposal.diff,
            "link": proposal.link,
        }
        waits = _("It does not run until you publish it in the panel, at %(link)s") % data
        self.report(data, f"{proposal.diff}\n{waits}")
