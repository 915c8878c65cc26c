from jobs import sheets
from jobs.management.sheet_command import SheetCommand
from jobs.models import Job, Sheet


class Command(SheetCommand):
    help = "Import, show and change the accounts that a job expects."
    metavar = "JOB"

    def sheet(self, name: str, *, may_be_new: bool = False) -> Sheet:
        return sheets.roster_of(Job.objects.named(name))
