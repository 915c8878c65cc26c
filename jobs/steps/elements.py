"""Define the steps that type text, and that wait for, scroll to and read elements."""

import time
from typing import TYPE_CHECKING, Annotated, Literal

from django.utils.translation import gettext_noop as _
from pydantic import Field

from core.phrases import Phrase, phrase
from core.secrets.vault import scrub
from devices.driver.text_input import Typed, Way
from devices.screen.selectors import Selector
from jobs.spec.types import AnyCase, Seconds, Text, VariableName
from jobs.steps import misses
from jobs.steps.aiming import aim_at
from jobs.steps.base import Category, ElementStep, Step
from jobs.steps.scrolling import Scrolling
from jobs.steps.targets import Reading

if TYPE_CHECKING:
    from jobs.runner.context import Context


def _typing_detail(typed: Typed | None) -> Phrase | None:
    """Say in the log when a fallback was taken, or the text could not be checked."""
    if typed is None or typed == Typed(Way.SET):
        return None
    how = {Way.SET: phrase("Written."), Way.PASTE: phrase("Pasted."), Way.KEYS: phrase("Typed key by key.")}[typed.way]
    return how if typed.read_back else phrase("%(how)s The field could not be read back.", how=how)


def _await_focus(context: "Context", step: Step) -> None:
    """Wait until something has the focus, unless the app hides its tree and so would never say."""
    focused = Selector(is_focused=True)
    if not (context.try_find(focused, 0) or context.phone.screen().is_opaque or context.phone.is_keyboard_shown()):
        context.find(focused, step.wait_seconds)


class Typing(Step):
    category = Category.TEXT

    value: Text = Field(description=_("The text, in any script."))
    sensitive: bool = Field(False, description=_("Hide the text in logs and in saved screens, as a secret always is."))
    reformats: bool = Field(
        False, description=_("The field rewrites what is typed, so any change in it counts as the text having arrived.")
    )

    def filled_value(self, context: "Context") -> str:
        value = context.fill(self.value)
        if self.sensitive:
            context.treat_as_secret(value)
        return value

    def is_secret(self, value: str) -> bool:
        return self.sensitive or any(name.startswith("secret.") for name in self.uses()) or scrub(value) != value


class InputText(ElementStep, Typing):
    type_name = "input_text"
    title = _("Fill in a field")
    icon = "keyboard"

    def perform(self, context: "Context") -> Phrase | None:
        value, aim = self.filled_value(context), aim_at(context, self, self)
        with context.acting(self):
            return _typing_detail(
                context.phone.fill(aim, value, secret=self.is_secret(value), reformats=self.reformats)
            )


class TypeText(Typing):
    type_name = "type_text"
    title = _("Type at the cursor")
    icon = "text_fields"
    shorthand = "value"

    def subject(self) -> str:
        return "" if self.sensitive else self.value

    def perform(self, context: "Context") -> Phrase | None:
        value = self.filled_value(context)
        _await_focus(context, self)
        with context.acting(self):
            return _typing_detail(
                context.phone.type_text(value, secret=self.is_secret(value), reformats=self.reformats)
            )


class ClearText(Step, Selector):
    """A step that clears a field: with no selector, the one that has the focus."""

    type_name = "clear_text"
    title = _("Clear a field")
    category, icon = Category.TEXT, "backspace"

    def subject(self) -> str:
        return Selector.__str__(self)

    def perform(self, context: "Context") -> Phrase | None:
        if self.is_empty:
            _await_focus(context, self)
        aim = None if self.is_empty else aim_at(context, self, self)
        with context.acting(self):
            return _typing_detail(context.phone.fill(aim, ""))


class HideKeyboard(Step):
    type_name = "hide_keyboard"
    title = _("Hide the keyboard")
    category, icon = Category.TEXT, "keyboard_hide"

    def perform(self, context: "Context") -> None:
        with context.acting(self):
            context.phone.hide_keyboard()


class WaitEl(ElementStep):
    type_name = "wait_el"
    title = _("Wait for an element")
    category, icon = Category.SCREEN, "visibility"

    def perform(self, context: "Context") -> None:
        context.find(self, self.wait_seconds)


class WaitGone(ElementStep):
    type_name = "wait_gone"
    title = _("Wait until an element is gone")
    category, icon = Category.SCREEN, "visibility_off"

    def perform(self, context: "Context") -> None:
        if not context.wait_until(lambda: context.try_find(self, 0) is None, self.wait_seconds):
            still = phrase(
                "%(selector)s still showed after %(seconds)s s.",
                selector=self.subject(),
                seconds=f"{self.wait_seconds:g}",
            )
            raise misses.with_screen(context, still)


class WaitStill(Step):
    """A wait for the screen to stop changing. A video never does, so the end of the timeout is no failure."""

    type_name = "wait_still"
    title = _("Wait until the screen settles")
    category, icon = Category.SCREEN, "motion_photos_paused"
    shorthand = "timeout"

    quiet: Seconds = Field(0.5, gt=0, le=60, description=_("How long nothing may change."))
    compare: Annotated[Literal["elements", "picture"], AnyCase] = Field(
        "elements", description=_("What to watch. A game or a canvas changes only its picture.")
    )

    def perform(self, context: "Context") -> Phrase | None:
        context.popups.before_blind_step()
        last: object = None
        since = time.monotonic()

        def settled() -> bool:
            nonlocal last, since
            asked_at = time.monotonic()
            now = context.phone.screenshot() if self.compare == "picture" else context.phone.screen().elements
            if now != last:
                last, since = now, time.monotonic()
            return asked_at - since >= self.quiet

        return None if context.wait_until(settled, self.wait_seconds) else phrase("The screen kept changing.")


class ScrollTo(ElementStep, Scrolling):
    type_name = "scroll_to"
    title = _("Scroll until an element shows")
    category, icon = Category.TOUCH, "swipe_vertical"

    def perform(self, context: "Context") -> Phrase | None:
        if context.try_find(self, 0):
            return None
        swipes = 0
        with context.time_limit(self.timeout):
            for swipes in self.pages(context, self):
                if context.try_find(self, 0):
                    return phrase("Swipes: %(count)s.", count=swipes)
        ended = phrase("The list ended without %(selector)s. Swipes: %(count)s.", selector=self.subject(), count=swipes)
        raise misses.with_screen(context, ended, self)


class ReadEl(ElementStep, Reading):
    type_name = "read_el"
    title = _("Read an element")
    category, icon = Category.DATA, "document_scanner"

    variable: VariableName = Field(alias="as", description=_("The variable that gets the text."))

    def defines(self) -> set[str]:
        return {self.variable}

    def perform(self, context: "Context") -> Phrase:
        return context.assign(self.variable, context.reader.read(self, self.wait_seconds))
