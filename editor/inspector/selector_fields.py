"""Put the element that a person pointed at into one of a step's selector fields."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from django.utils.translation import gettext as _

from core.phrases import Phrase, UserError, phrase
from devices.screen import label_patterns
from devices.screen.dump import Element, Screen
from devices.screen.proposals import Keys
from devices.screen.selectors import Selector
from editor.inspector import matching, selector_repair, wording
from editor.inspector.selector_repair import TEXT_KEYS, Purpose
from editor.recording import recorded_steps
from jobs.steps.base import Step, step_types
from jobs.steps.blocks import Block
from jobs.steps.elements import WaitEl, WaitGone
from jobs.steps.targets import Reading

_PURPOSES = {"verify": Purpose.SIGN, "not_done": Purpose.SIGN, "read": Purpose.READING, "row": Purpose.ROWS}
_PURPOSES |= {"count": Purpose.LABELS, "current": Purpose.READING, "signed_out": Purpose.SIGN}


@dataclass(frozen=True)
class Choice:
    """The selector in the inspector's box. `element` is what was clicked, unless the selector was typed or cropped."""

    selector: Keys
    screen: Screen | None
    element: Element | None


@dataclass(frozen=True)
class Filled:
    """A step's new settings, what they come to on this screen, and for a loop the rows that it would go through."""

    settings: Keys
    said: Phrase
    rows: Sequence[Element] = ()


def offered(kind: type[Step]) -> list[dict[str, str]]:
    """List a step type's buttons. One with `with` or `without` is only for a step that has, or lacks, that key."""
    keys, own = kind.known_keys(), _("Use as its element")
    buttons = [{"slot": "", "label": _("Use in the selected step"), "without": "dedup"}] * issubclass(kind, Selector)
    if "el" in keys:
        buttons.append({"slot": "el", "label": _("Use all such rows") if kind.repeats else own})
    if "row" in keys:
        buttons.append({"slot": "row", "label": _("Use all such rows")})
    if "current" in keys:
        buttons.append({"slot": "current", "label": _("Use as who is signed in")})
        buttons.append({"slot": "signed_out", "label": _("Use as the sign of signed out")})
    if "visible" in keys:
        buttons += [{"slot": key, "label": own, "with": key} for key in ("visible", "not_visible", "read", "count")]
    if "direction" in keys and "list" in keys:
        buttons.append({"slot": "list", "label": _("Use as the list"), "with": "list"})
    if issubclass(kind, Block):
        only = {} if kind.needs_identity else {"with": "dedup"}
        buttons += [
            {"slot": only.get("with", "identity"), "label": _("Use as the account")} | only,
            {"slot": "verify", "label": _("Use as the sign of done")} | only,
            {"slot": "not_done", "label": _("Use as the sign of not done")} | only,
        ]
    return buttons


def fill(type_name: str, settings: Keys, slot: str, choice: Choice) -> Filled:
    """Put the choice in a slot of a step's settings, or refuse it with the reason."""
    kind = step_types.get(type_name)
    if kind is None or slot not in [button["slot"] for button in offered(kind)]:
        raise UserError(phrase("Select a step first."))
    if slot in ("identity", "dedup"):
        return _fill_identity(settings, slot, choice)
    old = _mapping(settings.get(slot)) if slot else settings
    purpose = purpose_of(kind, slot, old)
    if purpose is Purpose.READING:
        new, said = _fill_reading(old, choice, is_account=type_name != "record")
        return Filled(settings | {slot: new} if slot else new, said)
    new = _changed(old, purpose, choice)
    opposite = {"verify": "not_done", "not_done": "verify"}.get(slot)
    if opposite and choice.element and choice.screen and (other := _mapping(settings.get(opposite))):
        shown = [each.position for each, _values in recorded_steps.matches(choice.screen, matching.read(other))]
        # An older sign may be an id alone. It is mended next, and saving warns of it until then.
        if choice.element.position in shown and other.keys() & {*TEXT_KEYS, "is_checked", "is_enabled"}:
            raise UserError(phrase("That is the other sign. Point at this one on a screen that shows it."))
    selector = matching.read(new)
    changed = settings | {slot: new} if slot else new
    if purpose in (Purpose.LABELS, Purpose.ROWS) and choice.screen and not selector.variables():
        rows = choice.screen.find_all(selector)
        names = ", ".join(filter(None, (row.label[:40] for row in rows[:5]))) + "…" * (len(rows) > 5)
        return Filled(changed, phrase("Rows on this screen: %(count)s. %(names)s", count=len(rows), names=names), rows)
    return Filled(changed, wording.known_by(new))


def purpose_of(kind: type[Step], slot: str, old: Keys) -> Purpose:
    """Say what the selector in a step's slot is for. The slot of the step's own selector is ""."""
    if slot == "el" and kind.repeats:
        return Purpose.LABELS
    if not slot and issubclass(kind, Reading):
        return Purpose.READING
    # A step that waits for certain words must not come to wait for a label that is always there.
    looks = slot in ("visible", "not_visible") or (not slot and issubclass(kind, WaitEl | WaitGone | Block))
    return Purpose.SIGN if looks and old.keys() & set(TEXT_KEYS) else _PURPOSES.get(slot, Purpose.TARGET)


def _fill_identity(settings: Keys, slot: str, choice: Choice) -> Filled:
    """Change one part of the identity: the one that this screen lacks, or else the account."""
    given = settings.get(slot)
    parts: list[Any] = list(given) if isinstance(given, list) and given else [given]
    read = [index for index, part in enumerate(parts) if _mapping(part).keys() & set(matching.KEYS)]
    missing = [
        i for i in read if choice.screen and not any(recorded_steps.matches(choice.screen, matching.read(parts[i])))
    ]
    index = next(iter(missing or read), 0)
    if not read and "${" in str(parts[0]):
        raise UserError(phrase("The identity is a variable. Mend the step that sets it, or change it in the form."))
    parts[index], said = _fill_reading(parts[index] if read else {}, choice)
    return Filled(settings | {slot: parts if len(parts) > 1 else parts[0]}, said)


def _fill_reading(old: Keys, choice: Choice, *, is_account: bool = True) -> tuple[Keys, Phrase]:
    new = _changed(old, Purpose.READING, choice)
    selector, element = matching.read(new), choice.element
    if element is None and choice.screen and not selector.variables():
        element = choice.screen.find(selector)
    if element is None or not element.label or "${" in str(new.get("pattern")):
        return new, wording.known_by(new)
    # A reading that is mended gets no pattern that it did not have: its accounts would all be new ones.
    is_new = not old.keys() & {*matching.KEYS, "pattern", "number"}
    if is_new and is_account and (pattern := label_patterns.for_account(element.label)):
        new["pattern"] = pattern
    return new, phrase("On this screen, it reads “%(text)s”.", text=selector_repair.read(new, element))


def _changed(old: Keys, purpose: Purpose, choice: Choice) -> Keys:
    screen, element = choice.screen, choice.element
    if element is None and screen and not selector_repair.variables_of(choice.selector):
        # Even a typed selector does not take a variable's place.
        element = screen.find(matching.read(choice.selector)) if selector_repair.variables_of(old) else None
    if screen and element:
        return selector_repair.repoint(old, purpose, screen, element, choice.selector)
    return selector_repair.replace(old, choice.selector)


def _mapping(value: Any) -> Keys:
    return value if isinstance(value, dict) else {}
