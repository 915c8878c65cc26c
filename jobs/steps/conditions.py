"""Define the condition of `if`, `while`, `assert` and `when`. `jobs.runner.conditions` evaluates it."""

import json
from typing import Annotated, Self

from django.utils.translation import gettext_noop as _
from pydantic import AfterValidator, Field, model_validator

from core.phrases import phrase
from jobs.spec.errors import Invalid
from jobs.spec.schedule import Day
from jobs.spec.types import Amount, OneOrMore, Package, Pattern, Seconds, SpecModel, Text, TimeOfDay
from jobs.steps.targets import Reading, SomeElement, not_empty

# Long enough for the screen that a tap opens, and short enough for an element that is usually absent.
CONDITION_TIMEOUT = 2.0

SOURCES = ("value", "read", "count")
COMPARISONS = ("equals", "contains", "matches", "at_least", "at_most", "more_than", "less_than")
_ABOUT_THE_SCREEN = ("visible", "not_visible", "text", "app", "read", "count")

Texts = Annotated[OneOrMore[Text], Field(min_length=1, max_length=200)]
Conditions = Annotated[OneOrMore["Condition"], Field(min_length=1, max_length=50)]


class Condition(SpecModel):
    """A condition. Every key that is given must hold, and a list of values means any of them."""

    visible: SomeElement | None = Field(None, description=_("This element is on the screen."))
    not_visible: SomeElement | None = Field(None, description=_("This element is not on the screen."))
    text: Texts | None = Field(None, description=_("Some text or description on the screen contains one of these."))
    app: Annotated[OneOrMore[Package], Field(min_length=1)] | None = Field(
        None, description=_("One of these apps is in front.")
    )
    value: Text | None = Field(None, description=_("Compare this value, usually a variable."))
    read: Annotated[Reading, AfterValidator(not_empty)] | None = Field(
        None, description=_("Compare this element's text.")
    )
    count: SomeElement | None = Field(None, description=_("Compare the number of elements that match."))
    equals: Texts | None = Field(None, description=_("It is one of these."))
    contains: Texts | None = Field(None, description=_("It contains one of these."))
    matches: Pattern | None = Field(None, description=_("This regular expression covers all of it."))
    at_least: Amount | None = Field(None, description=_("As a number, it is this or more."))
    at_most: Amount | None = Field(None, description=_("As a number, it is this or less."))
    more_than: Amount | None = Field(None, description=_("As a number, it is more than this."))
    less_than: Amount | None = Field(None, description=_("As a number, it is less than this."))
    after: TimeOfDay | None = Field(None, description=_("The site's clock shows this time or later."))
    before: TimeOfDay | None = Field(None, description=_("It shows an earlier time. The span may cross midnight."))
    days: Annotated[OneOrMore[Day], Field(min_length=1)] | None = Field(
        None, description=_("Today is one of these days.")
    )
    all_of: Conditions | None = Field(None, alias="all", description=_("All of these conditions hold."))
    any_of: Conditions | None = Field(None, alias="any", description=_("At least one of these conditions holds."))
    negated: "Condition | None" = Field(None, alias="not", description=_("This condition does not hold."))
    within: Seconds | None = Field(None, description=_("How long to wait for it to hold."))

    @model_validator(mode="after")
    def _asks_something(self) -> Self:
        if not self._given(*(name for name in Condition.model_fields if name != "within")):
            raise Invalid(phrase("Give a condition, such as “visible”, “text”, “app” or “value”."))
        if self._given(*SOURCES) != min(self._given(*COMPARISONS), 1):
            raise Invalid(phrase("A comparison takes one of “value”, “read” and “count”, and a key such as “equals”."))
        if any(part.within is not None for part in self.parts):
            raise Invalid(phrase("“within” goes on the outermost condition."))
        return self

    def _given(self, *names: str) -> int:
        return sum(getattr(self, name) is not None for name in names)

    @property
    def parts(self) -> list["Condition"]:
        return [*(self.all_of or []), *(self.any_of or []), *([self.negated] if self.negated else [])]

    @property
    def is_about_the_screen(self) -> bool:
        return bool(self._given(*_ABOUT_THE_SCREEN)) or any(part.is_about_the_screen for part in self.parts)

    def question(self) -> str:
        data = self.model_dump(mode="json", by_alias=True, exclude_unset=True, include=set(Condition.model_fields))
        return json.dumps(data, ensure_ascii=False)[1:-1].replace('"', "")
