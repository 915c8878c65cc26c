"""Define the verbs that `roster` and `worklist` share."""

from argparse import Namespace
from pathlib import Path

from django.core.management.base import CommandError
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from core.management import base
from core.tabular import table_reader
from core.tabular.importing import Changes
from jobs.models import Sheet
from jobs.resources import resource_for
from jobs.sheets import sheet_editing


class SheetCommand(base.Command):
    metavar: str

    def sheet(self, name: str, *, may_be_new: bool = False) -> Sheet:
        raise NotImplementedError

    def declare(self) -> None:
        verbs = {"show": self.show, "import": self.import_file, "export": self.export, "add": self.add}
        verbs |= {"remove": self.remove, "drop": self.drop}
        parsers = {name: self.verb(name, action) for name, action in verbs.items()}
        for parser in parsers.values():
            parser.add_argument("name", metavar=self.metavar)
        parsers["import"].add_argument("file", type=Path, metavar="FILE", help=_("CSV or Excel; - for standard input"))
        parsers["import"].add_argument(
            "--column",
            default="",
            help=_("the column of identities or items: its heading or, with no header, its number"),
        )
        parsers["import"].add_argument("--replace", action="store_true", help=_("remove the rows that it doesn't have"))
        parsers["import"].add_argument("--preview", action="store_true", help=_("only count what would change"))
        parsers["export"].add_argument("file", type=Path, metavar="FILE", help=_("Excel, or CSV if it ends in .csv"))
        for name in ("add", "remove"):
            parsers[name].add_argument("keys", nargs="+", metavar="VALUE")

    @base.described(gettext_lazy("List the rows."))
    def show(self, options: Namespace) -> None:
        sheet = self.sheet(options.name)
        header, lines = resource_for(sheet).stream(sheet.current_rows())
        rows = (dict(zip(header, line, strict=True)) for line in lines)
        self.table(rows, *header, empty=_("No rows."))

    @base.described(gettext_lazy("Add and update rows from a table."))
    def import_file(self, options: Namespace) -> None:
        sheet, content = self.sheet(options.name, may_be_new=True), base.read_file(options.file, table_reader.MAX_BYTES)
        changes = sheet_editing.put_table(
            sheet, content, column=options.column, replace=options.replace, preview=options.preview
        )
        self._report(changes, _("Nothing is saved yet.") if options.preview else "")

    @base.described(gettext_lazy("Save the rows as a table."))
    def export(self, options: Namespace) -> None:
        sheet = self.sheet(options.name)
        resource_for(sheet).save(sheet.current_rows(), options.file)
        self.report({"file": str(options.file)}, _("Saved %(path)s.") % {"path": options.file})

    @base.described(gettext_lazy("Add rows that have no further columns."))
    def add(self, options: Namespace) -> None:
        sheet = self.sheet(options.name, may_be_new=True)
        self._report(sheet_editing.put_rows(sheet, options.keys))

    @base.described(gettext_lazy("Remove rows."))
    def remove(self, options: Namespace) -> None:
        self._report(sheet_editing.remove(self.sheet(options.name), options.keys))

    @base.described(gettext_lazy("Remove it with all its rows. A job with no roster lets any account act."))
    def drop(self, options: Namespace) -> None:
        sheet = self.sheet(options.name)
        if self.confirm(_("Remove “%(name)s” with all its rows?") % {"name": sheet}) is False:
            raise CommandError(_("Nothing was changed."))
        sheet_editing.drop(sheet)
        self.report({"dropped": True}, _("Removed."))

    def _report(self, changes: Changes, before: str = "") -> None:
        self.warn(changes.warnings)
        self.report(changes.to_data(), f"{before} {changes.summary}".strip())
