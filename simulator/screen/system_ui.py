"""Build the windows that belong to Android and not to the demo app."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial

from simulator.screen.nodes import FULL, HEIGHT, WIDTH, Action, Entry, Node, Point, Rect, widget, window

SYSTEM_UI = "com.android.systemui"
LAUNCHER = "com.android.launcher3"
SETTINGS = "com.android.settings"
CHOOSER = "com.miui.securitycore"
KEYBOARD = "com.android.inputmethod.latin"


@lru_cache(maxsize=8)
def status_bar(size: Point) -> Node:
    clock = widget("TextView", "clock", Rect(20, 0, 220, 70), "9:00")
    return window(SYSTEM_UI, size, [clock], Rect(0, 0, WIDTH, 70), "#e5e7eb")


@lru_cache(maxsize=8)
def keyboard(size: Point) -> Node:
    bounds = Rect(0, 1300, WIDTH, HEIGHT)
    keys = widget("android.view.View", "keyboard_view", bounds, clickable=True)
    return window(KEYBOARD, size, [keys], bounds, "#d1d5db")


def shade(size: Point) -> Node:
    row = widget("TextView", "notification", Rect(40, 300, 1040, 480), "New message", clickable=True)
    return window(
        SYSTEM_UI,
        size,
        [widget("FrameLayout", "notification_panel", FULL, children=[row], clickable=True)],
        color="#e5e7eb",
    )


def clipboard_preview(size: Point, text: str) -> Node:
    preview = widget("TextView", "text_preview", Rect(30, 1600, 260, 1830), text, clickable=True)
    return window(SYSTEM_UI, size, [preview], Rect(0, 1570, 290, 1860), "#e5e7eb")


def launcher(size: Point, open_demo: Action) -> Node:
    icon = widget("TextView", "icon", Rect(80, 200, 320, 440), "Demo", description="Demo", on_tap=open_demo)
    return window(LAUNCHER, size, [widget("FrameLayout", "workspace", FULL, children=[icon])], color="#dbeafe")


def settings(size: Point, search: Entry) -> Node:
    field = widget(
        "EditText", "android:id/search_src_text", Rect(60, 240, 1020, 360), entry=search, hint="Search settings"
    )
    return window(SETTINGS, size, [widget("TextView", "title", Rect(60, 100, 1020, 220), "Settings"), field])


def plain_app(size: Point, package: str) -> Node:
    return window(package, size, [widget("TextView", "title", Rect(60, 100, 1020, 220), package)])


@dataclass(eq=False)
class Popup:
    text: str
    buttons: Sequence[str]
    package: str
    modal: bool
    cancelable: bool
    # What each button does, besides closing it.
    actions: Sequence[Action] = ()

    def window(self, size: Point, dismiss: Action) -> Node:
        """Build the panel, over a layer that takes every other tap."""
        width = 840 // max(1, len(self.buttons))
        parts = [widget("TextView", "android:id/message", Rect(120, 1080, 960, 1260), self.text)]
        for number, label in enumerate(self.buttons):
            bounds = Rect(130 + number * width, 1300, 110 + (number + 1) * width, 1420)
            press = partial(self._press, number, dismiss)
            parts.append(widget("Button", f"android:id/button{number + 1}", bounds, label, on_tap=press))
        panel = widget(
            "LinearLayout", "android:id/parentPanel", Rect(90, 1040, 990, 1460), children=parts, color="white"
        )
        cover = widget("FrameLayout", "popup", FULL, children=[panel], clickable=True)
        return window(self.package, size, [cover], color="#6b7280" if self.modal else "")

    def _press(self, number: int, dismiss: Action) -> None:
        dismiss()
        if self.actions:
            self.actions[number]()


class Keyguard:
    def __init__(self, record: Callable[[str], object]) -> None:
        self.enabled = False
        self.pin: str | None = None
        self.showing = False
        self.asking = False
        self.entry = Entry()
        self._record = record

    def engage(self) -> None:
        self.showing, self.asking, self.entry.text = self.enabled, False, ""

    def dismiss(self) -> None:
        if self.showing and self.pin:
            self.asking = True
        elif self.showing:
            self._open()

    def submit(self) -> None:
        if self.entry.text == self.pin:
            self._open()
        elif self.entry.text:
            self._record("wrong_pin")
        self.entry.text = ""

    def _open(self) -> None:
        self.showing = self.asking = False
        self._record("unlock")

    def _press(self, digit: str) -> None:
        self.entry.text += digit

    def window(self, size: Point) -> Node:
        if not self.asking:
            hint = widget("TextView", "keyguard_indication_text", Rect(300, 1700, 780, 1800), "Swipe up to unlock")
            return window(SYSTEM_UI, size, [hint], color="#c7d2fe")
        parts = [widget("EditText", "pinEntry", Rect(240, 500, 840, 640), entry=self.entry, password=True)]
        for place, label in enumerate([*"123456789", "", "0", "Enter"]):
            left, top = 150 + place % 3 * 270, 760 + place // 3 * 220
            bounds = Rect(left, top, left + 240, top + 190)
            if label.isdigit():
                parts.append(widget("Button", f"key{label}", bounds, label, on_tap=partial(self._press, label)))
            elif label:
                parts.append(widget("Button", "key_enter", bounds, label, on_tap=self.submit))
        return window(SYSTEM_UI, size, parts, color="#c7d2fe")
