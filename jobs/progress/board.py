"""Work out who is done and who is missing, for one job in one period."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property
from typing import TYPE_CHECKING, Any

from django.db import models
from django.utils.translation import gettext_lazy as _

from core import clock
from core.phrases import Phrase, phrase
from dedup import corrections, identities
from dedup.models import Evidence, State
from devices.models import Device
from jobs.models import Exemption, Job, Revision, Run
from jobs.models.run import RunQuerySet, Status
from jobs.progress import clock_jumps
from jobs.progress.expected import ExpectedIdentities
from jobs.progress.missing_reasons import MissingReasons, describe_outcome
from jobs.publishing import stalls

if TYPE_CHECKING:
    from jobs.steps.blocks import Block


class ProgressStatus(models.TextChoices):
    """An identity's status on the board. Those that most need a person come first."""

    IN_DOUBT = "in_doubt", _("In doubt")
    MISSING = "missing", _("Missing")
    WORKING = "working", _("Working")
    DONE = "done", _("Done")
    EXCUSED = "excused", _("Excused")
    RETIRED = "retired", _("Retired")


OUTSTANDING = (ProgressStatus.IN_DOUBT, ProgressStatus.MISSING, ProgressStatus.WORKING)
# If an identity has entries under two kinds of period, the later state here speaks for it.
_STATUS_BY_STATE = {
    State.OPEN.value: ProgressStatus.MISSING,
    State.CLAIMED.value: ProgressStatus.WORKING,
    State.ACTING.value: ProgressStatus.WORKING,
    State.IN_DOUBT.value: ProgressStatus.IN_DOUBT,
    State.DONE.value: ProgressStatus.DONE,
}
_NOT_REACHED = phrase("No phone has come to this item yet.")
_DATED_AHEAD = phrase(
    "It is recorded for a later period, since the clock has jumped. It won't act until that is settled."
)
_WEIGHT = {state: weight for weight, state in enumerate(_STATUS_BY_STATE)}


