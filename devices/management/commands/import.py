from argparse import Namespace
from pathlib import Path

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from core.management import base
from core.tabular.table_reader import MAX_BYTES
from devices.resources import GroupResource, PhoneResource, PoolResource


class Command(base.Command):
    def declare(self) -> None:
        for action in (self.devices, self.groups):
            parser = self.verb(action.__name__, action)
            parser.add_argument("file", type=Path, metavar="FILE", help=_("CSV or Excel; - for standard input"))
            parser.add_argument("--preview", action="store_true", help=_("only say what would change"))

    @base.described(gettext_lazy("Add and update phones. None is contacted."))
    def devices(self, options: Namespace) -> None:
        self._import(PhoneResource(), options)

    @base.described(gettext_lazy("Add and update groups."))
    def groups(self, options: Namespace) -> None:
        self._import(GroupResource(), options)

    def _import(self, resource: PoolResource, options: Namespace) -> None:
        changes = resource.import_file(base.read_file(options.file, MAX_BYTES), preview=options.preview)
        lines = [str(changes.summary)]
        if options.preview:
            lines += [f"+ {record}" for record in changes.added]
            lines += [f"~ {record}: {', '.join(resource.changed_fields[record.pk])}" for record in changes.updated]
            lines.append(_("Nothing is saved yet."))
        self.report(changes.counts | {"warnings": self.warn(changes.warnings)}, "\n".join(lines))
