"""A dump of what a phone shows, and the meaning of a selector on it."""

import copy
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher
from typing import NamedTuple, Self

from lxml import etree

from core.phrases import Problem, phrase
from devices.selectors import (
    DIRECTION_KEYS,
    PLAIN_KEYS,
    REGEX_KEYS,
    RELATION_KEYS,
    STATE_KEYS,
    Selector,
    evaluate_xpath,
    regex_matches,
    shorten,
)

MAX_DUMP_LENGTH = 20_000_000
# An app's own pop-up dims at least this much of its window.
BACKDROP_SHARE = 0.8
STATES = (
    "checkable",
    "checked",
    "clickable",
    "enabled",
    "focusable",
    "focused",
    "long-clickable",
    "password",
    "scrollable",
    "selected",
)
_BEYOND_BMP = re.compile("[\U00010000-\U0010ffff]")
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f\ud800-\udfff\ufdd0-\ufddf\ufffe\uffff]")


class BadDump(Problem):
    """Text that is not a screen's hierarchy."""


def blur(text: str) -> str:
    """The text as the on-phone server writes it in a dump: a dot for each half of an emoji."""
    return _NOT_XML.sub(".", _BEYOND_BMP.sub("..", text))


class Bounds(NamedTuple):
    left: int
    top: int
    right: int
    bottom: int

    @property
    def width(self) -> int:
        return self.right - self.left

    @property
    def height(self) -> int:
        return self.bottom - self.top

    @property
    def has_area(self) -> bool:
        return self.width > 0 and self.height > 0

    @property
    def area(self) -> int:
        return self.width * self.height

    @property
    def center(self) -> tuple[int, int]:
        return (self.left + self.right) // 2, (self.top + self.bottom) // 2

    def contains(self, x: int, y: int) -> bool:
        return self.left <= x < self.right and self.top <= y < self.bottom


@dataclass(frozen=True, slots=True)
class Element:
    text: str = ""
    desc: str = ""
    id: str = ""
    class_name: str = ""
    package: str = ""
    bounds: Bounds = field(default=Bounds(0, 0, 0, 0))
    states: frozenset[str] = frozenset()
    hint: str = field(default="", compare=False)
    # Two dots in a dump's text or description may stand for an emoji. `Phone.find` never returns such an element.
    blurred: bool = field(default=False, compare=False)
    # Its number in the dump, in document order; None when it was looked up on the phone.
    position: int | None = field(default=None, compare=False)

    @property
    def center(self) -> tuple[int, int]:
        return self.bounds.center

    @property
    def label(self) -> str:
        """What a person reads: Flutter and icon buttons have only a description."""
        return self.text or self.desc

    @property
    def short_id(self) -> str:
        return self.id.rpartition(":id/")[2]

    def fits(self, selector: Selector) -> bool:
        """Whether the selector's keys about the element itself hold. XPath and relations need the `Screen`."""
        return self._fits(selector, selector.criteria())

    def _fits(self, selector: Selector, criteria: list[str]) -> bool:
        for key in criteria:
            if key in STATE_KEYS:
                if getattr(selector, key) != (key.removeprefix("is_") in self.states):
                    return False
            elif key in PLAIN_KEYS + REGEX_KEYS and not any(self._has(key, value) for value in selector.any_of(key)):
                return False
        return True

    def _has(self, key: str, value: str) -> bool:
        match key:
            case "id":
                return self.id == value or self.id.endswith(f":id/{value}")
            case "class_name":
                return self.class_name == value or self.class_name.endswith(f".{value}")
            case "id_matches":
                return any(regex_matches(value, name) for name in (self.id, self.id.rpartition("/")[2]) if name)
            case "text_matches":
                return regex_matches(value, self.text)
            case "label_matches":
                return any(regex_matches(value, label) for label in (self.text, self.desc, self.hint) if label)
        label = self.text if key.startswith("text") else self.desc
        if self.blurred:
            label, value = blur(label), blur(value)
        return value in label if key.endswith("_contains") else value == label

    def __str__(self) -> str:
        named = {"id": self.short_id, "text": self.text, "desc": self.desc}
        parts = [f"{key}={shorten(value)}" for key, value in named.items() if value]
        return " ".join(parts) or f"class={self.class_name}"


