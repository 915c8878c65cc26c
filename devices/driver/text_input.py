"""Type text into a field and read it back, so that typing is right or fails.

The ways, in order: set the text through accessibility, paste it, press its keys. A secret tries keys before the
clipboard. The next way is tried only when the field shows that the last one did not work.
"""

import re
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import replace
from enum import StrEnum
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from core.phrases import phrase
from devices.driver.batching import Expected
from devices.driver.errors import ElementGone, NotSent, OutcomeUnknown, Refused, TurnedDown
from devices.driver.finder import Finder
from devices.driver.lookups import Query, query
from devices.driver.rpc import Call
from devices.driver.session import Session
from devices.screen.dump import Screen
from devices.screen.elements import FIELD_CLASSES, Element, as_read, blur
from devices.screen.stacking import Aim

if TYPE_CHECKING:
    from devices.driver.phone import Phone

FOCUS_SECONDS = 1.0
READ_BACK_SECONDS = 1.0
# Flutter and web pages fetch the clipboard a moment after the key, and must not find the old text there.
UNSEEN_PASTE_SECONDS = 0.5

# Android's key codes. The server's own `pasteClipboard` throws from API 36.1 on; scrcpy pastes with this key.
PASTE, KEY_A, KEY_V, CTRL = 279, 29, 50, 0x1000

_BUTTONS = ("Button", "CheckBox", "Switch")
_DOTS = re.compile(r"[•●∙·*]+.?|.*[•●]{2}.*", re.DOTALL)
# What fields put between digits as they format them. A leading minus is no such thing.
_SEPARATORS = re.compile(r"[\s()]|(?<=\w)[-,/](?=\s*\w)|(?<=\))-")


class Way(StrEnum):
    SET = "set"
    PASTE = "paste"
    KEYS = "keys"


class Typed(NamedTuple):
    """The result of typing: how the text went in, and whether the field then showed it."""

    way: Way
    read_back: bool = True


class TextRefused(OutcomeUnknown):
    """A field that does not show the text. It may hold a part of it."""


