"""Decide which recorded steps count as a job's commit step, and enter them in its ledger, so that no run repeats them.

This is the one rule, for the editor and the assistant alike. It goes by the recorded steps and screens, and not by
what anybody says: a commit step that was tapped unmarked, or in a dead end, has happened all the same.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from django.db import transaction

from core import clock, placeholders
from core.phrases import phrase
from dedup import identities
from dedup.claims import Claim, Holder, Scope
from dedup.models import MAY_HAVE_ACTED, Evidence, LedgerEntry, State
from devices.screen.selectors import Selector
from editor.models import RecordedStep, StepOutcome
from editor.recording import recorded_steps
from jobs.models import Job
from jobs.spec import variables
from jobs.spec.errors import SpecError
from jobs.spec.job import JobSpec
from jobs.steps.base import walk
from jobs.steps.blocks import Block, IdentityPart, as_block
from jobs.steps.call import Call
from jobs.steps.elements import ReadEl
from jobs.steps.gestures import Touch
from jobs.steps.targets import Reading
from jobs.steps.visits import ForEachAccount


@dataclass(frozen=True)
class RecordedCommit:
    """A block's commit step that was sent. `identity` is None if the screens don't say for whom."""

    block: Block
    identity: str | None
    certain: bool
    at: datetime
    holder: Holder
    recorded: RecordedStep | None = None


class Unidentified(SpecError):
    """A warning that somebody has acted, and the ledger can't be told who."""


def unidentified(commits: list[RecordedCommit]) -> list[SpecError]:
    return [_unidentified(commit) for commit in commits if not commit.identity]


def _unidentified(commit: RecordedCommit) -> SpecError:
    reason = phrase(
        "“%(step)s” was already performed on %(phone)s, but its screens don't show this block's identity, so that "
        "account could act again. Read the identity from the screen, or check it there with a wait_el.",
        step=f"{commit.block.commit_step.type_name} {commit.block.commit_step.subject()}",
        phone=commit.holder.device_name,
    )
    return Unidentified(reason, ("steps",))


def entered(job_key: str, name: str, block: Block) -> list[RecordedCommit]:
    """Read the ledger's entries under a draft's key and block name, as commits of the block that replaces it."""
    entries = LedgerEntry.objects.filter(job_key=job_key, block=name, state__in=MAY_HAVE_ACTED)
    return [
        RecordedCommit(
            block,
            entry.identity,
            entry.state == State.DONE,
            entry.counts_at,
            Holder(entry.run_id, entry.job_name, entry.device_id, entry.device_name, entry.trial_id or 0),
        )
        for entry in entries
    ]


def counting_since(spec: JobSpec) -> datetime:
    """Return the earliest moment whose commit still counts in one of the job's blocks."""
    now = clock.now()
    rules = map(spec.rule_of, spec.blocks)
    return min((rule.period(now, clock.zone()).window(now).start for rule in rules), default=now)


@transaction.atomic
def enter(done: list[RecordedCommit], spec: JobSpec, job_key: str, names: Mapping[str, str] | None = None) -> None:
    """Write the commits that still count to the ledger. `names` are the ledger's names of a saved job's blocks."""
    met: Counter[Claim] = Counter()
    for commit in sorted(done, key=lambda commit: not commit.certain):
        period = spec.rule_of(commit.block).period(now := clock.now(), clock.zone())
        if commit.identity is None or commit.at < period.window(now).start:
            continue
        scope = Scope(job_key, names[commit.block.name] if names else commit.block.name, commit.identity, period)
        claim = Claim(scope, replace(commit.holder, job_name=spec.name))
        met[claim] += 1
        # It is entered once, and a person who has since made it due again is not overruled.
        if claim.entries_of_holder() >= met[claim]:
            continue
        if (claim := claim.at_next_turn()).record_as_sent():
            if commit.certain:
                claim.finish(Evidence.CONFIRMED if _sign_was_absent(commit) else Evidence.SENT)
            else:
                claim.abandon(phrase("It was sent while the job was being built, and was not seen to take effect."))


def _sign_was_absent(commit: RecordedCommit) -> bool:
    """Tell whether `verify` could appear. One that is left from the tap before proves nothing."""
    verify, recorded = commit.block.verify, commit.recorded
    return bool(verify and not (recorded and next(recorded_steps.matches(recorded.before, verify), None)))


def enter_for_job(commits: list[RecordedCommit], job: Job) -> list[SpecError]:
    """Enter commits in a saved job's ledger. Returns a warning for each whose account the screens don't show."""
    enter(commits, job.spec, job.key, job.published.ledger_names)
    return unidentified(commits)


