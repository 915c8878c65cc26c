"""Build the error for a step that missed, with what the phone shows instead."""

from contextlib import suppress
from typing import TYPE_CHECKING

from django.utils.text import Truncator

from core.phrases import Phrase, joined, phrase
from core.secrets.vault import scrub
from devices.driver import PhoneError
from devices.screen import messages
from devices.screen.dump import Screen
from devices.screen.selectors import Selector
from jobs.progress import failure_reasons
from jobs.steps.base import Missed

if TYPE_CHECKING:
    from jobs.runner.context import Context

MOST_TEXTS = 3
LONGEST_QUOTE = 200


def not_found(context: "Context", selector: Selector, timeout: float) -> Missed:
    reason = phrase(
        "Nothing matched %(selector)s in %(seconds)s s.",
        selector=Selector.__str__(selector.fill(context.scrubbed_value_of)),
        seconds=f"{timeout:g}",
    )
    return with_screen(context, reason, selector)


def with_screen(context: "Context", reason: Phrase, selector: Selector | None = None) -> Missed:
    """Lead the reason for a miss with what the screen says. End it with the elements most like `selector`."""
    with suppress(PhoneError):
        screen = context.phone.screen()
        # Ranked by the true texts, the order would tell how like a secret the selector is.
        nearest = context.masked(screen).nearest((selector or Selector()).fill(context.scrubbed_value_of))
        reason = phrase(
            "%(reason)s In front: %(app)s. On the screen: %(elements)s.",
            reason=reason,
            app=context.phone.foreground_app() or "—",
            elements="; ".join(map(context.describe_element, nearest)) or "—",
        )
        reason = joined([_words_on(context, screen), reason])
    return Missed(reason)


def with_words(context: "Context", reason: Phrase) -> Missed:
    """Lead the reason for a miss with what the screen says."""
    with suppress(PhoneError):
        reason = joined([_words_on(context, context.phone.screen()), reason])
    return Missed(reason)


def _words_on(context: "Context", screen: Screen) -> Phrase:
    """Quote a dialog or an error, and the toast that answered the last input. With neither, quote the page's title."""
    texts = [*map(context.public_label, messages.message_in(screen)[:MOST_TEXTS]), scrub(context.popups.toast())]
    if words := " · ".join(filter(None, dict.fromkeys(texts))):
        return failure_reasons.said(_one_line(words))
    title = messages.title_of(screen)
    return failure_reasons.on_page(_one_line(context.public_label(title))) if title else Phrase()


def _one_line(text: str) -> str:
    return Truncator(" ".join(text.split())).chars(LONGEST_QUOTE, truncate="…")
