from argparse import Namespace
from collections.abc import Callable
from pathlib import Path

from django.utils.translation import gettext as _

from core.management import base
from core.tabular.table_reader import MAX_BYTES
from devices import tables


class Command(base.Command):
    help = "Add and update phones or groups from CSV or Excel."

    def declare(self) -> None:
        for action in (self.devices, self.groups):
            parser = self.verb(action.__name__, action)
            parser.add_argument("file", type=Path, metavar="FILE", help="CSV or Excel; - for standard input")
            parser.add_argument("--preview", action="store_true", help="only say what would change")

    def devices(self, options: Namespace) -> None:
        """Add and update phones. None is contacted."""
        self._put(tables.put_phones, options)

    def groups(self, options: Namespace) -> None:
        """Add and update groups."""
        self._put(tables.put_groups, options)

    def _put(self, put: Callable[..., tables.Changes], options: Namespace) -> None:
        changes = put(base.read_file(options.file, MAX_BYTES), preview=options.preview)
        lines = [str(changes.summary)]
        if options.preview:
            lines += [f"+ {name}" for name in changes.added]
            lines += [f"~ {name}: {', '.join(fields)}" for name, fields in changes.updated.items()]
            lines.append(_("Nothing is saved yet."))
        self.report(changes.counts | {"warnings": self.warn(changes.warnings)}, "\n".join(lines))
