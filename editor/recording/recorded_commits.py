"""Entering what was really done while a job was built in its ledger, so that its first run does not repeat it.

It goes by the recorded moves and screens, and not by what anybody says: a commit step that was tapped unmarked, or
in a dead end, has happened all the same.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from django.db import transaction

from core import clock, placeholders
from core.phrases import phrase
from dedup import identities
from dedup.claims import Claim, Holder, Scope
from dedup.models import MAY_HAVE_ACTED, Evidence, LedgerEntry, State
from dedup.periods import Period, period_at
from devices.screen.selectors import Selector
from editor.recording import recorded_steps
from jobs.models.move import BaseMove, Outcome
from jobs.spec import variables
from jobs.spec.errors import SpecError
from jobs.spec.job import JobSpec
from jobs.steps.actions import Call
from jobs.steps.base import walk
from jobs.steps.blocks import Block, IdentityPart, as_block
from jobs.steps.elements import ReadEl
from jobs.steps.gestures import Touch


@dataclass(frozen=True)
class RecordedCommit:
    """A block's commit step that was sent. `identity` is None if the screens don't say for whom."""

    block: Block
    identity: str | None
    certain: bool
    at: datetime
    holder: Holder
    move: BaseMove | None = None


class Unidentified(SpecError):
    """Somebody has acted, and the ledger can't be told who."""


def unidentified(deed: RecordedCommit) -> SpecError:
    reason = phrase(
        "“%(step)s” was already performed on %(phone)s, but its screens don't show this block's identity, so that "
        "account could act again. Read the identity from the screen, or check it there with a wait_el.",
        step=f"{deed.block.commit_step.type_name} {deed.block.commit_step.subject()}",
        phone=deed.holder.device_name,
    )
    return Unidentified(reason, ("steps",))


def entered(job_key: str, name: str, block: Block) -> list[RecordedCommit]:
    """What the ledger holds under a draft's key and block name, as deeds of the block that has taken their place."""
    entries = LedgerEntry.objects.filter(job_key=job_key, block=name, state__in=MAY_HAVE_ACTED)
    return [
        RecordedCommit(
            block,
            entry.identity,
            entry.state == State.DONE,
            entry.counts_at,
            Holder(entry.run_id or 0, entry.job_name, entry.device_id, entry.device_name),
        )
        for entry in entries
    ]


def period_of(spec: JobSpec) -> Period:
    return period_at(clock.now(), clock.zone(), spec.dedup.reset, spec.dedup.hours)


@transaction.atomic
def enter(done: list[RecordedCommit], spec: JobSpec, job_key: str, names: Mapping[str, str] | None = None) -> None:
    """`names` are the ledger's names of a saved job's blocks. What was done in an earlier period is due again."""
    period = period_of(spec)
    for deed in sorted(done, key=lambda deed: not deed.certain):
        if deed.identity is None or deed.at < period.start:
            continue
        scope = Scope(job_key, names[deed.block.name] if names else deed.block.name, deed.identity, period)
        # A person who has since made it due again is not overruled.
        if LedgerEntry.objects.filter(scope_key=scope.key, run_id=deed.holder.run_id).exists():
            continue
        claim = Claim(scope, Holder(deed.holder.run_id, spec.name, deed.holder.device_id, deed.holder.device_name))
        if claim.take() is None and claim.begin_acting():
            if deed.certain:
                claim.finish(Evidence.CONFIRMED if deed.block.verify else Evidence.SENT)
            else:
                claim.abandon(phrase("It was sent while the job was being built, and was not seen to take effect."))


def of(
    sent: Sequence[BaseMove], spec: JobSpec, *, with_own_ledger: bool = False, among: Sequence[BaseMove] | None = None
) -> Iterator[RecordedCommit]:
    """`sent` is in the order in which the moves were made. One with a block of its own has been entered already.

    With `among`, the other moves only say whose screen it was.
    """
    for block in spec.blocks:
        found = [
            move for move in (sent if among is None else among) if recorded_steps.performed(move, block.commit_step)
        ]
        found = [move for move in found if with_own_ledger or not _had_ledger(move)]
        # A key or a swipe is the same on every screen, so there a mark is the best that there is.
        if not isinstance(block.commit_step, Touch):
            found = [move for move in found if move.commit] or found
        for move in found:
            own = [each for each in sent if each.device_id == move.device_id]
            earlier, later = own[: own.index(move) + 1][::-1], own[own.index(move) + 1 :]
            holder = Holder(move.run_id, spec.name, move.device_id, str(move.device))
            certain = move.outcome == Outcome.DONE if block.verify is None else _verified(block, move, later)
            yield RecordedCommit(block, _identity(spec, block, earlier), certain, move.at, holder, move)


def _had_ledger(move: BaseMove) -> bool:
    return any(as_block(place.step) for place in walk(recorded_steps.step_of(move).branches()))


def _verified(block: Block, move: BaseMove, later: list[BaseMove]) -> bool:
    assert block.verify
    rest = list(walk({"steps": block.guarded}))[::-1]
    following = next(count for count, place in enumerate(rest) if place.step is block.commit_step)
    screens = [move.after, *(each.before for each in later[:1]), *(each.after for each in later[:following])]
    return any(next(recorded_steps.matches(screen, block.verify), None) for screen in screens)


def _identity(spec: JobSpec, block: Block, earlier: list[BaseMove]) -> str | None:
    """`earlier` begins with the commit's move, and goes back in time."""
    if not block.identity_parts:
        return identities.for_phone(earlier[0].device_id)
    try:
        return identities.normalise(*(_part(spec, part, earlier) for part in block.identity_parts))
    except (LookupError, identities.Unreadable):
        return None


def _part(spec: JobSpec, part: IdentityPart | ReadEl, earlier: list[BaseMove]) -> str:
    if isinstance(part, IdentityPart) and part.value is not None:
        return placeholders.fill(part.value, lambda name: _variable(spec, name, earlier))
    # An action may have switched the account before it acted, so its own end is the better witness.
    screens = [earlier[0].after] if isinstance(recorded_steps.step_of(earlier[0]), Call) else []
    for screen in (*screens, *(move.before for move in earlier)):
        if text := recorded_steps.text_on(screen, part.to_data()):
            return text
    raise LookupError


def _variable(spec: JobSpec, name: str, earlier: list[BaseMove]) -> str:
    device, steps = earlier[0].device, [place.step for place in spec.nodes]
    if name.startswith(variables.PHONE):
        own = {"name": device, "model": device.model}
        return str((device.values | own)[name.removeprefix(variables.PHONE)])
    for step in steps:
        if isinstance(step, ReadEl) and step.variable == name and not step.number:
            return _part(spec, step, earlier)
    selectors = [step for step in steps if isinstance(step, Selector) and name in step.uses() and not as_block(step)]
    for move in earlier:
        step, finger = recorded_steps.step_of(move), recorded_steps.touched(move)
        if isinstance(step, Call) and name in step.arguments:
            return step.arguments[name]
        for selector in selectors:
            found = [
                (each, values[name]) for each, values in recorded_steps.matches(move.before, selector) if name in values
            ]
            tapped = [value for each, value in found if finger and each.bounds.contains(*finger.center)]
            # Of the rows of a list, only the one that was tapped says anything.
            if len(chosen := set(tapped or ([] if isinstance(selector, Touch) else [v for _, v in found]))) == 1:
                return chosen.pop()
    return spec.parameters[name]