def shows(shown: str, text: str) -> bool:
    """Tell whether a field that shows this holds the text, allowing for the formatting that fields add."""
    if shown == text:
        return True
    if _DOTS.fullmatch(shown):
        return len(shown) in (len(text), len(text.encode("utf-16-le", "replace")) // 2)
    if not (wanted := _unformatted(text)):
        return False
    pattern = rf"(\+\d{{1,3}}|[^\w.-]*){re.escape(wanted)}(\.0+)?\W*"
    # Material's and Flutter's fields report their label after their text, on older Androids.
    return any(re.fullmatch(pattern, _unformatted(each)) for each in (shown, shown.rpartition(", ")[0]))


def _unformatted(text: str) -> str:
    return _SEPARATORS.sub("", as_read(text)).casefold()


def focused_field() -> Query:
    # With `instance`, the server writes without tapping, and answers whether the widget took the text.
    return query(focused=True, classNameMatches=FIELD_CLASSES.pattern, instance=0)


# Sends the text, and says whether the phone took it. The field is read back while it is open.
Sending = AbstractContextManager[bool]
Sender = Callable[[str], Sending]


class TextInput:
    """One piece of typing. With `reformats`, any change in the field counts as the text having arrived."""

    def __init__(
        self, phone: "Phone", session: Session, finder: Finder, text: str, *, secret: bool, reformats: bool
    ) -> None:
        self._phone, self._session, self._finder = phone, session, finder
        self._text, self._secret, self._reformats = text, secret, reformats
        self._asked, self._has_focus = focused_field(), True
        # They go with the text, and not with the tap before it.
        self._expected_after = finder.after_input().calls

    def replace(self, aim: Aim | None) -> Typed:
        """Make the text all that a field holds. With no `aim`, it is the one that has the focus."""
        if field := self._focus(aim) if aim else self._await_focus():
            is_target = aim and aim.element.is_field and aim.element.bounds.left == field.bounds.left
            return self._replace(replace(field, id=aim.element.id) if aim and is_target else field)
        # A field that was found in the tree is not unseen: keys would go to some other one.
        if (aim and aim.element.class_name) or not self._has_unseen_field():
            raise self._refused(aim.element) if aim else _no_focus()
        with self._erase():
            return self._type_unseen()

    def insert(self) -> Typed:
        """Add the text at the cursor of the field that has the focus."""
        if not (field := self._await_focus()):
            if not self._has_unseen_field():
                raise _no_focus()
            return self._type_unseen()
        if self._is_blank(field):
            return self._replace(field)
        before = field.text

        def is_right(shown: str) -> bool:
            grew = _unformatted(shown).count(_unformatted(self._text)) > _unformatted(before).count(
                _unformatted(self._text)
            )
            return shown != before and (grew or shows(shown, self._text) or shows(shown, before + self._text))

        for way, send in self._typing_ways():
            if typed := self._attempt(way, send(self._text), field, is_right):
                return typed
            if self._read(field).text != before:
                break
        raise self._refused(field)

    # The focus

    def _await_focus(self) -> Element | None:
        return self._finder.poll(lambda: self._finder.lookup(self._asked), FOCUS_SECONDS)

    def _focus(self, aim: Aim) -> Element | None:
        """Tap a field or its label, and return the field once the focus is in it and not in the one before."""
        target, before = aim.element, self._finder.lookup(self._asked, read_ahead=True)
        if before and before.bounds.contains(*aim.point):
            return before
        if target.class_name.endswith(_BUTTONS):
            raise NotSent(phrase("%(element)s is a button, and takes no text. Select the field.", element=str(target)))
        self._phone.tap(*aim.point, then=self._reading_back())

        def arrived() -> Element | None:
            now = self._finder.lookup(self._asked, read_ahead=True)
            # The keyboard may push the old field up, and the new one may slide into its place.
            is_old = now and before and (now.text, now.bounds.left) == (before.text, before.bounds.left)
            return None if is_old and not (now and now.bounds.contains(*aim.point)) else now

        return self._finder.poll(arrived, FOCUS_SECONDS) or self._find_without_focus(target)

    def _find_without_focus(self, target: Element) -> Element | None:
        """Find a field that the lookup for the focus misses. Its text can be set, but keys need the focus."""
        screen = self._finder.screen()
        if not (own := _relocated(target, screen)):
            return None
        # A view of the app's own making shows that it is a field by taking the focus.
        fields = [own] if "focused" in own.states else [each for each in (own, *screen.around(own)) if each.is_field]
        if not fields:
            return None
        field = fields[0]
        self._asked = query(className=field.class_name, instance=screen.ordinal(field))
        self._has_focus = "focused" in field.states
        found = self._finder.lookup(self._asked)
        return replace(found, id=field.id) if found and found.bounds.is_near(field.bounds) else None

    def _has_unseen_field(self) -> bool:
        """Tell whether keys may reach a field that the tree does not show."""
        screen = self._finder.screen()
        if any(each.is_field and "focused" in each.states for each in screen.elements):
            return False
        return screen.is_opaque or self._phone.is_keyboard_shown()

    # Trying each way, and reading back

    def _replace(self, field: Element) -> Typed:
        if not self._text:
            return self._empty(field)
        if _DOTS.fullmatch(field.text):  # An old password may have as many dots as the new one.
            field = self._emptied(field)
        is_right = partial(shows, text=self._text)
        if typed := self._attempt(Way.SET, self._set(self._text), field, is_right):
            return typed
        # A field that is as it was may have used the text and emptied itself, as a PIN's does. So from here on, a
        # way is tried with the first character, and gets the rest only if that shows.
        start = found[0] if (found := re.match(r"\W*\w(?=.)", self._text, re.DOTALL)) else ""
        if start and self._read(field).text == field.text and self._changes(self._set(start), field):
            return self._used_up(Way.SET, self._emptied(self._read(field)))
        for way, send in self._typing_ways() if self._has_focus else []:
            if not self._is_blank(field := self._read(field)):
                field = self._emptied(field)
            if start and not self._changes(send(start), field):
                continue
            begun = replace(field, text=self._read(field).text)
            if typed := self._attempt(way, send(self._text[len(start) :]), begun, is_right):
                return typed
        raise self._refused(self._read(field))

    def _changes(self, sending: Sending, field: Element) -> bool:
        """Send some text, and tell whether the field changed or passed the focus on to the next box."""

        def has_changed() -> bool:
            now = self._read(field)
            return now.text != field.text or now.bounds.left >= field.bounds.right

        with sending as is_taken:
            return is_taken and self._finder.poll(has_changed, READ_BACK_SECONDS)

    def _used_up(self, way: Way, field: Element) -> Typed:
        """Handle a field that emptied itself. A password's does that when it submits; another may have refused."""
        own = _relocated(field, self._finder.screen())
        if own and "password" not in own.states:
            raise self._refused(field)
        return Typed(way, read_back=False)

    def _attempt(self, way: Way, sending: Sending, field: Element, is_right: Callable[[str], bool]) -> Typed | None:
        """Send the text one way. None if it has not arrived, and another way may be tried."""

        def arrived() -> bool:
            shown = self._read(field).text
            return is_right(shown) or (self._reformats and shown != field.text)

        with sending as is_taken:
            if not is_taken:
                return None
            if self._finder.poll(arrived, READ_BACK_SECONDS):
                return Typed(way)
        screen = self._finder.screen()
        own = _relocated(field, screen)
        # The page may have gone on with the last character. Before Android 8, a password is not reported at all.
        if own is None or _is_unreadable(own, screen):
            return Typed(way, read_back=False)
        if is_right(own.text):
            return Typed(way)
        if typed := self._fill_boxes(own, screen):
            return typed
        # An app that has emptied the field, or taken the focus away, may have used the text.
        if own.text in ("", own.hint) and own.text != blur(field.text):
            return self._used_up(way, own)
        if self._has_focus and "focused" not in own.states:
            raise self._refused(own)
        return None

    def _fill_boxes(self, first: Element, screen: Screen) -> Typed | None:
        """Finish a code whose first box took only its start. Each key moves the focus on to the next box."""
        boxes = _boxes_from(first, screen)
        taken = _joined(boxes)
        if not (len(boxes) > 1 and taken and shows(taken, self._text[: len(taken)]) and _is_on_keys(self._text)):
            return None
        if any("focused" in box.states for box in boxes[1:]):
            for character in self._text[len(taken) :]:
                self._phone.type_keys(character)

        def outcome() -> Typed | None:
            now = self._finder.screen()
            if not (own := _relocated(first, now)):
                return Typed(Way.KEYS, read_back=False)
            return Typed(Way.KEYS) if shows(_joined(_boxes_from(own, now)), self._text) else None

        if typed := self._finder.poll(outcome, READ_BACK_SECONDS):
            return typed
        raise self._refused(first)

    def _empty(self, field: Element) -> Typed:
        ways = [(Way.SET, self._set("")), (Way.KEYS, self._erase())]
        for way, sending in ways if self._has_focus else ways[:1]:
            with sending as is_taken:
                if is_taken and self._finder.poll(lambda: self._looks_empty(field), READ_BACK_SECONDS):
                    return Typed(way)
            # Before Android 8, nothing tells an empty field's hint from its text.
            is_unknown = is_taken and not self._finder.screen().has_hints
            if is_unknown and self._read(field).text != field.text:
                return Typed(way)
        if is_unknown:
            return Typed(Way.SET, read_back=False)
        raise self._refused(field)

    def _emptied(self, field: Element) -> Element:
        self._empty(field)
        return self._read(field)

    def _looks_empty(self, field: Element) -> bool:
        now = self._read(field)
        return not now.text or self._is_blank(now)

    def _is_blank(self, field: Element) -> bool:
        """Tell whether a field is known to be empty. Android reports its hint as its text."""
        screen = self._finder.screen()
        own = _relocated(field, screen)
        return own is not None and own.text in ("", own.hint) and not _is_unreadable(own, screen)

    def _read(self, field: Element) -> Element:
        return replace(self._finder.lookup(self._asked, read_ahead=True) or field, id=field.id)

    def _reading_back(self, *more: Call) -> Expected:
        return Expected([("objInfo", (self._asked,)), *more])

    def _type_unseen(self) -> Typed:
        if not self._text:
            return Typed(Way.KEYS, read_back=False)
        for way, send in self._typing_ways():
            with send(self._text) as is_taken:
                if is_taken:
                    time.sleep(UNSEEN_PASTE_SECONDS if way is Way.PASTE else 0)
                    return Typed(way, read_back=False)
        raise Refused(phrase("Phone %(serial)s does not let its clipboard be set.", serial=self._phone.name))

    def _refused(self, field: Element) -> TextRefused:
        # Its text may be part of a secret.
        named = replace(field, text="") if self._secret else field
        return TextRefused(
            phrase(
                "The element %(element)s did not take the text. Select the input field itself. If it has a keyboard "
                "of its own, tap that keyboard's keys; if it rewrites what is typed, set “reformats”.",
                element=str(named),
            )
        )

    # The ways

    def _typing_ways(self) -> list[tuple[Way, Sender]]:
        # Flutter's and some web pages' fields know only the keyboard's shortcut.
        pasting: list[tuple[Way, Sender]] = [
            (Way.PASTE, partial(self._paste, key)) for key in ((PASTE,), (KEY_V, CTRL))
        ]
        keys: list[tuple[Way, Sender]] = [(Way.KEYS, self._press_keys)] if _is_on_keys(self._text) else []
        return [*keys, *pasting] if self._secret else [*pasting, *keys]

    @contextmanager
    def _set(self, text: str) -> Iterator[bool]:
        is_taken = False
        with suppress(TurnedDown, ElementGone):
            after, self._expected_after = self._expected_after, ()
            self._finder.send("setText", self._asked, text, then=self._reading_back(*after))
            is_taken = True
        yield is_taken

    @contextmanager
    def _paste(self, key: tuple[int, ...], text: str) -> Iterator[bool]:
        before = self._phone.get_clipboard()
        try:
            is_set = False
            with suppress(Refused):
                self._phone.set_clipboard(text)
                is_set = True
            if is_set:
                self._session.send_once("pressKeyCode", *key)
            yield is_set
        finally:
            with suppress(NotSent):
                self._session.read("setClipboard", None, before)

    @contextmanager
    def _press_keys(self, text: str) -> Iterator[bool]:
        self._phone.type_keys(text)
        yield True

    @contextmanager
    def _erase(self) -> Iterator[bool]:
        self._phone.erase()
        yield True


def _no_focus() -> NotSent:
    return NotSent(phrase("No field has the focus. Tap one before typing."))


def _is_on_keys(text: str) -> bool:
    return text.isascii() and text.isprintable()


def _is_unreadable(field: Element, screen: Screen) -> bool:
    return "password" in field.states and not field.text and not screen.has_hints


def _relocated(element: Element, screen: Screen) -> Element | None:
    """Find an element on a later dump. A keyboard moves it up or down, and a lookup may not have given its id."""
    alike = (
        each
        for each in screen.elements
        if (each.class_name, each.package) == (element.class_name, element.package)
        and element.id in ("", each.id, each.short_id)
        and each.bounds.left < element.bounds.right
        and element.bounds.left < each.bounds.right
        # With no id to go by, one that has another place and has not kept the focus is another page's.
        and (element.id or each.bounds.is_near(element.bounds) or "focused" in each.states)
    )

    def distance(each: Element) -> tuple[bool, bool, int]:
        has_other_focus = ("focused" in each.states) != ("focused" in element.states)
        return each.bounds != element.bounds, has_other_focus, abs(each.bounds.top - element.bounds.top)

    return min(alike, key=distance, default=None)


def _boxes_from(first: Element, screen: Screen) -> list[Element]:
    row = (each for each in screen.elements if each.is_field and each.bounds.top == first.bounds.top)
    return sorted((each for each in row if each.bounds.left >= first.bounds.left), key=lambda each: each.bounds.left)


def _joined(boxes: list[Element]) -> str:
    return "".join(box.text for box in boxes if box.text != box.hint)
