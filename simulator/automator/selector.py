"""Match selectors. The server has two engines that differ slightly, and picks one by the call and the selector.

                      BySelector                       UiSelector
windows searched      all                              the active one
first match           a child before its parent        a parent before its child
contains, starts      exact case                       any case
index, instance,      ignored                          honoured
child, sibling
"""

import itertools
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any

import regex

from simulator.faults import JavaError
from simulator.screen.nodes import Node, Windows

# In the order of their mask bits: the field, the node's attribute, and how they are compared.
FIELDS = (
    ("text", "text", "equals"),
    ("textContains", "text", "contains"),
    ("textMatches", "text", "matches"),
    ("textStartsWith", "text", "starts"),
    ("className", "class_name", "equals"),
    ("classNameMatches", "class_name", "matches"),
    ("description", "description", "equals"),
    ("descriptionContains", "description", "contains"),
    ("descriptionMatches", "description", "matches"),
    ("descriptionStartsWith", "description", "starts"),
    ("checkable", "checkable", "flag"),
    ("checked", "checked", "flag"),
    ("clickable", "clickable", "flag"),
    ("longClickable", "long_clickable", "flag"),
    ("scrollable", "scrollable", "flag"),
    ("enabled", "enabled", "flag"),
    ("focusable", "focusable", "flag"),
    ("focused", "focused", "flag"),
    ("selected", "selected", "flag"),
    ("packageName", "package", "equals"),
    ("packageNameMatches", "package", "matches"),
    ("resourceId", "resource_id", "equals"),
    ("resourceIdMatches", "resource_id", "matches"),
)
INDEX, INSTANCE = 1 << 23, 1 << 24
NULL_POINTER = "java.lang.NullPointerException"
Test = Callable[[Node], bool]


class Selector:
    def __init__(self, data: dict[str, Any]) -> None:
        mask = data.get("mask", 0)
        self.criteria = [
            (attribute, how, data.get(field, False if how == "flag" else None))
            for bit, (field, attribute, how) in enumerate(FIELDS)
            if mask & 1 << bit
        ]
        self.index: int | None = data.get("index", 0) if mask & INDEX else None
        self.instance: int | None = data.get("instance", 0) if mask & INSTANCE else None
        relatives = map(Selector, data.get("childOrSiblingSelector", []))
        self.chain = list(zip(data.get("childOrSibling", []), relatives, strict=False))

    def __str__(self) -> str:
        return f"UiSelector[{', '.join(f'{name.upper()}={value}' for name, _, value in self.criteria)}]"

    @property
    def plain(self) -> bool:
        """Tell whether the server gives this selector to the BySelector engine."""
        return bool(self.criteria) and self.index is None and self.instance is None and not self.chain

    def by(self, windows: Windows) -> Node | None:
        if not self.criteria:
            raise JavaError(NULL_POINTER)
        tests: dict[str, Test] = {}
        for attribute, how, value in self.criteria:
            # The server's own slip: as a second criterion, `checked` is handed to checkable().
            name = "checkable" if attribute == "checked" and "checkable" in tests else attribute
            if name in tests:
                label = {"class_name": "Class", "resource_id": "Resource name"}.get(name, name.capitalize())
                raise JavaError("java.lang.IllegalStateException", f"{label} selector is already defined")
            short = name == "class_name" and how == "equals" and str(value).startswith(".")
            tests[name] = _test(name, how, f"android.widget{value}" if short else value, lenient=False)
        # The server keeps the roots in a hash set, so the active window need not come first.
        nodes = (node for root in windows.listed if root.visible for node in _children_first(root))
        return next((node for node in nodes if all(test(node) for test in tests.values())), None)

    def ui(self, windows: Windows) -> Node | None:
        return self._search(windows.active, self._links()[-1][1].instance)

    def every(self, windows: Windows) -> list[Node]:
        if self._links()[-1][1].instance is not None:
            return [node] if (node := self.ui(windows)) else []
        found = (self._search(windows.active, instance) for instance in itertools.count())
        return [node for node in itertools.takewhile(bool, found) if node]

    def _links(self) -> list[tuple[str, "Selector"]]:
        return [("", self), *(link for how, other in self.chain for link in [(how, other), *other._links()[1:]])]

    def _search(self, root: Node, last_instance: int | None) -> Node | None:
        links = self._links()
        tests = [[_test(*criterion, lenient=True) for criterion in link.criteria] for _, link in links]
        to_skip = [link.instance or 0 for _, link in links[:-1]] + [last_instance or 0]
        parents: dict[Node, Node] = {}

        def matches(node: Node, step: int) -> bool:
            if links[step][1].index not in (None, node.index) or not all(test(node) for test in tests[step]):
                return False
            to_skip[step] -= 1
            return to_skip[step] < 0

        def visit(node: Node, step: int) -> Node | None:
            if matches(node, step):
                step += 1
                if step == len(links):
                    return node
                if links[step][0].lower() == "sibling":
                    if node not in parents:
                        return None
                    node = parents[node]
            for child in node.accessible:
                parents[child] = node
                if found := visit(child, step):
                    return found
            return None

        return visit(root, 0)


def _children_first(node: Node) -> Iterator[Node]:
    for child in node.accessible:
        yield from _children_first(child)
    yield node


def _test(attribute: str, how: str, wanted: Any, lenient: bool) -> Test:
    if wanted is None:
        raise JavaError(NULL_POINTER)
    if how == "flag":
        return lambda node: getattr(node, attribute) == wanted
    fold: Callable[[str], str] = str.lower if lenient else str
    text = str(wanted)
    pattern = java_pattern(text, lenient) if how == "matches" else None

    def test(node: Node) -> bool:
        value: str = getattr(node, attribute)
        if lenient and not value:
            return False
        if pattern:
            return bool(pattern.fullmatch(value))
        if how == "equals":
            return value == text
        return fold(text) in fold(value) if how == "contains" else fold(value).startswith(fold(text))

    return test


@lru_cache(maxsize=512)
def java_pattern(source: str, dot_matches_all: bool) -> "regex.Pattern[str]":
    def translate(found: "regex.Match[str]") -> str:
        if found["python"]:
            raise regex.error("Syntax error in regexp pattern")
        if found["quoted"] is not None:
            return regex.escape(found["quoted"])
        return regex.escape(chr(int(found["code"], 16))) if found["code"] else found[0]

    special = r"(?s)\\Q(?P<quoted>.*?)(?:\\E|\Z)|\\x\{(?P<code>[0-9a-fA-F]+)\}|\\.|(?P<python>\(\?P[<=])"
    try:
        return regex.compile(regex.sub(special, translate, source), regex.DOTALL if dot_matches_all else 0)
    except regex.error as error:
        raise JavaError("java.util.regex.PatternSyntaxException", f"{error}\n{source}") from None
