from jobs.management.sheet_command import SheetCommand
from jobs.models import Job, Sheet
from jobs.sheets import sheet_editing


class Command(SheetCommand):
    metavar = "JOB"

    def sheet(self, name: str, *, may_be_new: bool = False) -> Sheet:
        return sheet_editing.roster_of(Job.objects.get_by_name(name))
