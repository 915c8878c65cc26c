"""Work out who is done and who is missing, for one job in one period. Every interface counts with `Board`."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from django.db import models
from django.utils.functional import cached_property

from accounts.models import AccountState
from core import clock
from core.phrases import Phrase, UserError, phrase
from dedup import identities
from dedup.models import State
from devices.models import Device
from jobs.models import Exemption, Job, Revision, Run
from jobs.models.run import RunQuerySet, Status
from jobs.progress import clock_jumps
from jobs.progress.chores import Action, BlockChore, Chore, WholeJobChore, count_statuses, read_actions
from jobs.progress.expected import ExpectedIdentities
from jobs.progress.ledger_dates import LedgerDates
from jobs.progress.missing_reasons import MissingReasons, describe_outcome
from jobs.progress.rows import EXPECTED, OUTSTANDING, URGENCY, Cell, DetailedRow, ProgressStatus, Row
from jobs.publishing import stalls
from jobs.scheduling.timetable import Timetable

__all__ = ["Board", "PhoneLine", "ProgressStatus"]

_LET_OFF_BY_STATE = {
    AccountState.PAUSED.value: ProgressStatus.PAUSED,
    AccountState.RETIRED.value: ProgressStatus.RETIRED,
}
# What a run would still do. One that is started by hand also acts on a day off.
_LEFT_TO_DO = (*OUTSTANDING, ProgressStatus.DAY_OFF)


@dataclass(frozen=True)
class PhoneLine:
    device: Device
    last_run: Run | None
    passed: bool
    # What holds its queued run back, or else how its last run ended.
    why: Phrase
    # The job does not wait for it to get to the end. The accounts that it has shown are expected all the same.
    excused: bool
    exemption_id: int | None

    @property
    def identity(self) -> str:
        return identities.for_phone(self.device.pk)


class Board:
    """A job's accounts by its chores, now or in the period that holds `moment`.

    An account is done when all its chores that are due are. Otherwise it has the status of the chore that most needs a
    person. Count with this class, and never from the ledger, so that every page, command and alert agrees:

        board = Board(job, moment)
        board.counts["done"], board.expected_count   # 30 of 32
        board.rows                                   # each account's name, owner and status; quick for thousands
        board.detailed(board.rows[:50])              # with its phone, its reason, and a `Cell` for each chore

    `filters.BoardFilter` picks rows by status, chore, owner or column. With `only`, just those accounts are read, which
    takes a few small queries however long the list is. Such a board can't say whether the job is complete.
    """

    def __init__(self, job: Job, moment: datetime | None = None, *, only: Collection[str] | None = None) -> None:
        now = clock.now()
        self.job = job
        self.only = None if only is None else set(only)
        self.period = job.period(moment or now)
        self.is_current = self.period.holds(now)
        # A past period goes by the roster and the exemptions that it ended with.
        self.as_of = min(now, self.period.end - timedelta(microseconds=1)) if self.period.end else now
        is_same = self.is_current or job.published.created_at <= self.as_of
        then = None if is_same else job.revisions.filter(created_at__lte=self.as_of).order_by("number").last()
        self.revision = then or job.published
        self.spec = self.revision.spec
        self.timetable = Timetable.of(job)
        self.ledger_dates: LedgerDates | None = None
        self.expected = ExpectedIdentities(job, self.spec, None if self.is_current else self.as_of, self.only)

    @cached_property
    def targets(self) -> list[Device]:
        return list(self._targets())

    @cached_property
    def target_ids(self) -> set[int]:
        return set(self._targets().values_list("pk", flat=True))

    @cached_property
    def runs(self) -> RunQuerySet:
        runs = Run.objects.filter(job=self.job, queued_at__gte=self.period.start)
        return runs.filter(queued_at__lt=self.period.end) if self.period.end else runs

    @cached_property
    def phones(self) -> list[PhoneLine]:
        return self._phone_lines(self.targets)

    def phones_without_pass_among(self, device_ids: set[int]) -> list[PhoneLine]:
        """List only these of `phones_without_pass`, without reading the other phones."""
        wanted = device_ids & self._without_pass
        return self._phone_lines(self._targets().filter(pk__in=wanted)) if wanted else []

    def _phone_lines(self, devices: Iterable[Device]) -> list[PhoneLine]:
        lines = []
        for device in devices:
            run = self.last_runs.get(device.pk)
            why = self.held_back.get(device.pk) or (describe_outcome(run) if run else self.reasons.not_started)
            exemption = self.exemptions.get(identities.for_phone(device.pk))
            passed = device.pk in self.passed
            lines.append(PhoneLine(device, run, passed, why, bool(exemption), exemption.pk if exemption else None))
        return lines

    @cached_property
    def held_back(self) -> dict[int, Phrase]:
        return self.reasons.held_back

    @cached_property
    def warnings(self) -> list[Phrase]:
        """List what keeps the job as a whole from its work."""
        if not self.is_current:
            return []
        jumped = [clock_jumps.WARNING] if self.job.clock_jumped_at or self.dated_ahead else []
        return stalls.warnings_of(self.job, has_phones=bool(self.target_ids)) + jumped

    @cached_property
    def unseen(self) -> list[Phrase]:
        """List why phones that have run can't show that they saw every account."""
        if self.roster_is_done:
            return []
        runs = self.runs.filter(device__in=self._without_pass).exclude(unseen="").latest_by_device()
        return [
            phrase("%(phone)s: %(reason)s", phone=self.device_names[pk], reason=run.unseen)
            for pk, run in sorted(runs.items())
        ]

    @cached_property
    def chores(self) -> list[Chore]:
        return [BlockChore(self, block) for block in self.spec.blocks] or [WholeJobChore(self)]

    def chore(self, name: str) -> Chore:
        if found := next((chore for chore in self.chores if chore.name == name.strip()), None):
            return found
        known = ", ".join(chore.name for chore in self.chores if chore.name) or "—"
        raise UserError(
            phrase("%(job)s has no chore “%(name)s”. Chores: %(known)s.", job=self.job, name=name, known=known)
        )

    @cached_property
    def rows(self) -> list[Row]:
        """List the accounts in their order, each with the one status that it counts under."""
        rows: dict[str, Row] = {}
        # What was done on Monday for the whole week must not make Tuesday's excused account a done one.
        for chore in sorted(self.chores, key=lambda chore: chore.has_own_period):
            for identity, status in chore.statuses.items():
                if (row := rows.get(identity)) is None:
                    rows[identity] = self._new_row(chore, identity, status)
                elif URGENCY[status] < URGENCY[row.status] and (status in OUTSTANDING or not chore.has_own_period):
                    row.status = status
        return [rows[identity] for identity in sorted(rows)]

    def detailed(self, rows: Sequence[Row], chores: Sequence[Chore] | None = None) -> list[DetailedRow]:
        """Add their phones and cells to these rows. It takes a few queries for each chore, so ask for all at once."""
        wanted = [row.identity for row in rows]
        columns = [chore.cells(wanted) for chore in chores or self.chores]
        detailed = []
        for row in rows:
            cells = {cell.block: cell for column in columns if (cell := column.get(row.identity))}
            own = (row.identity, row.name, row.account, row.display_name, row.owner, row.status, row.account_id)
            detailed.append(DetailedRow(*own, self._phone_of(row, cells), cells, self.let_off_version(row.identity)))
        return detailed

    @cached_property
    def counts(self) -> dict[str, int]:
        """Count the accounts by status."""
        return count_statuses(row.status for row in self.rows)

    @property
    def expected_count(self) -> int:
        """Count the accounts that are done or should be: not those that are let off, or have a day off."""
        return sum(self.counts[status] for status in EXPECTED)

    @cached_property
    def unconfirmed(self) -> list[Row]:
        """List the done accounts with a chore of which it is only known that the phone took the tap."""
        sent = set().union(*(chore.unconfirmed for chore in self.chores))
        return [row for row in self.rows if row.identity in sent and row.status == ProgressStatus.DONE]

    @cached_property
    def lines(self) -> list[Cell]:
        """List every cell, chore by chore."""
        return [cell for chore in self.chores for cell in chore.cells(sorted(chore.statuses)).values()]

    @cached_property
    def outstanding(self) -> list[Cell]:
        return self._cells_with(OUTSTANDING)

    @cached_property
    def is_day_off(self) -> bool:
        """Whether the job has today off or, looking back, had every day of the period off."""
        timetable = self.timetable
        return (
            timetable.is_day_off(self.as_of, self.period) if self.is_current else timetable.is_period_off(self.period)
        )

    @cached_property
    def roster_is_done(self) -> bool:
        """Whether a roster or work lists name every identity, and all are done. Then no phone needs to be touched."""
        if self._is_read and self._has_any(_LEFT_TO_DO):
            return False
        return bool(self._sizes) and all(self._sizes) and not self._too_few_done and not self._has_any(_LEFT_TO_DO)

    @cached_property
    def phones_without_pass(self) -> list[PhoneLine]:
        return [phone for phone in self.phones if phone.device.pk in self._without_pass]

    @cached_property
    def names_without_pass(self) -> dict[int, str]:
        """Map the ids of `phones_without_pass` to their names, without reading the phones whole."""
        return {pk: name for pk, name in self.device_names.items() if pk in self._without_pass}

    @property
    def phones_to_go(self) -> int:
        return len(self._without_pass)

    @property
    def all_done(self) -> bool:
        """Whether every account is known to have been seen, and has nothing left to do."""
        if self.roster_is_done or self._too_few_done:
            return self.roster_is_done
        return bool(self.target_ids and not self._without_pass and not self._has_any(_LEFT_TO_DO))

    @property
    def complete(self) -> bool:
        """Whether all are done, or it is a day off with no doubt and no work under way."""
        return self.all_done or (self.is_day_off and not self._has_any(OUTSTANDING))

    def phones_with_work(self) -> set[int]:
        """Return the phones on which another run could get somebody done."""
        if self.roster_is_done:
            return set()
        unexplored = self._without_pass
        phones = set(unexplored)
        for cell in self._cells_with(_LEFT_TO_DO):
            if cell.verifiable or not (
                cell.status in (ProgressStatus.IN_DOUBT, ProgressStatus.WORKING) or cell.signed_out
            ):
                # Nobody has met it yet: it is on a phone that has not been through, or else it could turn up anywhere.
                phones |= cell.seen_on or unexplored or self.target_ids
        return phones & self.target_ids

    def summary(self) -> dict[str, Any]:
        """List the accounts' names by status."""
        rows = sorted(self.rows, key=lambda row: row.name)
        return {status.value: [row.name for row in rows if row.status == status] for status in ProgressStatus}

    def on_phones(self, device_ids: set[int]) -> set[str]:
        """Return the identities of these phones, and those that they have shown or that the list puts on them."""
        if not device_ids:
            return set()
        listed = {account for account, row in self.expected.roster.items() if row.device_id in device_ids}
        seen = self.job.seen_identities.filter(device__in=device_ids).values_list("identity", flat=True)
        return {row.identity for row in self.rows if row.account in listed}.union(
            seen, map(identities.for_phone, device_ids)
        )

    @cached_property
    def further_cells(self) -> dict[str, dict[str, str]]:
        """Map accounts to their texts in the list's further columns, which leave out the secret ones."""
        return self.expected.values()

    def name_of(self, identity: str) -> str:
        if (device_id := identities.parse_device_id(identity)) is None:
            return identity
        return str(identities.describe(identity, self.device_names.get(device_id, identity)))

    def among_wanted(self, statuses: dict[str, ProgressStatus], chore: Chore) -> dict[str, ProgressStatus]:
        if self.only is None:
            return statuses
        return {identity: status for identity, status in statuses.items() if chore.account_of(identity) in self.only}

    @cached_property
    def actions(self) -> dict[str, list[Action]]:
        return read_actions(self)

    @cached_property
    def reasons(self) -> MissingReasons:
        return MissingReasons(self)

    @cached_property
    def let_off(self) -> dict[str, ProgressStatus]:
        """Map those who neither act nor count as missing to their status."""
        listed = self.expected.roster.items()
        return {
            identity: ProgressStatus.EXCUSED if exemption.until else ProgressStatus.RETIRED
            for identity, exemption in self.exemptions.items()
        } | {account: _LET_OFF_BY_STATE[row.state] for account, row in listed if row.state in _LET_OFF_BY_STATE}

    def let_off_version(self, identity: str) -> str:
        """Identify what lets an identity off: an exemption, or else its account's state. Empty if nothing does."""
        if not self.let_off:
            return ""
        account = identities.first_part(identity)
        exemption = self.exemptions.get(identity) or self.exemptions.get(account)
        return str(exemption.pk if exemption else self.let_off.get(account, ""))

    @cached_property
    def exemptions(self) -> dict[str, Exemption]:
        return {exemption.identity: exemption for exemption in self.job.exemptions.in_force(self.as_of)}

    @cached_property
    def dated_ahead(self) -> set[tuple[str, str]]:
        entries = clock_jumps.blocking_entries(self.job)
        return set(entries.values_list("block", "identity")) if self.is_current else set()

    @cached_property
    def _sizes(self) -> list[int]:
        return [self.expected.count(block) or 0 for block in self.spec.blocks]

    @cached_property
    def _too_few_done(self) -> bool:
        """Whether a count alone shows that the job is unfinished.

        Every run asks, and for most of a long roster this is enough.
        """
        if self._is_read or not (self.is_current and any(self._sizes)):
            return False
        # With the state in the WHERE clause, SQLite would go through every job's entries that are done.
        is_done = models.Q(state=State.DONE)
        done = dict(self.job.current_entries().values_list("block").annotate(count=models.Count("pk", filter=is_done)))
        return any(
            done.get(self.revision.ledger_names[block.name], 0)
            + len(self.exemptions) * (size if block.has_items else 1)
            < size
            for block, size in zip(self.spec.blocks, self._sizes, strict=True)
        )

    @cached_property
    def last_runs(self) -> dict[int, Run]:
        unfinished = {run.device_id: run for run in self.job.runs.unfinished()} if self.is_current else {}
        return self.runs.latest_by_device(except_on=unfinished) | unfinished

    @cached_property
    def passed(self) -> set[int]:
        if not self.spec.blocks:
            return set(self.runs.filter(status=Status.SUCCESS).values_list("device", flat=True).distinct())
        # A later run that may have left an account unseen outweighs an earlier pass.
        telling = self.runs.filter(models.Q(finished_pass=True) | ~models.Q(unseen=""))
        found = telling.values_list("device", "revision__number", "finished_pass").annotate(last=models.Max("pk"))
        latest = {device: (number, passed) for device, number, passed, _last in found.order_by("last")}
        passes = [(device, number) for device, (number, passed) in latest.items() if passed]
        since = min((number for _device, number in passes), default=self.revision.number)
        # A pass says nothing of a block, or a kind of identity, that came after it.
        if since < self.revision.number:
            earlier = self.job.revisions.filter(number__gte=since, number__lt=self.revision.number).order_by("-number")
            asked = _identities_by_block(self.revision).items()
            since = next((old.number + 1 for old in earlier if not asked <= _identities_by_block(old).items()), since)
        return {device for device, number in passes if number >= since}

    @cached_property
    def device_names(self) -> dict[int, str]:
        return {pk: name or serial for pk, name, serial in Device.objects.values_list("pk", "name", "serial")}

    def _new_row(self, chore: Chore, identity: str, status: ProgressStatus) -> Row:
        listed = chore.listed(identity)
        name, owner, account_id = (listed.name, listed.owner, listed.account_id) if listed else ("", "", None)
        return Row(
            identity,
            self.name_of(identity),
            chore.account_of(identity),
            name,
            owner,
            status,
            account_id,
        )

    def _phone_of(self, row: Row, cells: dict[str, Cell]) -> str:
        """Name the phone that worked on it, or else the one that the list or an earlier run gives."""
        if worked_on := next((cell.phone for cell in cells.values() if cell.phone), None):
            return worked_on
        listed = self.expected.roster.get(row.account)
        seen_on = (pk for cell in cells.values() for pk in cell.seen_on)
        return self.device_names.get((listed and listed.device_id) or max(seen_on, default=0), "")

    @property
    def _is_read(self) -> bool:
        """Whether the ledger has been read, after which no shortcut by counting saves anything."""
        return "actions" in vars(self)

    def _has_any(self, statuses: Sequence[ProgressStatus]) -> bool:
        return any(chore.counts[status] for chore in self.chores for status in statuses)

    def _cells_with(self, statuses: Sequence[ProgressStatus]) -> list[Cell]:
        return [
            cell
            for chore in self.chores
            for cell in chore.cells(
                sorted(key for key, status in chore.statuses.items() if status in statuses)
            ).values()
        ]

    def _targets(self) -> models.QuerySet[Device]:
        return self.job.targets() if self.is_current else self.job.targets().filter(created_at__lte=self.as_of)

    @cached_property
    def _without_pass(self) -> set[int]:
        return {pk for pk in self.target_ids - self.passed if identities.for_phone(pk) not in self.exemptions}


def _identities_by_block(revision: Revision) -> dict[str, object]:
    from jobs.publishing.identity_sources import (
        IdentitySource,  # It builds the step classes, which would slow every command.
    )

    spec = revision.spec
    return {revision.ledger_names[block.name]: IdentitySource.for_block(spec, block) for block in spec.blocks}
