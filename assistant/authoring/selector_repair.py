"""Choose a new selector on the screen where the old one missed. Each function takes and returns a file's keys."""

from difflib import SequenceMatcher
from typing import Any

from assistant.agent import screen_listing
from core.phrases import UserError, phrase
from devices.screen.dump import Element, Screen
from devices.screen.selectors import Selector
from editor.inspector import selector_repair
from editor.inspector.selector_repair import Purpose
from editor.recording import recorded_steps
from jobs.steps.blocks import Block
from jobs.steps.gestures import Touch
from jobs.steps.targets import Reading
from jobs.steps.texts import extract

# "checkin" is 0.8 like "check_in_btn", and must be this far ahead of whatever comes second.
ALIKE, LEAD = 0.6, 0.1


class NoNearMatch(UserError):
    """A miss for which a person or a model has to say which element is meant."""

    def __init__(self, old: Selector) -> None:
        text = Selector.__str__(old)
        super().__init__(phrase("No one element of the saved screen is clearly like %(old)s.", old=text))


def repair_selector(
    settings: dict[str, Any], old: Selector, purpose: Purpose, screen: Screen, chosen: Element | None
) -> dict[str, Any]:
    element = chosen or _nearest(screen, old, any_row=bool(old.variables()) or purpose is Purpose.LABELS)
    # What is most like “Checked in” may be “Not checked in”, which the step was right not to take for it.
    if purpose is Purpose.SIGN and not (chosen or old.variables() or _says_the_same(old, element)):
        raise NoNearMatch(old)
    mended = selector_repair.repoint(settings, purpose, screen, element)
    if mended == settings:
        raise UserError(phrase("The selector has a variable, and its id is not what changed. Mend it in the editor."))
    return mended


def repair_verify(settings: dict[str, Any], block: Block, screen: Screen, chosen: Element | None) -> dict[str, Any]:
    """Repair a `verify` only by the very same words: what is most like “Checked in” may be “Not checked in”."""
    old = block.verify
    assert old
    if block.not_done and next(recorded_steps.matches(screen, block.not_done), None):
        raise UserError(phrase("The saved screen shows “not_done”, so “verify” was right not to show."))
    same = [each for each in screen.elements if _says_the_same(old, each)]
    element = chosen or (same[0] if len(same) == 1 else None)
    if element is None:
        raise NoNearMatch(old)
    return repair_selector(settings, old, Purpose.SIGN, screen, element)


def _says_the_same(old: Selector, element: Element) -> bool:
    patterns = {key: old.any_of(key) for key in selector_repair.TEXT_KEYS if old.any_of(key)}
    words = (value for key in recorded_steps.LABEL_KEYS for value in old.any_of(key))
    return any(_likeness(text, element.label) == 1 for text in words) or (
        bool(patterns) and element.fits(Selector.model_validate(patterns))
    )


def _nearest(screen: Screen, old: Selector, *, any_row: bool) -> Element:
    values = (value for key in ("id", *recorded_steps.LABEL_KEYS) for value in old.any_of(key))
    wanted = [value.rpartition(":id/")[2] for value in values if "${" not in value]
    scores: dict[str, tuple[float, Element]] = {}
    for element in screen.elements:
        if isinstance(old, Touch) and not any(map(screen_listing.is_actionable, [element, *screen.around(element)])):
            continue
        if isinstance(old, Reading) and not extract(element.label, old.pattern):
            continue
        score = max((_likeness(text, new) for text in wanted for new in (element.short_id, element.label)), default=0)
        # The rows of a list share an id, and a loop or a selector with a variable means any of them.
        kind = element.id if any_row and element.id else str(element.position)
        scores[kind] = max(scores.get(kind, (0, element)), (score, element), key=lambda pair: pair[0])
    ranked = sorted(scores.values(), key=lambda pair: -pair[0])
    if not ranked or ranked[0][0] < ALIKE or (ranked[1:] and ranked[0][0] - ranked[1][0] < LEAD):
        raise NoNearMatch(old)
    return ranked[0][1]


def _likeness(old: str, new: str) -> float:
    first, second = ("".join(filter(str.isalnum, text.casefold()))[:100] for text in (old, new))
    return SequenceMatcher(None, first, second).ratio() if first and second else 0
