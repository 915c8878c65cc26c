"""Define the verbs that the commands `account`, `roster` and `worklist` share."""

from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any, Generic, TypeVar

from django.core.management.base import CommandError, CommandParser
from django.db.models import QuerySet
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from accounts.models.sheet import BaseSheet
from accounts.sheets import editing
from core.management import base
from core.tabular import table_reader
from core.tabular.importing import Changes

S = TypeVar("S", bound=BaseSheet)


class SheetCommand(base.Command, Generic[S]):
    metavar: str

    def sheet(self, name: str, *, may_be_new: bool = False) -> S:
        raise NotImplementedError

    def delete(self, name: str) -> None:
        raise NotImplementedError

    def declare_verbs(self, **own: Callable[[Namespace], None]) -> dict[str, CommandParser]:
        """Add the shared verbs and the command's `own`, each with the sheet's name as its first argument."""
        verbs = {"import": self.import_file, "export": self.export, "add": self.add, "remove": self.remove, **own}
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
        return parsers

    def import_options(self, options: Namespace) -> dict[str, Any]:
        return {"column": options.column, "replace": options.replace, "preview": options.preview}

    def drop_question(self, sheet: S) -> str:
        return _("Remove “%(name)s” with all its rows?") % {"name": sheet}

    @base.described(gettext_lazy("List the rows."))
    def show(self, options: Namespace) -> None:
        sheet = self.sheet(options.name)
        self.print_rows(sheet, sheet.current_rows())

    def print_rows(self, sheet: S, found: QuerySet[Any]) -> None:
        header, lines = editing.resource_for(sheet).stream(found)
        rows = (dict(zip(header, line, strict=True)) for line in lines)
        self.table(rows, *header, empty=_("No rows."))

    @base.described(gettext_lazy("Add and update rows from a table."))
    def import_file(self, options: Namespace) -> None:
        sheet, content = self.sheet(options.name, may_be_new=True), base.read_file(options.file, table_reader.MAX_BYTES)
        changes = editing.put_table(sheet, content, **self.import_options(options))
        self.report_changes(changes, _("Nothing is saved yet.") if options.preview else "")

    @base.described(gettext_lazy("Save the rows as a table."))
    def export(self, options: Namespace) -> None:
        sheet = self.sheet(options.name)
        editing.resource_for(sheet).save(sheet.current_rows(), options.file)
        self.report({"file": str(options.file)}, _("Saved %(path)s.") % {"path": options.file})

    @base.described(gettext_lazy("Add rows that have no further columns."))
    def add(self, options: Namespace) -> None:
        sheet = self.sheet(options.name, may_be_new=True)
        self.report_changes(editing.put_rows(sheet, options.keys))

    @base.described(gettext_lazy("Remove rows."))
    def remove(self, options: Namespace) -> None:
        self.report_changes(editing.remove(self.sheet(options.name), options.keys))

    @base.described(gettext_lazy("Remove it with all its rows. A job with no roster lets any account act."))
    def drop(self, options: Namespace) -> None:
        if self.confirm(self.drop_question(self.sheet(options.name))) is False:
            raise CommandError(_("Nothing was changed."))
        self.delete(options.name)
        self.report({"dropped": True}, _("Removed."))

    def report_changes(self, changes: Changes, before: str = "") -> None:
        self.warn(changes.warnings)
        self.report(changes.to_data(), f"{before} {changes.summary}".strip())
