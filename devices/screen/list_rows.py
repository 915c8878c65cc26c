"""Find the row of a list that an element is in, the label that names the row, and the element's like in other rows."""

import itertools
import re
from collections import Counter
from dataclasses import dataclass

from devices.screen import label_patterns
from devices.screen.dump import Element, Screen

# Two siblings are rows of one list if this share of the smaller one's parts is also in the other.
ALIKE = 0.7
_ADAPTER_VIEW = re.compile(r"Recycler|ListView|GridView")
_SHORT_WORDS = "ok|no|yes|add|tab|fab|nav|row|pin|buy|pay|map|btn|uid|msg|tip"
_GENERATED_ID = re.compile(
    rf"(?!({_SHORT_WORDS})$).{{1,3}}"  # A shrinker's: a1b
    r"|[a-z]{0,2}\d[a-z_]\w?|[a-z]\d\w\w"  # The same, in an app with many ids: k1ab
    r"|.*obfuscated.*|.*\d{4}.*|:\w+:"  # R8's, a counter's and React's
    r"|.*(?=[a-f]*\d)[\da-f]{8}.*"  # A hash or a UUID
)


@dataclass(frozen=True)
class Row:
    element: Element
    # All the rows that are showing, with this one.
    siblings: list[Element]
    title: Element | None


def lasting_id(element: Element) -> str:
    """Return the element's short id, unless a build tool made it up and will make up another for the next version."""
    return "" if _GENERATED_ID.fullmatch(element.short_id) else element.short_id


def row_of(screen: Screen, element: Element) -> Row | None:
    """Find the row that holds an element. A list's own rows come before look-alike layouts inside them."""
    line = [element, *screen.around(element)]
    found = []
    for each, parent in itertools.pairwise(line):
        children = _children(screen, parent)
        siblings = [other for other in children if other is each or _are_alike(screen, each, other)]
        is_listed, is_tappable = _is_list(parent), "clickable" in each.states
        has_parts = bool(screen.within(each))
        is_only_row = len(children) == 1 and is_tappable and _ADAPTER_VIEW.search(parent.class_name)
        if (len(siblings) > 1 and (is_listed or is_tappable or has_parts or each.id)) or is_only_row:
            found.append(
                ((not (is_listed and is_tappable), not (is_tappable and has_parts), not is_listed), each, siblings)
            )
    if not found:
        return None
    _rank, row, siblings = min(found, key=lambda candidate: candidate[0])
    return Row(row, siblings, _title(screen, row, siblings))


def counterparts(screen: Screen, row: Row, element: Element) -> list[Element]:
    """List the element and whatever stands in its place in each other row."""
    if row.title and element.position == row.title.position:
        titles = (_title(screen, sibling, row.siblings) for sibling in row.siblings)
        return [title for title in titles if title and _kind(title) == _kind(element)]

    def alike_in(outer: Element) -> list[Element]:
        return [each for each in (outer, *screen.within(outer)) if _kind(each) == _kind(element)]

    place = [each.position for each in alike_in(row.element)].index(element.position)
    return [each for sibling in row.siblings for each in alike_in(sibling)[place : place + 1]]


def is_tab(row: Row) -> bool:
    """Check whether the rows stand side by side, as tabs do."""
    return len({sibling.bounds.top for sibling in row.siblings}) == 1 < len(row.siblings)


def _title(screen: Screen, row: Element, siblings: list[Element]) -> Element | None:
    """Find the label that a person reads first. A badge, a time, an initial or a caption on every row is none."""
    labels = _labelled(screen, row)
    if len(siblings) > 2 and len(labels) > 1:
        common = set.intersection(*({each.label for each in _labelled(screen, other)} for other in siblings))
        labels = [each for each in labels if each.label not in common]
    names = [each for each in labels if not label_patterns.is_count(each.label)]
    names = [each for each in names if len(each.label) > 1 or not each.label.isascii()] or names
    names = [each for each in names if each.text] or names
    if not names:
        return row if row.label else None
    first_line = min(names, key=lambda each: each.bounds.top).bounds
    return min(
        (each for each in names if each.bounds.top < first_line.center[1]),
        key=lambda each: each.bounds.left,
        default=names[0],
    )


def _labelled(screen: Screen, row: Element) -> list[Element]:
    return [each for each in (row, *screen.within(row)) if each.label.strip() and not each.is_field]


def _children(screen: Screen, parent: Element) -> list[Element]:
    depth = screen.depth(parent) + 1
    return [each for each in screen.within(parent) if screen.depth(each) == depth]


def _is_list(element: Element) -> bool:
    is_paged = "Pager" in element.class_name
    return not is_paged and ("scrollable" in element.states or bool(_ADAPTER_VIEW.search(element.class_name)))


def _kind(element: Element) -> tuple[str, str]:
    """Return an element's class and id, without the number of an id such as row_1."""
    return element.class_name, re.sub(r"\d+$", "", lasting_id(element))


def _are_alike(screen: Screen, one: Element, other: Element) -> bool:
    if _kind(one) != _kind(other):
        return False
    ours, theirs = (Counter(map(_kind, screen.within(each))) for each in (one, other))
    if not (ours and theirs):
        return ours == theirs
    return (ours & theirs).total() >= ALIKE * min(ours.total(), theirs.total())
