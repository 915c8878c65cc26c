"""Read a phone's screen, and send it taps, gestures, keys and text."""

import base64
import functools
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from core.phrases import phrase
from devices.driver import hit_testing
from devices.driver.batching import Expected
from devices.driver.errors import Locked, NotSent, OutcomeUnknown, PhoneError, Refused, outcome_unknown, turned_down
from devices.driver.finder import Finder
from devices.driver.looks import Look, calls_for
from devices.driver.lookups import query
from devices.driver.read_only import to_jpeg
from devices.driver.shell import ShellCommands
from devices.driver.text_input import CTRL, KEY_A, TextInput, Typed
from devices.driver.transport import never_stop
from devices.screen.dump import Screen
from devices.screen.elements import Bounds, Element
from devices.screen.selectors import Selector
from devices.screen.stacking import Aim, PointIn

# Sent as key codes: the server's named keys wait up to a second for the screen to change, and report failure if not.
KEYS = {
    "back": 4,
    "home": 3,
    "recent": 187,
    "menu": 82,
    "enter": 66,
    "delete": 67,
    "tab": 61,
    "space": 62,
    "escape": 111,
    "search": 84,
    "up": 19,
    "down": 20,
    "left": 21,
    "right": 22,
    "center": 23,
    "volume_up": 24,
    "volume_down": 25,
    "volume_mute": 164,
    "play_pause": 85,
    "camera": 27,
    "power": 26,
}
# The actions of Android's MotionEvent.
ACTION_DOWN, ACTION_UP, ACTION_MOVE = 0, 1, 2
ORIENTATIONS = ("natural", "left", "right", "auto")

# Android sets no minimum for a tap, and `input tap` holds for no time at all. But games and some widgets sample the
# finger once a frame, so it stays down for longer than one frame at 30 a second. The server's default is 100 ms.
TAP_MILLISECONDS = 40
# Android takes two taps as a double one when the gap is between 40 and 300 ms.
DOUBLE_TAP_GAP_SECONDS = 0.06
# The server sleeps 5 ms a step, but first waits until the app has taken the event, which is once a frame.
GESTURE_STEP_SECONDS = 1 / 60
MAX_GESTURE_SECONDS = 60
UNLOCK_SECONDS = 1.5
JPEG_QUALITY = 80


class Display(NamedTuple):
    on: bool
    app: str


