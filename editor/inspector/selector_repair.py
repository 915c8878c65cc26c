"""Point a selector at another element. Only how the element is found changes: patterns, states and variables stay."""

import itertools
import re
from collections.abc import Iterator
from contextlib import suppress
from enum import Enum, auto
from typing import Any

from core import counts, placeholders
from core.phrases import UserError, phrase
from devices.screen import label_patterns, list_rows, proposals
from devices.screen.dump import Element, Screen
from devices.screen.proposals import Keys
from devices.screen.selectors import DIRECTION_KEYS, STATE_KEYS, BadSelector, Selector
from editor.inspector import matching
from editor.recording import recorded_steps
from jobs.steps.texts import extract

# How many sets of values are tried for a selector's variables.
MOST_GUESSES = 400
TEXT_KEYS = (*recorded_steps.LABEL_KEYS, "text_matches", "label_matches")
_KIND_KEYS = ("id", "id_matches", "class", "xpath")
# An update may move a label between an element's text and its description.
_OTHER_LABEL = {"text": "desc", "desc": "text", "text_contains": "desc_contains", "desc_contains": "text_contains"}


class Purpose(Enum):
    """The use of a selector, which decides what it may rest on."""

    TARGET = auto()
    READING = auto()
    SIGN = auto()
    # The same label in every row of a list, and the rows themselves.
    LABELS = auto()
    ROWS = auto()


def repoint(old: Keys, purpose: Purpose, screen: Screen, element: Element, preferred: Keys | None = None) -> Keys:
    """Return a step's settings, or a selector's keys, changed to find `element`.

    `preferred` is the proposal that a person chose. It is used where any selector for the one element will do.
    """
    if purpose is Purpose.READING and "${" not in old.get("pattern", "${"):
        read(old, element)
    if variables_of(old):
        return replace(old, _with_variables(old, purpose, screen, element))
    if preferred and variables_of(preferred) and purpose is Purpose.TARGET:
        return replace(old, preferred)
    new = preferred if preferred and purpose is Purpose.TARGET else _propose(purpose, screen, element)
    if purpose is Purpose.SIGN and "id" in old and element.label and list_rows.lasting_id(element):
        new = proposals.kinds_of(element)[0] | new
    found = screen.find_all(matching.read(new))
    conditions = {key: old[key] for key in (*TEXT_KEYS, "package") if old.get(key)}
    kept = {k: v for k, v in conditions.items() if set(found) & set(screen.find_all(matching.read({k: v})))}
    if purpose is Purpose.SIGN and kept.keys() & set(TEXT_KEYS):
        new = {key: value for key, value in new.items() if key not in TEXT_KEYS}
    return replace(old, new | kept)


def in_loop(loop: Keys, screen: Screen, element: Element) -> tuple[Keys, dict[str, str]]:
    """Propose a selector with a loop's variable, and give its value here, for an element that shows the loop's item.

    That is a part of one of the loop's rows, or a label with an account's number. For any other, both are empty.
    """
    name = str(loop.get("as") or "item")
    with suppress(UserError):
        rows = matching.read(loop["el"] if isinstance(loop.get("el"), dict) else {})
        row = list_rows.row_of(screen, element)
        parts = [element, *(screen.within(row.element) if row else [])]
        if item := next(
            (each for each, _values in recorded_steps.matches(screen, rows) if each in parts and each.label), None
        ):
            label = {"text" if item.text else "desc": f"${{{name}}}"}
            keys = label if item == element else {"containing": label}
            return _with_variables(keys, Purpose.TARGET, screen, element), {name: item.label}
        if not row and (shown := _around_account(element, name)):
            return _with_variables(shown[0], Purpose.TARGET, screen, element), {name: shown[1]}
    return {}, {}


def replace(old: Keys, new: Keys) -> Keys:
    """Replace the selector in a step's settings. A state is kept, since the element may be in either just now."""
    if lost := variables_of(old) - variables_of(new):
        raise _variables_would_be_lost(lost)
    return new | {key: value for key, value in old.items() if key in STATE_KEYS} | recorded_steps.without_selector(old)


def read(reading: Keys, element: Element) -> str:
    """Return what a reading takes from an element, or refuse the element if that is nothing."""
    if not element.label.strip():
        raise UserError(phrase("That element has no text to read. Click the text itself."))
    if text := extract(element.label, reading.get("pattern")):
        return text
    raise UserError(phrase("“%(text)s” does not match %(pattern)s.", text=element.label, pattern=reading["pattern"]))


def for_value(screen: Screen, element: Element) -> Keys:
    """Propose how `record` reads an element: as a number, if its text has just one."""
    keys = proposals.for_reading(screen, element)
    return keys | {"number": True} if len(counts.numbers(read(keys, element))) == 1 else keys


def variables_of(keys: Keys) -> set[str]:
    return {name for key in matching.KEYS if key in keys for name in _variables_in(keys[key])}


def _variables_in(value: Any) -> set[str]:
    if isinstance(value, dict | list):
        return set().union(*map(_variables_in, value.values() if isinstance(value, dict) else value))
    return set(placeholders.names(str(value)))


def _propose(purpose: Purpose, screen: Screen, element: Element) -> Keys:
    match purpose:
        case Purpose.READING:
            return proposals.for_reading(screen, element)
        case Purpose.SIGN:
            return proposals.for_sign(screen, element)
        case Purpose.LABELS | Purpose.ROWS:
            return proposals.for_rows(screen, element, whole=purpose is Purpose.ROWS)
    return proposals.as_data(proposals.propose(screen, element))


