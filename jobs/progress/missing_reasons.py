"""Explain why an account on the board is missing, and what keeps its phone from it."""

from collections import defaultdict
from datetime import datetime
from typing import TYPE_CHECKING

from django.utils.functional import cached_property

from backup import maintenance
from core import clock
from core.phrases import Phrase, joined, phrase, verbatim
from dedup import identities
from devices.models import Device, Lease
from devices.models.device import FAILING
from devices.models.device import State as DeviceState
from devices.models.host import heard_hosts, not_running
from jobs.models import Run
from jobs.models.run import Status
from jobs.progress.rows import Cell
from jobs.scheduling import pacing

if TYPE_CHECKING:
    from jobs.progress.board import Board

_NOT_SHOWN = phrase("No phone has shown this account yet.")


class MissingReasons:
    def __init__(self, board: "Board") -> None:
        self._board = board

    def for_cell(self, cell: Cell) -> Phrase:
        """Give the cell's own reason, then what has happened since, then what its phone is waiting for."""
        own = joined([cell.why, self._what_happened_since(cell)]) if cell.why else self._why_missing(cell)
        return joined([own, self._what_holds_back(cell)])

    @cached_property
    def not_started(self) -> Phrase:
        """Say why a job that follows another has not started. It is empty for any other job."""
        return self._board.timetable.why_not_started() if self._board.is_current else Phrase()

    @cached_property
    def held_back(self) -> dict[int, Phrase]:
        """Map phones to the reason why their unfinished run does not get on."""
        unfinished = {pk: run for pk, run in self._board.last_runs.items() if run.unfinished}
        if not (unfinished and self._board.is_current):
            return {}
        now = clock.now()
        paced = pacing.capacity(self._board.job, now).why_none
        leases = {lease.device_id: lease.purpose for lease in Lease.objects.all()}
        hosts, hold = set(heard_hosts()), maintenance.current_hold()
        reasons = {}
        for device in (device for device in self._board.targets if device.pk in unfinished):
            not_before = unfinished[device.pk].not_before
            if hold:
                reasons[device.pk] = hold.reason
            elif not hosts:
                reasons[device.pk] = phrase("No worker is running. Start “autocontrol serve”.")
            elif device.host and device.host not in hosts:
                reasons[device.pk] = not_running(device.host)
            elif unfinished[device.pk].status != Status.QUEUED:
                continue
            elif reservation := device.reservation:
                reasons[device.pk] = phrase("%(phone)s: %(reason)s", phone=device, reason=reservation)
            elif not_before > now:
                time = f"{not_before.astimezone(clock.zone()):%H:%M:%S}"
                reasons[device.pk] = phrase("%(phone)s tries again at %(time)s.", phone=device, time=time)
            elif paced:
                reasons[device.pk] = paced
            elif device.pk in leases:
                reasons[device.pk] = phrase("%(phone)s is busy: %(purpose)s.", phone=device, purpose=leases[device.pk])
            if not device.host or device.host in hosts:
                reasons[device.pk] = joined(
                    [self._unreachable.get(device.pk, Phrase()), reasons.get(device.pk, Phrase())]
                )
        return {pk: reason for pk, reason in reasons.items() if reason}

    def _why_missing(self, cell: Cell) -> Phrase:
        if not (seen_on := cell.seen_on or self._seen_in_any_block.get(cell.identity)):
            return self.not_started if self.not_started and not self._board.last_runs else _NOT_SHOWN
        device_id = max(seen_on, key=lambda pk: (pk in self._board.target_ids, pk in self._board.last_runs, pk))
        phone, run = self._board.device_names[device_id], self._board.last_runs.get(device_id)
        cell.phone, cell.run_id = phone, run.pk if run else None
        if device_id not in self._board.target_ids:
            return phrase("%(phone)s is disabled, or is no longer a target of the job.", phone=phone)
        if run is None:
            return self.not_started or phrase("%(phone)s has not run in this period.", phone=phone)
        if run.unfinished:
            return Phrase() if self._what_holds_back(cell) else phrase("Waiting for %(phone)s.", phone=phone)
        if run.finished_pass and self._board.spec.blocks:
            if cell.when or not _ended_after(run, cell.period_start):
                return phrase("It has come due again since %(phone)s last ran.", phone=phone)
            return phrase("%(phone)s finished without meeting it. Is it still signed in there?", phone=phone)
        reason = describe_outcome(run) or verbatim(run.get_status_display())
        if run.failed_step in self._steps_in_loops and cell.identity != identities.for_phone(device_id):
            return joined([phrase("The run on %(phone)s ended before it came to this account.", phone=phone), reason])
        return reason

    def _what_happened_since(self, cell: Cell) -> Phrase:
        """Explain a later run that did not get as far as the cell's own reason."""
        runs = (run for pk in cell.seen_on if (run := self._board.last_runs.get(pk)))
        # A trial in the editor has no run number to compare.
        later = (run for run in runs if (run.pk > cell.run_id if cell.run_id else _ended_after(run, cell.tried_at)))
        ended_early = (run for run in later if not (run.unfinished or run.finished_pass))
        news = (run.reason for run in ended_early if run.reason and str(run.reason) not in str(cell.why))
        return next((phrase("Since then: %(reason)s", reason=reason) for reason in news), Phrase())

    def _what_holds_back(self, cell: Cell) -> Phrase:
        """Say what blocks the cell's phone. An account that no phone has met may be on any that has not finished."""
        held = self._obstacles
        return next((held[pk] for pk in cell.seen_on if pk in held), Phrase()) if cell.seen_on else self._any_obstacle

    @cached_property
    def _seen_in_any_block(self) -> dict[str, set[int]]:
        """Map identities to phones, for a block that no run has reached though an earlier one met the account."""
        phones = defaultdict(set)
        if len(self._board.spec.blocks) > 1:
            for identity, device_id in self._board.job.seen_identities.values_list("identity", "device"):
                phones[identity].add(device_id)
        return phones

    @cached_property
    def _obstacles(self) -> dict[int, Phrase]:
        said_so = {pk for pk, run in self._board.last_runs.items() if run.reached_phone is False}
        return {pk: why for pk, why in self._unreachable.items() if pk not in said_so} | self.held_back

    @cached_property
    def _any_obstacle(self) -> Phrase:
        held = self._unreachable | self.held_back
        return next((why for pk, why in held.items() if pk not in self._board.passed), Phrase())

    @cached_property
    def _unreachable(self) -> dict[int, Phrase]:
        failing = self._board.job.targets().filter(state__in=FAILING) if self._board.is_current else ()
        return {device.pk: _why_unreachable(device) for device in failing}

    @cached_property
    def _steps_in_loops(self) -> set[str]:
        """The paths of steps inside loops. A failure at one was about one account, and is no reason for the others."""
        return {node.path for node in self._board.spec.nodes if any(outer.step.repeats for outer in node.ancestors())}


def describe_outcome(run: Run) -> Phrase:
    return joined([run.reason, run.unseen if str(run.unseen) not in str(run.reason) else Phrase()])


def _ended_after(run: Run, moment: datetime | None) -> bool:
    return bool(moment and run.finished_at and run.finished_at > moment)


def _why_unreachable(device: Device) -> Phrase:
    if device.state == DeviceState.OFFLINE:
        return phrase("%(phone)s is offline.", phone=device)
    return joined([phrase("%(phone)s can't be used.", phone=device), device.state_reason])
