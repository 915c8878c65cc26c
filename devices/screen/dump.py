"""Parse a dump of a phone's screen, and match selectors on it."""

import copy
import functools
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from difflib import SequenceMatcher
from typing import Self

from lxml import etree

from core.phrases import UserError, phrase
from devices.screen.elements import NOT_XML, STATES, SYSTEM_UI, Bounds, Element, blur
from devices.screen.selectors import DIRECTION_KEYS, PLAIN_KEYS, REGEX_KEYS, RELATION_KEYS, Selector, evaluate_xpath
from devices.screen.stacking import Aim, Node, PointIn, Stack

__all__ = ["STATES", "BadDump", "Bounds", "Element", "Screen", "blur"]

MAX_DUMP_LENGTH = 20_000_000
# Ours, on a dump's root: the number of the active window, where that is not the one that would be guessed.
ACTIVE_ATTRIBUTE = "active-window"
# From Android 13, the system shows whatever is put on the clipboard in a window with one of these.
CLIPBOARD_PREVIEW = {f"{SYSTEM_UI}:id/{name}" for name in ("text_preview", "clipboard_preview", "clipboard_ui")}
_NUMBER = re.compile(r"-?\d+")


class BadDump(UserError):
    """Text that is not a screen's hierarchy."""


class Screen:
    def __init__(self, xml: str, root: etree._Element) -> None:
        self.xml = xml
        self._root = root
        self._xpath_trees: dict[bool, tuple[etree._Element, dict[etree._Element, int]]] = {}
        self._nodes: list[Node] = []
        # In the order in which the on-phone server finds them: as in the document, but children before their parent.
        self._visible: list[Node] = []
        for number, window in enumerate(root):
            self._read(window, number, shown=True)
        self._roots = [node for node in self._nodes if node.parent is None]
        named = root.get(ACTIVE_ATTRIBUTE, "")
        self._active = int(named) if named.isdecimal() and int(named) < len(self._roots) else self._guess_active()
        self._stack = Stack(self._visible, self._roots, self._active)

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

    def _read(self, tag: etree._Element, window: int, shown: bool, parent: Node | None = None) -> None:
        get = dict(tag.items()).get
        text, desc = get("text", ""), get("content-desc", "")
        edges = list(map(int, _NUMBER.findall(get("bounds", ""))))
        element = Element(
            text=text,
            desc=desc,
            id=get("resource-id", ""),
            class_name=get("class", ""),
            package=get("package", ""),
            bounds=Bounds(*edges) if len(edges) == 4 else Bounds(0, 0, 0, 0),
            states=_true_states(*map(get, STATES)),
            hint=get("hint", ""),
            blurred=".." in text or ".." in desc,
            position=len(self._nodes),
        )
        order = get("drawing-order", "")
        node = Node(element, len(self._nodes), window, parent, int(order) if order.isdecimal() else 0)
        self._nodes.append(node)
        shown = shown and "false" not in (get("visible-to-user"), get("displayed"))
        for child in tag:
            self._read(child, window, shown, node)
        node.last_descendant = len(self._nodes) - 1
        if shown and element.bounds.has_area:
            self._visible.append(node)

    def _guess_active(self) -> int:
        """Take the largest window that is not the system's: bars and keyboards are smaller than the app."""
        ranks = [(root.element.package != SYSTEM_UI, root.element.bounds.area) for root in self._roots]
        return ranks.index(max(ranks)) if ranks else 0

    def with_active(self, window: Element) -> "Screen":
        """Return the screen with this root's window as the active one. Its XML keeps that, for when it is stored."""
        same_app = [root for root in self._roots if root.element.package == window.package]
        root = max(
            same_app, key=lambda root: (root.element.bounds == window.bounds, root.window == self._active), default=None
        )
        if root is None or root.window == self._active:
            return self
        return self.parse(self.xml.replace("<hierarchy", f'<hierarchy {ACTIVE_ATTRIBUTE}="{root.window}"', 1))

    @property
    def windows(self) -> list[Element]:
        """List the root element of each window."""
        return [root.element for root in self._roots]

    @property
    def active_window(self) -> Element:
        return self._roots[self._active].element if self._roots else Element()

    @property
    def rotation(self) -> int:
        """Return the screen's rotation, in quarter turns."""
        return int(turns) if (turns := self._root.get("rotation", "")).isdecimal() else 0

    @property
    def app_elements(self) -> list[Element]:
        """List the elements of the active app's windows, without bars, keyboards and notifications."""
        return [node.element for node in self._visible if self._is_of_the_app(node)]

    @property
    def is_opaque(self) -> bool:
        """Tell whether the active app hides its tree, or draws everything itself as a game does."""
        said = (each.label or each.is_field or "scrollable" in each.states for each in self.app_elements)
        return bool(self.active_window.package) and not any(said)

    @property
    def is_blurred(self) -> bool:
        """Tell whether any label may be missing an emoji."""
        return any(node.element.blurred for node in self._visible)

    @property
    def has_hints(self) -> bool:
        """Tell whether it is from Android 8 or later, which reports a field's hint, and a password as dots."""
        return len(self._root) > 0 and self._root[0].get("hint") is not None

    @property
    def tap_targets(self) -> list[Element]:
        """List the clickable nodes of the active window, in the order of the server's `instance`."""
        return [node.element for node in self._nodes if node.window == self._active and node.has("clickable")]

    def _is_of_the_app(self, node: Node) -> bool:
        return self._roots[node.window].element.package == self.active_window.package

    @property
    def elements(self) -> list[Element]:
        """List every element that can match: not hidden, and not of zero size."""
        return [node.element for node in self._visible]

    def find_all(self, selector: Selector) -> list[Element]:
        return [node.element for node in self._select(selector)]

    def find(self, selector: Selector) -> Element | None:
        return next(iter(self.find_all(selector)), None)

    def nearest(self, selector: Selector, n: int = 3) -> list[Element]:
        """List the elements most like what the selector asks for, to explain why nothing matched."""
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
        """List the visible ancestors of one of this dump's elements, the nearest first."""
        own = self._nodes[element.position or 0]
        return [node.element for node in self._visible if node.encloses(own)]

    def depth(self, element: Element) -> int:
        return sum(1 for _ in self._nodes[element.position or 0].lineage()) - 1

    def within(self, element: Element) -> list[Element]:
        own = self._nodes[element.position or 0]
        return [node.element for node in self._visible if own.encloses(node)]

    def aim(self, element: Element, at: PointIn | None = None) -> Aim:
        """Choose where to touch one of this dump's elements, and find what would keep the touch from it."""
        return self._stack.aim(self._nodes[element.position or 0], at)

    def cover_of(self, element: Element, point: tuple[int, int] | None = None) -> Element | None:
        """Find what would take a tap meant for one of this dump's elements, at its middle or at a point."""
        return self.aim(element, lambda box: point or box.center).cover

    def is_in_the_open(self, element: Element) -> bool:
        """Tell whether an element is in the active window, with no other window and no cover over any of it."""
        own = self._nodes[element.position or 0]
        others = (root.element.bounds for root in self._roots if root.window != own.window)
        return own.window == self._active and not (any(map(element.bounds.overlaps, others)) or self._stack.covers(own))

    def rewritten(self, text_of: Callable[[Element], str]) -> str:
        """Return the dump's XML, with each element's text replaced."""
        root = copy.deepcopy(self._root)
        for tag, node in zip(root.iterdescendants(), self._nodes, strict=True):
            if node.element.text:
                tag.set("text", text_of(node.element))
        return etree.tostring(root, encoding="unicode")

    def ordinal(self, element: Element) -> int:
        """Count the nodes of the element's class that come before it in its window: the server's `instance`."""
        assert element.position is not None
        window = self._nodes[element.position].window
        earlier = self._nodes[: element.position]
        return sum(node.window == window and node.element.class_name == element.class_name for node in earlier)

    def with_labels(self, labels: Mapping[int, tuple[str, str]]) -> "Screen":
        """Return a copy in which the elements at these positions have their true text and description."""
        screen = Screen(self.xml, self._root)
        for node, earlier in zip(screen._nodes, self._nodes, strict=True):
            node.element = earlier.element
        for position, (text, desc) in labels.items():
            node = screen._nodes[position]
            node.element = replace(node.element, text=text, desc=desc, blurred=False)
        return screen

    def _select(self, selector: Selector) -> list[Node]:
        for alternative in selector.alternatives():
            if nodes := self._select_one(alternative):
                return nodes
        return []

    def _select_one(self, selector: Selector) -> list[Node]:
        if selector.is_visual or selector.is_toast:
            return []
        criteria = selector.criteria()
        nodes = [node for node in self._visible if node.element.fits(selector, criteria)]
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
        nodes = self._preferred(nodes, selector)
        if selector.index is None:
            return nodes
        index = int(selector.index)
        return [nodes[index]] if -len(nodes) <= index < len(nodes) else []

    def _preferred(self, nodes: list[Node], selector: Selector) -> list[Node]:
        """Keep the active app's matches if it has any, and among those the ones on its top page."""
        if own := [node for node in nodes if self._is_of_the_app(node)]:
            nodes = own
        elif nodes and selector.package is None:
            # The preview repeats what was pasted, which would pass for the app showing it.
            previews = {node.window for node in self._visible if node.element.id in CLIPBOARD_PREVIEW}
            nodes = [node for node in nodes if node.window not in previews]
        return self._stack.without_buried(nodes) if len(nodes) > 1 else nodes

    @staticmethod
    def _by_distance(nodes: list[Node], anchors: dict[str, list[Node]]) -> list[Node]:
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
                tag.set("text", NOT_XML.sub(".", element.text))
                tag.set("content-desc", NOT_XML.sub(".", element.desc))
            self._xpath_trees[class_tags] = root, positions
        return self._xpath_trees[class_tags]


