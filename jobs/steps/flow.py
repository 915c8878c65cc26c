"""Define the steps of control flow: waits, groups, retries, loops and early exits."""

import itertools
import random
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal, Self

from django.utils.translation import gettext_noop as _
from pydantic import Field, model_validator

from core.phrases import Phrase, phrase, verbatim
from core.worker import timeouts
from jobs.spec.errors import Invalid
from jobs.spec.types import AnyCase, Seconds, Text, VariableName, spell_seconds
from jobs.steps.base import Category, Jump, RunFailed, Step, Steps
from jobs.steps.rows import RowList
from jobs.steps.scrolling import Scrolling
from jobs.steps.targets import SomeElement

if TYPE_CHECKING:
    from jobs.runner.context import Context

# An endless loop whose steps are all skipped must not spin.
SHORTEST_ROUND_SECONDS = 0.01

ItemVariable = Annotated[VariableName, Field(alias="as", description=_("The variable that holds the current one."))]
OnError = Annotated[
    Literal["stop", "continue"],
    AnyCase,
    Field(description=_("With “continue”, one that fails does not hold up the rest. The run still fails.")),
]


class LoopLeft(Jump):
    pass


class RunEnded(Jump):
    pass


class Wait(Step):
    type_name = "wait"
    title = _("Wait")
    category, icon = Category.FLOW, "hourglass_empty"
    shorthand = "seconds"

    seconds: Seconds = Field(description=_("How long to wait."))
    up_to: Seconds | None = Field(None, description=_("Wait a random time between “seconds” and this."))

    @model_validator(mode="after")
    def _is_a_range(self) -> Self:
        if self.up_to is not None and self.up_to < self.seconds:
            raise Invalid(phrase("“up_to” can't be less than “seconds”."))
        return self

    def subject(self) -> str:
        return " to ".join(str(spell_seconds(limit)) for limit in (self.seconds, self.up_to) if limit is not None)

    def perform(self, context: "Context") -> None:
        context.sleep(random.uniform(self.seconds, self.up_to or self.seconds))


class Container(Step):
    category = Category.FLOW
    branch_keys: ClassVar[tuple[str, ...]] = ("steps",)

    steps: Steps = Field(min_length=1, description=_("The steps inside."))


class Group(Container):
    type_name = "group"
    title = _("Group steps")
    icon = "folder"

    def perform(self, context: "Context") -> None:
        with context.time_limit(self.timeout):
            context.perform(self.steps)


class Retry(Container):
    type_name = "retry"
    title = _("Try again after a failure")
    icon = "replay"

    attempts: int = Field(3, ge=1, le=100, description=_("How many tries in all."))
    delay: Seconds = Field(1, description=_("How long to wait between them."))

    def perform(self, context: "Context") -> Phrase:
        for attempt in itertools.count(1):
            with context.time_limit(self.timeout):
                if context.perform_or_allow_retry(self.steps, last=attempt == self.attempts):
                    break
            context.sleep(self.delay)
        return phrase("Tries: %(count)s.", count=attempt)


class Repeating(Container):
    repeats = True

    def repeat(self, context: "Context", goes_on: Callable[[int], bool], *, endless: bool) -> Phrase:
        """Perform rounds until `goes_on` says no for the number done, or the timeout passes."""
        started, rounds = timeouts.now(), 0
        with suppress(LoopLeft):
            while (self.timeout is None or timeouts.now() - started < self.timeout) and goes_on(rounds):
                round_started = timeouts.now()
                rounds += 1
                context.perform(self.steps)
                context.phone.forget_screen()  # Each round looks for itself, even if it sends nothing.
                if endless:
                    context.sleep(round_started + SHORTEST_ROUND_SECONDS - timeouts.now())
        return phrase("Rounds: %(count)s.", count=rounds)


class Loop(Repeating):
    type_name = "loop"
    title = _("Repeat")
    icon = "repeat"

    times: int | None = Field(None, ge=0, description=_("How many rounds."))
    forever: bool = Field(False, description=_("Go on until the run is stopped, or the step's timeout has passed."))

    @model_validator(mode="after")
    def _has_one_end(self) -> Self:
        if self.forever == (self.times is not None):
            raise Invalid(phrase("Give either “times” or “forever: true”."))
        return self

    def subject(self) -> str:
        return "forever" if self.forever else f"{self.times}×"

    def perform(self, context: "Context") -> Phrase:
        return self.repeat(context, lambda done: done != self.times, endless=self.forever)


class ForEach(Container, Scrolling):
    type_name = "for_each"
    title = _("For each")
    icon = "format_list_numbered"
    repeats = True

    el: SomeElement | None = Field(None, description=_("Go through the text of each match, read once at the start."))
    values: list[Text] | None = Field(None, description=_("Go through these values."))
    variable: ItemVariable = "item"
    on_error: OnError = "stop"
    limit: int | None = Field(None, ge=1, description=_("Take only the first so many."))
    scroll: bool | None = Field(
        None,
        description=_("By default, a list that scrolls is read to its end. With “false”, only the rows on the screen."),
    )

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if (self.el is None) == (self.values is None):
            raise Invalid(phrase("Give either “el” or “values”."))
        sets_scrolling = self.scroll or self.model_fields_set & Scrolling.model_fields.keys()
        if sets_scrolling and (self.el is None or self.scroll is False):
            raise Invalid(phrase("Scrolling needs “el”, and no “scroll: false”."))
        return self

    def subject(self) -> str:
        return str(self.el or "")

    def defines(self) -> set[str]:
        return {self.variable}

    def perform(self, context: "Context") -> Phrase:
        with ExitStack() as stack:
            if self.el:
                items = stack.enter_context(RowList(context, self, self.el).reading())
            else:
                items = [context.fill(value) for value in self.values or []][: self.limit]
            runner = stack.enter_context(context.looping(self, self.variable, self.on_error, items))
            with suppress(LoopLeft):
                for item in items:
                    runner.perform(item)
            with suppress(LoopLeft):
                runner.revisit()
        return phrase("Items: %(count)s. Failed: %(failed)s.", count=runner.begun, failed=runner.failed)


class Break(Step):
    type_name = "break"
    title = _("Leave the loop")
    category, icon = Category.FLOW, "step_out"

    def perform(self, context: "Context") -> None:
        raise LoopLeft(phrase("Left the loop."))


class End(Step):
    type_name = "end"
    title = _("End the run")
    category, icon = Category.FLOW, "flag"
    shorthand = "result"

    result: Annotated[Literal["success", "failure"], AnyCase] = Field("success", description=_("How the run ends."))
    message: Text = Field("", description=_("Why, for the log."))

    def perform(self, context: "Context") -> None:
        reason = verbatim(context.fill(self.message)) or phrase("The job ended the run here.")
        raise RunEnded(reason) if self.result == "success" else RunFailed(reason)
