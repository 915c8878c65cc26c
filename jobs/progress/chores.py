"""Work out one column of the board: each account's status in one chore, and its cell."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from dataclasses import replace
from datetime import datetime
from functools import reduce
from operator import or_
from typing import TYPE_CHECKING, Any

from django.db.models import Q, QuerySet
from django.utils.functional import cached_property

from accounts.models import AccountState
from core.db import bulk
from core.phrases import Phrase, phrase
from dedup import by_hand, corrections, identities
from dedup.models import Evidence, LedgerEntry, State, counting_in
from dedup.tally import Tally
from jobs.models.run import Status
from jobs.progress import proofs
from jobs.progress.expected import ListedRow
from jobs.progress.rows import EXPECTED, Cell, ProgressStatus
from jobs.progress.tallies import MOST_NAMED, Tallies
from jobs.sheets import job_accounts

if TYPE_CHECKING:
    from jobs.progress.board import Board
    from jobs.steps.blocks import Block

_STATUS_BY_STATE = {
    State.OPEN.value: ProgressStatus.MISSING,
    State.CLAIMED.value: ProgressStatus.WORKING,
    State.ACTING.value: ProgressStatus.WORKING,
    State.IN_DOUBT.value: ProgressStatus.IN_DOUBT,
    State.DONE.value: ProgressStatus.DONE,
}
# If an identity has entries under two kinds of period, the later state there speaks for it.
_WEIGHT = {state: weight for weight, state in enumerate(_STATUS_BY_STATE)}
_COLUMNS = ("pk",)
# An entry that is not open: its identity, state and evidence.
Action = tuple[str, str, str | None]
_NOT_REACHED = phrase("No phone has come to this item yet.")
_DATED_AHEAD = phrase(
    "It is recorded for a later period, since the clock has jumped. It won't act until that is settled."
)


class Chore:
    """A column of the board. `statuses` is quick for any number of accounts, and `cells` reads times and reasons."""

    name = ""
    has_own_period = False

    def __init__(self, board: "Board") -> None:
        self.board = board
        self.period = board.period

    @cached_property
    def statuses(self) -> dict[str, ProgressStatus]:
        """Map identities to statuses. Whoever is not done, and need not be, has the status that says why."""
        statuses = self._recorded_statuses()
        if self.board.let_off or self.board.is_day_off:
            missing = ProgressStatus.MISSING
            statuses |= {each: self._status_if_due(each) for each, status in statuses.items() if status is missing}
        return statuses

    @cached_property
    def counts(self) -> dict[str, int]:
        return count_statuses(self.statuses.values())

    @property
    def expected_count(self) -> int:
        return sum(self.counts[status] for status in EXPECTED)

    @property
    def has_more_to_come(self) -> bool:
        """Whether an account has more to do in this period, once a cooldown ends."""
        return False

    @property
    def changes_at(self) -> datetime | None:
        """When time alone next makes an account due."""
        return self.period.end

    @property
    def times(self) -> int:
        return self.period.times or 1

    @cached_property
    def unconfirmed(self) -> set[str]:
        """The identities that are done only in that the phone took the tap."""
        return set()

    def cells(self, wanted: Collection[str]) -> dict[str, Cell]:
        cells = self._recorded_cells([identity for identity in wanted if identity in self.statuses])
        for cell in cells.values():
            self._explain(cell)
        return cells

    def account_of(self, identity: str) -> str:
        return identity

    def listed(self, identity: str) -> ListedRow | None:
        return None

    def _recorded_statuses(self) -> dict[str, ProgressStatus]:
        raise NotImplementedError

    def _recorded_cells(self, wanted: list[str]) -> dict[str, Cell]:
        raise NotImplementedError

    def _status_if_due(self, identity: str) -> ProgressStatus:
        let_off = self.board.let_off
        otherwise = ProgressStatus.DAY_OFF if self.board.is_day_off else ProgressStatus.MISSING
        return let_off.get(identity) or let_off.get(self.account_of(identity)) or otherwise

    def _new_cell(self, identity: str) -> Cell:
        status = self.statuses[identity]
        return Cell(
            self.name,
            identity,
            self.board.name_of(identity),
            status,
            period=self.period.label,
            period_start=self.period.start,
            times=self.times,
        )

    def _explain(self, cell: Cell) -> None:
        if cell.status in (ProgressStatus.EXCUSED, ProgressStatus.RETIRED, ProgressStatus.PAUSED):
            exemptions = self.board.exemptions
            exemption = exemptions.get(cell.identity) or exemptions.get(self.account_of(cell.identity))
            cell.why = phrase("By %(person)s.", person=exemption.by) if exemption else Phrase()
        elif cell.status == ProgressStatus.MISSING and cell.signed_out:
            cell.why = job_accounts.explain_state(self.account_of(cell.identity), AccountState.SIGNED_OUT) or Phrase()
        elif cell.status == ProgressStatus.MISSING:
            cell.why = self.board.reasons.for_cell(cell)


class WholeJobChore(Chore):
    """The only column of a job that has no block: each phone is done once a run has succeeded on it."""

    def _recorded_statuses(self) -> dict[str, ProgressStatus]:
        board = self.board
        statuses = dict.fromkeys(board.target_ids, ProgressStatus.MISSING)
        if board.is_current:
            running = board.job.runs.unfinished().filter(status=Status.RUNNING).values_list("device", flat=True)
            statuses |= dict.fromkeys(board.target_ids.intersection(running), ProgressStatus.WORKING)
        passed = board.passed & board.target_ids if board.is_current else board.passed
        statuses |= dict.fromkeys(passed, ProgressStatus.DONE)
        return board.among_wanted({identities.for_phone(pk): status for pk, status in statuses.items()}, self)

    def _recorded_cells(self, wanted: list[str]) -> dict[str, Cell]:
        cells = {}
        for identity in wanted:
            cell = cells[identity] = self._new_cell(identity)
            device_id = identities.parse_device_id(identity) or 0
            cell.seen_on, cell.done = frozenset([device_id]), int(cell.status == ProgressStatus.DONE)
            if run := self.board.last_runs.get(device_id):
                cell.phone, cell.when, cell.run_id = cell.name, run.finished_at, run.pk
        return cells


class BlockChore(Chore):
    def __init__(self, board: "Board", block: "Block") -> None:
        super().__init__(board)
        self.block, self.name, self.has_items = block, block.name, block.has_items
        self.ledger_name = board.revision.ledger_names[block.name]
        self.period = board.job.period_of(self.ledger_name, board.as_of)
        self.has_own_period = self.period.label != board.period.label or bool(self.period.cooldown)
        self._work_lists = board.spec.work_lists_by_block[block.name]
        # Looking back, whoever acted in the period was done in it, though a cooldown ran out before its end.
        self._looks_back = not (board.is_current or self.period.times)
        self.span = self.period.window(board.as_of)
        if self._looks_back:
            self.span = replace(board.period, start=min(board.period.start, self.span.start))

    @cached_property
    def unconfirmed(self) -> set[str]:
        sent = Evidence.SENT.value
        return {identity for identity, _state, evidence in self._actions if evidence == sent}

    @property
    def has_more_to_come(self) -> bool:
        if not (self.period.times and self.period.cooldown):
            return False
        return any(tally.left for tally in self._tallies(self.statuses).values())

    @property
    def changes_at(self) -> datetime | None:
        if not (cooldown := self.period.cooldown):
            return self.period.end
        cooling = self.board.job.ledger.filter(block=self.ledger_name, counts_at__gt=self.board.as_of - cooldown)
        first = cooling.exclude(state=State.OPEN).order_by("counts_at").values_list("counts_at", flat=True).first()
        return min(filter(None, [self.period.end, first and first + cooldown]), default=None)

    def account_of(self, identity: str) -> str:
        return identities.first_part(identity) if self.has_items else identity

    def listed(self, identity: str) -> ListedRow | None:
        return self._listed_rows.get(self.account_of(identity))

    @cached_property
    def _listed_rows(self) -> dict[str, ListedRow]:
        """The list that the identities begin with a row of: a work list, or else the accounts."""
        expected = self.board.expected
        return expected.items(self._work_lists[0]) if 0 in self._work_lists else expected.roster

    @property
    def _actions(self) -> list[Action]:
        return self.board.actions[self.ledger_name]

    def _tallies(self, wanted: Collection[str]) -> dict[str, Tally]:
        board = self.board
        if not wanted:
            return {}
        if not self._looks_back:
            return Tallies(board.job, wanted, board.as_of, _COLUMNS, board.ledger_dates).of_block(self.ledger_name)
        entries = defaultdict(list)
        for entry in _among(self._entries(), wanted).values_list("identity", "state", *_COLUMNS, named=True):
            entries[entry.identity].append(entry)
        return {identity: Tally(board.period, board.as_of, own) for identity, own in entries.items()}

    def _entries(self) -> QuerySet[LedgerEntry]:
        bounds = self.board.ledger_dates.bounds([self.span]) if self.board.ledger_dates else Q()
        return self.board.job.ledger.filter(bounds, block=self.ledger_name).counting_in(self.span)

    def _recorded_statuses(self) -> dict[str, ProgressStatus]:
        acted = self._statuses_of_actors()
        expected = self.board.expected.identities(self.block, self._met(), set(acted))
        # Whoever has acted is on the board, even if they are not listed.
        statuses = dict.fromkeys(expected, ProgressStatus.MISSING) | acted
        for identity in self._done_in_other_periods(acted.keys() - expected, acted):
            del statuses[identity]
        return self.board.among_wanted(statuses, self)

    def _done_in_other_periods(self, unexpected: set[str], acted: dict[str, ProgressStatus]) -> set[str]:
        """Find the unlisted who did nothing in the board's period. Monday's weekly chore is no work on Tuesday."""
        done = {each for each in unexpected if acted[each] == ProgressStatus.DONE and not self.listed(each)}
        if not (done and self.has_own_period):
            return set()
        entries = self.board.job.ledger.filter(claimed_at__range=(self.board.period.start, self.board.as_of))
        return done.difference(_among(entries.exclude(state=State.OPEN), done).values_list("identity", flat=True))

    def _statuses_of_actors(self) -> dict[str, ProgressStatus]:
        """Most are plainly done, with every turn taken and nothing unsettled. Only the others need a tally."""
        done, times = State.DONE.value, self.times
        turns = Counter([identity for identity, state, _evidence in self._actions if state == done])
        unclear = {identity for identity, state, _evidence in self._actions if state != done}
        # With both limits, the span has turns of the period before.
        unclear |= {
            each for each, count in turns.items() if count < times or (self.period.times and self.period.cooldown)
        }
        tallies = self._tallies(unclear)
        statuses = {identity: self._status_of(tallies[identity]) for identity in unclear & tallies.keys()}
        return dict.fromkeys(turns, ProgressStatus.DONE) | statuses

    def _status_of(self, tally: Tally) -> ProgressStatus:
        if not tally.period.has_turns:
            return _STATUS_BY_STATE[max([entry.state for entry in tally.entries], key=_WEIGHT.__getitem__)]
        if tally.in_doubt:
            return ProgressStatus.IN_DOUBT
        if tally.is_working:
            return ProgressStatus.WORKING
        is_short = tally.due if self.board.is_current else tally.left
        return ProgressStatus.MISSING if is_short else ProgressStatus.DONE

    def _met(self) -> set[str]:
        if not self.block.identity_parts:
            return set(map(identities.for_phone, self.board.target_ids))
        if not self.has_items and (self._work_lists or self.board.expected.has_roster):
            return set()  # The list says who is expected.
        return set(_among(self._seen(), None if self.has_items else self.board.only).values_list("identity", flat=True))

    def _recorded_cells(self, wanted: list[str]) -> dict[str, Cell]:
        seen_on = self._phones_by_identity(wanted)
        tallies = self._tallies(wanted)
        entries = self._entry_details([tallies[identity] for identity in wanted if identity in tallies])
        cells = {}
        for identity in wanted:
            cell = cells[identity] = self._new_cell(identity)
            phones = seen_on.get(identity) or seen_on.get(self.account_of(identity))
            if listed := self.listed(identity):
                cell.display_name, cell.signed_out = listed.name, listed.state == AccountState.SIGNED_OUT
                phones = phones or ({listed.device_id} if listed.device_id else None)
            cell.seen_on = frozenset(phones or ())
            if not phones and 0 in self._work_lists:
                cell.why = _NOT_REACHED
            if tally := tallies.get(identity):
                # A cached board's statuses may be older than this, and a cell's buttons must fit its entry.
                status = self._status_of(tally)
                cell.status = self._status_if_due(identity) if status is ProgressStatus.MISSING else status
                cell.done = min(tally.done, self.times)
                cell.due_at = tally.due_at if self.board.is_current and tally.cooldown_ends else None
            if entry := entries.get(identity):
                self._fill(cell, *entry)
            if cell.status == ProgressStatus.MISSING and (self.ledger_name, identity) in self.board.dated_ahead:
                cell.why = _DATED_AHEAD
        if self.block.proof:
            done = [entry for state, entry in entries.values() if state == State.DONE and entry.acted_at]
            found = proofs.find({entry.scope_key: entry.acted_at for entry in done})
            for entry in done:
                cells[entry.identity].proof_id = found.get(entry.scope_key)
        return cells

    def _entry_details(self, tallies: list[Tally]) -> dict[str, tuple[str, Any]]:
        """Read the entry that speaks for each identity, with the state that it had when it was counted."""
        states = {entry.pk: entry.state for entry in map(self._speaking_entry, tallies)}
        ids = list(states)
        columns = ("pk", "identity", "device_name", "claimed_at", "acted_at", "run_id", "note", "evidence", "scope_key")
        return {
            entry.identity: (states[entry.pk], entry)
            for some in bulk.batched(ids)
            for entry in LedgerEntry.objects.filter(pk__in=some).values_list(*columns, named=True)
        }

    def _speaking_entry(self, tally: Tally) -> Any:
        """Choose the newest entry that accounts for the status or, with none, the newest of all."""
        status = self._status_of(tally)
        return max(tally.entries, key=lambda entry: (_STATUS_BY_STATE[entry.state] is status, entry.pk))

    def _fill(self, cell: Cell, state: str, entry: Any) -> None:
        cell.phone, cell.when, cell.run_id = entry.device_name, entry.acted_at, entry.run_id
        cell.version = corrections.version(state, entry.run_id, entry.acted_at)
        if state == State.DONE and cell.status != ProgressStatus.DONE:
            return  # An earlier turn says nothing of why the next one is not done.
        cell.why, cell.tried_at = entry.note, entry.claimed_at
        cell.verifiable = bool(state == State.IN_DOUBT and self.block.verify and cell.seen_on)
        cell.evidence = Evidence(entry.evidence) if entry.evidence else None
        cell.by_hand = by_hand.is_mark(entry.note)
        if cell.evidence and cell.identity in self.unconfirmed and not cell.by_hand:
            cell.evidence = Evidence.SENT  # Several turns are only as sure as the least sure.

    def _phones_by_identity(self, wanted: list[str]) -> dict[str, set[int]]:
        """Map identities to the phones that have shown them, and accounts too, for items that none has come to."""
        if not self.block.identity_parts:
            return {identities.for_phone(pk): {pk} for pk in self.board.target_ids}
        phones = defaultdict(set)
        by_account = self.has_items and bool(self._work_lists)
        for identity, pk in _among(self._seen(), None if by_account else wanted).values_list("identity", "device"):
            phones[identity].add(pk)
            if by_account:
                phones[identities.first_part(identity)].add(pk)
        return phones

    def _seen(self) -> QuerySet[Any]:
        seen = self.board.job.seen_identities.filter(block=self.ledger_name)
        return seen if self.board.is_current else seen.filter(first_seen_at__lte=self.board.as_of)


def read_actions(board: "Board") -> dict[str, list[Action]]:
    """Read the entries that are not open, by ledger name. One query serves all the chores."""
    chores = [chore for chore in board.chores if isinstance(chore, BlockChore)]
    counting = reduce(or_, (counting_in(chore.span) & Q(block=chore.ledger_name) for chore in chores))
    spans = [chore.span for chore in chores]
    bounds = board.ledger_dates.bounds(spans) if board.ledger_dates else Q()
    # Of two lower bounds SQLite's index takes the first.
    entries = board.job.ledger.filter(bounds or Q(counts_at__gte=min(span.earliest_entry for span in spans)), counting)
    # An account's items can't be named in a query.
    wanted = _among(entries, None if any(chore.has_items for chore in chores) else board.only)
    actions = defaultdict(list)
    for row in wanted.exclude(state=State.OPEN).values_list("block", "identity", "state", "evidence"):
        actions[row[0]].append(row[1:])
    return actions


def count_statuses(statuses: Iterable[ProgressStatus]) -> dict[str, int]:
    counts = Counter(statuses)
    return {status.value: counts[status] for status in ProgressStatus}


def _among(rows: QuerySet[Any], wanted: Collection[str] | None) -> QuerySet[Any]:
    """Narrow a query to a few identities. The result may have others too."""
    return rows if wanted is None or len(wanted) > MOST_NAMED else rows.filter(identity__in=wanted)
