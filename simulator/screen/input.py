"""Dispatch touches, keys and text to the windows that receive them."""

from __future__ import annotations

import math
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

from simulator.faults import INJECTION_DENIED, JavaError
from simulator.screen.keys import META_CTRL, META_SHIFT, NAMES
from simulator.screen.nodes import Entry, Node, Point

if TYPE_CHECKING:
    from simulator.phone import Phone

# The defaults of android.view.ViewConfiguration.
LONG_PRESS, DOUBLE_TAP, SLOP = 0.4, 0.3, 24


class Input:
    """The input dispatcher. Its methods return whether the system took an event, not whether the app reacted."""

    def __init__(self, phone: Phone) -> None:
        self._phone, self._display = phone, phone.display
        self._last_tap: tuple[float, Point] = (-math.inf, (0, 0))
        self._path: list[Point] = []
        self._down_at = self._moved_at = 0.0

    def allowed(self) -> bool:
        if self._phone.refuses_input == "exception":
            raise JavaError(*INJECTION_DENIED)
        return not self._phone.refuses_input

    def target_at(self, point: Point) -> str:
        node = self._display.windows().hit(point)
        return node.resource_id if node else ""

    def _record(self, kind: str, node: Node, points: Sequence[Point]) -> None:
        label = next((part.text or part.description for part in node.walk() if part.text or part.description), "")
        self._phone.record(kind, node.resource_id, label, tuple(points))

    def press(self, point: Point, seconds: float = 0) -> bool:
        if not self.allowed():
            return False
        node = self._display.windows().hit(point)
        self._display.clipboard_preview = None
        if node:
            held = seconds >= LONG_PRESS
            self._record("long_press" if held else "tap", node, [point])
            if node.enabled and held and node.on_long_press:
                node.on_long_press()
            elif node.enabled:
                # A view with no use for a long press takes it as a click.
                self._click(node, point, seconds)
        return True

    def _click(self, node: Node, point: Point, seconds: float) -> None:
        now = time.monotonic()
        (then, where), self._last_tap = self._last_tap, (now, point)
        gap = now - self._phone.costs.touch(seconds) - then
        if node.on_double_tap and gap <= DOUBLE_TAP and math.dist(where, point) <= 4 * SLOP:
            self._last_tap = (-math.inf, point)
            self._record("double_tap", node, [point])
            node.on_double_tap()
        if node.entry:
            self._display.focus_on(node.entry)
        if node.on_tap:
            node.on_tap()

    def stroke(self, path: Sequence[Point], seconds: float, dragging: bool = False) -> bool:
        """Move one finger from down to up. `dragging` means that it rested first."""
        start, end = path[0], path[-1]
        if all(math.dist(start, point) <= SLOP for point in path):
            return self.press(start, seconds)
        if not self.allowed():
            return False
        windows = self._display.windows()
        if start[1] < 70 < end[1]:
            self._display.shade_open = True
        if not (nodes := windows.under(start)):
            return True
        scroller = next((node for node in nodes if node.scrollable), None)
        self._record("drag" if dragging else "swipe", nodes[0] if dragging else scroller or nodes[0], path)
        upwards = start[1] - end[1]
        if self._display.keyguard.showing:
            if upwards > self._display.size[1] / 5:
                self._display.keyguard.dismiss()
        elif dragging and (on_drop := next((node.on_drop for node in windows.under(end) if node.on_drop), None)):
            on_drop(nodes[0])
        elif scroller and scroller.on_scroll and abs(upwards) > abs(start[0] - end[0]):
            scroller.on_scroll(upwards)
        return True

    def pinch(self, starts: tuple[Point, Point], ends: tuple[Point, Point]) -> bool:
        if not self.allowed():
            return False
        if nodes := self._display.windows().under(starts[0]):
            node = next((node for node in nodes if node.on_pinch), nodes[0])
            factor = max(1, math.dist(*ends)) / max(1, math.dist(*starts))
            self._record("pinch_out" if factor > 1 else "pinch_in", node, [*starts, *ends])
            if node.on_pinch:
                node.on_pinch(factor)
        return True

    def motion(self, action: str, point: Point) -> bool:
        """Inject one event of a stroke: `down`, `move` or `up`."""
        if not self.allowed() or (action != "down" and not self._path):
            return False
        now = time.monotonic()
        if action == "down":
            self._path, self._down_at, self._moved_at = [], now, 0
        self._path.append(point)
        if not self._moved_at and math.dist(self._path[0], point) > SLOP:
            self._moved_at = now
        if action != "up":
            return True
        path, self._path = self._path, []
        return self.stroke(path, now - self._down_at, dragging=self._moved_at - self._down_at >= LONG_PRESS)

    def key(self, code: int, meta: int = 0) -> bool:
        if not self.allowed():
            return False
        display, keyguard = self._display, self._display.keyguard
        name = NAMES.get(code, str(code))
        self._phone.record("key", text=name)
        if name in ("power", "sleep", "wakeup"):
            display.power(name == "wakeup" or (name == "power" and not display.on))
        elif not display.on:
            pass
        elif keyguard.asking and name == "enter":
            keyguard.submit()
        elif keyguard.showing and name in ("menu", "enter", "space"):
            keyguard.dismiss()
        elif name == "back" and not keyguard.showing:
            display.back()
        elif name == "home" and not keyguard.showing:
            display.go_home()
        elif entry := display.focus:
            self._edit(entry, name, meta)
        return True

    def _edit(self, entry: Entry, key: str, meta: int) -> None:
        if key == "paste" or (key == "v" and meta & META_CTRL):
            self.type(self._phone.clipboard or "", "paste")
        elif key == "a" and meta & META_CTRL:
            entry.selected = True
        elif key == "del":
            self.set_text(entry, "" if entry.selected else entry.text[:-1])
        elif key == "space":
            self.type(" ")
        elif len(key) == 1:
            self.type(key.upper() if meta & META_SHIFT else key)

    def type(self, text: str, way: str = "keys") -> None:
        if (entry := self._display.focus) and way in entry.accepts:
            self.set_text(entry, text if entry.selected else entry.text + text)

    def set_text(self, entry: Entry, text: str) -> None:
        """Set a field's text. It is an accessibility action and not an injected event, so no phone refuses it."""
        nodes = (node for root in self._display.windows().stack for node in root.walk())
        entry.text, entry.selected = entry.filter(text) if entry.filter else text, False
        self._phone.record("text", next((node.resource_id for node in nodes if node.entry is entry), ""), text)
        if entry.text and entry.next:
            self._display.focus_on(entry.next)