@dataclass(slots=True)
class Line:
    block: str
    identity: str
    name: str
    status: ProgressStatus
    phone: str = ""
    when: datetime | None = None
    run_id: int | None = None
    why: Phrase = field(default_factory=Phrase)
    # The phones that have met it.
    seen_on: frozenset[int] = frozenset()
    # A doubt that a later run can settle by looking.
    verifiable: bool = False
    # From the roster's or the work list's row.
    display_name: str = ""
    # What "done" rests on. None if that was not recorded.
    evidence: Evidence | None = None
    exemption_id: int | None = None

    @property
    def version(self) -> str:
        """Identify what this line shows, so that its buttons do nothing once that has changed."""
        return str(self.exemption_id or corrections.version(self.status.value, self.run_id, self.when))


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
    def __init__(self, job: Job, moment: datetime | None = None) -> None:
        now = clock.now()
        self.job = job
        self.period = job.period(moment or now)
        self.is_current = self.period.holds(now)
        # A past period goes by the roster and the exemptions that it ended with.
        self._as_of = min(now, self.period.end - timedelta(microseconds=1)) if self.period.end else now
        then = None if self.is_current else job.revisions.filter(created_at__lte=self._as_of).order_by("number").last()
        self.revision = then or job.published
        self.spec = self.revision.spec
        self.expected = ExpectedIdentities(job, self.spec, None if self.is_current else self._as_of)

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
        lines = []
        for device in self.targets:
            run = self.last_runs.get(device.pk)
            why = self.held_back.get(device.pk) or (describe_outcome(run) if run else Phrase())
            exemption = self._exemptions.get(identities.for_phone(device.pk))
            passed = device.pk in self.passed
            lines.append(PhoneLine(device, run, passed, why, bool(exemption), exemption.pk if exemption else None))
        return lines

    @cached_property
    def held_back(self) -> dict[int, Phrase]:
        return MissingReasons(self).held_back

    @cached_property
    def warnings(self) -> list[Phrase]:
        """List what keeps the job as a whole from its work."""
        if not self.is_current:
            return []
        jumped = [clock_jumps.WARNING] if self.job.clock_jumped_at or self._dated_ahead else []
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
    def unconfirmed(self) -> list[Line]:
        """List the lines that are done only in that the phone took the tap."""
        return [line for line in self.lines if line.evidence == Evidence.SENT]

    @cached_property
    def lines(self) -> list[Line]:
        lines = [line for block in self.spec.blocks for line in self._block_lines(block)]
        if not self.spec.blocks:
            lines = [self._phone_line(device) for device in self.targets]
        exemptions, reasons = self._exemptions, MissingReasons(self)
        for line in lines:
            if line.status != ProgressStatus.MISSING:
                continue
            exemption = exemptions and (
                exemptions.get(line.identity) or exemptions.get(identities.first_part(line.identity))
            )
            if exemption:
                line.status = ProgressStatus.EXCUSED if exemption.until else ProgressStatus.RETIRED
                line.why = phrase("By %(person)s.", person=exemption.by)
                line.exemption_id = exemption.pk
            else:
                line.why = reasons.for_line(line)
        return lines

    @cached_property
    def counts(self) -> dict[str, int]:
        counts = Counter(line.status for line in self.lines)
        return {status.value: counts[status] for status in ProgressStatus}

    @cached_property
    def roster_is_done(self) -> bool:
        """Whether a roster or work lists name every identity, and all are done. Then no phone needs to be touched."""
        return bool(self._sizes) and all(self._sizes) and not self._too_few_done and not self.outstanding

    @cached_property
    def outstanding(self) -> list[Line]:
        return [line for line in self.lines if line.status in OUTSTANDING]

    @cached_property
    def phones_without_pass(self) -> list[PhoneLine]:
        return [phone for phone in self.phones if phone.device.pk in self._without_pass]

    @property
    def complete(self) -> bool:
        if self.roster_is_done or self._too_few_done:
            return self.roster_is_done
        return bool(self.target_ids and not self._without_pass and not self.outstanding)

    def phones_with_work(self) -> set[int]:
        """Return the phones on which another run could get somebody done."""
        if self.roster_is_done:
            return set()
        unexplored = self._without_pass
        phones = set(unexplored)
        for line in self.outstanding:
            if line.status == ProgressStatus.MISSING or line.verifiable:
                # Nobody has met it yet: it is on a phone that has not been through, or else it could turn up anywhere.
                phones |= line.seen_on or unexplored or self.target_ids
        return phones & self.target_ids

    def summary(self) -> dict[str, Any]:
        """List names by status. With several blocks, an identity has the status that most needs a person."""
        order = list(ProgressStatus)
        statuses: dict[str, Line] = {}
        for line in sorted(self.lines, key=lambda line: order.index(line.status)):
            statuses.setdefault(line.identity, line)
        lines = sorted(statuses.values(), key=lambda line: line.name)
        return {status.value: [line.name for line in lines if line.status == status] for status in ProgressStatus}

    @cached_property
    def _exemptions(self) -> dict[str, Exemption]:
        return {exemption.identity: exemption for exemption in self.job.exemptions.in_force(self._as_of)}

    @cached_property
    def _dated_ahead(self) -> set[tuple[str, str]]:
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
        if not any(self._sizes):
            return False
        pairs = any(block.has_items for block in self.spec.blocks)
        most_let_off = len(self._exemptions) * (sum(self._sizes) if pairs else len(self._sizes))
        done = self.job.ledger.counting_in(self.period).filter(state=State.DONE).count()
        return done + most_let_off < sum(self._sizes)

    @cached_property
    def last_runs(self) -> dict[int, Run]:
        runs = self.runs.latest_by_device()
        return runs | {run.device_id: run for run in self.job.runs.unfinished()} if self.is_current else runs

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

    def _block_lines(self, block: "Block") -> Iterator[Line]:
        ledger_name = self.revision.ledger_names[block.name]
        seen_on = self._seen_identities(block, ledger_name)
        columns = ("identity", "state", "device_name", "acted_at", "run_id", "note", "evidence")
        found = self.job.ledger.filter(block=ledger_name).counting_in(self.period).values_list(*columns, named=True)
        entries = {entry.identity: entry for entry in sorted(found, key=lambda entry: _WEIGHT[entry.state])}
        acted = {identity for identity, entry in entries.items() if entry.state != State.OPEN}
        phones_of = self._phones_by_account(block, seen_on)
        for identity in sorted(self.expected.identities(block, set(seen_on), acted) | acted):
            line = Line(block.name, identity, self._name_of(identity), ProgressStatus.MISSING)
            phones = seen_on.get(identity) or (phones_of and phones_of.get(identities.first_part(identity)))
            if listed := self.expected.listed(block, identity) if block.identity_parts else None:
                line.display_name = listed.name
                phones = phones or ({listed.device_id} if listed.device_id else None)
            line.seen_on = frozenset(phones) if phones else line.seen_on
            if not phones and 0 in self.spec.work_lists_by_block[block.name]:
                line.why = _NOT_REACHED
            if entry := entries.get(identity):
                line.status, line.why = _STATUS_BY_STATE[entry.state], entry.note
                line.phone, line.when, line.run_id = entry.device_name, entry.acted_at, entry.run_id
                line.verifiable = bool(entry.state == State.IN_DOUBT and block.verify and line.seen_on)
                line.evidence = Evidence(entry.evidence) if entry.evidence else None
            if line.status == ProgressStatus.MISSING and (ledger_name, identity) in self._dated_ahead:
                line.why = _DATED_AHEAD
            yield line

    def _seen_identities(self, block: "Block", ledger_name: str) -> dict[str, set[int]]:
        if not block.identity_parts:
            return {identities.for_phone(pk): {pk} for pk in self.target_ids}
        seen_on = defaultdict(set)
        seen_identities = self.job.seen_identities.filter(block=ledger_name)
        seen_identities = seen_identities if self.is_current else seen_identities.filter(first_seen_at__lte=self._as_of)
        for identity, device_id in seen_identities.values_list("identity", "device"):
            seen_on[identity].add(device_id)
        return seen_on

    def _phones_by_account(self, block: "Block", seen_on: dict[str, set[int]]) -> dict[str, set[int]]:
        """Map accounts to the phones that have shown them, for pairs that no phone has come to yet."""
        phones: dict[str, set[int]] = defaultdict(set)
        if block.has_items and self.spec.work_lists_by_block[block.name]:
            for identity, device_ids in seen_on.items():
                phones[identities.first_part(identity)] |= device_ids
        return phones

    def _name_of(self, identity: str) -> str:
        if (device_id := identities.parse_device_id(identity)) is None:
            return identity
        return str(identities.describe(identity, self.device_names.get(device_id, identity)))

    def _phone_line(self, device: Device) -> Line:
        run = self.last_runs.get(device.pk)
        line = Line(
            "", identities.for_phone(device.pk), str(device), ProgressStatus.MISSING, seen_on=frozenset([device.pk])
        )
        if device.pk in self.passed:
            line.status = ProgressStatus.DONE
        elif run and run.status == Status.RUNNING:
            line.status = ProgressStatus.WORKING
        if run:
            line.phone, line.when, line.run_id = str(device), run.finished_at, run.pk
        return line

    def _targets(self) -> models.QuerySet[Device]:
        return self.job.targets() if self.is_current else self.job.targets().filter(created_at__lte=self._as_of)

    @cached_property
    def _without_pass(self) -> set[int]:
        return {pk for pk in self.target_ids - self.passed if identities.for_phone(pk) not in self._exemptions}


def _identities_by_block(revision: Revision) -> dict[str, object]:
    from jobs.publishing.identity_sources import (
        IdentitySource,  # It builds the step classes, which would slow every command.
    )

    spec = revision.spec
    return {revision.ledger_names[block.name]: IdentitySource.for_block(spec, block) for block in spec.blocks}
