"""Define the steps that report on an account: record a value, mark it signed out, and send an alert."""

from typing import TYPE_CHECKING, Annotated

from django.utils.translation import gettext_noop as _
from pydantic import Field, StringConstraints

from accounts.models.values import MAX_NAME_LENGTH
from accounts.values import recording
from core import placeholders
from core.phrases import Phrase, phrase, verbatim
from core.secrets.scrubbing import MASK
from core.secrets.vault import scrub
from dedup import identities
from jobs.spec.types import Text
from jobs.spec.variables import is_secret
from jobs.steps.base import Category, ElementStep, Missed, Step, StepFailed
from jobs.steps.flow import RunEnded
from jobs.steps.targets import Reading

if TYPE_CHECKING:
    from jobs.runner.context import Context

MAX_ALERT_LENGTH = 500


class AccountLeft(RunEnded):
    """The end of one account's round in a loop or a visit. Outside any, it is the end of the run."""


class AccountStep(Step):
    """A step about one account."""

    category = Category.DATA

    account: Text | None = Field(
        None, description=_("Which account. Leave it out in a visit, or in a block whose identity is the account.")
    )

    def identity(self, context: "Context") -> str:
        if self.account is None:
            if current := context.account:
                return current
            raise StepFailed(phrase("It is not known which account this is."))
        try:
            return identities.normalise(context.fill(self.account))
        except identities.Unreadable as problem:
            raise StepFailed(problem.phrase) from problem


class Record(AccountStep, ElementStep, Reading):
    type_name = "record"
    title = _("Record a value for the account")
    icon = "monitoring"

    name: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_NAME_LENGTH)] = Field(
        description=_("What the value is called, such as points.")
    )

    def subject(self) -> str:
        return f"{self.name} ← {super().subject()}"

    def perform(self, context: "Context") -> Phrase:
        as_shown = self.model_copy(update={"number": False})
        measure = recording.as_number if self.number else recording.as_text
        # An app shows a blank or a dash until the value has loaded.
        measured = context.wait_until(lambda: measure(context.reader.peek(as_shown) or ""), self.wait_seconds)
        if not measured:
            shown = context.reader.read(as_shown, 0)
            if not (measured := measure(shown)):
                empty = phrase("The element is empty, so nothing was recorded.")
                raise Missed(phrase("“%(text)s” is not one number.", text=shown) if shown.strip() else empty)
        if context.run.trial_id:
            return phrase("%(name)s = %(value)s. A trial records nothing.", name=self.name, value=measured.text)
        context.accounts.record(self.identity(context), self.name, measured)
        return verbatim(f"{self.name} = {measured.text}")


class MarkSignedOut(AccountStep):
    type_name = "mark_signed_out"
    title = _("Mark the account as signed out")
    icon = "no_accounts"
    shorthand = "account"
    touches_phone = False

    def subject(self) -> str:
        return self.account or ""

    def perform(self, context: "Context") -> None:
        context.accounts.signed_out(identity := self.identity(context))
        raise AccountLeft(phrase("%(account)s is signed out.", account=identity))


class Notify(Step):
    type_name = "notify"
    title = _("Send an alert")
    category, icon = Category.FLOW, "notifications"
    shorthand = "message"
    touches_phone = False

    message: Text = Field(min_length=1, description=_("What to say. In a visit, the account's owner hears it too."))

    def perform(self, context: "Context") -> Phrase:
        context.accounts.alert(text := alert_text(context, self.message))
        return verbatim(text)


def alert_text(context: "Context", message: str) -> str:
    """Fill in a message for people, without secrets."""
    filled = placeholders.fill(message, lambda name: MASK if is_secret(name) else context.value_of(name))
    # Secrets go first: once the text is cut, the part of one that is left would not be recognised.
    return scrub(filled)[:MAX_ALERT_LENGTH]
