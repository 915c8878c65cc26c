from argparse import Namespace
from pathlib import Path

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from core.management import base
from jobs.management import answers, files
from jobs.models import Action
from jobs.publishing import actions
from jobs.spec import document


class Command(base.Command):
    def declare(self) -> None:
        self.verb("list", self.list_actions)
        load = self.verb("load", self.load)
        load.add_argument("file", type=Path, metavar="FILE", help=_("an action in YAML or JSON"))
        answers.add_options(load)
        for verb in (self.dump, self.delete):
            self.verb(verb.__name__, verb).add_argument("name", metavar="NAME")

    @base.described(gettext_lazy("List the actions, and what uses each."))
    def list_actions(self, options: Namespace) -> None:
        fields = ("name", "version", "app", "users")
        found = Action.objects.prefetch_related("jobs", "callers")
        self.table(({name: getattr(a, name) for name in fields} for a in found), *fields, empty=_("No actions yet."))

    @base.described(gettext_lazy("Save an action from a file. Every job that calls it gets a new revision."))
    def load(self, options: Namespace) -> None:
        content = files.read_document(options.file)
        saved = answers.edit(self, options, lambda: actions.save(content))
        self.warn(saved.warnings)
        data = {"name": saved.action.name, "version": saved.action.version, "republished": saved.republished}
        self.report(data, _("Saved. Jobs that got a new revision: %(count)d.") % {"count": len(saved.jobs)})

    @base.described(gettext_lazy("Print an action as its file."))
    def dump(self, options: Namespace) -> None:
        data = Action.objects.get_by_name(options.name).definition
        self.report(data, document.write(data).rstrip("\n"))

    @base.described(gettext_lazy("Delete an action that nothing calls."))
    def delete(self, options: Namespace) -> None:
        actions.delete(Action.objects.get_by_name(options.name))
        self.report({"deleted": options.name}, _("The action was deleted."))
