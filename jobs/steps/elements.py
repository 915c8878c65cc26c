import time
from typing import TYPE_CHECKING, Annotated, Literal

from django.utils.translation import gettext_noop as _
from pydantic import Field

from core import database, scrubbing
from core.phrases import Phrase, phrase
from devices import privacy
from devices.selectors import Selector
from jobs.definition.shapes import AnyCase, Seconds, Text, VariableName
from jobs.steps.base import Category, ElementStep, Step
from jobs.steps.scrolling import Scrolling
from jobs.steps.targets import Reading

if TYPE_CHECKING:
    from jobs.runner.context import Context

__all__ = ["ClearText", "InputText", "ReadEl", "Reading", "ScrollTo", "WaitEl", "WaitGone"]


class Typing(Step):
    category = Category.TEXT

    value: Text = Field(description=_("The text, in any script."))
    sensitive: bool = Field(False, description=_("Hide the text in logs and in saved screens, as a secret always is."))

    def filled_value(self, context: "Context") -> str:
        value = context.fill(self.value)
        if self.sensitive:
            scrubbing.remember(value)
            database.call(privacy.expect_secret, context.run.device)
        return value


class InputText(ElementStep, Typing):
    type_name = "input_text"
    title = _("Fill in a field")
    icon = "keyboard"

    def perform(self, context: "Context") -> None:
        selector, value = context.select(self), self.filled_value(context)

        def write(timeout: float) -> bool:
            with context.acting(self):
                return context.phone.set_text(selector, value, timeout)

        if not context.watch.search(write, self.patience, selector):
            raise context.miss(self, self.patience)


class TypeText(Typing):
    type_name = "type_text"
    title = _("Type at the cursor")
    icon = "text_fields"
    shorthand = "value"

    def subject(self) -> str:
        return "" if self.sensitive else self.value

    def perform(self, context: "Context") -> None:
        value = self.filled_value(context)
        context.find(Selector(is_focused=True), self.patience)
        with context.acting(self):
            context.phone.type_text(value)


class ClearText(Step, Selector):
    """With no selector, it clears the field that has the focus."""

    type_name = "clear_text"
    title = _("Clear a field")
    category, icon = Category.TEXT, "backspace"

    def subject(self) -> str:
        return Selector.__str__(self)

    def perform(self, context: "Context") -> None:
        wanted = Selector(is_focused=True) if self.is_empty else self
        selector = context.select(wanted)

        def clear(timeout: float) -> bool:
            with context.acting(self):
                return context.phone.clear_text(selector, timeout)

        if not context.watch.search(clear, self.patience, selector):
            raise context.miss(wanted, self.patience)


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
        context.find(self, self.patience)


class WaitGone(ElementStep):
    type_name = "wait_gone"
    title = _("Wait until an element is gone")
    category, icon = Category.SCREEN, "visibility_off"

    def perform(self, context: "Context") -> None:
        if not context.until(lambda: context.look(self, 0) is None, self.patience):
            still = phrase(
                "%(selector)s still showed after %(seconds)s s.", selector=self.subject(), seconds=f"{self.patience:g}"
            )
            raise context.explained(still)


class WaitStill(Step):
    """A video never settles, so the end of the timeout is no failure."""

    type_name = "wait_still"
    title = _("Wait until the screen settles")
    category, icon = Category.SCREEN, "motion_photos_paused"
    shorthand = "timeout"

    quiet: Seconds = Field(0.5, gt=0, le=60, description=_("How long nothing may change."))
    compare: Annotated[Literal["elements", "picture"], AnyCase] = Field(
        "elements", description=_("What to watch. A game or a canvas changes only its picture.")
    )

    def perform(self, context: "Context") -> Phrase | None:
        context.watch.before_blind_step()
        last: object = None
        since = time.monotonic()

        def settled() -> bool:
            nonlocal last, since
            asked_at = time.monotonic()
            now = context.phone.screenshot() if self.compare == "picture" else context.phone.screen().elements
            if now != last:
                last, since = now, time.monotonic()
            return asked_at - since >= self.quiet

        return None if context.until(settled, self.patience) else phrase("The screen kept changing.")


class ScrollTo(ElementStep, Scrolling):
    type_name = "scroll_to"
    title = _("Scroll until an element shows")
    category, icon = Category.TOUCH, "swipe_vertical"

    def perform(self, context: "Context") -> Phrase | None:
        if context.look(self, 0):
            return None
        swipes = 0
        with context.time_limit(self.timeout):
            for swipes in self.pages(context, self):
                if context.look(self, 0):
                    return phrase("Swipes: %(count)s.", count=swipes)
        ended = phrase("The list ended without %(selector)s. Swipes: %(count)s.", selector=self.subject(), count=swipes)
        raise context.explained(ended, self)


class ReadEl(ElementStep, Reading):
    type_name = "read_el"
    title = _("Read an element")
    category, icon = Category.DATA, "document_scanner"

    variable: VariableName = Field(alias="as", description=_("The variable that gets the text."))

    def defines(self) -> set[str]:
        return {self.variable}

    def perform(self, context: "Context") -> Phrase:
        return context.assign(self.variable, context.reader.read(self, self.patience))
