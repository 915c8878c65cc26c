from argparse import Namespace
from collections.abc import Callable
from pathlib import Path

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from core.management import base
from core.tabular.table_reader import MAX_BYTES
from devices import tables


class Command(base.Command):
    def declare(self) -> None:
        for action in (self.devices, self.groups):
            parser = self.verb(action.__name__, action)
            parser.add_argument("file", type=Path, metavar="FILE", help=_("CSV or Excel; - for standard input"))
            parser.add_argument("--preview", action="store_true", help=_("only say what would change"))

    @base.described(gettext_lazy("Add and update phones. None is contacted."))
    def devices(self, options: Namespace) -> None:
        self._put(tables.put_phones, options)

    @base.described(gettext_lazy("Add and update groups."))
    def groups(self, options: Namespace) -> None:
        self._put(tables.put_groups, options)

    def _put(self, put: Callable[..., tables.Changes], options: Namespace) -> None:
        changes = put(base.read_file(options.file, MAX_BYTES), preview=options.preview)
        lines = [str(changes.summary)]
        if options.preview:
            lines += [f"+ {name}" for name in changes.added]
            lines += [f"~ {name}: {', '.join(fields)}" for name, fields in changes.updated.items()]
            lines.append(_("Nothing is saved yet."))
        self.report(changes.counts | {"warnings": self.warn(changes.warnings)}, "\n".join(lines))
