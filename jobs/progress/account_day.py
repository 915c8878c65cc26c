"""List one account's chores across all the jobs of its list, as their boards have them now."""

from typing import Any, NamedTuple

from accounts.models import Account
from jobs.models import Job
from jobs.progress.board import Board
from jobs.progress.rows import Cell
from jobs.sheets import job_accounts

MOST_JOBS = 20
# An account with a work list has a row for each item.
MOST_ROWS_PER_JOB = 20


class AccountChore(NamedTuple):
    job: Job
    cell: Cell

    def to_data(self) -> dict[str, Any]:
        facts = {name: getattr(self.cell, name) for name in ("identity", "status", "done", "times", "why")}
        return {"job": self.job.name, "chore": self.cell.block} | facts


def chores_of(account: Account) -> list[AccountChore]:
    jobs = Job.objects.in_use().filter(pk__in=job_accounts.jobs_using(account.account_list)).select_related("revision")
    chores = []
    for job in jobs[:MOST_JOBS]:
        board = Board(job, only=[account.identity])
        rows = board.detailed(board.rows[:MOST_ROWS_PER_JOB])
        chores += [AccountChore(job, cell) for row in rows for cell in row.cells.values()]
    return chores