def find(
    sent: Sequence[RecordedStep],
    spec: JobSpec,
    *,
    for_this_job: bool = True,
    among: Sequence[RecordedStep] | None = None,
) -> Iterator[RecordedCommit]:
    """Find the steps in `sent`, which is in order of time, that performed a commit step of `spec`.

    With `among`, the other steps only say whose screen it was. Steps that were not recorded `for_this_job` count if
    they were in its app and plainly meant, and only `verify` makes them certain: one button may serve many purposes.
    """
    for block in spec.blocks:
        found = [
            each for each in (sent if among is None else among) if recorded_steps.performed(each, block.commit_step)
        ]
        # A step with a block of its own went through this job's ledger as it was sent.
        found = [each for each in found if not (for_this_job and _had_ledger(each))]
        # A key or a swipe is the same on every screen, so there only a mark shows that the action was meant.
        meant = [each for each in found if each.commit or isinstance(block.commit_step, Touch)]
        counted = meant or found if for_this_job else [each for each in meant if recorded_steps.is_in_app(each, spec)]
        for recorded in counted:
            own = [each for each in sent if each.device_id == recorded.device_id]
            earlier, later = own[: own.index(recorded) + 1][::-1], own[own.index(recorded) + 1 :]
            if block.verify:
                certain = _verified(block, recorded, later)
            else:
                certain = for_this_job and recorded in meant and recorded.outcome == StepOutcome.DONE
            holder = Holder(None, spec.name, recorded.device_id, str(recorded.device), recorded.trial_id)
            yield RecordedCommit(block, _identity(spec, block, earlier), certain, recorded.at, holder, recorded)


def _had_ledger(recorded: RecordedStep) -> bool:
    return any(as_block(node.step) for node in walk(recorded_steps.parse_step(recorded).branches()))


def _verified(block: Block, recorded: RecordedStep, later: list[RecordedStep]) -> bool:
    assert block.verify
    rest = list(walk({"steps": block.guarded}))[::-1]
    following = next(count for count, node in enumerate(rest) if node.step is block.commit_step)
    screens = [recorded.after, *(each.before for each in later[:1]), *(each.after for each in later[:following])]
    return any(next(recorded_steps.matches(screen, block.verify), None) for screen in screens)


def _identity(spec: JobSpec, block: Block, earlier: list[RecordedStep]) -> str | None:
    """Read the identity from the screens. `earlier` begins with the commit step, and goes back in time."""
    if not block.identity_parts:
        return identities.for_phone(earlier[0].device_id)
    try:
        return identities.normalise(*(_part(spec, part, earlier) for part in block.identity_parts))
    except (LookupError, identities.Unreadable):
        return None


def _part(spec: JobSpec, part: Reading, earlier: list[RecordedStep]) -> str:
    if isinstance(part, IdentityPart) and part.value is not None:
        return placeholders.fill(part.value, lambda name: _variable(spec, name, earlier))
    # An action may have switched the account before it acted, so its own end is the better witness.
    screens = [earlier[0].after] if isinstance(recorded_steps.parse_step(earlier[0]), Call) else []
    for screen in (*screens, *(recorded.before for recorded in earlier)):
        if text := recorded_steps.text_on(screen, part.to_data()):
            return text
    raise LookupError


def _variable(spec: JobSpec, name: str, earlier: list[RecordedStep]) -> str:
    device, steps = earlier[0].device, [node.step for node in spec.nodes]
    if name.startswith(variables.PHONE):
        own = {"name": device, "model": device.model}
        return str((device.values | own)[name.removeprefix(variables.PHONE)])
    for step in steps:
        if isinstance(step, ReadEl) and step.variable == name and not step.number:
            return _part(spec, step, earlier)
        if isinstance(step, ForEachAccount) and step.variable == name:
            return _part(spec, step.current, earlier)
    selectors = [step for step in steps if isinstance(step, Selector) and name in step.uses() and not as_block(step)]
    for recorded in earlier:
        step, finger = recorded_steps.parse_step(recorded), recorded_steps.touched(recorded)
        if isinstance(step, Call) and name in step.arguments:
            return step.arguments[name]
        for selector in selectors:
            found = [
                (each, values[name])
                for each, values in recorded_steps.matches(recorded.before, selector)
                if name in values
            ]
            tapped = [value for each, value in found if finger and each.bounds.contains(*finger.center)]
            # Of the rows of a list, only the one that was tapped says anything.
            if len(chosen := set(tapped or ([] if isinstance(selector, Touch) else [v for _, v in found]))) == 1:
                return chosen.pop()
    return spec.parameters[name]
