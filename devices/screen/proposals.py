"""Find the element at a point, and propose selectors that still find it on another day and after an app update."""

import itertools
import re
from collections.abc import Iterable, Iterator
from typing import Any

from core.secrets.scrubbing import has_mask
from core.text import visible_text
from devices.screen import label_patterns, list_rows
from devices.screen.dump import Element, Screen
from devices.screen.list_rows import Row
from devices.screen.selectors import Selector

Keys = dict[str, Any]

LONGEST_LABEL = 60
# How many relatives are tried as landmarks, the nearest first.
LANDMARKS = 6
_DIRECTIONS = ("right_of", "above", "below", "left_of")


def element_at(screen: Screen, x: int, y: int) -> Element | None:
    """Find the smallest element at a pixel that nothing covers. A nameless part of a button stands for the button."""
    there = [element for element in screen.elements if element.bounds.contains(x, y)]
    there.sort(key=lambda element: (element.bounds.area, not element.label))
    found = next((element for element in there if not screen.cover_of(element, (x, y))), None)
    if found is None or found.label or list_rows.lasting_id(found) or "clickable" in found.states:
        return found
    return next((outer for outer in screen.around(found)[:2] if "clickable" in outer.states), found)


def propose(screen: Screen, element: Element) -> Selector:
    """Return the most stable selector that matches this visible element of the screen, and no other."""
    return next(proposals(screen, element))


def proposals(screen: Screen, element: Element) -> Iterator[Selector]:
    """Yield selectors that match it alone, the most stable first. There is always one."""
    seen = []
    # A selector prefers the active app's matches, so one for a bar or a keyboard has to name its package.
    is_outside = element not in screen.app_elements and element.package and _is_literal(element.package)
    scope = {"package": element.package} if is_outside else {}
    for keys in (each | scope for each in _candidates(screen, element)):
        if keys not in seen:
            seen.append(keys)
            if _positions(screen, keys) == [element.position]:
                yield Selector.model_validate(keys)


def for_reading(screen: Screen, element: Element) -> Keys:
    """Propose a selector that does not depend on the element's text, which is another for the next account."""
    blank = screen.with_labels({element.position or 0: ("", "")})
    unnamed = next(each for each in blank.elements if each.position == element.position)
    first = [_lasting_id(element), _matching(element, label_patterns.for_any_account(element.label))]
    # The label beside an account's number is likely to be its nickname.
    first += [_id(element)] * label_patterns.has_account_number(element.label)
    return _first_sole(screen, element, itertools.chain(first, map(as_data, proposals(blank, unnamed))))


def for_sign(screen: Screen, element: Element) -> Keys:
    """Propose a selector for what the element says now. Its id alone would also match while it says the opposite."""
    if not element.label and "checkable" not in element.states:
        element = next((each for each in screen.within(element) if each.label), element)
    pattern = label_patterns.for_sign(element.label)
    says = _matching(element, pattern) or next(_whole_labels(element), {})
    if "checkable" in element.states:
        says |= {"is_checked": "checked" in element.states}
    elif "clickable" in element.states and "enabled" not in element.states:
        says |= {"is_enabled": False}
    # In a list, the same words in another row are about something else.
    row = list_rows.row_of(screen, element)
    in_row = [says | {"inside": outer} for outer in _row_selectors(screen, row) if row and _is_detail(row, element)]
    named = [says, _lasting_id(element) | says, _class(element) | says] if element.label else []
    return _first_sole(screen, element, [*in_row, *named]) or as_data(propose(screen, element)) | says


def for_rows(screen: Screen, element: Element, *, whole: bool = False) -> Keys:
    """Propose a selector for this label in every row of its list or, with `whole`, for the rows themselves."""
    row = list_rows.row_of(screen, element)
    if row is None:
        return _lasting_id(element) or _id(element) or _class(element)
    element = row.element if whole else element if element.label else row.title or element
    wanted = {each.position for each in list_rows.counterparts(screen, row, element)}
    numbered = re.fullmatch(r"(\D{3,})\d+", element.short_id)
    kinds = [_lasting_id(element), {"id_matches": rf"{label_patterns.escape(numbered[1])}\d+"} if numbered else {}]
    lists = list(_landmarks(screen, screen.around(row.element)))[:1]
    # A class alone would also match whatever else a later row has in it.
    kinds += [kind | {"inside": outer} for kind in (*kinds, _id(element)) if kind for outer in lists]
    # With one row showing, only its id says what the others will be like.
    kinds = kinds if len(wanted) > 1 or not numbered else kinds[1:]
    candidates = [*kinds, _id(element), *_xpaths_in_rows(screen, row, element)]
    exact = (keys for keys in candidates if keys and set(_positions(screen, keys)) == wanted)
    return next(exact, None) or _id(element) or candidates[-1]


