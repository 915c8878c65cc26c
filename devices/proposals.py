"""From a point to the element that a person means, and from an element to a selector that will still find it."""

import itertools
import re
from collections.abc import Iterator
from typing import Any

from core.scrubbing import MASK
from devices.screen import Element, Screen
from devices.selectors import Selector

Keys = dict[str, Any]

LONGEST_LABEL = 60
# How many relatives are tried as landmarks, the nearest first.
LANDMARKS = 6
# A build tool made it up, such as `a1b` or `obfuscated`, and will make up another for the next version.
_GENERATED_ID = re.compile(r"(?!(ok|no|yes|add|tab|fab|nav|row|pin|buy|pay|map)$).{1,3}|.*obfuscated.*|.*\d{4}.*")


def element_at(screen: Screen, x: int, y: int) -> Element | None:
    """The smallest element at a pixel that nothing covers. A nameless part of a button stands for the button."""
    there = [element for element in screen.elements if element.bounds.contains(x, y)]
    there.sort(key=lambda element: (element.bounds.area, not element.label))
    found = next((element for element in there if not screen.cover_of(element, (x, y))), None)
    if found is None or found.label or found.id or "clickable" in found.states:
        return found
    return next((outer for outer in screen.around(found)[:2] if "clickable" in outer.states), found)


def propose(screen: Screen, element: Element) -> Selector:
    """The most stable selector that matches this visible element of the screen, and no other."""
    return next(proposals(screen, element))


def proposals(screen: Screen, element: Element) -> Iterator[Selector]:
    """Selectors that match it alone, the most stable first. There is always one."""
    seen = []
    for keys in _candidates(screen, element):
        if keys not in seen:
            seen.append(keys)
            if _positions(screen, keys) == [element.position]:
                yield Selector.model_validate(keys)


def as_data(selector: Selector) -> Keys:
    """As a job file has it."""
    return selector.model_dump(mode="json", exclude_defaults=True)


def _candidates(screen: Screen, element: Element) -> Iterator[Keys]:
    kind = _id(element) or _class(element)
    yield from _names(element)
    if _is_field(element) and element.hint and _is_literal(element.hint):
        yield _class(element) | {"label_matches": re.escape(element.hint)}
    for inner in _landmarks(screen, screen.within(element)):
        yield from _or_counted(screen, element, kind | {"containing": inner})
    for direction, caption in _captions(screen, element):
        keys = kind | {direction: caption}
        yield keys
        yield keys | {"index": 0}
    # A label with digits may be a count that changes, but in a list it is all that tells the rows apart.
    for label in _labels(element, steady=False):
        yield from (_id(element) | label, _class(element) | label)
    yield from filter(None, [_id(element), _class(element)])
    outers = list(_landmarks(screen, screen.around(element)))
    for outer in outers:
        yield from (keys | {"inside": outer} for keys in [*_names(element), kind] if keys)
    for row in screen.around(element)[:3]:
        for inner in _landmarks(screen, screen.within(row)):
            yield kind | {"inside": _id(row) | _class(row) | {"containing": inner, "index": 0}}
    for label in _labels(element, steady=True):
        yield from _or_counted(screen, element, label)
    for outer in outers[:1]:
        yield from _or_counted(screen, element, kind | {"inside": outer})
    yield from _or_counted(screen, element, kind or {"xpath": "//*"})


def _names(element: Element) -> list[Keys]:
    """What it is called, by keys that neither a new version nor new content is likely to change."""
    own_id = {} if _GENERATED_ID.fullmatch(element.short_id) else _id(element)
    labels = list(_labels(element, steady=True))
    narrowed = [other | label for other in (own_id, _class(element)) if other for label in labels]
    return [keys for keys in (own_id, *labels, *narrowed) if keys]


def _labels(element: Element, *, steady: bool) -> Iterator[Keys]:
    for key, label in (("text", "" if _is_field(element) else element.text), ("desc", element.desc)):
        # Two dots in a dump may be an emoji, which the phone would not find by its dots.
        part = max(re.split(r"\.{2,}|\n", label), key=len)[:LONGEST_LABEL]
        if part.strip() and _is_literal(part) and steady != any(map(str.isdigit, part)):
            yield {key: label} if part == label else {f"{key}_contains": part.strip()}


def _landmarks(screen: Screen, relatives: list[Element]) -> Iterator[Keys]:
    """A name for each of the first few that have one to themselves."""
    named = [(each, names) for each in relatives if (names := _names(each))]
    for relative, names in named[:LANDMARKS]:
        unique = (keys for keys in names if _positions(screen, keys) == [relative.position])
        yield from itertools.islice(unique, 1)


def _captions(screen: Screen, element: Element) -> Iterator[tuple[str, Keys]]:
    """The label beside a number, a field or a switch, and the way from it to the element."""
    for parent in screen.around(element)[:1]:
        others = [each for each in screen.within(parent) if each.label and each.position != element.position]
        for caption in _landmarks(screen, others if len(others) <= 2 else []):
            yield from ((direction, caption) for direction in ("right_of", "above", "below", "left_of"))


def _or_counted(screen: Screen, element: Element, keys: Keys) -> Iterator[Keys]:
    found = _positions(screen, keys)
    if element.position in found:
        yield keys if len(found) == 1 else keys | {"index": found.index(element.position)}


def _positions(screen: Screen, keys: Keys) -> list[int | None]:
    return [element.position for element in screen.find_all(Selector.model_validate(keys))]


def _id(element: Element) -> Keys:
    return {"id": element.short_id} if element.short_id and _is_literal(element.id) else {}


def _class(element: Element) -> Keys:
    name = element.class_name.rpartition(".")[2]
    return {"class": name} if name and _is_literal(name) else {}


def _is_field(element: Element) -> bool:
    return "EditText" in element.class_name or "password" in element.states


def _is_literal(text: str) -> bool:
    return "${" not in text and MASK not in text and len(text) <= 500
