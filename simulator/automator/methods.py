"""Implement the server's JSON-RPC methods. As in Java, a name has overloads, told apart by their parameters."""

from __future__ import annotations

import base64
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from simulator.automator.selector import Selector
from simulator.costs import spend
from simulator.faults import JavaError
from simulator.records import Request
from simulator.screen.hierarchy import reported_text
from simulator.screen.input import LONG_PRESS
from simulator.screen.keys import CODES, META_CTRL
from simulator.screen.nodes import Node, Point

if TYPE_CHECKING:
    from simulator.phone import Phone

Method = TypeVar("Method", bound=Callable[..., Awaitable[Any]])

# A signature has a letter for each parameter: the JSON types that it takes, and what it becomes.
PARAMETERS: dict[str, tuple[tuple[type, ...], Callable[[Any], Any]]] = {
    "i": ((int, float), int),
    "f": ((int, float), float),
    "b": ((bool,), bool),
    "t": ((str, type(None)), lambda text: text),
    "s": ((dict,), Selector),
    "p": ((dict,), lambda point: (int(point["x"]), int(point["y"]))),
    "l": ((list,), lambda numbers: [int(number) for number in numbers]),
}
OVERLOADS: dict[str, dict[str, Callable[..., Awaitable[Any]]]] = defaultdict(dict)
KEYS = {
    **{name: name.upper() for name in ("home", "back", "menu", "search", "enter", "del", "camera", "power")},
    **{name: f"DPAD_{name.upper()}" for name in ("left", "right", "up", "down", "center")},
    **{name: name.upper() for name in ("volume_up", "volume_down", "volume_mute")},
    "delete": "DEL",
    "recent": "APP_SWITCH",
}
AIMED_AT_A_POINT = ("click", "swipe", "drag", "injectInputEvent")
AIMED_AT_AN_ELEMENT = ("click", "longClick", "setText", "clearTextField", "dragTo", "swipe", "pinchIn", "pinchOut")
# From here on the server can't make a Context, and so no UiObject2, and can't reach the InputManager to paste.
ANDROID_17 = 37
STEP_SECONDS = 1 / 60
SCROLL_STEPS, FLING_STEPS, SEARCH_SWIPES = 55, 5, 30


def rpc(name: str, *signatures: str, **fixed: object) -> Callable[[Method], Method]:
    def register(method: Method) -> Method:
        for signature in signatures or [""]:
            OVERLOADS[name][signature] = partial(method, **fixed)
        return method

    return register


