"""Work out what lies on top of what in a dump, and so where a touch would land.

A dump does not give the order of windows, and gives the order of views only where the toolkit reports it. Where there
is no evidence that something is on top, it is not taken to be.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from devices.screen.elements import Bounds, Element

Point = tuple[int, int]
PointIn = Callable[[Bounds], Point]

# A page, or the backdrop of a pop-up, takes at least this much of its window.
PAGE_SHARE = 0.8
# The bar of gesture navigation is thinner than this share of the screen, and lets taps through.
GESTURE_BAR_SHARE = 0.04
MIN_FREE_PIXELS = 16


@dataclass(slots=True, eq=False)
class Node:
    """An element's place in the tree."""

    element: Element
    position: int
    window: int
    parent: "Node | None"
    # Android's drawing order among its siblings. Where it is not reported, all have 0.
    order: int = 0
    last_descendant: int = 0

    def encloses(self, other: "Node") -> bool:
        return self.position < other.position <= self.last_descendant

    def lineage(self) -> Iterator["Node"]:
        """Yield it and then its ancestors, the nearest first."""
        node: Node | None = self
        while node:
            yield node
            node = node.parent

    def apart_from(self, other: "Node") -> list["Node"]:
        """List it and those of its ancestors that do not hold the other node, the outermost last."""
        return [node for node in self.lineage() if not node.encloses(other)]

    def has(self, state: str) -> bool:
        return state in self.element.states

    @property
    def takes_taps(self) -> bool:
        return self.has("clickable") or self.has("long-clickable")


class Aim(NamedTuple):
    """The point at which to touch an element. With a `cover`, or when it is disabled, the touch would miss."""

    element: Element
    point: Point
    cover: Element | None = None
    is_disabled: bool = False


class Stack:
    """The visible nodes of a dump, with the roots of its windows and the number of the active one."""

    def __init__(self, nodes: list[Node], roots: list[Node], active: int) -> None:
        self._nodes, self._roots, self._active = nodes, roots, active
        boxes = [root.element.bounds for root in roots]
        self._display = Bounds(
            0, 0, max((b.right for b in boxes), default=0), max((b.bottom for b in boxes), default=0)
        )

    def aim(self, own: Node, at: PointIn | None = None) -> Aim:
        """Choose the given point of an element or else its middle, or the middle of the part that is not covered."""
        box, covers = own.element.bounds, self.covers(own)
        point = at(box) if at else box.center
        cover = next((each for each in covers if each.bounds.contains(*point)), None)
        if cover and at is None and (free := _free_part(box, covers)):
            point, cover = free.center, None
        # A label is tapped for the sake of the button around it.
        button = next((node for node in own.lineage() if node.takes_taps), own)
        return Aim(own.element, point, cover, not (own.has("enabled") and button.has("enabled")))

    def covers(self, own: Node) -> list[Element]:
        """List what would take a touch meant for some part of an element."""
        box = own.element.bounds
        there = (node for node in self._nodes if node is not own and node.element.bounds.overlaps(box))
        return [
            node.element
            for node in there
            if (self._view_covers(node, own) if node.window == own.window else self._window_covers(node, own))
        ]

    def without_buried(self, matches: list[Node]) -> list[Node]:
        """Drop the matches on a page that an app has left under another, if the top page has one too."""
        pages = {node: [each for each in node.lineage() if each.parent and self._is_page(each)] for node in matches}
        buried: set[Node] = set()
        for top in {page for found in pages.values() for page in found}:
            under = [
                node
                for node in matches
                if top.window == node.window
                and top is not node
                and not (top.encloses(node) or node.encloses(top))
                and self._is_drawn_over(top, node)
            ]
            # A page that lets taps through may be clear. It hides one that has a match in the very place of its own.
            places = {node.element.bounds for node in matches if top in pages[node]}
            hidden = {(pages[node] or [node])[0] for node in under if node.element.bounds in places}
            buried |= {node for node in under if top.takes_taps or (pages[node] or [node])[0] in hidden}
        return [node for node in matches if node not in buried] or matches

    def _view_covers(self, node: Node, own: Node) -> bool:
        if not node.takes_taps or node.encloses(own) or own.encloses(node) or not self._is_drawn_over(node, own):
            return False
        if own.takes_taps or self._is_page(node):
            return True
        # Many a label gets its taps through a blank view that is laid over it.
        button = next((each for each in own.lineage() if each.takes_taps and not self._is_page(each)), None)
        if button and button.encloses(node):
            return False
        is_blank = not any(each.element.label for each in self._nodes if each is node or node.encloses(each))
        return not (
            is_blank and own.parent and own.parent.encloses(node) and node.element.class_name.endswith(_LAYOUTS)
        )

    def _is_drawn_over(self, node: Node, own: Node) -> bool:
        theirs, ours = node.apart_from(own), own.apart_from(node)
        if theirs[-1].order != ours[-1].order:
            return theirs[-1].order > ours[-1].order
        they_scroll, we_scroll = (any(each.has("scrollable") for each in branch) for branch in (theirs, ours))
        is_page = any(map(self._is_page, theirs))
        if they_scroll != we_scroll and (they_scroll or not is_page):
            return we_scroll  # Bars and floating buttons lie over the content that scrolls.
        # Compose and Flutter list views much as they paint them. A web page's order says nothing of its fixed bars.
        is_web = any(each.element.class_name.endswith("WebView") for each in own.lineage())
        return node.position > own.position and (is_page or not is_web)

    def _window_covers(self, node: Node, own: Node) -> bool:
        theirs, ours = self._roots[node.window].element, self._roots[own.window].element
        is_small = node.element.bounds.area < PAGE_SHARE * self._display.area
        # A window that floats is smaller than the app's. An active window hides those under it that have its size.
        is_above = (-theirs.bounds.area, node.window != self._active) > (-ours.bounds.area, own.window != self._active)
        # A keyboard may be larger than the dialog that it types into.
        is_above |= is_small and own.window == self._active and theirs.package != ours.package
        is_gesture_bar = theirs.bounds.top > 0 and theirs.bounds.height < GESTURE_BAR_SHARE * max(self._display[2:])
        return is_above and (node.takes_taps or (is_small and not is_gesture_bar))

    def _is_page(self, node: Node) -> bool:
        return node.element.bounds.area >= PAGE_SHARE * self._roots[node.window].element.bounds.area


_LAYOUTS = (".View", ".ViewGroup", "Layout")


def _free_part(box: Bounds, covers: list[Element]) -> Bounds | None:
    """Cut each cover off a box, keeping the largest side. None if too little is left for a finger."""
    for cover in sorted((each.bounds for each in covers), key=lambda bounds: -bounds.area):
        if cover.overlaps(box):
            sides = (
                box._replace(bottom=cover.top),
                box._replace(top=cover.bottom),
                box._replace(right=cover.left),
                box._replace(left=cover.right),
            )
            if not (usable := [side for side in sides if min(side.width, side.height) >= MIN_FREE_PIXELS]):
                return None
            box = max(usable, key=lambda side: side.area)
    return box
