"""Build the error for a step that missed, with what the phone shows instead."""

from contextlib import suppress
from typing import TYPE_CHECKING

from core.phrases import Phrase, phrase
from devices.driver import PhoneError
from devices.screen.selectors import Selector
from jobs.steps.base import Missed

if TYPE_CHECKING:
    from jobs.runner.context import Context


def not_found(context: "Context", selector: Selector, timeout: float) -> Missed:
    reason = phrase(
        "Nothing matched %(selector)s in %(seconds)s s.",
        selector=Selector.__str__(selector.fill(context.scrubbed_value_of)),
        seconds=f"{timeout:g}",
    )
    return with_screen(context, reason, selector)


def with_screen(context: "Context", reason: Phrase, selector: Selector | None = None) -> Missed:
    """Add the app in front, and the elements most like `selector`, to the reason for a miss."""
    with suppress(PhoneError):
        nearest = context.phone.screen().nearest((selector or Selector()).fill(context.scrubbed_value_of))
        reason = phrase(
            "%(reason)s In front: %(app)s. On the screen: %(elements)s.",
            reason=reason,
            app=context.phone.foreground_app() or "—",
            elements="; ".join(map(context.describe_element, nearest)) or "—",
        )
    return Missed(reason)
