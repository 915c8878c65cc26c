"""Group a job's failures and doubts of this period by cause, and settle several together."""

import hashlib
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from enum import StrEnum
from itertools import groupby

from django.db import transaction

from core.phrases import Phrase, UserError, phrase, verbatim
from dedup import corrections, identities
from dedup.models import State
from jobs.models import Job, RunPicture
from jobs.models.run import Status
from jobs.progress import blanket_doubts, decisions, failure_reasons, hand_marks, progress_cache
from jobs.progress.board import Board
from jobs.progress.rows import Cell, ProgressStatus
from jobs.scheduling import queueing

MOST_AT_ONCE = hand_marks.MOST_ACCOUNTS

_ENDED_BADLY = (Status.FAILED, Status.INTERRUPTED, Status.EXPIRED)


class Action(StrEnum):
    RUN_AGAIN = "run_again"
    DONE_BY_HAND = "done_by_hand"
    IT_HAPPENED = "it_happened"
    DO_IT_AGAIN = "do_it_again"


@dataclass(frozen=True)
class Problem:
    """An account's chore that failed or is in doubt, or a phone whose run failed with no account to blame."""

    cell: Cell
    # False for a phone that stands for accounts that are not known.
    is_chore: bool = True
    # A run is queued or under way on its phone.
    is_being_retried: bool = False

    @property
    def is_doubt(self) -> bool:
        return self.cell.status == ProgressStatus.IN_DOUBT

    @property
    def id(self) -> str:
        """Identify it as it is shown. That differs once it is settled or has acted again, and in another period."""
        # With no chore's entry to stop a second run, the last run is part of what was shown.
        run = (self.cell.version,) if self.is_doubt else () if self.is_chore else (self.cell.run_id,)
        return hashlib.sha256(repr((self.cell.digest, run)).encode()).hexdigest()[:16]

    @property
    def actions(self) -> list[Action]:
        if self.is_doubt:
            return [Action.IT_HAPPENED, Action.DO_IT_AGAIN]
        return [Action.RUN_AGAIN, Action.DONE_BY_HAND] if self.is_chore else [Action.RUN_AGAIN]


@dataclass(frozen=True)
class Cause:
    job: Job
    problems: list[Problem]

    @property
    def headline(self) -> Phrase:
        return failure_reasons.headline(self.problems[0].cell.why)

    @property
    def status(self) -> ProgressStatus:
        return self.problems[0].cell.status

    @property
    def actions(self) -> list[Action]:
        return self.problems[0].actions

    @property
    def shown(self) -> list[Problem]:
        return self.problems[:MOST_AT_ONCE]

    @property
    def retried(self) -> int:
        return sum(problem.is_being_retried for problem in self.problems)

    def picture(self) -> RunPicture | None:
        """Find a screen on which this cause was met."""
        cell = self.problems[0].cell
        wanted, runs = _cause_of(cell), {problem.cell.run_id or 0 for problem in self.shown}
        kept = RunPicture.objects.filter(kind=RunPicture.Kind.FAILURE, run_id__in=runs).order_by("-pk")[:MOST_AT_ONCE]
        return next((each for each in kept if failure_reasons.cause_of(each.caption, each.account) == wanted), None)


def of_jobs(jobs: Collection[Job]) -> list[Cause]:
    """List the causes of these jobs: doubts first, and then those that hold up the most."""
    boards = progress_cache.unfinished_boards(job for job in jobs if _may_have_problems(job))
    causes = [cause for board in boards for cause in of_board(board)]
    return sorted(causes, key=lambda cause: (cause.status != ProgressStatus.IN_DOUBT, -len(cause.problems)))


def of_board(board: Board) -> list[Cause]:
    grouped: dict[object, list[Problem]] = {}
    for problem in _problems(board):
        grouped.setdefault((*problem.actions, _cause_of(problem.cell)), []).append(problem)
    return [Cause(board.job, problems) for problems in grouped.values()]


@transaction.atomic
def settle(job: Job, action: Action, problem_ids: Collection[str]) -> int:
    """Apply one decision to problems, by their ids. If any is no longer as it was shown, nothing is changed.

    Return how many were settled or, for `RUN_AGAIN`, how many phones have a run.
    """
    if not 0 < len(problem_ids) <= MOST_AT_ONCE:
        raise UserError(phrase("Choose between 1 and %(limit)s accounts.", limit=MOST_AT_ONCE))
    board = Board(job := Job.objects.lock(job.pk))
    current = {problem.id: problem for problem in _problems(board) if action in problem.actions}
    if not current.keys() >= set(problem_ids):
        raise corrections.out_of_date()
    cells = sorted((current[each].cell for each in set(problem_ids)), key=lambda cell: (cell.block, cell.identity))
    if action is Action.RUN_AGAIN:
        phones = {pk for cell in cells for pk in cell.seen_on or board.target_ids}
        return len(queueing.run_now(job, device_ids=phones & board.target_ids or phones))
    if action is Action.DONE_BY_HAND:
        for chore, own in groupby(cells, lambda cell: cell.block):
            digests = {cell.identity: cell.digest for cell in own}
            hand_marks.mark_done(job, list(digests), chore, seen=list(digests.values()))
        return len(cells)
    decide = decisions.confirm if action is Action.IT_HAPPENED else decisions.forget
    for cell in cells:
        decide(job, cell.identity, cell.block, seen=cell.version)
    blanket_doubts.close_inbox_item_if_settled(job)
    return len(cells)


def _may_have_problems(job: Job) -> bool:
    has_run = job.runs.filter(queued_at__gte=job.period().start).exists()
    return has_run or job.ledger.filter(state=State.IN_DOUBT).exists()


def _cause_of(cell: Cell) -> tuple[str, ...]:
    return failure_reasons.cause_of(cell.why, identities.first_part(cell.identity))


def _problems(board: Board) -> Iterator[Problem]:
    busy = {pk for pk, run in board.last_runs.items() if run.unfinished}
    ended = {run.pk for run in board.last_runs.values() if not run.unfinished}
    all_have_looked = bool(ended) and not busy and not board.phones_to_go
    blamed: set[int] = set()
    for cell in board.outstanding:
        was_tried = cell.tried_at or cell.signed_out or cell.run_id in ended or all_have_looked
        if cell.status == ProgressStatus.IN_DOUBT or (cell.status == ProgressStatus.MISSING and was_tried):
            blamed |= cell.seen_on
            yield Problem(cell, is_chore=bool(board.spec.blocks), is_being_retried=bool(cell.seen_on & busy))
    if board.roster_is_done or board.is_day_off:
        return
    failed = {pk for pk, run in board.last_runs.items() if run.status in _ENDED_BADLY or run.unseen}
    for phone in board.phones_without_pass_among(failed - blamed):
        run, name = board.last_runs[phone.device.pk], str(phone.device)
        why, on = phone.why or verbatim(run.get_status_display()), frozenset([phone.device.pk])
        cell = Cell("", phone.identity, name, ProgressStatus.MISSING, run_id=run.pk, why=why, seen_on=on)
        yield Problem(cell, is_chore=False)
