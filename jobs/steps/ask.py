"""Define the step that waits for a person."""

from typing import TYPE_CHECKING

from django.utils.translation import gettext_noop as _
from pydantic import Field

from core.phrases import Phrase, phrase
from jobs.spec.types import Seconds, Text, VariableName
from jobs.steps.accounts import alert_text
from jobs.steps.base import Category, Missed, Step

if TYPE_CHECKING:
    from jobs.runner.context import Context

DEFAULT_DEADLINE_SECONDS = 600.0


class Unanswered(Missed):
    """A miss because nobody answered in time. It does not suggest that the app has changed."""


class Ask(Step):
    type_name = "ask"
    title = _("Ask a person")
    # Not FLOW, whose steps a visit performs again to find its way back after a restart.
    category, icon = Category.PHONE, "support_agent"
    shorthand = "message"

    message: Text = Field(min_length=1, description=_("What to ask for. In a visit, the account's owner hears it too."))
    variable: VariableName | None = Field(
        None, alias="as", description=_("The variable that gets what they type. It is hidden as a secret is.")
    )
    timeout: Seconds | None = Field(None, description=_("How long to wait for them. By default, 10 minutes."))

    @property
    def deadline_seconds(self) -> float:
        return DEFAULT_DEADLINE_SECONDS if self.timeout is None else self.timeout

    def defines(self) -> set[str]:
        return {self.variable} if self.variable else set()

    def perform(self, context: "Context") -> Phrase:
        text = alert_text(context, self.message)
        if context.run.trial_id:
            answer, detail = "", phrase("A trial asks nobody. A run would ask: %(text)s", text=text)
        else:
            answer, detail = context.asker.ask(self, text)
        if self.variable:
            context.assign(self.variable, answer)
        return detail
