"""Write the view hierarchy as XML, as the on-phone server does, and read saved dumps."""

import re
from collections.abc import Iterator
from xml.etree import ElementTree
from xml.sax.saxutils import escape

from simulator.screen.nodes import Entry, Node, Rect, Windows

FLAGS = (
    "checkable",
    "checked",
    "clickable",
    "enabled",
    "focusable",
    "focused",
    "scrollable",
    "long-clickable",
    "password",
    "selected",
)
ENTITIES = {'"': "&quot;", "\n": "&#10;", "\r": "&#13;", "\t": "&#9;"}
UNWRITABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f\ud800-\udfff\ufdd0-\ufddf\ufffe-\U0010ffff]")


def dump(roots: list[Node], rotation: int, max_depth: int = 50, sdk: int = 33) -> str:
    lines = ["<?xml version='1.0' encoding='UTF-8' standalone='yes' ?>", f'<hierarchy rotation="{rotation}">']
    for root in roots:
        lines.extend(_lines(root, 1, max_depth, sdk))
    return "\r\n".join([*lines, "</hierarchy>"])


def _lines(node: Node, depth: int, max_depth: int, sdk: int) -> Iterator[str]:
    flags = " ".join(f'{flag}="{str(getattr(node, flag.replace("-", "_"))).lower()}"' for flag in FLAGS)
    left, top, right, bottom = node.bounds
    tag = (
        f'{"  " * depth}<node index="{node.index}" text="{_attribute(reported_text(node, sdk))}" '
        f'resource-id="{_attribute(node.resource_id)}" class="{_attribute(node.class_name)}" '
        f'package="{_attribute(node.package)}" content-desc="{_attribute(node.description)}" {flags} '
        f'visible-to-user="{str(node.visible).lower()}" bounds="[{left},{top}][{right},{bottom}]" '
        f'drawing-order="{node.index if node.drawing_order is None else node.drawing_order}"'
    )
    tag += f' hint="{_attribute(node.hint)}"' if sdk >= 26 else ""
    tag += ' display-id="0"' if sdk >= 30 else ""
    children = node.accessible if depth <= max_depth else []
    yield tag + (">" if children else " />")
    for child in children:
        yield from _lines(child, depth + 1, max_depth, sdk)
    if children:
        yield "  " * depth + "</node>"


def reported_text(node: Node, sdk: int) -> str:
    """Return a node's text as accessibility gives it. Before Android 8, a password field gives none."""
    return "" if node.password and sdk < 26 else node.text


def _attribute(value: str) -> str:
    # The server checks one UTF-16 unit at a time, so each half of an emoji becomes a dot.
    return value and escape(UNWRITABLE.sub(lambda found: ".." if found[0] > "\uffff" else ".", value), ENTITIES)


class SavedScreen:
    """A screen loaded from a dump of uiautomator, uiautomator2 or Appium. Only its text fields react."""

    def __init__(self, xml: str | bytes) -> None:
        document = ElementTree.fromstring(xml)
        self.rotation = int(document.get("rotation", 0))
        self.roots = [_read(element) for element in document]
        if not self.roots:
            raise ValueError("The hierarchy has no windows.")
        self.size = max(root.bounds.right for root in self.roots), max(root.bounds.bottom for root in self.roots)
        self.fields = [node for root in self.roots for node in root.walk() if node.entry]

    def windows(self) -> Windows:
        for node in self.fields:
            node.show_entry()
        # A dump records neither order nor focus. Bars and keyboards are smaller than the app that they lie on.
        stack = sorted(self.roots, key=lambda root: -root.bounds.width * root.bounds.height)
        active = next((root for root in stack if root.package != "com.android.systemui"), stack[0])
        return Windows(stack, self.roots, active)


def _read(element: ElementTree.Element) -> Node:
    node = Node(
        class_name=element.get("class", ""),
        bounds=Rect(*map(int, re.findall(r"-?\d+", element.get("bounds", "[0,0][0,0]")))),
        resource_id=element.get("resource-id", ""),
        text=element.get("text", ""),
        description=element.get("content-desc", ""),
        hint=element.get("hint", ""),
        package=element.get("package", ""),
        index=int(element.get("index", 0)),
        drawing_order=int(order) if (order := element.get("drawing-order")) else None,
        visible=element.get("visible-to-user", element.get("displayed")) != "false",
        children=[_read(child) for child in element],
    )
    for flag in FLAGS:
        if flag in element.attrib:
            setattr(node, flag.replace("-", "_"), element.get(flag) == "true")
    if node.class_name.endswith(("EditText", "AutoCompleteTextView")):
        node.entry = Entry(node.text, node.focused)
    return node
