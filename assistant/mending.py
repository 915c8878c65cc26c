"""What a selector that missed should become, on the screen where it missed. Each takes and returns a file's keys."""

from difflib import SequenceMatcher
from typing import Any

from assistant import elements
from core.phrases import Problem, phrase
from devices import proposals
from devices.screen import Element, Screen
from devices.selectors import Selector
from jobs import moves
from jobs.steps.blocks import Block
from jobs.steps.gestures import Touch
from jobs.steps.targets import Reading

# "checkin" is 0.8 like "check_in_btn", and must be this far ahead of whatever comes second.
ALIKE, LEAD = 0.6, 0.1


class NoNearMatch(Problem):
    """It takes a person or a model to say which element is meant."""

    def __init__(self, old: Selector) -> None:
        text = Selector.__str__(old)
        super().__init__(phrase("No one element of the saved screen is clearly like %(old)s.", old=text))


def of_selector(settings: dict[str, Any], old: Selector, screen: Screen, chosen: Element | None) -> dict[str, Any]:
    element, rest = chosen or _nearest(screen, old), moves.without_selector(settings)
    if old.variables():
        # A new selector would name this run's account, and so make every run act on it.
        if not old.id or settings["id"] in (element.id, element.short_id) or not element.id or "${" in element.id:
            raise Problem(phrase("The selector has a variable, and its id is not what changed. Mend it in the editor."))
        return settings | {"id": element.short_id}
    if isinstance(old, Reading):
        return moves.selector_for_reading(screen, element) | rest
    return proposals.as_data(proposals.propose(screen, element)) | rest


def of_verify(settings: dict[str, Any], block: Block, screen: Screen, chosen: Element | None) -> dict[str, Any]:
    """What is most like “Checked in” may be “Not checked in”, so only the very same words are taken unasked."""
    old = block.verify
    assert old
    if block.not_done and next(moves.matches(screen, block.not_done), None):
        raise Problem(phrase("The saved screen shows “not_done”, so “verify” was right not to show."))
    if old.variables():
        raise Problem(phrase("“verify” has a variable. Mend it in the editor."))
    words = [value for key in moves.LABEL_KEYS for value in old.any_of(key)]
    same = [each for each in screen.elements if any(_likeness(text, each.label) == 1 for text in words)]
    element = chosen or (same[0] if len(same) == 1 else None)
    if element is None:
        raise NoNearMatch(old)
    # An id alone would also match the label while it says the opposite.
    label = {"text" if element.text else "desc": element.label} if element.label else {}
    own_id = {"id": element.short_id} if element.id and (old.id or not label) else {}
    states = {key: value for key, value in settings.items() if key.startswith("is_")}
    mended = own_id | label | states
    if not (own_id or label) or "${" in str(mended) or not screen.find(Selector.model_validate(mended)):
        raise NoNearMatch(old)
    return mended


def _nearest(screen: Screen, old: Selector) -> Element:
    values = (value for key in ("id", *moves.LABEL_KEYS) for value in old.any_of(key))
    wanted = [value.rpartition(":id/")[2] for value in values if "${" not in value]
    scores: dict[str, tuple[float, Element]] = {}
    for element in screen.elements:
        if isinstance(old, Touch) and not any(map(elements.is_actionable, [element, *screen.around(element)])):
            continue
        if isinstance(old, Reading) and not moves.picked(element.label, old.pattern):
            continue
        score = max((_likeness(text, new) for text in wanted for new in (element.short_id, element.label)), default=0)
        # The rows of a list share an id, and a selector with a variable means any of them.
        kind = element.id if old.variables() and element.id else str(element.position)
        scores[kind] = max(scores.get(kind, (0, element)), (score, element), key=lambda pair: pair[0])
    ranked = sorted(scores.values(), key=lambda pair: -pair[0])
    if not ranked or ranked[0][0] < ALIKE or (ranked[1:] and ranked[0][0] - ranked[1][0] < LEAD):
        raise NoNearMatch(old)
    return ranked[0][1]


def _likeness(old: str, new: str) -> float:
    first, second = ("".join(filter(str.isalnum, text.casefold()))[:100] for text in (old, new))
    return SequenceMatcher(None, first, second).ratio() if first and second else 0
