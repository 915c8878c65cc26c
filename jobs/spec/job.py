"""Define the schema of a job, as its file, the database and the API hold it."""

from functools import cached_property
from typing import Annotated, Any, ClassVar, Self

from pydantic import Field, model_validator

from core.phrases import Phrase, phrase
from dedup.periods import Rule
from jobs.spec.dedup import Dedup
from jobs.spec.errors import Invalid
from jobs.spec.pacing import Pacing
from jobs.spec.roster import Roster
from jobs.spec.schedule import Schedule
from jobs.spec.types import Name, OneOrMore, Seconds, SpecModel, Text, VariableName
from jobs.steps.apps import OpenApp, OpenLink
from jobs.steps.base import ActingStep, Step, StepNode, Steps, walk
from jobs.steps.blocks import Block, Once, as_block
from jobs.steps.elements import ReadEl
from jobs.steps.gestures import PressKey
from jobs.steps.lists import lists_in_identity
from jobs.steps.targets import Reading
from jobs.steps.watchers import WatcherRule


class Target(SpecModel):
    all: bool = False
    groups: OneOrMore[Name] = []
    devices: OneOrMore[Annotated[str, Field(max_length=200)]] = []

    @classmethod
    def expand_shorthand(cls, value: Any) -> Any:
        return {"all": True} if value == "all" else value

    @model_validator(mode="after")
    def _says_which(self) -> Self:
        if self.all == bool(self.groups or self.devices):
            raise Invalid(phrase("Give either “all: true”, or groups and devices."))
        return self


class Retry(SpecModel):
    max_attempts: int = Field(default=1, ge=1, le=100)
    delay: Seconds = 60


class JobSpec(SpecModel):
    branch_keys: ClassVar[tuple[str, ...]] = ("steps", "on_failure", "finally")

    name: Name
    key: Name | None = None
    description: Text = ""
    target: Target = Target(all=True)
    schedule: Schedule = Schedule()
    retry: Retry = Retry()
    timeout: Annotated[Seconds, Field(gt=0)] | None = None
    min_battery: int | None = Field(default=None, ge=1, le=100)
    dedup: Dedup = Dedup()
    repeatable: bool = False
    pacing: Pacing = Pacing()
    parameters: dict[VariableName, Text] = Field({}, max_length=200)
    # The name of a shared account list.
    accounts: Name | None = None
    # Once saved, it is `{stored: true}`: the rows are in the job's own `AccountList`.
    roster: Roster | None = None
    watchers: list[WatcherRule] = Field([], max_length=50)
    steps: Steps = Field(min_length=1)
    on_failure: Steps = []
    finally_steps: Steps = Field([], alias="finally")

    @classmethod
    def expand_shorthand(cls, value: Any) -> Any:
        # Any other bare key counts as left out. Here that would let every account act.
        if isinstance(value, dict) and value.get("roster", "") is None:
            error = Invalid(phrase("The roster lists nobody. List who may act, or take the line out to let anyone."))
            error.below = ("roster",)
            raise error
        if isinstance(value, dict) and "accounts" in value and (value["accounts"] is None or "roster" in value):
            error = Invalid(phrase("Give “accounts” the name of an account list, and use no “roster” beside it."))
            error.below = ("accounts",)
            raise error
        return super().expand_shorthand(value)

    def branches(self) -> dict[str, list[Step]]:
        return dict(zip(self.branch_keys, (self.steps, self.on_failure, self.finally_steps), strict=True))

    @cached_property
    def nodes(self) -> list[StepNode]:
        return list(walk(self.branches()))

    @cached_property
    def blocks(self) -> list[Block]:
        return [block for node in self.nodes if (block := as_block(node.step))]

    def rule_of(self, block: Block) -> Rule:
        """Work out how often an identity acts in a block. Runs go by the saved job's: see `Job.rule_of`."""
        own, times = (block.dedup, block.times) if isinstance(block, Once) else (None, 1)
        return self.dedup.for_block(own, times)

    def sources_of(self, names: set[str]) -> set[str]:
        """Return these variables, and all those that the steps which set them use, however indirectly."""
        found: set[str] = set()
        while names - found:
            found |= names
            names = {name for node in self.nodes if node.step.defines() & found for name in node.step.uses()}
        return found

    @cached_property
    def asks(self) -> bool:
        """Whether a step may hand the phone to a person."""
        return any(node.step.type_name == "ask" for node in self.nodes)

    @property
    def apps(self) -> set[str]:
        """The packages that the job opens."""
        opening = (node.step for node in self.nodes if isinstance(node.step, OpenApp | OpenLink))
        return {step.package for step in opening if step.package}

    @cached_property
    def unguarded_actions(self) -> list[StepNode]:
        """List the steps that may act again on every run, in a job that has no block and is not `repeatable`."""
        if self.blocks or self.repeatable:
            return []
        return [
            node
            for node in self.nodes
            if isinstance(node.step, ActingStep)
            and not (isinstance(node.step, PressKey) and node.step.key in ("back", "home"))
            and all(each.step.enabled for each in (node, *node.ancestors()))
        ]

    @property
    def run_warnings(self) -> list[Phrase]:
        """List what to tell whoever starts the job."""
        reason = phrase("Nothing guards this job: it acts again each time that it is run or retried.")
        return [reason] if self.unguarded_actions else []

    @cached_property
    def work_lists_by_block(self) -> dict[str, dict[int, str]]:
        """Map each block's name to its work lists, by the position of the identity part that is their item."""
        return {block.name: lists_in_identity(node) for node in self.nodes if (block := as_block(node.step))}

    def names_account(self, block: Block) -> bool:
        """Tell whether the block's identity begins with an account, which a roster can allow or not."""
        return bool(block.identity_parts) and 0 not in self.work_lists_by_block[block.name]

    @cached_property
    def identity_readings(self) -> list[Reading]:
        """List everything that reads an identity from the screen, directly or into a variable."""
        parts = [part for block in self.blocks for part in block.identity_parts or []]
        variables = {name for part in parts for name in part.variables_of_value()}
        reads = [p.step for p in self.nodes if isinstance(p.step, ReadEl) and p.step.variable in variables]
        return [*(part for part in parts if part.value is None), *reads]
