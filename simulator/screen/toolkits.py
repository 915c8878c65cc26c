"""Restyle the demo app's screens as other UI toolkits report them to accessibility."""

from dataclasses import replace
from typing import Literal

from simulator.screen.nodes import Node, Rect

Toolkit = Literal["views", "compose", "flutter", "hidden"]
VIEW = "android.view.View"


def restyle(root: Node, toolkit: Toolkit) -> None:
    """Rewrite a window of Views in place. A test tag or a semantics identifier is reported as a bare id."""
    if toolkit not in ("compose", "flutter"):
        return
    for node in list(root.walk())[1:]:
        node.drawing_order, node.resource_id = 0, node.resource_id.rpartition(":id/")[2]
        (_as_compose if toolkit == "compose" else _as_flutter)(node)


def empty_root(package: str) -> Node:
    """Return all that an app which hides its tree reports."""
    return Node("", Rect(0, 0, 0, 0), package=package)


def _as_compose(node: Node) -> None:
    """Move a button's text, and a field's label, into a child."""
    if node.entry:
        label, node.hint = node.hint, ""
        node.show_entry()
    elif node.class_name.endswith(".Button"):
        label, node.text, node.class_name = node.text, "", VIEW
    else:
        return
    if label:
        left, top, right, bottom = node.bounds
        inner = Rect(left + 20, top + 10, max(left + 21, right - 20), max(top + 11, bottom - 10))
        text = Node("android.widget.TextView", inner, text=label, package=node.package, drawing_order=0)
        node.children = [replace(text, enabled=node.enabled), *node.children]


def _as_flutter(node: Node) -> None:
    """Move a label into the description. A field takes text only while it has the focus."""
    if node.entry:
        node.needs_focus = True
    elif node.text:
        node.description, node.text = node.text, ""
        node.class_name = node.class_name if node.class_name.endswith(".Button") else VIEW
