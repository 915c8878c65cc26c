from typing import TYPE_CHECKING

from django.utils.translation import gettext_noop as _
from pydantic import Field

from core.phrases import Phrase, verbatim
from devices.selectors import Selector
from jobs.definition.shapes import Pattern, Shape, Text, VariableName
from jobs.steps.base import ActingStep, ElementStep

if TYPE_CHECKING:
    from jobs.runner.context import Context


class Reading(Shape, Selector):
    """An element's text, or the part of it that a pattern picks out."""

    pattern: Pattern | None = Field(None, description=_("Keep only the match of this expression, or its first group."))


class ClickEl(ActingStep, ElementStep):
    type_name = "click_el"
    title = _("Tap an element")

    def perform(self, context: "Context") -> None:
        element = context.find(self, self.patience)
        with context.acting(self):
            context.phone.tap(*element.center)


class InputText(ElementStep):
    type_name = "input_text"
    title = _("Type text")

    value: Text = Field(description=_("The text that replaces what the field holds."))

    def perform(self, context: "Context") -> None:
        selector, value = context.select(self), context.fill(self.value)
        with context.acting(self):
            typed = context.phone.set_text(selector, value, self.patience)
        if not typed:
            raise context.miss(selector, self.patience)


class WaitEl(ElementStep):
    type_name = "wait_el"
    title = _("Wait for an element")

    def perform(self, context: "Context") -> None:
        context.find(self, self.patience)


class ReadEl(ElementStep, Reading):
    type_name = "read_el"
    title = _("Read an element")

    variable: VariableName = Field(alias="as", description=_("The variable that gets the text."))

    def defines(self) -> set[str]:
        return {self.variable}

    def perform(self, context: "Context") -> Phrase:
        text = context.variables[self.variable] = context.reader.read(self, self.patience)
        return verbatim(f"{self.variable} = {text}")
