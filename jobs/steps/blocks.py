"""Define the steps that use the ledger: `once`, and the same thing spelled `if_el` with `dedup`, then `mark_done`."""

from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self

from django.utils.translation import gettext_noop as _
from pydantic import BeforeValidator, Field, StringConstraints, model_validator

from core import placeholders
from core.phrases import Phrase, phrase
from dedup import identities
from devices.screen.selectors import Selector
from jobs.spec.dedup import Dedup
from jobs.spec.errors import Invalid
from jobs.spec.types import OneOrMore, Text
from jobs.steps.base import ActingStep, Category, Skipped, Step, StepNode, Steps, walk
from jobs.steps.conditions import CONDITION_TIMEOUT
from jobs.steps.targets import Reading, SomeElement

if TYPE_CHECKING:
    from jobs.runner.context import Context

MAX_TIMES = 100


class IdentityPart(Reading):
    shorthand = "value"

    value: Text | None = Field(None, description=_("The identity itself, usually a variable."))

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if (self.value is None) == self.is_empty:
            raise Invalid(phrase("An identity is either a “value” or a selector."))
        if self.looks_at_pixels:
            raise Invalid(phrase("An identity can't be read by “ocr”: one misread letter would make it a new account."))
        if self.looks_at_toasts:
            raise Invalid(phrase("An identity can't be read from a toast: it may be left from the account before."))
        if self.number:
            raise Invalid(phrase("An identity is text. Use “pattern” to pick out its digits."))
        return self

    def variables_of_value(self) -> set[str]:
        return set(placeholders.names(self.value or ""))


def _phone_if_bare(value: Any) -> Any:
    if str(value).lower() in {"false", "no", "off"}:
        raise Invalid(phrase("Leave the key out, or give an identity."))
    return [] if value == {} or str(value).lower() in {"true", "yes", "on", "phone"} else value


# With no parts, the identity is the phone.
IdentityParts = Annotated[OneOrMore[IdentityPart], Field(max_length=5), BeforeValidator(_phone_if_bare)]


class Block(Step):
    """Steps that each identity goes through once a period."""

    # What an identity that can't be read means: a failure, or "not done".
    needs_identity: ClassVar[bool]

    name: Annotated[str, StringConstraints(strip_whitespace=True, max_length=80)] = Field(
        "", description=_("Tells this block from the job's other blocks.")
    )
    verify: SomeElement | None = Field(None, description=_("What the screen shows once the action has happened."))
    not_done: SomeElement | None = Field(None, description=_("What it shows while the action has not happened."))
    proof: bool = Field(False, description=_("Keep a picture of the screen once the action is confirmed."))

    @property
    def identity_parts(self) -> list[IdentityPart] | None:
        """The parts of the identity, or None for a step that turns out not to be a block."""
        raise NotImplementedError

    @property
    def guarded(self) -> list[Step]:
        raise NotImplementedError

    @property
    def has_items(self) -> bool:
        """Whether the identity has several parts, such as an account and an item."""
        return len(self.identity_parts or []) > 1

    def first_part_of(self, identity: str) -> str:
        return identities.first_part(identity) if self.has_items else identity

    def commit_candidates(self, node: StepNode | None = None) -> list[StepNode]:
        """List the steps that are marked as the commit or, with no mark, those that could be."""
        inside = {id(inner.step) for inner in walk({"steps": self.guarded})}
        nodes = (inner for inner in walk(self.branches(), node) if id(inner.step) in inside)
        acting = [(inner, inner.step.commit) for inner in nodes if isinstance(inner.step, ActingStep)]
        return [inner for inner, marked in acting if marked] or [inner for inner, _marked in acting]

    @cached_property
    def commit_step(self) -> Step:
        return self.commit_candidates()[0].step

    def subject(self) -> str:
        return " | ".join(part.value or Selector.__str__(part) for part in self.identity_parts or [])

    @model_validator(mode="after")
    def _can_tell_done_from_not(self) -> Self:
        if self.not_done and not self.verify:
            raise Invalid(phrase("“not_done” needs “verify” beside it."))
        return self


class Once(Block):
    type_name = "once"
    title = _("Once per account")
    category, icon = Category.ONCE, "looks_one"
    branch_keys = ("steps",)
    needs_identity = True

    identity: IdentityParts = Field([], description=_("Who acts once. With none given, it is the phone."))
    dedup: Dedup | None = Field(None, description=_("This block's own period. What it leaves out is the job's."))
    times: int = Field(1, ge=1, le=MAX_TIMES, description=_("How many times each account acts in a period."))
    steps: Steps = Field(min_length=1, description=_("The steps inside."))

    @property
    def identity_parts(self) -> list[IdentityPart]:
        return self.identity

    @property
    def guarded(self) -> list[Step]:
        return self.steps

    def perform(self, context: "Context") -> Phrase:
        return context.block_runner(self).perform(first=1)


class IfEl(Block, Selector):
    type_name = "if_el"
    title = _("If an element shows")
    category, icon = Category.FLOW, "call_split"
    branch_keys = ("then", "else")
    needs_identity = False

    dedup: IdentityParts | None = Field(None, description=_("In place of an element: ask if this identity is done."))
    then: Steps = Field([], description=_("The steps for when it shows, or is done."))
    otherwise: Steps = Field([], alias="else", description=_("The steps for when it does not, or is not."))

    @classmethod
    def expand_shorthand(cls, value: Any) -> Any:
        bare = isinstance(value, dict) and value.get("dedup", "") is None
        return value | {"dedup": []} if bare else super().expand_shorthand(value)

    @model_validator(mode="after")
    def _asks_one_thing(self) -> Self:
        if (self.dedup is None) == self.is_empty:
            raise Invalid(phrase("Give either a selector or “dedup”."))
        if self.dedup is None and (self.name or self.verify):
            raise Invalid(phrase("“name” and “verify” go with “dedup”."))
        if self.dedup is None and self.proof:
            raise Invalid(phrase("“proof” goes with “dedup”."))
        return self

    @property
    def identity_parts(self) -> list[IdentityPart] | None:
        return self.dedup

    @property
    def guarded(self) -> list[Step]:
        return self.otherwise

    def subject(self) -> str:
        return Selector.__str__(self) if self.dedup is None else super().subject()

    def perform(self, context: "Context") -> Phrase:
        if self.dedup is not None:
            try:
                return context.block_runner(self).perform(first=len(self.then) + 1)
            except Skipped:
                context.perform(self.then)
                raise
        if context.try_find(self, CONDITION_TIMEOUT if self.timeout is None else self.timeout):
            context.perform(self.then)
            return phrase("Found.")
        context.perform(self.otherwise, first=len(self.then) + 1)
        return phrase("Not found.")


class MarkDone(Step):
    type_name = "mark_done"
    title = _("Mark as done")
    category, icon = Category.ONCE, "task_alt"

    identity: IdentityParts | None = Field(None, description=_("The identity that the block checked."))

    def perform(self, context: "Context") -> None:
        if context.open_block is None:
            raise Skipped(phrase("There is no open block to mark."))
        context.open_block.mark_done()


def as_block(step: Step) -> Block | None:
    return step if isinstance(step, Block) and step.identity_parts is not None else None


def blocks_in(step: Step) -> list[Block]:
    """List the blocks with an identity among a step and its own steps."""
    found = (as_block(node.step) for node in walk({"steps": [step]}))
    return [block for block in found if block and block.identity_parts]
