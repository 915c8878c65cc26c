"""Define the step that visits each account on a phone, and does its chores."""

from functools import cached_property
from typing import TYPE_CHECKING, Annotated, ClassVar, Self

from django.utils.translation import gettext_noop as _
from pydantic import AfterValidator, Field, model_validator

from core.phrases import Phrase, phrase
from devices.screen.selectors import Selector
from jobs.spec.errors import Invalid
from jobs.steps.accounts import Record
from jobs.steps.base import Category, Steps, walk
from jobs.steps.blocks import Block, IdentityPart, Once, blocks_in
from jobs.steps.flow import Container
from jobs.steps.scrolling import Scrolling
from jobs.steps.targets import Reading, SomeElement, not_empty

if TYPE_CHECKING:
    from jobs.runner.context import Context

THE_ACCOUNT = IdentityPart.model_validate("${account}")


def _names_an_account(reading: Reading) -> Reading:
    not_empty(reading)
    if reading.looks_at_pixels or reading.looks_at_toasts:
        raise Invalid(phrase("An account can't be read from a picture or a toast. Choose an element with its text."))
    if reading.number:
        raise Invalid(phrase("An account is text. Use “pattern” to pick out its digits."))
    return reading


AccountReading = Annotated[Reading, AfterValidator(_names_an_account)]


class ForEachAccount(Container, Scrolling):
    type_name = "for_each_account"
    title = _("For each account")
    category, icon = Category.ONCE, "switch_account"
    branch_keys = ("open", "steps")
    repeats = True

    variable: ClassVar[str] = "account"
    # Unlike `for_each`, it always reads its list to the end.
    limit: ClassVar[None] = None
    scroll: ClassVar[None] = None

    open: Steps = Field([], description=_("The steps from the app's first screen to its list of accounts."))
    el: AccountReading = Field(description=_("A row of that list. It is tapped to switch."))
    current: AccountReading = Field(description=_("Where the app's first screen shows who is signed in."))
    signed_out: SomeElement | None = Field(None, description=_("What the app shows for an account that is signed out."))

    @model_validator(mode="after")
    def _gives_blocks_the_account(self) -> Self:
        for node in walk({"steps": self.steps}):
            if isinstance(node.step, Once) and "identity" not in node.step.model_fields_set:
                # Like a default, it stays out of what the block writes back to a file.
                object.__setattr__(node.step, "identity", [THE_ACCOUNT])
        return self

    @cached_property
    def chores(self) -> list[Block]:
        return blocks_in(self)

    @cached_property
    def records(self) -> set[str]:
        """The names of the values that it records."""
        steps = (node.step for node in walk({"steps": self.steps}))
        return {step.name for step in steps if isinstance(step, Record) and step.enabled}

    def subject(self) -> str:
        return Selector.__str__(self.el)

    def defines(self) -> set[str]:
        return {self.variable}

    def perform(self, context: "Context") -> Phrase:
        return context.visit_runner(self).perform_all()