@dataclass(slots=True)
class _Node:
    element: Element
    position: int
    window: int
    # Android's drawing order of each of its ancestors and of itself, each with its place among its siblings.
    layer: tuple[tuple[int, int], ...] = ()
    last_descendant: int = 0

    def encloses(self, other: "_Node") -> bool:
        return self.position < other.position <= self.last_descendant


class Screen:
    def __init__(self, xml: str, root: etree._Element) -> None:
        self.xml = xml
        self._root = root
        self._xpath_trees: dict[bool, tuple[etree._Element, dict[etree._Element, int]]] = {}
        self._nodes: list[_Node] = []
        # In the order in which the on-phone server finds them: as in the document, but children before their parent.
        self._visible: list[_Node] = []
        for number, window in enumerate(root):
            self._read(window, number, shown=True)

    @classmethod
    def parse(cls, xml: str) -> Self:
        # Some phones print a stack trace before the dump, and a remark after it.
        start, end = xml.find("<hierarchy"), xml.rfind(">") + 1
        if len(xml) > MAX_DUMP_LENGTH:
            raise BadDump(phrase("The screen's hierarchy is longer than %(limit)s characters.", limit=MAX_DUMP_LENGTH))
        try:
            parser = etree.XMLParser(resolve_entities=False, remove_comments=True, remove_pis=True)
            return cls(xml, etree.fromstring(xml[max(start, 0) : end if start >= 0 else 0], parser))
        except (etree.XMLSyntaxError, ValueError) as error:
            raise BadDump(phrase("This is not a screen's hierarchy: %(reason)s.", reason=str(error))) from None

    def _read(self, tag: etree._Element, window: int, shown: bool, under: tuple[tuple[int, int], ...] = ()) -> None:
        get = dict(tag.items()).get
        text, desc = get("text", ""), get("content-desc", "")
        edges = [int(edge) for edge in re.findall(r"-?\d+", get("bounds", ""))]
        element = Element(
            text=text,
            desc=desc,
            id=get("resource-id", ""),
            class_name=get("class", ""),
            package=get("package", ""),
            bounds=Bounds(*edges) if len(edges) == 4 else Bounds(0, 0, 0, 0),
            states=frozenset(state for state in STATES if get(state) == "true"),
            hint=get("hint", ""),
            blurred=".." in text or ".." in desc,
            position=len(self._nodes),
        )
        order = get("drawing-order", "")
        layer = (*under, (int(order) if order.isdecimal() else 0, len(self._nodes)))
        node = _Node(element, len(self._nodes), window, layer)
        self._nodes.append(node)
        shown = shown and "false" not in (get("visible-to-user"), get("displayed"))
        for child in tag:
            self._read(child, window, shown, layer)
        node.last_descendant = len(self._nodes) - 1
        if shown and element.bounds.has_area:
            self._visible.append(node)

    @property
    def elements(self) -> list[Element]:
        """Every element that can match: not hidden, and not of zero size."""
        return [node.element for node in self._visible]

    def find_all(self, selector: Selector) -> list[Element]:
        return [node.element for node in self._select(selector)]

    def find(self, selector: Selector) -> Element | None:
        return next(iter(self.find_all(selector)), None)

    def nearest(self, selector: Selector, n: int = 3) -> list[Element]:
        """The elements most like what the selector asks for, to explain why nothing matched."""
        wanted = [
            (key, value.rpartition(":id/")[2].casefold())
            for alternative in selector.alternatives()
            for key in (*PLAIN_KEYS, *REGEX_KEYS, "xpath")
            if key != "class_name"
            for value in alternative.any_of(key)
        ][:10]

        def likeness(element: Element) -> tuple[float, bool]:
            ratios = (
                SequenceMatcher(None, value[:100], seen[:100].casefold()).ratio()
                for key, value in wanted
                for seen in ([element.short_id] if key.startswith("id") else [element.text, element.desc])
            )
            return sum(ratios), bool(element.label)

        named = [element for element in self.elements if element.label or element.id]
        return sorted(named, key=likeness, reverse=True)[:n]

    def around(self, element: Element) -> list[Element]:
        """The visible elements that enclose one of this dump's, the nearest first."""
        own = self._nodes[element.position or 0]
        return [node.element for node in self._visible if node.encloses(own)]

    def depth(self, element: Element) -> int:
        return len(self._nodes[element.position or 0].layer) - 1

    def within(self, element: Element) -> list[Element]:
        own = self._nodes[element.position or 0]
        return [node.element for node in self._visible if own.encloses(node)]

    def cover_of(self, element: Element, point: tuple[int, int] | None = None) -> Element | None:
        """What would take a tap meant for the element, as far as a dump can tell."""
        there = [node for node in self._visible if node.element.bounds.contains(*(point or element.center))]
        if not element.class_name or not there:  # It was found in a picture, or the dump shows nothing there.
            return None
        same = (node for node in there if _is_same(element, node.element))
        if (own := next(same, None)) is None:  # A dialog hides what is under it from the dump.
            return there[-1].element
        sizes = {node.window: node.element.bounds.area for node in self._nodes if len(node.layer) == 1}

        def is_above(node: _Node) -> bool:
            if node.window != own.window:
                # A dump does not give the order of windows, but one that floats is no larger than the app's.
                return (-sizes[node.window], node.window) > (-sizes[own.window], own.window)
            is_backdrop = node.element.bounds.area >= BACKDROP_SHARE * sizes[own.window]
            return is_backdrop and node.layer > own.layer and not own.encloses(node)

        return next((node.element for node in there if "clickable" in node.element.states and is_above(node)), None)

    def rewritten(self, text_of: Callable[[Element], str]) -> str:
        """The dump, with each element's text replaced."""
        root = copy.deepcopy(self._root)
        for tag, node in zip(root.iterdescendants(), self._nodes, strict=True):
            if node.element.text:
                tag.set("text", text_of(node.element))
        return etree.tostring(root, encoding="unicode")

    def ordinal(self, element: Element) -> int:
        """How many nodes of the element's class come before it in its window: the server's `instance`."""
        assert element.position is not None
        window = self._nodes[element.position].window
        earlier = self._nodes[: element.position]
        return sum(node.window == window and node.element.class_name == element.class_name for node in earlier)

    def with_labels(self, labels: Mapping[int, tuple[str, str]]) -> "Screen":
        """A copy in which the elements at these positions have their true text and description."""
        screen = Screen(self.xml, self._root)
        for node, earlier in zip(screen._nodes, self._nodes, strict=True):
            node.element = earlier.element
        for position, (text, desc) in labels.items():
            node = screen._nodes[position]
            node.element = replace(node.element, text=text, desc=desc, blurred=False)
        return screen

    def _select(self, selector: Selector) -> list[_Node]:
        for alternative in selector.alternatives():
            if nodes := self._select_one(alternative):
                return nodes
        return []

    def _select_one(self, selector: Selector) -> list[_Node]:
        if selector.is_visual:
            return []
        criteria = selector.criteria()
        nodes = [node for node in self._visible if node.element._fits(selector, criteria)]
        if xpaths := selector.any_of("xpath"):
            positions = set().union(*map(self._xpath_positions, xpaths))
            nodes = [node for node in nodes if node.position in positions]
        if selector.inside:
            outers = self._select(selector.inside)
            nodes = [node for node in nodes if any(outer.encloses(node) for outer in outers)]
        if selector.containing:
            inners = self._select(selector.containing)
            nodes = [node for node in nodes if any(map(node.encloses, inners))]
        if directions := [key for key in criteria if key in DIRECTION_KEYS]:
            if set(criteria) <= set(RELATION_KEYS) and not selector.containing:
                # "Whatever is above the label" means a widget, not one of the layouts that happen to be there.
                nodes = [node for node in nodes if node.element.label or node.last_descendant == node.position]
            nodes = self._by_distance(nodes, {key: self._select(getattr(selector, key)) for key in directions})
        if selector.index is None:
            return nodes
        index = int(selector.index)
        return [nodes[index]] if -len(nodes) <= index < len(nodes) else []

    @staticmethod
    def _by_distance(nodes: list[_Node], anchors: dict[str, list[_Node]]) -> list[_Node]:
        ranked = []
        for node in nodes:
            distances = [
                min(filter(None, (_distance(direction, anchor, node) for anchor in found)), default=None)
                for direction, found in anchors.items()
            ]
            if None not in distances:
                ranked.append((distances, node))
        return [node for _, node in sorted(ranked, key=lambda pair: pair[0])]

    def _xpath_positions(self, xpath: str) -> set[int]:
        # Inspectors for uiautomator2 and Appium name a tag after its class; Android's own calls every tag `node`.
        for class_tags in (True, False):
            root, positions = self._xpath_tree(class_tags)
            found = (
                item.getparent() if hasattr(item, "is_attribute") else item for item in evaluate_xpath(xpath, root)
            )
            if selected := {positions[tag] for tag in found if tag in positions}:
                return selected
        return set()

    def _xpath_tree(self, class_tags: bool) -> tuple[etree._Element, dict[etree._Element, int]]:
        if class_tags not in self._xpath_trees:
            root = copy.deepcopy(self._root)
            positions = {tag: position for position, tag in enumerate(root.iterdescendants())}
            for tag, position in positions.items():
                element = self._nodes[position].element
                name = re.sub(r"[^\w.-]", ".", element.class_name, flags=re.ASCII)
                tag.tag = name if class_tags and name[:1].isalpha() else "node"
                tag.set("text", _NOT_XML.sub(".", element.text))
                tag.set("content-desc", _NOT_XML.sub(".", element.desc))
            self._xpath_trees[class_tags] = root, positions
        return self._xpath_trees[class_tags]


