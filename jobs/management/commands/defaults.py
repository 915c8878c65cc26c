from argparse import Namespace

from django.core.management.base import CommandError
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from core.management import base
from jobs.publishing import step_defaults


class Command(base.Command):
    def declare(self) -> None:
        self.verb("list", self.list_changed)
        change = self.verb("set", self.change)
        change.add_argument("type", metavar="STEP")
        change.add_argument("options", nargs="+", metavar="OPTION=VALUE")
        self.verb("reset", self.reset).add_argument("type", metavar="STEP")

    @base.described(gettext_lazy("List the defaults that differ from the factory's."))
    def list_changed(self, options: Namespace) -> None:
        stored = step_defaults.stored()
        rows = ({"step": step, "option": k, "value": v} for step in stored for k, v in stored[step].items())
        self.table(rows, "step", "option", "value", empty=_("Every step has the factory's settings."))

    @base.described(
        gettext_lazy("Change some of a step type's defaults. Every job with such a step gets a new revision.")
    )
    def change(self, options: Namespace) -> None:
        if not all("=" in option for option in options.options):
            raise CommandError(_("Write each option as OPTION=VALUE, such as timeout=20."))
        given = dict(option.split("=", 1) for option in options.options)
        self._save(options.type, step_defaults.stored().get(options.type, {}) | given)

    @base.described(gettext_lazy("Go back to the factory's settings for a step type."))
    def reset(self, options: Namespace) -> None:
        self._save(options.type, {})

    def _save(self, step_type: str, values: dict[str, object]) -> None:
        jobs = [saved.job.name for saved in step_defaults.set_for(step_type, values)]
        self.report({"republished": jobs}, _("Saved. Jobs that got a new revision: %(count)d.") % {"count": len(jobs)})
