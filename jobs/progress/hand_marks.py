"""Mark accounts as done by hand, and undo that. Either changes everything that it was asked to, or nothing."""

from collections.abc import Collection, Sequence

from django.db import transaction

from core.access import audit
from core.phrases import NotFound, UserError, phrase
from core.secrets.vault import scrub
from dedup import by_hand, corrections, identities
from dedup.claims import Scope
from dedup.models import LedgerEntry, State
from jobs.models import Job
from jobs.progress import decisions
from jobs.progress.board import Board
from jobs.progress.chores import BlockChore
from jobs.progress.rows import Cell, ProgressStatus
from jobs.progress.tallies import Tallies

MOST_ACCOUNTS = 500
LONGEST_NOTE = 200


@transaction.atomic
def mark_done(
    job: Job, accounts: Sequence[str], chore: str | None = None, *, note: str = "", seen: Collection[str] | None = None
) -> int:
    """Record that the accounts have done one chore, or all, on the current actor's word. Returns how many cells.

    A counted chore is done in full. `seen` has the `version` of each row, or the `digest` of each cell, that was shown.
    """
    if len(note := " ".join(note.split())) > LONGEST_NOTE:
        raise UserError(phrase("The note is longer than %(limit)s characters.", limit=LONGEST_NOTE))
    job = Job.objects.lock(job.pk)
    left = [(each, cell) for each, cell in _cells(job, accounts, chore, seen) if cell.status != ProgressStatus.DONE]
    if not left:
        raise UserError(phrase("That is done already, so nothing was changed."))
    tallies = Tallies(job, {cell.identity for _chore, cell in left}, columns=("pk", "period", "turn"))
    scopes, doubts = [], []
    for each, cell in left:
        tally = tallies.of(each.ledger_name, cell.identity)
        if tally.is_working:
            raise UserError(phrase("A phone is working on %(account)s now, so nothing was changed.", account=cell.name))
        if each.has_items and identities.SEPARATOR not in cell.identity:
            raise UserError(phrase("No phone has shown the items of %(account)s yet.", account=cell.name))
        doubts += [entry.pk for entry in tally.entries if entry.state == State.IN_DOUBT]
        scopes += [
            Scope(job.key, each.ledger_name, cell.identity, tally.period, turn) for turn in tally.free_turns(tally.left)
        ]
    person = audit.current_actor().name + (f" ({scrub(note)})" if note else "")
    by_hand.mark_done(job.name, scopes, LedgerEntry.objects.filter(pk__in=doubts), person)
    return len(left)


@transaction.atomic
def undo(job: Job, accounts: Sequence[str], chore: str | None = None, *, seen: Collection[str] | None = None) -> int:
    """Take back what `mark_done` recorded in the current periods. Returns how many cells."""
    job = Job.objects.lock(job.pk)
    cells, entries = _cells(job, accounts, chore, seen), job.current_entries()
    undone = [
        entry
        for each in {each for each, _cell in cells}
        for entry in by_hand.undo(
            entries.filter(block=each.ledger_name, identity__in=[cell.identity for own, cell in cells if own is each])
        )
    ]
    if not undone:
        raise UserError(phrase("Nothing there was marked as done by hand, so nothing was changed."))
    return len({(entry.block, entry.identity) for entry in undone})


def _cells(
    job: Job, accounts: Sequence[str], chore: str | None, seen: Collection[str] | None
) -> list[tuple[BlockChore, Cell]]:
    """Find the accounts' cells, and refuse if any is not as it was seen."""
    if not 0 < len(accounts) <= MOST_ACCOUNTS:
        raise UserError(phrase("Choose between 1 and %(limit)s accounts.", limit=MOST_ACCOUNTS))
    if not job.spec.blocks:
        raise UserError(phrase("%(job)s has no “once” step, so it keeps no record of who is done.", job=job))
    board, wanted = _find(job, accounts)
    chores = board.chores if chore is None else [board.chore(chore)]
    cells = [(each, cell) for each in chores if isinstance(each, BlockChore) for cell in each.cells(wanted).values()]
    if not cells:
        raise UserError(phrase("“%(chore)s” is not a chore of those accounts.", chore=chore))
    digests = {digest for version in seen or () for digest in version.split(".")}
    if seen is not None and any(cell.digest not in digests for _chore, cell in cells):
        raise corrections.out_of_date()
    return cells


def _find(job: Job, accounts: Sequence[str]) -> tuple[Board, set[str]]:
    """Return the board of what a person typed, and its identities. An account with no row means all its items."""
    spellings = {typed: decisions.spellings(typed) for typed in accounts}
    named = {each for own in spellings.values() for each in own}
    board, wanted = Board(job, only=named | set(map(identities.first_part, named))), set()
    known = {row.identity for row in board.rows}
    for typed, own in spellings.items():
        found = [each for each in own if each in known][:1] or [r.identity for r in board.rows if r.account == own[0]]
        if not found:
            raise NotFound(phrase("%(job)s does not expect “%(identity)s”.", job=job, identity=typed))
        wanted.update(found)
    return board, wanted
