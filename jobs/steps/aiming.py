"""Choose the point that a step touches, so that its input lands on its element or is not sent."""

from functools import partial
from typing import TYPE_CHECKING

from core.phrases import phrase
from core.worker import timeouts
from devices.driver.toasts import TOAST_CLASS
from devices.screen.elements import Bounds
from devices.screen.selectors import Selector
from devices.screen.stacking import Aim, Point
from jobs.steps import misses
from jobs.steps.base import Missed, Step, StepFailed
from jobs.steps.targets import Spot, point_in

if TYPE_CHECKING:
    from jobs.runner.context import Context

POLL_SECONDS = 0.1
# How long an element gets to show once the keyboard has been hidden.
KEYBOARD_SECONDS = 1.0


def point_of(context: "Context", step: Step, spot: Spot) -> Point:
    """Return the point to touch: on the spot's element or, if it has none, on the screen."""
    if not spot.is_empty:
        return aim_at(context, step, spot, spot.at).point
    screen = whole_screen(context, step)
    if not screen.contains(*(point := point_in(screen, spot.at or ""))):
        size = f"{screen.width}×{screen.height}"
        raise StepFailed(phrase("The point %(point)s is off this %(size)s screen.", point=spot.at, size=size))
    return point


def area_of(context: "Context", step: Step, selector: Selector | None, start: str = "50%, 50%") -> Bounds:
    """Return the box for a gesture that starts at a point within it: an element's or, with none, the screen's."""
    return aim_at(context, step, selector, start).element.bounds if selector else whole_screen(context, step)


def whole_screen(context: "Context", step: Step) -> Bounds:
    context.popups.before_blind_step(commit=context.is_commit(step))
    return Bounds(0, 0, *context.phone.size())


def aim_at(context: "Context", step: Step, selector: Selector, at: str | None = None) -> Aim:
    """Wait until a touch would reach an element, clearing what can be cleared. Raises `Missed` if it never would."""
    wanted, popups, is_commit = context.select(selector), context.popups, context.is_commit(step)
    look = partial(context.phone.aim, wanted, at=partial(point_in, point=at) if at else None, thorough=is_commit)
    deadline = timeouts.now() + step.wait_seconds
    while True:
        aim = popups.search(look, max(deadline - timeouts.now(), 0), wanted)
        # Android leaves out what lies wholly under the keyboard. This step would fail, so hiding it can do no harm.
        if aim is None and not step.optional and popups.hide_keyboard():
            aim = look(KEYBOARD_SECONDS)
        if aim is None:
            raise misses.not_found(context, selector, step.wait_seconds)
        if aim.element.class_name == TOAST_CLASS:
            raise StepFailed(phrase("A toast can't be touched."))
        if aim.cover is None and not aim.is_disabled:
            # A pop-up that a dump does not show as a cover must not swallow the one tap that matters.
            if not (is_commit and popups.clear_all(wanted, wake=False)):
                return aim
        elif not (aim.cover and popups.uncover(aim, wanted)):
            if timeouts.now() > deadline:
                raise _out_of_reach(context, aim)
            context.sleep(POLL_SECONDS)


def _out_of_reach(context: "Context", aim: Aim) -> Missed:
    element = context.describe_element(aim.element)
    if aim.cover is None:
        return misses.with_screen(context, phrase("%(element)s stayed disabled, so nothing was sent.", element=element))
    return misses.with_screen(
        context,
        phrase(
            "Something covers %(element)s, so nothing was sent: %(cover)s, of %(app)s.",
            element=element,
            cover=context.describe_element(aim.cover),
            app=aim.cover.package,
        ),
    )