class Methods:
    def __init__(self, phone: Phone) -> None:
        self._phone, self._display, self._input = phone, phone.display, phone.input

    def bind(self, name: str, params: list[Any]) -> Callable[[], Awaitable[Any]] | None:
        for signature, method in OVERLOADS[name].items():
            if len(signature) == len(params):
                pairs = [(PARAMETERS[letter], value) for letter, value in zip(signature, params, strict=True)]
                if all(type(value) in types for (types, _), value in pairs):
                    with suppress(KeyError, TypeError, ValueError, AttributeError, OverflowError):
                        return partial(method, self, *[convert(value) for (_, convert), value in pairs])
        return None

    def describe(self, name: str, params: list[Any], position: int) -> Request:
        """Build the record of a call, with the element that it would hit now."""
        point: Point | None = None
        lifts = name == "injectInputEvent" and params[:1] == [1]
        with suppress(JavaError, IndexError, TypeError, ValueError, AttributeError, OverflowError):
            if name in AIMED_AT_AN_ELEMENT and isinstance(params[0], dict):
                node = self._locate(Selector(params[0]))
                point = node.bounds.center if node else None
            elif name in AIMED_AT_A_POINT:
                x, y = params[1:3] if name == "injectInputEvent" else params[:2]
                point = int(x), int(y)
        target = self._input.target_at(point) if point else ""
        return Request("rpc", name, params, target, is_tap=lifts or name in ("click", "longClick"), position=position)

    def _has_object2(self, selector: Selector) -> bool:
        return selector.plain and self._phone.sdk < ANDROID_17

    def _locate(self, selector: Selector) -> Node | None:
        windows = self._display.looked_up()
        return (selector.by(windows) if self._has_object2(selector) else None) or selector.ui(windows)

    async def _require(self, selector: Selector, lookups: int = 1, ui_only: bool = False) -> Node:
        await spend(self._phone.costs.lookup * lookups)
        node = selector.ui(self._display.looked_up()) if ui_only else self._locate(selector)
        if node is None:
            # After BySelector has missed, the server tries UiSelector.
            await spend(self._phone.costs.lookup * (self._has_object2(selector) and not ui_only))
            raise JavaError("androidx.test.uiautomator.UiObjectNotFoundException", str(selector))
        return node

    @rpc("ping")
    async def ping(self) -> str:
        return "pong"

    @rpc("deviceInfo")
    async def device_info(self) -> dict[str, Any]:
        if self._phone.sdk >= ANDROID_17:
            raise JavaError("java.lang.IllegalStateException", "ApplicationSharedMemory not initialized")
        display, properties = self._display, self._phone.properties
        width, height = display.size
        return {
            "currentPackageName": display.windows().active.package,
            "displayHeight": height,
            "displayRotation": display.rotation,
            "displaySizeDpX": width * 160 // 420,
            "displaySizeDpY": height * 160 // 420,
            "displayWidth": width,
            "naturalOrientation": display.rotation % 2 == 0,
            "productName": properties.get("ro.product.name"),
            "screenOn": display.on,
            "sdkInt": int(properties.get("ro.build.version.sdk") or 0),
        }

    @rpc("dumpWindowHierarchy", "b", "bi", "bib")
    async def dump(self, compressed: bool, max_depth: int = 50, active_only: bool = False) -> str:
        self._display.cached = None
        await spend(self._phone.costs.dump if max_depth else self._phone.costs.root_dump)
        return self._display.dump(max_depth, active_only)

    @rpc("takeScreenshot", "fi")
    async def screenshot(self, scale: float, quality: int) -> str:
        # The real server also shrinks the picture by `scale`.
        await spend(self._phone.costs.screenshot)
        return base64.encodebytes(self._display.screenshot("JPEG", quality)).decode()

    @rpc("exist", "s")
    async def exist(self, selector: Selector) -> bool:
        await spend(self._phone.costs.lookup)
        if selector.chain or selector.index is not None:
            return selector.ui(self._display.looked_up()) is not None
        return selector.by(self._display.looked_up()) is not None and self._phone.sdk < ANDROID_17

    @rpc("waitForExists", "si", present=True)
    @rpc("waitUntilGone", "si", present=False)
    async def wait(self, selector: Selector, milliseconds: int, *, present: bool) -> bool:
        find, interval = (selector.by, 0.1) if selector.plain else (selector.ui, 1)
        deadline = time.monotonic() + milliseconds / 1000
        while True:
            await spend(self._phone.costs.lookup)
            if (find(self._display.looked_up()) is not None) == present:
                return True
            if time.monotonic() >= deadline:
                return False
            await spend(interval)

    @rpc("waitForIdle", "i")
    async def wait_for_idle(self, milliseconds: int) -> None:
        await spend(min(self._display.settles_in, milliseconds / 1000))

    @rpc("waitForWindowUpdate", "ti")
    async def wait_for_update(self, package: str | None, milliseconds: int) -> bool:
        if package not in (None, self._display.windows().active.package):
            return False
        before, deadline = self._display.dump(), time.monotonic() + milliseconds / 1000
        while self._display.dump() == before:
            if time.monotonic() >= deadline:
                return False
            await spend(0.02)
        return True

    @rpc("count", "s")
    async def count(self, selector: Selector) -> int:
        await spend(self._phone.costs.lookup)
        return len(selector.every(self._display.looked_up()))

    @rpc("getText", "s")
    async def get_text(self, selector: Selector) -> str | None:
        return (await self._require(selector, lookups=2)).text or (None if self._has_object2(selector) else "")

    @rpc("objInfo", "s")
    async def info(self, selector: Selector) -> dict[str, Any]:
        return _info(await self._require(selector), self._has_object2(selector), self._phone.sdk)

    @rpc("objInfoOfAllInstances", "s")
    async def info_of_all(self, selector: Selector) -> list[dict[str, Any]]:
        nodes = selector.every(self._display.looked_up())
        await spend(self._phone.costs.lookup * (1 + len(nodes)))
        return [_info(node, False, self._phone.sdk) for node in nodes]

    @rpc("click", "ii", "iii")
    async def click(self, x: int, y: int, milliseconds: int | None = None) -> bool:
        if x < 0 or y < 0:
            return False
        costs = self._phone.costs
        hold = costs.tap_hold if milliseconds is None else milliseconds / 1000
        await spend(costs.touch(hold) + 2 * costs.inject)
        return self._input.press((x, y), hold)

    @rpc("click", "s", milliseconds=0)
    @rpc("longClick", "s", milliseconds=600)
    async def click_element(self, selector: Selector, *, milliseconds: int) -> bool:
        x, y = (await self._require(selector, lookups=2)).bounds.center
        if not self._has_object2(selector):
            return await self.click(x, y, milliseconds or None)
        # UiObject2 does not say whether its events were taken, so the server answers true regardless.
        await self.click(x, y, milliseconds)
        return True

    @rpc("setText", "st")
    async def set_text(self, selector: Selector, text: str | None) -> bool:
        node = await self._require(selector)
        if taps := self._has_object2(selector):
            await self.click(*node.bounds.center, 0)
            node = await self._require(selector)
        return self._write(node, text or "") or taps

    def _write(self, node: Node, text: str) -> bool:
        """Perform ACTION_SET_TEXT. A field may answer that it did, and ignore it."""
        if (entry := node.entry) and "set" in entry.accepts and (entry.focused or not node.needs_focus):
            self._input.set_text(entry, text)
        return node.entry is not None

    @rpc("clearTextField", "s")
    async def clear_field(self, selector: Selector) -> None:
        self._write(await self._require(selector), "")

    @rpc("clearInputText")
    async def clear_focused(self) -> None:
        if self._input.allowed() and (entry := self._display.focus):
            self._input.set_text(entry, "")

    @rpc("setClipboard", "tt")
    async def set_clipboard(self, label: str | None, text: str | None) -> None:
        self._phone.clipboard = text
        if self._phone.sdk >= 33:
            self._display.clipboard_preview = (text, time.monotonic()) if text else None

    @rpc("getClipboard")
    async def get_clipboard(self) -> str | None:
        return self._phone.clipboard

    @rpc("pasteClipboard")
    async def paste(self) -> None:
        if self._phone.sdk >= ANDROID_17:
            raise JavaError("java.lang.AssertionError", "java.lang.NoSuchMethodException: InputManager.getInstance")
        await self.press_code(CODES["V"], META_CTRL)

    @rpc("pressKeyCode", "i", "ii")
    async def press_code(self, code: int, meta: int = 0) -> bool:
        await spend(2 * self._phone.costs.inject)
        return self._input.key(code, meta)

    @rpc("pressKey", "t")
    async def press_key(self, name: str | None) -> bool:
        key = KEYS.get((name or "").lower())
        if key not in ("HOME", "BACK", "MENU"):
            return key is not None and await self.press_code(CODES[key])
        # These three wait for the screen to change, and answer whether it did.
        before, limit = self._display.dump(), self._phone.costs.key_wait
        await self.press_code(CODES[key])
        changed = bool(self._display.settles_in) or self._display.dump() != before
        await spend(min(self._display.settles_in, limit) if changed else limit)
        return changed

    @rpc("wakeUp", on=True)
    @rpc("sleep", on=False)
    async def power(self, *, on: bool) -> None:
        if self._display.on != on:
            await self.press_code(CODES["WAKEUP" if on else "SLEEP"])

    @rpc("isScreenOn")
    async def is_screen_on(self) -> bool:
        return self._display.on

    @rpc("setOrientation", "t")
    async def set_orientation(self, name: str | None) -> None:
        rotation = {"natural": 0, "n": 0, "left": 1, "l": 1, "right": 3, "r": 3}.get((name or "").lower())
        if rotation is not None:
            self._display.rotate(rotation)
            await self.freeze_rotation(True)

    @rpc("freezeRotation", "b")
    async def freeze_rotation(self, frozen: bool) -> None:
        self._phone.settings["system"]["accelerometer_rotation"] = str(int(not frozen))

    @rpc("getLastToast")
    async def last_toast(self) -> str | None:
        return self._phone.toast

    @rpc("clearLastToast")
    async def clear_toast(self) -> None:
        self._phone.toast = None

    @rpc("injectInputEvent", "iiii")
    async def inject(self, action: int, x: int, y: int, meta: int) -> bool:
        await spend(self._phone.costs.inject)
        return action in (0, 1, 2) and self._input.motion(("down", "up", "move")[action], (x, y))

    async def _stroke(self, path: list[Point], steps: int, dragging: bool = False) -> bool:
        costs, rest = self._phone.costs, LONG_PRESS * dragging
        await spend(costs.touch(rest) + steps * costs.swipe_step + 2 * costs.inject)
        return self._input.stroke(path, rest + steps * STEP_SECONDS, dragging)

    @rpc("swipe", "iiiii", dragging=False)
    @rpc("drag", "iiiii", dragging=True)
    async def swipe(self, x1: int, y1: int, x2: int, y2: int, steps: int, *, dragging: bool) -> bool:
        return await self._stroke([(x1, y1), (x2, y2)], steps, dragging)

    @rpc("swipePoints", "li")
    async def swipe_points(self, numbers: list[int], steps: int) -> bool:
        path = list(zip(numbers[::2], numbers[1::2], strict=False))
        return bool(path) and await self._stroke(path, steps * (len(path) - 1))

    @rpc("swipe", "sti")
    async def swipe_element(self, selector: Selector, direction: str | None, steps: int) -> bool:
        bounds = (await self._require(selector, ui_only=True)).bounds
        x, y = bounds.center
        up, left = [(x, bounds.bottom - 5), (x, bounds.top + 5)], [(bounds.right - 5, y), (bounds.left + 5, y)]
        path = {"u": up, "d": up[::-1], "l": left, "r": left[::-1]}.get((direction or "")[:1].lower())
        return path is not None and await self._stroke(path, steps)

    @rpc("dragTo", "siii")
    async def drag_to_point(self, selector: Selector, x: int, y: int, steps: int) -> bool:
        start = (await self._require(selector, ui_only=True)).bounds.center
        return await self._stroke([start, (x, y)], steps, dragging=True)

    @rpc("dragTo", "ssi")
    async def drag_to_element(self, selector: Selector, destination: Selector, steps: int) -> bool:
        x, y = (await self._require(destination, ui_only=True)).bounds.center
        return await self.drag_to_point(selector, x, y, steps)

    @rpc("gesture", "sppppi")
    async def gesture(self, _: Selector, start1: Point, start2: Point, end1: Point, end2: Point, steps: int) -> bool:
        await spend(steps * self._phone.costs.swipe_step + 4 * self._phone.costs.inject)
        return self._input.pinch((start1, start2), (_reached(start1, end1, steps), _reached(start2, end2, steps)))

    @rpc("pinchIn", "sii", outwards=False)
    @rpc("pinchOut", "sii", outwards=True)
    async def pinch(self, selector: Selector, percent: int, steps: int, *, outwards: bool) -> bool:
        bounds = (await self._require(selector, ui_only=True)).bounds
        (x, y), reach = bounds.center, (bounds.width // 2 - 1) * min(max(percent, 1), 100) // 100
        near, far = ((x - 20, y), (x + 20, y)), ((x - reach, y), (x + reach, y))
        starts, ends = (near, far) if outwards else (far, near)
        return await self.gesture(selector, *starts, *ends, steps)

    @rpc("scrollForward", "sbi", forward=True)
    @rpc("scrollBackward", "sbi", forward=False)
    @rpc("flingForward", "sb", forward=True)
    @rpc("flingBackward", "sb", forward=False)
    async def scroll(self, selector: Selector, vertical: bool, steps: int = FLING_STEPS, *, forward: bool) -> bool:
        bounds = (await self._require(selector, ui_only=True)).bounds
        (x, y), across, down = bounds.center, bounds.width * 2 // 5, bounds.height * 2 // 5
        path = [(x, y + down), (x, y - down)] if vertical else [(x + across, y), (x - across, y)]
        before = self._display.dump()
        await self._stroke(path if forward else path[::-1], steps)
        return self._display.dump() != before

    @rpc("scrollToEnd", "sbii", forward=True)
    @rpc("scrollToBeginning", "sbii", forward=False)
    @rpc("flingToEnd", "sbi", forward=True)
    @rpc("flingToBeginning", "sbi", forward=False)
    async def scroll_to_edge(
        self, selector: Selector, vertical: bool, swipes: int, steps: int = FLING_STEPS, *, forward: bool
    ) -> bool:
        for _ in range(swipes):
            if not await self.scroll(selector, vertical, steps, forward=forward):
                break
        return True

    @rpc("scrollTo", "ssb")
    async def scroll_to(self, selector: Selector, wanted: Selector, vertical: bool) -> bool:
        if not wanted.ui(self._display.windows()):
            await self.scroll_to_edge(selector, vertical, SEARCH_SWIPES, SCROLL_STEPS, forward=False)
        for _ in range(SEARCH_SWIPES):
            if wanted.ui(self._display.windows()):
                return True
            if not await self.scroll(selector, vertical, SCROLL_STEPS, forward=True):
                break
        return False


def _reached(start: Point, end: Point, steps: int) -> Point:
    """Return where a finger of a two-finger gesture ends. UiObject divides its path in integers."""
    steps = steps or 1
    return start[0] + int((end[0] - start[0]) / steps) * steps, start[1] + int((end[1] - start[1]) / steps) * steps


def _info(node: Node, by: bool, sdk: int = 33) -> dict[str, Any]:
    """Describe an element. Only the BySelector engine reports the resource id, and it gives null for empty text."""
    flags = ("checkable", "checked", "clickable", "enabled", "focusable", "focused", "scrollable", "selected")
    empty = None if by else ""
    return {
        "bounds": node.bounds._asdict(),
        "visibleBounds": node.bounds._asdict(),
        "childCount": len(node.accessible),
        "className": node.class_name,
        "contentDescription": node.description or empty,
        "longClickable": node.long_clickable,
        "packageName": node.package,
        "resourceName": (node.resource_id or None) if by else None,
        "text": reported_text(node, sdk) or empty,
        **{flag: getattr(node, flag) for flag in flags},
    }