def kinds_of(element: Element) -> list[Keys]:
    """List the ways to say what kind of element it is without saying which one, the most lasting first."""
    return [keys for keys in (_lasting_id(element), _class(element), _id(element)) if keys]


def as_data(selector: Selector) -> Keys:
    """Write a selector as a job file has it."""
    return selector.model_dump(mode="json", exclude_defaults=True)


def _candidates(screen: Screen, element: Element) -> Iterator[Keys]:
    kind = _lasting_id(element) or _class(element)
    row = list_rows.row_of(screen, element)
    if row and row.title:
        yield from _in_row(screen, row, element)
    yield from _names(element)
    if _is_field(element) and element.hint and _is_literal(element.hint):
        yield _class(element) | {"label_matches": re.escape(element.hint)}
    for inner in _landmarks(screen, screen.within(element)):
        yield from _or_counted(screen, element, kind | {"containing": inner})
    for direction, caption in _captions(screen, element):
        keys = kind | {direction: caption}
        yield keys
        yield keys | {"index": 0}
    outers = list(_landmarks(screen, screen.around(element)))
    for outer in outers:
        yield from (keys | {"inside": outer} for keys in [*_names(element), kind] if keys)
    for around in screen.around(element)[:3]:
        for inner in _landmarks(screen, screen.within(around)):
            yield kind | {"inside": _lasting_id(around) | _class(around) | {"containing": inner, "index": 0}}
    # What is left lasts only until the next update, until a count changes, or until something is put before it.
    yield from filter(None, [_id(element), *(_id(element) | label for label in _labels(element))])
    yield from _narrowed(element, _whole_labels(element))
    yield from filter(None, [_class(element)])
    for label in (*_whole_labels(element), *_labels(element)):
        yield from _or_counted(screen, element, label)
    for outer in outers[:1]:
        yield from _or_counted(screen, element, kind | {"inside": outer})
    yield from _or_counted(screen, element, _id(element) or kind or {"xpath": "//*"})
    yield {"xpath": f"(/*//*)[{(element.position or 0) + 1}]"}


def _in_row(screen: Screen, row: Row, element: Element) -> Iterator[Keys]:
    """Yield selectors by the row's title. Its other texts, and an id that only it has today, move to other rows."""
    assert row.title
    kind = _lasting_id(element) or _class(element)
    if element.position == row.title.position:
        yield from _titles(row)
        for title in itertools.islice(_titles(row), 1):
            yield from _or_counted(screen, element, title)
    elif not _is_detail(row, element):
        for title in itertools.islice(_titles(row), 1):
            yield from _or_counted(screen, element, kind | {"containing": title})
    else:
        buttons = _labels(element) if "clickable" in element.states else []
        beside = ({direction: title} for title in itertools.islice(_titles(row), 1) for direction in _DIRECTIONS)
        for outer in _row_selectors(screen, row):
            inside = kind | {"inside": outer}
            # A row with one button today may have two tomorrow.
            named = [label | inside for label in buttons]
            yield from [inside, *named] if _lasting_id(element) else [*named, inside]
            yield from (inside | place for place in beside)
            yield from _or_counted(screen, element, inside)


def _is_detail(row: Row, element: Element) -> bool:
    """Check whether the element is a part of the row that is not its title, nor a layout around the title."""
    title = row.title
    if title is None or element.position == title.position:
        return False
    is_before = (element.position or 0) < (title.position or 0)
    outer, inner = element.bounds, title.bounds
    holds = outer.contains(inner.left, inner.top) and outer.contains(inner.right - 1, inner.bottom - 1)
    return not (is_before and holds)


def _titles(row: Row) -> Iterator[Keys]:
    """Yield selectors for a row's title. A number in it is a part of the name, except in a tab."""
    assert row.title
    title = row.title
    # A row that is one element says its name first, and then its latest message. A count stands in brackets.
    has_state = not title.text or re.search(r"\n|[(（]\d+\+?[)）]\s*$", title.text)
    pattern = label_patterns.by_first_part(title.label) if has_state else None
    pattern = pattern or (label_patterns.with_any_numbers(title.label) if list_rows.is_tab(row) else None)
    is_shared = pattern and sum(bool(re.fullmatch(pattern, each.label, re.S)) for each in row.siblings) > 1
    if is_shared or not pattern:
        # Not by a part of the name, which a longer name has too.
        pattern = label_patterns.escape(title.label) if title.blurred else None
    for label in filter(None, (_matching(title, pattern), *_whole_labels(title))):
        yield _lasting_id(title) | label
        yield from (kind | label for kind in kinds_of(title))