class Phone(ShellCommands):
    """One phone, for one caller at a time. Keep it: its first use of the screen starts a server on the phone.

    Reads are repeated when they fail. An action is sent at most once: it returns, or raises `NotSent` or
    `OutcomeUnknown`. `checkpoint` is called during every wait and just before every action, and may raise to stop.
    """

    def __init__(self, serial: str, adb_port: int | None = None, name: str | None = None) -> None:
        super().__init__(serial, adb_port, name)
        self.finder = Finder(self.session, self.screenshot)
        self._sizes: dict[tuple[int, Bounds], tuple[int, int]] = {}

    # Reading ahead

    @contextmanager
    def reading_ahead(self) -> Iterator[None]:
        """Let finding and aiming use the answers of the last request. Call `forget_screen` when you let time pass."""
        self.forget_screen()
        self.session.read_ahead.is_on = True
        try:
            yield
        finally:
            self.session.read_ahead.is_on = False
            self.forget_screen()
            self.expect(())

    def expect(self, looks: Iterable[Look], *, with_input: bool = False) -> None:
        """Say which looks come next. The first one's request carries the rest, or the next input's carries them all."""
        self.finder.expected = functools.cache(lambda: calls_for(looks, self.finder, self.serial))
        self.finder.goes_with_input = with_input

    def forget_screen(self) -> None:
        self.finder.forget_screen()

    # Reading the screen

    def find(self, selector: Selector, timeout: float = 0) -> Element | None:
        return found.element if (found := self.finder.find(selector, timeout)) else None

    def aim(
        self, selector: Selector, timeout: float = 0, at: PointIn | None = None, *, thorough: bool = False
    ) -> Aim | None:
        """Find an element, and check that a touch would reach it. `thorough` takes a dump even on a known screen."""
        self.session.read_ahead.is_last_check = False
        aim = hit_testing.aim(self.finder, self.serial, selector, timeout, at, thorough=thorough)
        self.session.read_ahead.is_last_check = thorough and aim is not None
        return aim

    def forget_toasts(self) -> None:
        self.finder.toasts.forget()

    def last_toast(self) -> str:
        return self.finder.toasts.last()

    @property
    def has_old_engine_only(self) -> bool:
        """Tell whether lookups have fallen back on the server's UiSelector, as they do from Android 17."""
        return bool(self.finder.has_old_engine_only)

    def find_all(self, selector: Selector, timeout: float = 0) -> list[Element]:
        return self.finder.find_all(selector, timeout)

    def wait_gone(self, selector: Selector, timeout: float = 0) -> bool:
        return self.finder.wait_gone(selector, timeout)

    def screen(self) -> Screen:
        """Dump the screen's hierarchy, with its labels uncorrected: see `Element.blurred`."""
        return self.finder.screen()

    def screenshot(self) -> bytes:
        if encoded := self.session.read("takeScreenshot", 1, JPEG_QUALITY):
            return base64.b64decode(encoded)
        # On some phones the server gets no picture, while Android's slower tool does.
        return to_jpeg(self.adb_device.screencap(), self.name, JPEG_QUALITY)

    def size(self) -> tuple[int, int]:
        """Return the screen's width and height in its current rotation."""
        # The server's `deviceInfo` throws from Android 17. A phone that unfolds changes its windows too.
        front = self.finder.front()
        if (seen := (front.rotation, front.active_window.bounds)) not in self._sizes:
            width, height = self.natural_size()
            self._sizes[seen] = (height, width) if front.rotation % 2 else (width, height)
        return self._sizes[seen]

    def display(self) -> Display:
        return Display(*self.finder.display())

    def foreground_app(self) -> str:
        """Return the package that owns the active window, or "" while there is none."""
        return self.display().app

    # Touch and keys

    def tap(self, x: int, y: int, then: Expected | None = None) -> None:
        self.finder.send("click", *_pixels(x, y), TAP_MILLISECONDS, then=then)

    def long_press(self, x: int, y: int, seconds: float = 1.0) -> None:
        self.finder.send("click", *_pixels(x, y), round(_duration(seconds) * 1000), seconds=seconds)

    def double_tap(self, x: int, y: int) -> None:
        self.tap(x, y, then=Expected())
        with self._half_done():
            time.sleep(DOUBLE_TAP_GAP_SECONDS)
            self.tap(x, y)

    def swipe(self, x1: int, y1: int, x2: int, y2: int, seconds: float = 0.2) -> None:
        self._gesture("swipe", *_pixels(x1, y1, x2, y2), _steps(seconds), seconds=seconds)

    def drag(self, x1: int, y1: int, x2: int, y2: int, seconds: float = 0.5) -> None:
        """Press until the item lifts, then move it."""
        self._gesture("drag", *_pixels(x1, y1, x2, y2), _steps(seconds), seconds=seconds)

    def pinch(self, x: int, y: int, start_gap: int, end_gap: int, seconds: float = 0.3) -> None:
        """Move two fingers, level and either side of a point, from one distance apart to another."""
        fingers = [_pixels(max(x + side * gap / 2, 0), y) for gap in (start_gap, end_gap) for side in (-1, 1)]
        # The server moves a finger by whole pixels a step and drops the remainder, which may be the whole way.
        travels = [abs(end[0] - start[0]) for start, end in zip(fingers[:2], fingers[2:], strict=True)]
        most = max(min(_steps(seconds), max(travels)), 1)
        steps = min(range(most, most // 2, -1), key=lambda count: sum(travel % count for travel in travels))
        self._gesture("gesture", query(), *({"x": x, "y": y} for x, y in fingers), steps, seconds=seconds)

    @contextmanager
    def finger(self, x: int, y: int) -> Iterator[Callable[[int, int], None]]:
        """Put a finger down, and yield a function that moves it. It is lifted however the block ends."""
        point = _pixels(x, y)

        def move(x: int, y: int) -> None:
            point[:] = _pixels(x, y)
            self._inject(ACTION_MOVE, point)

        with self._lifting_after_a_failure(point, OutcomeUnknown):
            self._inject(ACTION_DOWN, point)
        with self._lifting_after_a_failure(point, BaseException):
            yield move
        self._lift(point)

    @contextmanager
    def _lifting_after_a_failure(self, point: list[int], failure: type[BaseException]) -> Iterator[None]:
        try:
            yield
        except failure:
            with suppress(PhoneError):
                self._lift(point)
            raise

    def _lift(self, point: list[int]) -> None:
        checkpoint, self.checkpoint = self.checkpoint, never_stop
        try:
            self._inject(ACTION_UP, point)
        finally:
            self.checkpoint = checkpoint

    def _inject(self, action: int, point: list[int]) -> None:
        self.session.send_once("injectInputEvent", action, *point, 0)

    def _gesture(self, method: str, *params: object, seconds: float) -> None:
        # A busy app takes longer than a frame over each event.
        try:
            self.finder.send(method, *params, seconds=seconds * 5)
        except Refused as error:
            # A gesture is many events, and any one of them may be the one that was forbidden.
            raise turned_down(self.name) from error

    def press_key(self, name: str) -> None:
        if name not in KEYS:
            raise NotSent(phrase("There is no key “%(name)s”. Use one of: %(keys)s.", name=name, keys=", ".join(KEYS)))
        self.finder.send("pressKeyCode", KEYS[name])

    # Text

    def set_text(self, selector: Selector, text: str, timeout: float = 0) -> Typed | None:
        """Replace a field's text, in any script and without a keyboard app. None if there is no such element."""
        if (aim := self.aim(selector, timeout)) is None:
            return None
        if aim.cover or aim.is_disabled:
            raise NotSent(phrase("%(element)s is covered or disabled, so nothing was sent.", element=str(aim.element)))
        return self.fill(aim, text)

    def fill(self, aim: Aim | None, text: str, *, secret: bool = False, reformats: bool = False) -> Typed:
        """Replace the text of the field that was aimed at or, with None, of the one that has the focus."""
        return TextInput(self, self.session, self.finder, text, secret=secret, reformats=reformats).replace(aim)

    def clear_text(self, selector: Selector | None = None, timeout: float = 0) -> Typed | None:
        """Empty a field, by default the focused one. None if there is no such element."""
        return self.fill(None, "") if selector is None or selector.is_empty else self.set_text(selector, "", timeout)

    def type_text(self, text: str, *, secret: bool = False, reformats: bool = False) -> Typed | None:
        """Insert text at the cursor of the focused field. If it goes through the clipboard, that is put back."""
        typing = TextInput(self, self.session, self.finder, text, secret=secret, reformats=reformats)
        return typing.insert() if text else None

    def erase(self) -> None:
        """Select all and delete, by keys, in whatever has the focus."""
        self.session.send_once("pressKeyCode", KEY_A, CTRL)
        self.press_key("delete")

    def get_clipboard(self) -> str:
        return self.session.read("getClipboard") or ""

    def set_clipboard(self, text: str) -> None:
        self.adb_device.checkpoint()
        # Setting it twice does no harm, so it may be repeated like a read.
        self.session.read("setClipboard", None, text)
        if self.get_clipboard() != text:
            raise Refused(phrase("Phone %(serial)s does not let its clipboard be set.", serial=self.name))

    def hide_keyboard(self) -> None:
        # Back leaves the page when there is no keyboard to close.
        if self.is_keyboard_shown():
            self.press_key("back")

    # Power and lock

    def is_screen_on(self) -> bool:
        return self.display().on

    def wake(self) -> None:
        self.session.send_once("wakeUp")

    def screen_off(self) -> None:
        self.session.send_once("sleep")

    def unlock(self, pin: str = "", before_pin: Callable[[], None] = never_stop) -> None:
        """Wake the phone and get past its lock screen. The PIN is tried once: wrong ones lock or wipe a phone."""
        if not self.is_screen_on():
            self.wake()
        if not self.is_locked():
            return
        # This removes a swipe lock, and brings up the keypad of any other.
        dismissed = self._dismiss_keyguard()
        if dismissed and self._unlocks():
            return
        if not (dismissed and pin):
            width, height = self.size()
            self.swipe(width // 2, height * 4 // 5, width // 2, height // 5)
            if self._unlocks():
                return
        if pin:
            before_pin()
            self.type_keys(pin)
            # Some phones unlock at the last digit, and Enter would then go to an app.
            if self._unlocks():
                return
            self.press_key("enter")
            if self._unlocks():
                return
        raise Locked(
            phrase(
                "Phone %(serial)s is locked. Give its correct PIN, or set its screen lock to None or Swipe.",
                serial=self.name,
            )
        )

    def _unlocks(self) -> bool:
        return self.finder.poll(lambda: not self.is_locked(), UNLOCK_SECONDS, min_pause=0.1)

    def rotate(self, orientation: str) -> None:
        """Turn the screen and hold it so. `auto` gives control back to the sensor."""
        if orientation not in ORIENTATIONS:
            raise NotSent(phrase("The orientation must be one of: %(names)s.", names=", ".join(ORIENTATIONS)))
        if orientation == "auto":
            self.session.send_once("freezeRotation", False)
        else:
            self.session.send_once("setOrientation", orientation)

    @contextmanager
    def _half_done(self) -> Iterator[None]:
        """Raise any error as `OutcomeUnknown`, even a stop: the first part of the action has already been sent."""
        try:
            yield
        except OutcomeUnknown:
            raise
        except Exception as error:
            raise outcome_unknown(self.name, type(error).__name__) from error


def _pixels(*coordinates: float) -> list[int]:
    if not all(0 <= coordinate < 100_000 for coordinate in coordinates):
        raise NotSent(phrase("The point %(point)s is off the screen.", point=str(coordinates)))
    return [round(coordinate) for coordinate in coordinates]


def _duration(seconds: float) -> float:
    if not 0 <= seconds <= MAX_GESTURE_SECONDS:
        raise NotSent(phrase("A gesture lasts from 0 to %(limit)s seconds.", limit=MAX_GESTURE_SECONDS))
    return seconds


def _steps(seconds: float) -> int:
    return max(round(_duration(seconds) / GESTURE_STEP_SECONDS), 2)
