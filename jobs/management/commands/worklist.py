from argparse import Namespace

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from accounts.sheets.command import SheetCommand
from core.management import base
from jobs.models import Sheet
from jobs.sheets import sheet_editing


class Command(SheetCommand[Sheet]):
    metavar = "LIST"

    def declare(self) -> None:
        self.verb("list", self.list_all)
        self.declare_verbs(show=self.show, drop=self.drop)

    def sheet(self, name: str, *, may_be_new: bool = False) -> Sheet:
        return sheet_editing.list_called(name) if may_be_new else Sheet.objects.work_list(name)

    def delete(self, name: str) -> None:
        sheet_editing.delete_list(self.sheet(name))

    @base.described(gettext_lazy("List the work lists."))
    def list_all(self, options: Namespace) -> None:
        lists = Sheet.objects.with_size().order_by("name").values("name", "size")
        self.table(lists, "name", "size", empty=_("No work lists yet."))
