"""Choose the element that a missed selector meant, and point all of the selector's uses at it."""

import re
from difflib import SequenceMatcher

from assistant.agent import screen_listing
from assistant.authoring.selector_uses import Use
from core.phrases import UserError, phrase
from devices.screen import proposals
from devices.screen.dump import Element, Screen
from devices.screen.proposals import Keys
from devices.screen.selectors import STATE_KEYS, Selector
from editor.inspector import matching, selector_repair
from editor.inspector.selector_repair import Purpose
from editor.recording import recorded_steps
from jobs.steps.base import Category
from jobs.steps.blocks import as_block
from jobs.steps.gestures import Touch
from jobs.steps.targets import Reading
from jobs.steps.texts import extract

# How far the best of several elements with the same words must be ahead of the second, by their letters.
LEAD = 0.1
# Words of an id that say what kind of view it is, and not what it is for.
_FILLERS = frozenset(("btn", "button", "tv", "iv", "txt", "text", "view", "label", "id", "no", "item", "card", "v"))


class NoNearMatch(UserError):
    """A miss for which a person or a model has to say which element is meant."""

    def __init__(self, old: Selector) -> None:
        text = Selector.__str__(old)
        super().__init__(phrase("No one element of the saved screen is clearly like %(old)s.", old=text))


def choose(missed: Use, uses: list[Use], screen: Screen, chosen: Element | None) -> Element:
    """Check the element that was chosen or, with none, find the one that is plainly meant."""
    old, block = missed.selector, missed.node and as_block(missed.node.step)
    not_done = block.not_done if block and missed.slot == ("verify",) else None
    if not_done and any(recorded_steps.matches(screen, not_done)):
        raise UserError(phrase("The saved screen shows “not_done”, so “verify” was right not to show."))
    taken = _taken(missed, uses, screen)
    if chosen in taken:
        raise UserError(phrase("Step %(path)s already uses that element, for something else.", path=taken[chosen]))
    if chosen:
        return chosen
    if missed.purpose is not Purpose.SIGN or (old.variables() and missed.slot != ("verify",)):
        return _nearest(missed, screen, [each for each in screen.elements if each not in taken])
    # What is most like “Checked in” may be “Not checked in”, which the step was right not to take for it.
    if len(same := [each for each in screen.elements if _says_the_same(old, each)]) != 1:
        raise NoNearMatch(old)
    return same[0]


def mend(missed: Use, uses: list[Use], screen: Screen, element: Element) -> list[Use]:
    """Change the keys of the missed selector, and of its other uses in the same file. Returns those that changed."""
    old, own, purpose = dict(missed.keys), missed.own_keys, missed.purpose
    if missed.is_inner:
        new = old | _renamed(missed, screen, element)
        if new == old:
            raise NoNearMatch(missed.selector)
    else:
        new = selector_repair.repoint(old, purpose, screen, element)
    if new == old:
        raise UserError(phrase("The selector has a variable, and its id is not what changed. Mend it in the editor."))
    # Where the rows were meant, a person may have pointed at a label in one.
    renamed = _renamed(missed, screen, screen.find(matching.read(new)) or element)
    changed = []
    for use in (use for use in uses if use.owner == missed.owner):
        if use.keys is missed.keys:
            keys = new
        elif use.purpose is purpose and not missed.is_inner and _selector_of(use.keys) == _selector_of(old):
            keys = selector_repair.replace(use.keys, _selector_of(new))
        elif use.keys.get("id") in (None, own.get("id")):
            keys = use.keys | {key: value for key, value in renamed.items() if use.keys.get(key) == own[key]}
        else:
            continue
        if keys != use.keys:
            use.keys.clear()
            use.keys.update(keys)
            changed.append(use)
    return changed


def _selector_of(keys: Keys) -> Keys:
    return {key: value for key, value in keys.items() if key in matching.KEYS and key not in STATE_KEYS}


