"""Build the calendar: each account's status in each of a job's last periods."""

from collections.abc import Sequence
from datetime import timedelta

from django.db.models import Exists

from dedup.periods import Period
from jobs.models import Job
from jobs.progress.board import Board
from jobs.progress.rows import ProgressStatus, Row

COLUMNS = 14
INSTANT = timedelta(microseconds=1)


def periods_up_to(board: Board) -> list[Period]:
    periods = [board.period]
    while len(periods) < COLUMNS and periods[0].end:
        periods.insert(0, board.job.period(periods[0].start - INSTANT))
    return periods


def rows(
    board: Board, shown: Sequence[Row], periods: Sequence[Period], chore: str
) -> list[list[ProgressStatus | None]]:
    """Return each row's status in each period, as that period's board has it, in all chores or in one.

    It is None where the job did not expect the account yet, and in place of missing where the job did not run.
    """
    job, earlier, accounts = board.job, periods[:-1], {row.account for row in shown}
    ran = _ran_in(job, earlier) if earlier else set()
    columns = []
    for period in earlier:
        past = Board(job, period.start, only=accounts)
        past.timetable = board.timetable  # It has read the days off once.
        statuses = _statuses(past, chore)
        blank = None if period.label in ran else ProgressStatus.MISSING
        columns.append({identity: status for identity, status in statuses.items() if status != blank})
    return [[*(column.get(row.identity) for column in columns), row.status] for row in shown]


def _statuses(board: Board, chore: str) -> dict[str, ProgressStatus]:
    if chore:
        return next((each.statuses for each in board.chores if each.name == chore), {})
    return {row.identity: row.status for row in board.rows}


def _ran_in(job: Job, periods: Sequence[Period]) -> set[str]:
    asked = [Exists(job.runs.filter(queued_at__gte=period.start, queued_at__lt=period.end)) for period in periods]
    answers = Job.objects.filter(pk=job.pk).values_list(*asked).get()
    return {period.label for period, ran in zip(periods, answers, strict=True) if ran}