def _distance(direction: str, anchor: Node, node: Node) -> tuple[int, int] | None:
    """Measure the gap from the anchor and the offset from its middle. None if the node is not in that direction."""
    if node.window != anchor.window or node.encloses(anchor) or anchor.encloses(node):
        return None
    origin, other = _facing_down(anchor.element.bounds, direction), _facing_down(node.element.bounds, direction)
    in_column = other.left < origin.right and origin.left < other.right
    # Boxes may overlap, as a number and its caption often do, provided that both edges lie further on.
    if not (in_column and other.top > origin.top and other.bottom > origin.bottom):
        return None
    return max(other.top - origin.bottom, 0), abs(other.left + other.right - origin.left - origin.right)


def _facing_down(bounds: Bounds, direction: str) -> Bounds:
    """Rotate a box so that the direction points down."""
    left, top, right, bottom = bounds
    match direction:
        case "above":
            return Bounds(left, -bottom, right, -top)
        case "right_of":
            return Bounds(top, left, bottom, right)
        case "left_of":
            return Bounds(top, -right, bottom, -left)
    return bounds


@functools.lru_cache(maxsize=512)
def _true_states(*values: str | None) -> frozenset[str]:
    return frozenset(state for state, value in zip(STATES, values, strict=True) if value == "true")
