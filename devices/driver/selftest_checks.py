"""Define the self-test's checks. Together they make every call that the driver can make to the automation server.

They touch only the top edge of the home screen and the search field of Settings, and put back what they change.
"""

import io
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import ClassVar, NamedTuple

from core.phrases import Phrase, UserError, phrase
from devices.driver import duplicates, transcript
from devices.driver.commands import Command, batch, split_batch
from devices.driver.errors import OutcomeUnknown, Refused, Unreadable
from devices.driver.phone import Phone
from devices.driver.shell import MAIN_USER, failure_in
from devices.driver.text_input import Typed, Way
from devices.screen.elements import Element
from devices.screen.selectors import Selector

SETTINGS_APP = "com.android.settings"
TEST_FOLDER = "/data/local/tmp"
TEST_FILE = f"{TEST_FOLDER}/autocontrol-self-test"
SET_TEXT, PASTED_TEXT, KEYED_TEXT, ABSENT_TEXT = OWN_TEXTS = ("AutoControl 自检", "粘贴", "42", "autocontrol-self-test")
SCREEN_SECONDS = 5.0
NAMING = ("ro.product.manufacturer", "ro.product.model", "ro.build.version.release", "ro.build.version.sdk")
BUILD = (
    *("ro.build.display.id", "ro.build.version.security_patch", "ro.product.cpu.abilist", "persist.sys.locale"),
    *("ro.miui.ui.version.name", "ro.mi.os.version.name", "ro.build.version.oneui", "ro.build.version.emui"),
    *("ro.build.version.oplusrom", "ro.vivo.os.version"),
)
# By the setting `user_rotation`. The server can't turn a screen upside down.
_ORIENTATIONS = {"0": "natural", "1": "left", "3": "right"}
_SEARCH = re.compile(r"^(search|搜索|搜尋)|:id/(?!.*(voice|mic))\w*search", re.IGNORECASE)


class Skipped(UserError):
    """A check that can't be made harmlessly on this phone."""


class Check(NamedTuple):
    """One check of the self-test, which runs only if those in `needs` passed.

    `perform` returns a detail, such as the fallback that it took.
    """

    name: str
    perform: Callable[[], object]
    needs: tuple[str, ...] = ()


class _ReadingSelector(Selector):
    """A selector whose lookup also counts the matches, as in a step that reads a text."""

    reads_text: ClassVar[bool] = True


