import itertools
import time
from typing import TYPE_CHECKING, Annotated, Literal, Self

from django.utils.translation import gettext_noop as _
from pydantic import Field, model_validator

from core.phrases import Phrase, phrase
from jobs.definition.faults import Invalid
from jobs.definition.shapes import AnyCase, Seconds, Text, VariableName, spell_seconds
from jobs.steps.base import SomeElement, Step, Steps

if TYPE_CHECKING:
    from jobs.runner.context import Context

# An endless loop whose steps are all skipped must not spin.
SHORTEST_ROUND_SECONDS = 0.01


class Wait(Step):
    type_name = "wait"
    title = _("Wait")
    shorthand = "seconds"

    seconds: Seconds = Field(description=_("How long to wait."))

    def subject(self) -> str:
        return str(spell_seconds(self.seconds))

    def perform(self, context: "Context") -> None:
        context.sleep(self.seconds)


class Container(Step):
    branch_keys = ("steps",)

    steps: Steps = Field(min_length=1)


class Group(Container):
    type_name = "group"
    title = _("Group steps")

    def perform(self, context: "Context") -> None:
        with context.time_limit(self.timeout):
            context.perform(self.steps)


class Loop(Container):
    type_name = "loop"
    title = _("Repeat")
    repeats = True

    times: int | None = Field(None, ge=0, description=_("How many rounds."))
    forever: bool = Field(False, description=_("Go on until the run is stopped, or the step's timeout has passed."))

    @model_validator(mode="after")
    def _has_one_end(self) -> Self:
        if self.forever == (self.times is not None):
            raise Invalid(phrase("Give either “times” or “forever: true”."))
        return self

    def subject(self) -> str:
        return "forever" if self.forever else f"{self.times}×"

    def perform(self, context: "Context") -> None:
        started = time.monotonic()
        for _round in itertools.count() if self.times is None else range(self.times):
            round_started = time.monotonic()
            if self.timeout is not None and round_started - started >= self.timeout:
                break
            context.perform(self.steps)
            if self.forever:
                context.sleep(round_started + SHORTEST_ROUND_SECONDS - time.monotonic())


class ForEach(Container):
    type_name = "for_each"
    title = _("For each")
    repeats = True

    el: SomeElement | None = Field(None, description=_("Go through the text of each match, read once at the start."))
    values: list[Text] | None = Field(None, description=_("Go through these values."))
    variable: VariableName = Field("item", alias="as", description=_("The variable that holds the current one."))
    on_error: Annotated[Literal["stop", "continue"], AnyCase] = Field(
        "stop", description=_("With “continue”, one that fails does not hold up the rest. The run still fails.")
    )

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if (self.el is None) == (self.values is None):
            raise Invalid(phrase("Give either “el” or “values”."))
        return self

    def subject(self) -> str:
        return str(self.el or "")

    def defines(self) -> set[str]:
        return {self.variable}

    def perform(self, context: "Context") -> Phrase:
        items = context.reader.read_all(self.el, self.patience) if self.el else [*map(context.fill, self.values or [])]
        failed = 0
        for item in items:
            with context.binding(self.variable, item):
                if self.on_error == "continue":
                    failed += not context.perform_past_failure(self.steps)
                else:
                    context.perform(self.steps)
        return phrase("Items: %(count)s. Failed: %(failed)s.", count=len(items), failed=failed)
