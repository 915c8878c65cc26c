from typing import TYPE_CHECKING, Annotated, Literal

from django.utils.translation import gettext_noop as _
from pydantic import AfterValidator, Field

from devices.driver import KEYS
from jobs.definition.shapes import AnyCase, Seconds, unknown_key
from jobs.steps.base import ActingStep

if TYPE_CHECKING:
    from jobs.runner.context import Context

# As fractions of the screen, clear of the edges, where the system has gestures of its own.
_STROKES = {
    "up": (0.5, 0.7, 0.5, 0.3),
    "down": (0.5, 0.3, 0.5, 0.7),
    "left": (0.8, 0.5, 0.2, 0.5),
    "right": (0.2, 0.5, 0.8, 0.5),
}


def _key_name(name: str) -> str:
    if name not in KEYS:
        raise unknown_key(name, list(KEYS))
    return name


class Swipe(ActingStep):
    type_name = "swipe"
    title = _("Swipe")
    shorthand = "direction"

    direction: Annotated[Literal["up", "down", "left", "right"], AnyCase] = Field(
        description=_("The way that the finger moves.")
    )
    duration: Seconds = Field(0.2, gt=0, le=30, description=_("How long the finger takes."))

    def perform(self, context: "Context") -> None:
        width, height = context.phone.size()
        x1, y1, x2, y2 = _STROKES[self.direction]
        with context.acting(self):
            context.phone.swipe(int(x1 * width), int(y1 * height), int(x2 * width), int(y2 * height), self.duration)


class PressKey(ActingStep):
    type_name = "press_key"
    title = _("Press a key")
    shorthand = "key"

    key: Annotated[str, AnyCase, AfterValidator(_key_name)] = Field(description=_("Such as back, home or enter."))

    def perform(self, context: "Context") -> None:
        with context.acting(self):
            context.phone.press_key(self.key)
