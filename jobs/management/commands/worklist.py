from argparse import Namespace

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from core.management import base
from jobs.management.sheet_command import SheetCommand
from jobs.models import Sheet
from jobs.sheets import sheet_editing


class Command(SheetCommand):
    metavar = "LIST"

    def declare(self) -> None:
        self.verb("list", self.list_all)
        super().declare()

    def sheet(self, name: str, *, may_be_new: bool = False) -> Sheet:
        return sheet_editing.list_called(name) if may_be_new else Sheet.objects.work_list(name)

    @base.described(gettext_lazy("List the work lists."))
    def list_all(self, options: Namespace) -> None:
        lists = Sheet.objects.filter(job=None).with_size().order_by("name").values("name", "size")
        self.table(lists, "name", "size", empty=_("No work lists yet."))