def _is_same(looked_up: Element, dumped: Element) -> bool:
    # A lookup may lack the id, and a label may be ticking.
    alike = blur(looked_up.label) == dumped.label or looked_up.bounds == dumped.bounds
    is_kind = (looked_up.class_name, looked_up.package) == (dumped.class_name, dumped.package)
    return is_kind and (looked_up.id == dumped.id if looked_up.id else alike)


def _distance(direction: str, anchor: _Node, node: _Node) -> tuple[int, int] | None:
    """The gap from the anchor and the offset from its middle, or None if the node does not lie in that direction."""
    if node.window != anchor.window or node.encloses(anchor) or anchor.encloses(node):
        return None
    origin, other = _facing_down(anchor.element.bounds, direction), _facing_down(node.element.bounds, direction)
    in_column = other.left < origin.right and origin.left < other.right
    # Boxes may overlap, as a number and its caption often do, provided that both edges lie further on.
    if not (in_column and other.top > origin.top and other.bottom > origin.bottom):
        return None
    return max(other.top - origin.bottom, 0), abs(other.left + other.right - origin.left - origin.right)


def _facing_down(bounds: Bounds, direction: str) -> Bounds:
    """The box on a screen turned so that the direction points down."""
    left, top, right, bottom = bounds
    match direction:
        case "above":
            return Bounds(left, -bottom, right, -top)
        case "right_of":
            return Bounds(top, left, bottom, right)
        case "left_of":
            return Bounds(top, -right, bottom, -left)
    return bounds
