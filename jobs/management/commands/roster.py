from argparse import Namespace

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from accounts.models import AccountList
from accounts.sheets.command import SheetCommand
from core.management import base
from jobs.models import Job
from jobs.sheets import list_changes, sheet_editing


class Command(SheetCommand[AccountList]):
    metavar = "JOB"

    def declare(self) -> None:
        parsers = self.declare_verbs(show=self.show, drop=self.drop, share=self.share)
        parsers["share"].add_argument("list_name", metavar="LIST")

    def sheet(self, name: str, *, may_be_new: bool = False) -> AccountList:
        return sheet_editing.roster_of(Job.objects.get_by_name(name))

    def drop_question(self, sheet: AccountList) -> str:
        if sheet.is_roster:
            return super().drop_question(sheet)
        return _("Let any account act in this job? The list itself stays.")

    def delete(self, name: str) -> None:
        self.warn(list_changes.stop_using(Job.objects.get_by_name(name)))

    @base.described(gettext_lazy("Turn the roster into an account list that other jobs can use too."))
    def share(self, options: Namespace) -> None:
        shared = list_changes.share_roster(Job.objects.get_by_name(options.name), options.list_name)
        self.report({"name": shared.name}, _("Any job can now use the account list %(list)s.") % {"list": shared})
