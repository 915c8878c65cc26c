"""Match a new revision's blocks to the job's earlier ones, so that renaming a block repeats nothing."""

import operator
from typing import NamedTuple

from core import clock
from core.phrases import phrase
from dedup.models import MAY_HAVE_ACTED
from jobs.models import Job, Revision
from jobs.spec.errors import InvalidJob, SpecError
from jobs.spec.job import JobSpec
from jobs.steps.base import Step
from jobs.steps.blocks import Block


class EarlierBlock(NamedTuple):
    block: Block
    spec: JobSpec


class LedgerNames:
    def __init__(self, job: Job, spec: JobSpec, restoring: Revision | None = None) -> None:
        self.warnings: list[SpecError] = []
        self._used = _names_in_use(job, spec)
        self.earlier = _earlier_blocks(job)
        self.in_use = {name: earlier for name, earlier in self.earlier.items() if name in self._used}
        self._ever = {name: earlier.block for name, earlier in self.earlier.items()}
        # A block that is gone, and that nobody is done in, must not draw a new one away from a block that somebody is.
        current = set(job.revision.ledger_names.values()) if job.revision else set()
        self._earlier = {name: block for name, block in self._ever.items() if name in current | self._used}
        # A name may have passed to another block since, so a roll-back goes by what its own revision called each.
        self._known_as = restoring.ledger_names if restoring else {b.name: name for name, b in self._ever.items()}
        self.by_block = {
            block.name: name for block in spec.blocks if (name := self._known_as.get(block.name)) in self._earlier
        }
        if not restoring:
            self._follow_commit_steps(spec)

        for same in (operator.eq, same_action):
            for block in self._unmatched(spec):
                alike = [name for name in self._vanished() if same(self._earlier[name].commit_step, block.commit_step)]
                if len(alike) == 1:
                    self.by_block[block.name] = alike[0]
        self._match_the_rest(spec)

    def _follow_commit_steps(self, spec: JobSpec) -> None:
        """Match blocks by commit step.

        When a name passes to another block in one save, whoever is done stays with the action.
        """
        for name in self._used & self._earlier.keys():
            action = self._earlier[name].commit_step
            heirs = [block.name for block in spec.blocks if block.commit_step == action]
            if len(heirs) == 1 == sum(block.commit_step == action for block in self._earlier.values()):
                self.by_block = {block: known for block, known in self.by_block.items() if known != name}
                self.by_block[heirs[0]] = name

    def _match_the_rest(self, spec: JobSpec) -> None:
        unmatched = self._unmatched(spec)
        at_stake = sorted(self._used & set(self._vanished())) if unmatched else []
        if len(at_stake) == len(unmatched) == 1:
            self.by_block[unmatched[0].name] = at_stake[0]
            reason = phrase(
                "The block “%(new)s” takes the place of “%(old)s”: whoever is done there stays done.",
                new=unmatched[0].name,
                old=self._earlier[at_stake[0]].name,
            )
            self.warnings.append(SpecError(reason))
        elif at_stake:
            reason = phrase(
                "Several blocks changed at once, so it is unclear who is done in which. Rename a block in one save, "
                "and change its commit step or add others in the next."
            )
            raise InvalidJob(SpecError(reason, ("steps",)))
        for block in self._unmatched(spec):
            if block.name in self._known_as and self._known_as[block.name] not in self.by_block.values():
                self.by_block[block.name] = self._known_as[block.name]
                continue
            name = block.name
            while name in self._ever or name in self.by_block.values():
                name += "+"
            self.by_block[block.name] = name

    def _unmatched(self, spec: JobSpec) -> list[Block]:
        return [block for block in spec.blocks if block.name not in self.by_block]

    def _vanished(self) -> list[str]:
        return [name for name in self._earlier if name not in self.by_block.values()]


def same_action(one: Step, other: Step) -> bool:
    """Compare what two steps do, whatever their labels, timeouts and commit marks."""
    return (one.type_name, one.subject()) == (other.type_name, other.subject())


def blocks_in_use(job: Job) -> dict[str, EarlierBlock]:
    """Find the blocks in which somebody has acted in this period, or may be about to, by their ledger names."""
    used = _names_in_use(job)
    return {name: earlier for name, earlier in _earlier_blocks(job).items() if name in used} if used else {}


def _names_in_use(job: Job, spec: JobSpec | None = None) -> set[str]:
    """Find the blocks that somebody is done in now, or will be once the job has the longer periods of `spec`."""
    now, entries = clock.now(), job.current_entries()
    for rule in set(map(spec.rule_of, spec.blocks)) - {job.rule, *map(job.rule_of, job.block_rules)} if spec else ():
        entries |= job.ledger.counting_in(rule.period(now, clock.zone()).window(now))
    entries = entries.filter(state__in=MAY_HAVE_ACTED)
    running = job.runs.filter(status="running").values_list("revision__ledger_names", flat=True)
    return set(entries.values_list("block", flat=True).distinct()).union(*(names.values() for names in running))


def _earlier_blocks(job: Job) -> dict[str, EarlierBlock]:
    """Map each ledger name that the job has ever had to its block as it last was. The most recent come last."""
    last_seen: dict[str, tuple[int, str]] = {}
    for pk, ledger_names in job.revisions.order_by("number").values_list("pk", "ledger_names"):
        last_seen |= {ledger_name: (pk, name) for name, ledger_name in ledger_names.items()}
    revisions = job.revisions.in_bulk({pk for pk, _name in last_seen.values()})
    return {
        ledger_name: EarlierBlock(block, revisions[pk].spec)
        for ledger_name, (pk, name) in sorted(last_seen.items(), key=lambda item: item[1])
        for block in revisions[pk].spec.blocks
        if block.name == name
    }
