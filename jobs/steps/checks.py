"""Define the steps whose mapping is also a condition: `if`, `while` and `assert`."""

from typing import TYPE_CHECKING

from django.utils.translation import gettext_noop as _
from pydantic import Field

from core.phrases import Phrase, phrase, verbatim
from jobs.spec.types import Text
from jobs.steps import misses
from jobs.steps.base import Category, Missed, Step, StepFailed, Steps
from jobs.steps.conditions import Condition
from jobs.steps.flow import Repeating

if TYPE_CHECKING:
    from jobs.runner.context import Context

MAX_ROUNDS = 1000


class ConditionStep(Step, Condition):
    def subject(self) -> str:
        return self.question()


class If(ConditionStep):
    type_name = "if"
    title = _("If a condition holds")
    category, icon = Category.FLOW, "alt_route"
    branch_keys = ("then", "else")

    then: Steps = Field([], description=_("The steps for when it holds."))
    otherwise: Steps = Field([], alias="else", description=_("The steps for when it does not."))

    def perform(self, context: "Context") -> Phrase:
        if context.conditions.holds(self, self.timeout):
            context.perform(self.then)
            return phrase("The condition held.")
        context.perform(self.otherwise, first=len(self.then) + 1)
        return phrase("The condition did not hold.")


class While(ConditionStep, Repeating):
    type_name = "while"
    title = _("Repeat while a condition holds")
    icon = "autorenew"

    times: int | None = Field(
        None, ge=0, description=_("End after this many rounds. Without it, the step fails after 1,000.")
    )

    def perform(self, context: "Context") -> Phrase:
        def goes_on(done: int) -> bool:
            if done == self.times or not context.conditions.holds(self):
                return False
            if self.times is None and done == MAX_ROUNDS:
                raise StepFailed(phrase("The condition still holds after %(count)s rounds.", count=done))
            return True

        return self.repeat(context, goes_on, endless=True)


class Assert(ConditionStep):
    type_name = "assert"
    title = _("Check a condition")
    category, icon = Category.SCREEN, "rule"

    message: Text = Field("", description=_("What the log says if it does not hold."))

    def perform(self, context: "Context") -> None:
        if context.conditions.holds(self, self.wait_seconds):
            return
        what = verbatim(context.fill(self.message)) or phrase("This does not hold: %(what)s.", what=self.question())
        if (seen := context.conditions.last_compared) is not None:
            what = phrase("%(what)s The value was “%(value)s”.", what=what, value=seen)
        raise misses.with_screen(context, what, self.visible or self.read) if self.is_about_the_screen else Missed(what)
