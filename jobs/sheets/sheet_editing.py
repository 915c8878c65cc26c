"""Find, make and delete rosters and work lists. Their rows change through `accounts.sheets.editing`."""

from django.db import transaction

from accounts.models import AccountList
from accounts.sheets import editing, writing
from accounts.sheets.editing import as_data, put_rows, put_table, remove
from core.access import audit
from core.phrases import UserError, phrase
from jobs.models import Job, Sheet
from jobs.sheets import job_accounts

__all__ = ["as_data", "delete_list", "list_called", "make_list", "put_rows", "put_table", "remove", "roster_of"]


def roster_of(job: Job) -> AccountList:
    """Return the list that the job's `roster` commands, routes and pages work on: its shared list, if it has one."""
    return job_accounts.list_of(job.pk) or job_accounts.own_roster(job)


def list_called(name: str) -> Sheet:
    """Return the work list of that name, unsaved if there is none yet."""
    name = name.strip()
    if not 0 < len(name) <= 120:
        raise UserError(phrase("A work list's name has 1 to 120 characters."))
    return Sheet.objects.filter(name=name).first() or Sheet(name=name)


@transaction.atomic
def make_list(name: str) -> Sheet:
    """Create an empty work list, unless there is one of that name."""
    sheet = list_called(name)
    editing.save_if_new(sheet)
    return sheet


@transaction.atomic
def delete_list(sheet: Sheet) -> None:
    audit.current_actor().require("jobs.delete_sheet")
    writing.require_change(sheet)
    sheet.lock()
    if jobs := ", ".join(map(str, sheet.used_by.all())):
        raise UserError(phrase("“%(name)s” can't be deleted while it is used by %(users)s.", name=sheet, users=jobs))
    audit.record(phrase("Deleted"), sheet, before={"rows": sheet.current_rows().count()})
    sheet.delete()
