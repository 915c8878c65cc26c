from argparse import Namespace
from typing import Any

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from core import site_settings
from core.management import base
from core.management.commands.secret import read_secret
from core.phrases import UserError, phrase
from core.site_settings import Preference


class Command(base.Command):
    def declare(self) -> None:
        self.verb("list", self.list)
        self.verb("get", self.get).add_argument("name")
        setting = self.verb("set", self.set)
        setting.add_argument("name")
        setting.add_argument("values", nargs="*", metavar="value", help=_("several for a list; none for a secret"))
        self.verb("reset", self.reset).add_argument("name")

    @base.described(gettext_lazy("List every setting."))
    def list(self, options: Namespace) -> None:
        rows = (preference.describe() for _name, preference in sorted(site_settings.registry.items()))
        self.table(rows, "name", "value", "default", "label", empty=_("No settings."))

    @base.described(gettext_lazy("Show one setting."))
    def get(self, options: Namespace) -> None:
        self.show(site_settings.get_by_name(options.name))

    @base.described(gettext_lazy("Change a setting. A secret one is asked for, or read from standard input."))
    def set(self, options: Namespace) -> None:
        preference = site_settings.get_by_name(options.name)
        if preference.kind is list:
            preference.set(options.values)
        elif len(options.values) == 1:
            preference.set(options.values[0])
        elif preference.secret and not options.values:
            preference.set(read_secret())
        else:
            raise UserError(phrase("%(name)s takes one value.", name=preference.name))
        self.show(preference)

    @base.described(gettext_lazy("Put a setting back to its default."))
    def reset(self, options: Namespace) -> None:
        preference = site_settings.get_by_name(options.name)
        preference.reset()
        self.show(preference)

    def show(self, preference: Preference[Any]) -> None:
        described = preference.describe()
        self.report(described, str(described["value"]))