def _with_variables(old: Keys, purpose: Purpose, screen: Screen, element: Element) -> Keys:
    """Find the smallest change after which some value of the variables picks out the element.

    A selector without them would name this one account, and every other account's turn would go to it.
    """
    names = variables_of(old)
    own = {key: value for key, value in old.items() if key in matching.KEYS and key not in STATE_KEYS}
    row = list_rows.row_of(screen, element)
    outers = [row.element] if row else screen.around(element)[:2]
    nearby = [element, *screen.within(element), *(each for outer in outers for each in screen.within(outer))]
    values = _possible_values(own, screen, nearby)
    is_many = purpose in (Purpose.LABELS, Purpose.ROWS)
    if is_many or _variables_in(own.get("index")):
        kinds = [proposals.for_rows(screen, element, whole=purpose is Purpose.ROWS)]
    else:
        # Even a generated id comes first: by its class, the account's label could be its row in the list of accounts.
        kinds = sorted(proposals.kinds_of(element), key=lambda kind: "id" not in kind) or [{}]
    for keys in _variants(own, kinds, outers, nearby):
        if variables_of(keys) != names:
            continue
        selector = matching.read(keys)
        for guess in itertools.islice(itertools.product(values, repeat=len(names)), MOST_GUESSES):
            with suppress(BadSelector):  # The variable is a position, and the guess is no number.
                found = screen.find_all(selector.fill(dict(zip(sorted(names), guess, strict=True)).__getitem__))
                nearest = found[:1] if keys.keys() & set(DIRECTION_KEYS) else found
                if (is_many and set(found) & set(nearby)) or [each.position for each in nearest] == [element.position]:
                    return keys
    raise _variables_would_be_lost(names)


def _variables_would_be_lost(names: set[str]) -> UserError:
    reason = phrase(
        "The selector uses %(names)s, and nothing at that element shows such a value. Click the element that shows "
        "it, or change the step in its form.",
        names=", ".join(f"${{{name}}}" for name in sorted(names)),
    )
    return UserError(reason)


def _variants(old: Keys, kinds: list[Keys], outers: list[Element], nearby: list[Element]) -> Iterator[Keys]:
    """Yield selectors with the old one's variables, the most like it first."""
    conditions = {key: value for key, value in old.items() if key not in _KIND_KEYS or _variables_in(value)}
    needed = {key: value for key, value in old.items() if _variables_in(value)}
    for rest in (conditions, needed, {key: _without_stale_ids(value) for key, value in needed.items()}):
        yield from (kind | rest for kind in kinds)
    is_own_label = any(key in TEXT_KEYS for key in needed)
    labels = list(_labels_like(old, nearby))
    for kind in kinds:
        yield from (kind | label for label in labels if is_own_label)
        yield from (kind | {"containing": label} for label in labels)
        for outer, label in itertools.product(outers, labels):
            row = next(iter(proposals.kinds_of(outer)), {})
            yield kind | {"inside": row | {"containing": label, "index": 0}}


def _without_stale_ids(value: Any) -> Any:
    """Let each inner selector that has a variable in its label go by that label alone."""
    if not isinstance(value, dict):
        return value
    labels = {key: item for key, item in value.items() if key in TEXT_KEYS and _variables_in(item)}
    return labels or {key: _without_stale_ids(item) for key, item in value.items()}


def _templates(keys: Keys) -> Iterator[tuple[str, str]]:
    for key, value in keys.items():
        if isinstance(value, dict):
            yield from _templates(value)
        elif key in TEXT_KEYS and isinstance(value, str) and _variables_in(value):
            yield key, value


def _labels_like(old: Keys, nearby: list[Element]) -> Iterator[Keys]:
    """Yield the old labels, and then the words that now stand around an account's number."""
    for key, template in _templates(old):
        yield {key: template}
        yield {_OTHER_LABEL.get(key, "label_matches"): template}
        for element in nearby if len(names := _variables_in(template)) == 1 else []:
            if shown := _around_account(element, min(names)):
                yield shown[0]


def _around_account(element: Element, variable: str) -> tuple[Keys, str] | None:
    """Return the element's label with a variable in place of its account's number, and that number."""
    number = extract(element.label, label_patterns.for_account(element.label))
    if not number or not label_patterns.has_account_number(number) or "${" in element.label:
        return None
    before, _number, after = element.label.partition(number)
    if not label_patterns.has_number(before + after):
        return {"text" if element.text else "desc": f"{before}${{{variable}}}{after}"}, number
    # The label's other numbers, such as points, differ from one account to the next.
    return {"label_matches": rf"(.*\D)?${{{variable}}}(\D.*)?"}, number


def _possible_values(old: Keys, screen: Screen, nearby: list[Element]) -> list[str]:
    labels = [label for each in nearby for label in (each.text, each.desc) if label]
    values = [
        value
        for key, template in _templates(old)
        for element, found in recorded_steps.matches(screen, Selector.model_validate({key: template}))
        if element in nearby
        for value in found.values()
    ]
    words = [word for label in [*labels, nearby[0].short_id] for word in re.findall(r"\d+|[^\W\d_]+", label)]
    return list(dict.fromkeys([*values, *labels, *words, *map(str, range(20))]))
