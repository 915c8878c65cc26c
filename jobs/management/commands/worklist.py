from argparse import Namespace

from django.utils.translation import gettext as _

from jobs.management.sheet_command import SheetCommand
from jobs.models import Sheet
from jobs.sheets import sheet_editing


class Command(SheetCommand):
    help = "Import, show and change the lists of items that jobs go through."
    metavar = "LIST"

    def declare(self) -> None:
        self.verb("list", self.list_all)
        super().declare()

    def sheet(self, name: str, *, may_be_new: bool = False) -> Sheet:
        return sheet_editing.list_called(name) if may_be_new else Sheet.objects.work_list(name)

    def list_all(self, options: Namespace) -> None:
        """List the work lists."""
        lists = Sheet.objects.filter(job=None).with_size().order_by("name").values("name", "size")
        self.table(lists, "name", "size", empty=_("No work lists yet."))