class Checks:
    def __init__(self, phone: Phone, unlock: Callable[[], None]) -> None:
        self._phone, self._unlock = phone, unlock

    def __iter__(self) -> Iterator[Check]:
        # Without these, a touch could land in an app or on the lock screen.
        at_home = ("unlock", "key")
        check: Callable[[], object]
        yield Check("shell", self.shell)
        for check in (self.files, self.apps, self.screencap, self.server):
            yield Check(check.__name__, check, ("shell",))
        yield Check("unlock", self._unlock, ("server",))
        for check in (self.hierarchy, self.screenshot, self.clipboard, self.key, self.find, self.toast):
            yield Check(check.__name__, check, ("server",))
        for check in (self.tap, self.swipe, self.drag, self.finger, self.pinch, self.rotate, self.sleep, self.open_app):
            yield Check(check.__name__, check, at_home)
        yield Check("set_text", self.set_text, ("open_app", "tap"))
        for check in (self.paste, self.type_keys, self.erase):
            yield Check(check.__name__, check, ("set_text",))
        yield Check("stop_app", self.stop_app, ("open_app",))

    # Through the shell

    def shell(self) -> str:
        lines = [Command.PROPERTY(name=name) for name in (*NAMING, *BUILD)]
        lines += [Command.TOYBOX_VERSION(), Command.SCREEN_DENSITY(), Command.BATTERY(), Command.FREE_STORAGE()]
        answers = split_batch(self._phone.read(batch([*lines, Command.BOOT_ID()])).output, len(NAMING))
        return "{} {}, Android {}, API {}".format(*(answer.strip() for answer in answers))

    def files(self) -> None:
        back = io.BytesIO()
        self._phone.run(Command.MAKE_FOLDER(path=TEST_FOLDER))
        self._phone.push(io.BytesIO(SET_TEXT.encode()), TEST_FILE)
        self._phone.pull(TEST_FILE, back, 2**20)
        listed = self._phone.read(Command.LIST_FILES(prefix=f"{TEST_FOLDER}/")).output
        self._phone.run(Command.REMOVE_FILES(paths=[TEST_FILE]))
        if back.getvalue() != SET_TEXT.encode() or TEST_FILE not in listed.split():
            raise Refused(phrase("A file that was copied to the phone did not come back the same."))

    def apps(self) -> None:
        for line, sign in (
            (Command.LIST_PACKAGES(user=MAIN_USER), "package:"),
            (Command.LIST_SYSTEM_PACKAGES(user=MAIN_USER), "package:"),
            (Command.PACKAGE_VERSION(package=SETTINGS_APP), "versionCode="),
            (Command.PACKAGE_FILES(package=SETTINGS_APP), "package:"),
        ):
            if sign not in (output := self._phone.read(line, 60).output):
                raise Refused(phrase("“%(command)s” gave “%(reply)s”.", command=line, reply=failure_in(output)))

    def screencap(self) -> str:
        return f"{len(self._phone.adb_device.screencap()) // 1024} KB"

    # Reading through the server

    def server(self) -> Phrase:
        self._phone.server.stop()  # One that was kept from the last run would leave the start untested.
        try:
            size = "{}x{}".format(*self._phone.size())
        except Unreadable:
            self._phone.read(Command.CRASH_LOG())  # For the report.
            raise
        if exposure := self._phone.server.exposure:
            return phrase("%(size)s. Fallback: it runs exposed. %(reason)s", size=size, reason=exposure)
        return phrase("%(size)s. It listens on the phone's loopback only.", size=size)

    def hierarchy(self) -> int:
        return len(self._phone.screen().elements)

    def screenshot(self) -> Phrase | str:
        size = f"{len(self._phone.screenshot()) // 1024} KB"
        return phrase("%(size)s. Fallback: screencap.", size=size) if transcript.last_was_shell() else size

    def clipboard(self) -> None:
        before = self._phone.get_clipboard()
        try:
            self._phone.set_clipboard(SET_TEXT)
        finally:
            self._phone.set_clipboard(before)

    def find(self) -> Phrase | None:
        phone = self._phone
        duplicates.forget(phone.serial)  # After an earlier self-test, a dump might answer in place of the lookup.
        kind = next((each.class_name for each in phone.screen().elements if each.class_name), "")
        if not kind or not phone.find(_ReadingSelector.model_validate({"class": kind}), 2):
            raise Unreadable(phrase("An element that the screen showed could not be found."))
        # A miss is asked about in another way than a hit.
        if phone.find(Selector(text=ABSENT_TEXT), 0.3):
            raise Unreadable(phrase("An element that the screen did not show was found."))
        return phrase("Fallback: the older UiSelector engine.") if phone.has_old_engine_only else None

    def toast(self) -> None:
        self._phone.forget_toasts()
        self._phone.find(Selector(toast=ABSENT_TEXT))

    # Input. The top edge of the status bar, over the home screen, has nothing to press.

    def key(self) -> None:
        self._phone.collapse_shade()
        self._phone.press_key("home")

    def tap(self) -> None:
        self._phone.tap(self._phone.size()[0] // 2, 1)

    def swipe(self) -> None:
        self._phone.swipe(*self._along_the_top())

    def drag(self) -> None:
        self._phone.drag(*self._along_the_top(), seconds=0.2)

    def finger(self) -> None:
        x1, y1, x2, y2 = self._along_the_top()
        with self._phone.finger(x1, y1) as move:
            move(x2, y2)

    def pinch(self) -> None:
        width = self._phone.size()[0]
        self._phone.pinch(width // 2, 1, width // 5, width * 2 // 5)

    def _along_the_top(self) -> tuple[int, int, int, int]:
        width = self._phone.size()[0]
        return width * 2 // 5, 1, width * 3 // 5, 1

    def rotate(self) -> None:
        lines = [Command.SYSTEM_SETTING(name=name) for name in ("accelerometer_rotation", "user_rotation")]
        is_auto, turn = (each.strip() for each in split_batch(self._phone.read(batch(lines)).output, 2))
        # Android stores no turn until somebody has set one.
        if is_auto not in ("0", "1") or (held := _ORIENTATIONS.get(turn.replace("null", "0"))) is None:
            raise Skipped(phrase("The phone's rotation could not be put back afterwards."))
        for orientation in (held, "auto") if is_auto == "1" else ("auto", held):
            self._phone.rotate(orientation)

    def sleep(self) -> None:
        if "secure=false" not in self._phone.read(Command.KEYGUARD_STATE()).output:
            raise Skipped(phrase("Turning the screen off might lock the phone with its PIN."))
        self._phone.screen_off()
        self._phone.wake()
        self._phone.unlock()

    # Typing, in Settings

    def open_app(self) -> None:
        self._phone.open_app(SETTINGS_APP, restart=True)

    def set_text(self) -> Phrase | None:
        if not (search := self._phone.finder.poll(self._search_box, SCREEN_SECONDS, min_pause=0.2)):
            raise Skipped(phrase("No search field was found in Settings."))
        self._phone.tap(*search.center)
        if not self._phone.finder.poll(self._has_search_focus, SCREEN_SECONDS, min_pause=0.2):
            raise Skipped(phrase("No search field was found in Settings."))
        return _fallback(self._phone.fill(None, SET_TEXT), Way.SET)

    def paste(self) -> Phrase | None:
        self._require_search_focus()
        return _fallback(self._phone.type_text(PASTED_TEXT), Way.PASTE)

    def type_keys(self) -> Phrase | None:
        self._require_search_focus()
        # Keys are the first choice for a secret. Digits pass a Chinese keyboard unchanged.
        return _fallback(self._phone.type_text(KEYED_TEXT, secret=True), Way.KEYS)

    def erase(self) -> None:
        self._require_search_focus()
        self._phone.erase()
        if not self._phone.wait_gone(Selector(text_contains=SET_TEXT, is_focused=True), SCREEN_SECONDS):
            raise OutcomeUnknown(phrase("Select all and Delete did not empty the field."))

    def stop_app(self) -> None:
        self._phone.hide_keyboard()
        # No app takes this link, so that all but the last step is tried.
        with suppress(Refused):
            self._phone.open_link(f"{ABSENT_TEXT}://", SETTINGS_APP)
        self._phone.press_key("home")
        self._phone.stop_app(SETTINGS_APP)

    def _in_settings(self) -> list[Element]:
        # From Android 9 the search page is an app of its own, such as com.android.settings.intelligence.
        return [each for each in self._phone.screen().elements if "android.settings" in each.package]

    def _search_box(self) -> Element | None:
        return next((each for each in self._in_settings() if any(map(_SEARCH.search, (each.id, each.label)))), None)

    def _has_search_focus(self) -> bool:
        return any(each.is_field and "focused" in each.states for each in self._in_settings())

    def _require_search_focus(self) -> None:
        if not self._has_search_focus():
            raise Skipped(phrase("The search field of Settings has lost the focus."))


def _fallback(typed: Typed | None, expected: Way) -> Phrase | None:
    if typed and not typed.read_back:
        return phrase("The text could not be read back. It was sent by “%(way)s”.", way=typed.way)
    return phrase("Fallback: “%(way)s”.", way=typed.way) if typed and typed.way is not expected else None
