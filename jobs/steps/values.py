"""Define the steps that set variables and use the clipboard."""

import random
from typing import TYPE_CHECKING, Self

from django.utils.translation import gettext_noop as _
from pydantic import Field, model_validator

from core.phrases import Phrase, phrase
from jobs.spec.errors import Invalid
from jobs.spec.types import Amount, Text, VariableName
from jobs.steps.base import Category, Step
from jobs.steps.texts import number_in, spell_number

if TYPE_CHECKING:
    from jobs.runner.context import Context


class Assigning(Step):
    category = Category.DATA

    variable: VariableName = Field(alias="as", description=_("The variable that gets the value."))

    def defines(self) -> set[str]:
        return {self.variable}

    def subject(self) -> str:
        return self.variable


class SetVar(Assigning):
    type_name = "set_var"
    title = _("Set a variable")
    icon = "edit_note"

    value: Text | None = Field(None, description=_("The new value."))
    add: Amount | None = Field(None, description=_("Add this number to the value or, with none, to the variable."))

    @model_validator(mode="after")
    def _has_a_value(self) -> Self:
        if self.value is None and self.add is None:
            raise Invalid(phrase("Give “value” or “add”."))
        return self

    def perform(self, context: "Context") -> Phrase:
        value = context.variables.get(self.variable, "0") if self.value is None else context.fill(self.value)
        if self.add is not None:
            value = spell_number(number_in(value) + number_in(context.fill(self.add)))
        return context.assign(self.variable, value)


class Pick(Assigning):
    type_name = "pick"
    title = _("Pick a value at random")
    icon = "casino"

    values: list[Text] = Field(min_length=1, description=_("The values to pick from."))

    def perform(self, context: "Context") -> Phrase:
        return context.assign(self.variable, context.fill(random.choice(self.values)))


class ReadClipboard(Assigning):
    type_name = "read_clipboard"
    title = _("Read the clipboard")
    icon = "content_paste"
    shorthand = "as"

    def perform(self, context: "Context") -> Phrase:
        return context.assign(self.variable, context.phone.get_clipboard())


class SetClipboard(Step):
    type_name = "set_clipboard"
    title = _("Set the clipboard")
    category, icon = Category.TEXT, "content_copy"
    shorthand = "value"

    value: Text = Field(description=_("The text to put on the clipboard."))

    def perform(self, context: "Context") -> None:
        context.phone.set_clipboard(context.fill(self.value))
