"""Model the accessibility tree."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

Point = tuple[int, int]
Action = Callable[[], object]

# Screens are laid out on this grid, then stretched to the display.
WIDTH, HEIGHT = 1080, 1920


class Rect(NamedTuple):
    left: int
    top: int
    right: int
    bottom: int

    @property
    def center(self) -> Point:
        return (self.left + self.right) // 2, (self.top + self.bottom) // 2

    @property
    def width(self) -> int:
        return self.right - self.left

    @property
    def height(self) -> int:
        return self.bottom - self.top

    def holds(self, point: Point) -> bool:
        return self.left <= point[0] < self.right and self.top <= point[1] < self.bottom


FULL = Rect(0, 0, WIDTH, HEIGHT)


@dataclass(eq=False)
class Entry:
    """The content of a text field. It outlives the nodes, which are rebuilt for every lookup."""

    text: str = ""
    focused: bool = False
    selected: bool = False
    # The ways by which it takes text. A password keyboard, for one, ignores all but keys.
    accepts: tuple[str, ...] = ("set", "paste", "keys")
    # What it keeps of a text, as its filters and formatters do.
    filter: Callable[[str], str] | None = None
    # Where the focus goes once it holds anything, as in the boxes of a code.
    next: Entry | None = None


@dataclass(slots=True, eq=False)
class Node:
    class_name: str
    bounds: Rect
    resource_id: str = ""
    text: str = ""
    description: str = ""
    hint: str = ""
    package: str = ""
    index: int = 0
    checkable: bool = False
    checked: bool = False
    clickable: bool = False
    enabled: bool = True
    focusable: bool = False
    focused: bool = False
    scrollable: bool = False
    long_clickable: bool = False
    password: bool = False
    selected: bool = False
    visible: bool = True
    # Drawn and touchable but absent from the tree, like everything in a game.
    painted: bool = False
    color: str = ""
    # By default, its index. Android reports 0 for a node that is no View, as in Compose and Flutter.
    drawing_order: int | None = None
    # Flutter ignores text that is set in a field without the focus.
    needs_focus: bool = False
    children: list[Node] = field(default_factory=list)
    entry: Entry | None = None
    on_tap: Action | None = None
    on_long_press: Action | None = None
    on_double_tap: Action | None = None
    on_scroll: Callable[[int], object] | None = None
    on_drop: Callable[[Node], object] | None = None
    on_pinch: Callable[[float], object] | None = None

    @property
    def accessible(self) -> list[Node]:
        return [child for child in self.children if child.visible and not child.painted]

    def walk(self) -> Iterator[Node]:
        yield self
        for child in self.children:
            if child.visible:
                yield from child.walk()

    def under(self, point: Point) -> Iterator[Node]:
        """Find the nodes at a point, topmost first."""
        for child in reversed(self.children):
            if child.visible:
                yield from child.under(point)
        if self.bounds.holds(point):
            yield self

    def show_entry(self) -> None:
        if self.entry:
            shown = "•" * len(self.entry.text) if self.password else self.entry.text
            # Android reports an empty field's hint as its text.
            self.text, self.focused = shown or self.hint, self.entry.focused


def widget(kind: str, name: str, bounds: Rect, text: str = "", **more: object) -> Node:
    node = Node(kind if "." in kind else f"android.widget.{kind}", bounds, name, text)
    for attribute, value in more.items():
        setattr(node, attribute, value)
    if node.on_tap or node.entry or kind == "Button":
        node.clickable = node.focusable = True
    node.long_clickable = bool(node.on_long_press or node.entry)
    node.scrollable = bool(node.on_scroll)
    node.show_entry()
    return node


def window(package: str, size: Point, children: list[Node], bounds: Rect = FULL, color: str = "white") -> Node:
    """Finish a tree of widgets with whole resource ids, packages, indexes, and bounds in the display's pixels."""
    root = Node("android.widget.FrameLayout", bounds, children=children, color=color)
    across, down = size[0] / WIDTH, size[1] / HEIGHT
    for node in root.walk():
        node.package = package
        if node.resource_id and ":" not in node.resource_id:
            node.resource_id = f"{package}:id/{node.resource_id}"
        if size != (WIDTH, HEIGHT):
            left, top, right, bottom = node.bounds
            node.bounds = Rect(int(left * across), int(top * down), int(right * across), int(bottom * down))
        for index, child in enumerate(node.children):
            child.index = index
    return root


class Windows(NamedTuple):
    """A display's windows.

    `stack` is drawn, bottom first; `listed` is what accessibility reports; `active` has the focus.
    """

    stack: list[Node]
    listed: list[Node]
    active: Node

    def under(self, point: Point) -> list[Node]:
        for root in reversed(self.stack):
            if root.bounds.holds(point):
                return list(root.under(point))
        return []

    def hit(self, point: Point) -> Node | None:
        nodes = self.under(point)
        return next((node for node in nodes if node.clickable or node.long_clickable), nodes[0] if nodes else None)