def _row_selectors(screen: Screen, row: Row | None) -> Iterator[Keys]:
    if row and row.title:
        kind = _lasting_id(row.element) or _class(row.element)
        sole = _first_sole(screen, row.title, _titles(row))
        if title := sole or next(_titles(row), {}):
            is_own = row.title.position == row.element.position
            yield from _or_counted(screen, row.element, kind | (title if is_own else {"containing": title}))


def _xpaths_in_rows(screen: Screen, row: Row, element: Element) -> Iterator[Keys]:
    """Yield the way down from the list to the element, for rows that have no ids."""
    line = [element, *screen.around(element)]
    depth = screen.depth(element) - screen.depth(row.element)
    tags = [f"*[@class='{each.class_name}']" if "'" not in each.class_name else "*" for each in line[: depth + 2]]
    tags[-1] += "[@scrollable='true']" if "scrollable" in line[len(tags) - 1].states else ""
    path = "//" + "/".join(reversed(tags))
    if _is_literal(path):
        for last in ("[1]", "[2]", "[3]", "[last()]") if depth else ():
            yield {"xpath": path + last}
        yield {"xpath": path}


def _names(element: Element) -> list[Keys]:
    """List what it is called, by keys that neither a new version nor new content is likely to change."""
    return [keys for keys in (_lasting_id(element), *_narrowed(element, _labels(element))) if keys]


def _narrowed(element: Element, labels: Iterable[Keys]) -> list[Keys]:
    labels = list(labels)
    return [*labels, *(kind | label for kind in (_lasting_id(element), _class(element)) if kind for label in labels)]


def _labels(element: Element) -> list[Keys]:
    """List selectors for the words of its label, without the numbers, which may be counts."""
    if not label_patterns.has_number(element.label):
        return [keys for keys in _whole_labels(element) if not label_patterns.has_number(str(*keys.values()))]
    by_name = label_patterns.by_first_part(element.label)
    is_named = by_name and not label_patterns.has_number(by_name)
    pattern = by_name if is_named else label_patterns.with_any_numbers(element.label)
    return [keys] if (keys := _matching(element, pattern)) else []


def _matching(element: Element, pattern: str | None) -> Keys:
    if not pattern or _is_field(element) or not _is_literal(element.label) or len(pattern) > 3 * LONGEST_LABEL:
        return {}
    # Two dots in a dump may be an emoji.
    pattern = re.sub(r"(\\\.){2,}", r"\\W+", visible_text(pattern))
    return {"text_matches" if element.text else "label_matches": pattern}


def _whole_labels(element: Element) -> Iterator[Keys]:
    for key, label in (("text", "" if _is_field(element) else element.text), ("desc", element.desc)):
        # Two dots in a dump may be an emoji, which the phone would not find by its dots.
        part = max(re.split(r"\.{2,}|\n", label), key=len)[:LONGEST_LABEL]
        if part.strip() and _is_literal(part):
            yield {key: label} if part == label else {f"{key}_contains": part.strip()}


def _landmarks(screen: Screen, relatives: list[Element]) -> Iterator[Keys]:
    """Yield a name for each of the first few that have one to themselves."""
    named = [(each, names) for each in relatives if (names := _names(each))]
    for relative, names in named[:LANDMARKS]:
        if keys := _first_sole(screen, relative, names):
            yield keys


def _captions(screen: Screen, element: Element) -> Iterator[tuple[str, Keys]]:
    """Yield the label beside a number, a field or a switch, and the way from it to the element."""
    for parent in screen.around(element)[:1]:
        others = [each for each in screen.within(parent) if each.label and each.position != element.position]
        for caption in _landmarks(screen, others if len(others) <= 2 else []):
            yield from ((direction, caption) for direction in _DIRECTIONS)


def _or_counted(screen: Screen, element: Element, keys: Keys) -> Iterator[Keys]:
    found = _positions(screen, keys)
    if element.position in found:
        yield keys if len(found) == 1 else keys | {"index": found.index(element.position)}


def _first_sole(screen: Screen, element: Element, candidates: Iterable[Keys]) -> Keys:
    return next((keys for keys in candidates if keys and _positions(screen, keys) == [element.position]), {})


def _positions(screen: Screen, keys: Keys) -> list[int | None]:
    return [element.position for element in screen.find_all(Selector.model_validate(keys))]


def _id(element: Element) -> Keys:
    return {"id": element.short_id} if element.short_id and _is_literal(element.id) else {}


def _lasting_id(element: Element) -> Keys:
    return _id(element) if list_rows.lasting_id(element) else {}


def _class(element: Element) -> Keys:
    name = element.class_name.rpartition(".")[2]
    return {"class": name} if name and _is_literal(name) else {}


def _is_field(element: Element) -> bool:
    return element.is_field or "password" in element.states


def _is_literal(text: str) -> bool:
    return "${" not in text and not has_mask(text) and len(text) <= 500
