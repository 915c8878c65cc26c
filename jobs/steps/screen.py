"""Define the steps that unlock, turn off, rotate and capture the screen."""

from typing import TYPE_CHECKING, Annotated, Literal

from django.utils.translation import gettext_noop as _
from pydantic import Field

from core.phrases import Phrase, phrase
from jobs.spec.types import AnyCase
from jobs.steps.base import Category, Step

if TYPE_CHECKING:
    from jobs.runner.context import Context


class Unlock(Step):
    type_name = "unlock"
    title = _("Wake and unlock")
    category, icon = Category.PHONE, "lock_open"

    def perform(self, context: "Context") -> None:
        context.popups.unlock()


class ScreenOff(Step):
    type_name = "screen_off"
    title = _("Turn the screen off")
    category, icon = Category.PHONE, "bedtime"

    def perform(self, context: "Context") -> None:
        context.phone.screen_off()
        context.popups.forget_screen()


class Rotate(Step):
    type_name = "rotate"
    title = _("Turn the screen")
    category, icon = Category.PHONE, "screen_rotation"
    shorthand = "to"

    to: Annotated[Literal["natural", "left", "right", "auto"], AnyCase] = Field(
        description=_("The way to hold it. “auto” gives control back to the sensor.")
    )

    def perform(self, context: "Context") -> None:
        context.phone.rotate(self.to)


class Screenshot(Step):
    type_name = "screenshot"
    title = _("Take a screenshot")
    category, icon = Category.SCREEN, "screenshot"
    shorthand = "label"

    def perform(self, context: "Context") -> Phrase:
        context.popups.before_blind_step()
        return phrase("Saved as %(file)s.", file=context.pictures.keep_screenshot(self.label))