def _renamed(missed: Use, screen: Screen, element: Element) -> Keys:
    """Return the element's id and label, under those of the selector's keys whose values have left the screen."""
    named = next((kind for kind in proposals.kinds_of(element) if "id" in kind), {})
    # A label that is read, or is one row's, says nothing about the job's other selectors.
    labels = {"text": element.text, "desc": element.desc} if missed.purpose in (Purpose.TARGET, Purpose.SIGN) else {}
    now = {key: value for key, value in (labels | named).items() if value and key in missed.own_keys}
    was = {key: {key: missed.keys[key]} for key in now}
    gone = (key for key in now if not (selector_repair.variables_of(was[key]) or screen.find(matching.read(was[key]))))
    return {key: now[key] for key in gone}


def _taken(missed: Use, uses: list[Use], screen: Screen) -> dict[Element | None, str]:
    """Map the elements that other steps touch, fill in or read to those steps' paths. Waiting for one takes none."""
    taken: dict[Element | None, str] = {}
    for use in uses if _claims_its_element(missed) else []:
        is_open = all(selector_repair.variables_of({key: value}) for key, value in use.own_keys.items())
        if use.node is None or use is missed or not _claims_its_element(use) or (is_open and use.selector.variables()):
            continue
        for element in use.elements_on(screen):
            # A button and the label on it are one thing to a finger.
            button = next(filter(screen_listing.is_actionable, [element, *screen.around(element)]), element)
            is_tap = isinstance(use.selector, Touch) and isinstance(missed.selector, Touch)
            parts = [button, *screen.within(button)] if is_tap and "clickable" in button.states else []
            taken |= dict.fromkeys([element, *(part for part in parts if _is_part_of(button, part))], use.node.path)
    return taken


def _is_part_of(button: Element, element: Element) -> bool:
    return element == button or not screen_listing.is_actionable(element)


def _claims_its_element(use: Use) -> bool:
    if use.node is None or use.is_inner:
        return False
    is_input = use.node.step.category in (Category.TOUCH, Category.TEXT) and not use.slot
    return is_input or use.purpose in (Purpose.READING, Purpose.LABELS, Purpose.ROWS)


def _says_the_same(old: Selector, element: Element) -> bool:
    patterns = {key: old.any_of(key) for key in selector_repair.TEXT_KEYS if old.any_of(key)}
    words = (value for key in recorded_steps.LABEL_KEYS for value in old.any_of(key))
    return any(_letters(text) == _letters(element.label) != "" for text in words) or (
        bool(patterns) and element.fits(Selector.model_validate(patterns))
    )


def _nearest(missed: Use, screen: Screen, elements: list[Element]) -> Element:
    """Find the one element with the same words in its id or label. Similar letters are not enough."""
    old, is_read = missed.selector, isinstance(missed.selector, Reading)
    values = (value for key in ("id", *recorded_steps.LABEL_KEYS) for value in old.any_of(key))
    wanted = [value.rpartition(":id/")[2] for value in values if "${" not in value]
    # The rows of a list share an id. Only an input or a wait with no variable means one of them in particular.
    any_row = bool(old.variables()) or missed.is_inner or missed.purpose is not Purpose.TARGET
    scores: dict[str, tuple[float, Element]] = {}
    for element in elements:
        if isinstance(old, Touch) and not any(map(screen_listing.is_actionable, [element, *screen.around(element)])):
            continue
        if isinstance(old, Reading) and not extract(element.label, old.pattern):
            continue
        # The caption “Followers” is not the number that `followers` was.
        names = [element.short_id] if is_read and old.id else [element.short_id, element.label]
        pairs = [(text, name) for text in wanted for name in names if _gist(text) == _gist(name) != ""]
        if pairs:
            score = max(SequenceMatcher(None, _letters(text), _letters(name)).ratio() for text, name in pairs)
            scores.setdefault(element.id if any_row and element.id else str(element.position), (score, element))
    ranked = sorted(scores.values(), key=lambda pair: -pair[0])
    if not ranked or (ranked[1:] and ranked[0][0] - ranked[1][0] < LEAD):
        raise NoNearMatch(old)
    return ranked[0][1]


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text.casefold()))[:100]


def _gist(name: str) -> str:
    """Reduce an id or a label to the words that say what it is for: `checkInBtn_v2` gives "checkin"."""
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name[:200]).casefold())
    return "".join(word.removesuffix("s") for word in words if word not in _FILLERS and not re.fullmatch(r"v\d+", word))
