"""Define the steps that tap, press, drag, swipe and pinch, and the one that presses a key."""

from typing import TYPE_CHECKING, Annotated, ClassVar, Literal, Self

from django.utils.translation import gettext_noop as _
from pydantic import Field, model_validator

from core.phrases import Phrase, phrase
from devices.driver.errors import TurnedDown
from devices.screen.dump import Bounds
from jobs.spec.errors import Invalid
from jobs.spec.types import AnyCase, Direction, Seconds
from jobs.steps.aiming import area_of, point_of
from jobs.steps.base import ActingStep, Category
from jobs.steps.targets import Key, SomeElement, Spot

if TYPE_CHECKING:
    from jobs.runner.context import Context

CLOSING_SECONDS = 1.0

_VECTORS = {"up": (0, -1), "down": (0, 1), "left": (-1, 0), "right": (1, 0)}


def stroke(area: Bounds, direction: str, share: float | None = None) -> tuple[int, int, int, int]:
    """Return a line through the middle of an area.

    By default it keeps clear of the edges, where the system has gestures of its own.
    """
    across, down = _VECTORS[direction]
    share = share or (0.6 if across else 0.4)
    x, y = area.left + area.width / 2, area.top + area.height / 2
    dx, dy = across * share * area.width / 2, down * share * area.height / 2
    return round(x - dx), round(y - dy), round(x + dx), round(y + dy)


class Gesture(ActingStep):
    category = Category.TOUCH

    def spots(self) -> list[Spot]:
        """List where the finger comes down. No watcher taps there if this is a commit step."""
        raise NotImplementedError


class Touch(Gesture, Spot):
    shorthand: ClassVar[str | None] = "at"

    def subject(self) -> str:
        return self.where()

    def spots(self) -> list[Spot]:
        return [self]

    def perform(self, context: "Context") -> Phrase | None:
        x, y = point_of(context, self, self)
        try:
            with context.acting(self):
                self.touch(context, x, y)
        except TurnedDown:
            # The phone says that of a tap whose window closed when the finger came down. A commit needs better proof.
            if (
                self.is_empty
                or context.is_commit(self)
                or not context.phone.wait_gone(context.select(self), CLOSING_SECONDS)
            ):
                raise
            return phrase("It closed as soon as it was touched.")
        return None

    def touch(self, context: "Context", x: int, y: int) -> None:
        context.phone.tap(x, y)


class ClickEl(Touch):
    type_name = "click_el"
    title = _("Tap an element")
    icon = "touch_app"
    shorthand = None

    @model_validator(mode="after")
    def _says_where(self) -> Self:
        if self.is_empty:
            raise Invalid(phrase("Say which element, by id, text, desc or another selector key."))
        return self


class Tap(Touch):
    type_name = "tap"
    title = _("Tap a point")
    icon = "ads_click"


class DoubleTap(Touch):
    type_name = "double_tap"
    title = _("Double tap")
    icon = "keyboard_double_arrow_down"

    def touch(self, context: "Context", x: int, y: int) -> None:
        context.phone.double_tap(x, y)


class LongPress(Touch):
    type_name = "long_press"
    title = _("Long press")
    icon = "pan_tool_alt"

    duration: Seconds = Field(1, gt=0, le=30, description=_("How long the finger stays down."))

    def touch(self, context: "Context", x: int, y: int) -> None:
        context.phone.long_press(x, y, self.duration)


class Drag(Gesture):
    type_name = "drag"
    title = _("Drag")
    icon = "drag_pan"

    start: Spot = Field(alias="from", description=_("The element or point where the finger comes down."))
    end: Spot = Field(alias="to", description=_("The element or point where it lifts."))
    duration: Seconds = Field(0.5, gt=0, le=30, description=_("How long the finger takes."))

    def spots(self) -> list[Spot]:
        return [self.start]

    def subject(self) -> str:
        return f"{self.start.where()} → {self.end.where()}"

    def perform(self, context: "Context") -> None:
        line = (*point_of(context, self, self.start), *point_of(context, self, self.end))
        with context.acting(self):
            context.phone.drag(*line, self.duration)


class Swipe(Gesture):
    type_name = "swipe"
    title = _("Swipe")
    icon = "swipe"
    shorthand = "direction"

    direction: Direction | None = Field(None, description=_("The way that the finger moves."))
    el: SomeElement | None = Field(None, description=_("Stay inside this element."))
    distance: float | None = Field(
        None, ge=0.05, le=0.95, description=_("How far, as a fraction of the screen or the element.")
    )
    start: Spot | None = Field(None, alias="from", description=_("The element or point where the finger comes down."))
    end: Spot | None = Field(None, alias="to", description=_("The element or point where it lifts."))
    duration: Seconds = Field(0.2, gt=0, le=30, description=_("How long the finger takes."))

    @model_validator(mode="after")
    def _has_one_line(self) -> Self:
        by_direction = self.direction and not (self.start or self.end)
        by_ends = self.start and self.end and not (self.direction or self.el or self.distance)
        if not (by_direction or by_ends):
            raise Invalid(phrase("Give either “direction”, or “from” and “to”."))
        return self

    def spots(self) -> list[Spot]:
        return [self.start] if self.start else []

    def subject(self) -> str:
        if self.start and self.end:
            return f"{self.start.where()} → {self.end.where()}"
        return f"{self.direction} {self.el or ''}".strip()

    def perform(self, context: "Context") -> None:
        if self.start and self.end:
            line = (*point_of(context, self, self.start), *point_of(context, self, self.end))
        else:
            start = "{}%, {}%".format(*stroke(Bounds(0, 0, 100, 100), self.direction or "", self.distance))
            line = stroke(area_of(context, self, self.el, start), self.direction or "", self.distance)
        context.popups.note_swipe(*line)
        with context.acting(self):
            context.phone.swipe(*line, self.duration)


class Pinch(ActingStep):
    type_name = "pinch"
    title = _("Pinch")
    category, icon = Category.TOUCH, "pinch"
    shorthand = "direction"

    direction: Annotated[Literal["in", "out"], AnyCase] = Field(
        description=_("“in” brings the fingers together, and “out” spreads them.")
    )
    el: SomeElement | None = Field(None, description=_("Stay inside this element."))
    factor: float = Field(2, gt=1, le=10, description=_("By how many times the gap between the fingers changes."))
    duration: Seconds = Field(0.3, gt=0, le=30, description=_("How long the fingers take."))

    def perform(self, context: "Context") -> None:
        area = area_of(context, self, self.el)
        wide = round(area.width * 0.8)
        narrow = round(wide / self.factor)
        start, end = (wide, narrow) if self.direction == "in" else (narrow, wide)
        with context.acting(self):
            context.phone.pinch(*area.center, start, end, self.duration)


class PressKey(ActingStep):
    type_name = "press_key"
    title = _("Press a key")
    category, icon = Category.TOUCH, "keyboard_return"
    shorthand = "key"

    key: Key = Field(description=_("Such as back, home or enter."))

    def perform(self, context: "Context") -> None:
        if self.key == "power":
            context.popups.forget_screen()
        else:
            context.popups.before_blind_step(commit=context.is_commit(self))
        with context.acting(self):
            context.phone.press_key(self.key)
