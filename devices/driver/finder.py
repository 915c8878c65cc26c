"""Find elements on a live phone: by one lookup where the phone can answer exactly, otherwise on a dump."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

from core.phrases import phrase
from core.worker import timeouts
from devices.driver import duplicates
from devices.driver.batching import ACTIVE_ROOT, Batcher
from devices.driver.errors import Unreadable, unreadable
from devices.driver.lookups import Query, element_from, lookalike_query, native_query, query
from devices.driver.rpc import Call
from devices.driver.session import Session
from devices.driver.toasts import Toasts
from devices.screen import vision
from devices.screen.dump import BadDump, Screen
from devices.screen.elements import Element, blur
from devices.screen.selectors import BadSelector, Selector

# Where the phone can't wait, we poll. Most waits are for a transition that is over within a second, so we look again
# almost at once, and less often the longer it has been.
MIN_POLL_SECONDS = 0.005
MAX_POLL_SECONDS = 0.4
POLL_SHARE = 0.02
# All the phones of a host together look at most this often, so that waiting never takes the CPU from working.
POLLS_A_SECOND = 250
# Between two windows there is briefly nothing to read.
BLANK_SECONDS = 1.0
MAX_DUMP_DEPTH = 200

DUMP: Call = ("dumpWindowHierarchy", (False, MAX_DUMP_DEPTH))

_LABEL_KEYS = {"text", "text_contains", "text_matches", "desc", "desc_contains", "label_matches", "xpath"}

T = TypeVar("T")
Plan = list[tuple[Selector, Query | None]]

_waiting: set[int] = set()


class Found(NamedTuple):
    """A match, with the dump that it was found on or, after a lookup, the answers to the calls that went with it."""

    element: Element
    screen: Screen | None = None
    answers: Sequence[Any] = ()


class Finder(Batcher):
    def __init__(self, session: Session, screenshot: Callable[[], bytes]) -> None:
        super().__init__(session)
        self._screenshot = screenshot
        self.toasts = Toasts(session)
        self._parsed: tuple[str, Screen, Screen] | None = None

    def first_calls(self, selector: Selector) -> list[Call]:
        """List the calls with which `find` will begin. There are none for a toast or a picture."""
        if selector.is_empty or selector.looks_at_pixels or selector.looks_at_toasts:
            return []
        if (asked := _plan(selector)[0][1]) is None:
            return [DUMP]
        if not selector.reads_text:
            return [("objInfo", (asked,))]
        seen = duplicates.last_seen(self._session.adb_device.serial, asked)
        return [DUMP] if seen.needs_dump else [("objInfo", (asked,)), *seen.checks(asked)]

    def display(self) -> tuple[bool, str]:
        """Read whether the screen is on, and the package of the active window."""
        (is_on,) = self.ask(("isScreenOn", ()))
        return bool(is_on), self._front.active_window.package

    def poll(self, look: Callable[[], T], timeout: float, min_pause: float = MIN_POLL_SECONDS) -> T:
        """Call a function until its result is true or the time is up, and at least once."""
        started = looked_at = timeouts.now()
        try:
            while not (found := look()) and not timeouts.has_run_out(started + timeout, looked_at):
                self.forget_screen()
                self._session.adb_device.checkpoint()
                _waiting.add(id(self))
                waited = timeouts.now() - started
                pause = max(waited * POLL_SHARE, min_pause, len(_waiting) / POLLS_A_SECOND)
                time.sleep(min(pause, MAX_POLL_SECONDS, max(timeout - waited, 0)))
                looked_at = timeouts.now()
        finally:
            _waiting.discard(id(self))
        return found

    def find(self, selector: Selector, timeout: float, also: Sequence[Call] | None = None) -> Found | None:
        """Wait for the first match. With `also`, it is looked up if it can be, and those calls go with the lookup."""
        plan, missed = _plan(selector), False
        # The request of the input before may have waited for it already.
        if self._has_waited_in_vain(selector):
            timeout -= self.seconds_waited_in_vain
        deadline = timeouts.now() + timeout

        def look() -> Found | None:
            nonlocal missed
            # On a screen that has only just been read, the element is most likely there already.
            is_likely = not missed and self._session.read_ahead.has(ACTIVE_ROOT)
            waits = [] if is_likely else self.waits_for(selector, deadline - timeouts.now())
            found = self._first(selector, plan, also, expected=bool(waits) or not missed, waits=waits)
            if found and self._has_waited_in_vain(selector):
                self._phone_can_wait = False
            self._missed_wait, missed = None, True
            return found

        return self.poll(look, timeout) or (look() if self._was_blind() else None)

    def find_all(self, selector: Selector, timeout: float) -> list[Element]:
        # The server's own listing searches the screen again for every property of every match, and omits ids.
        _plan(selector)
        return self.poll(lambda: self.matches(selector)[0], timeout)

    def wait_gone(self, selector: Selector, timeout: float) -> bool:
        plan = _plan(selector)

        def gone() -> bool:
            return self._first(selector, plan) is None and not (self._was_blind() and self._first(selector, plan))

        return self.poll(gone, timeout)

    def lookup(self, asked: Query, *, read_ahead: bool = False) -> Element | None:
        (info,) = (self.recall if read_ahead else self.ask)(("objInfo", (asked,)))
        return element_from(info) if info else None

    def screen(self) -> Screen:
        """Take a new dump."""
        return self._retry_while_blank(lambda: self._parse(*self.ask(DUMP)))

    def recent_screen(self, waits: Sequence[Call] = ()) -> Screen:
        """Return the dump that was read ahead, or else take one."""
        return self._parse(*self.recall(DUMP, waits=waits)) or self.screen()

    def _parse(self, xml: str | None) -> Screen | None:
        """Parse a dump, unless it is the last one again. None if it is blank."""
        if not (self._parsed and self._parsed[:2] == (xml, self._front)):
            try:
                self._parsed = xml or "", self._front, Screen.parse(xml or "").with_active(self._front.active_window)
            except BadDump:
                return None
        screen = self._parsed[2]
        return screen if screen.elements or screen.is_opaque or not self.display()[0] else None

    def _was_blind(self) -> bool:
        """Tell whether a miss needs another try: a server that sees no window at all also reports "not found"."""

        def sees() -> bool:
            is_on, app = self.display()
            return bool(app) or not is_on

        if self._front.active_window.package:
            return False
        self._retry_while_blank(sees)
        return True

    def _retry_while_blank(self, read: Callable[[], T | None]) -> T:
        """Retry a read until it gives something, if need be with a new server."""
        if not (found := read() or self.poll(read, BLANK_SECONDS, min_pause=0.1)):
            self._session.server.stop()
            if not (found := read() or self.poll(read, BLANK_SECONDS, min_pause=0.1)):
                raise unreadable(self._session.adb_device.name, phrase("no window"))
        return found

    def _first(
        self,
        selector: Selector,
        plan: Plan,
        also: Sequence[Call] | None = None,
        *,
        expected: bool = True,
        waits: Sequence[Call] = (),
    ) -> Found | None:
        serial = self._session.adb_device.serial
        for wanted, asked in plan:
            if wanted.is_toast:
                if toast := self.toasts.find(wanted):
                    return Found(toast)
                continue
            was_looked_up = False
            if asked is not None:
                # objInfo answers a hit with one search but a miss with two, so after a miss we only ask if it exists.
                if not (expected or self._exists(asked)):
                    continue
                seen = duplicates.last_seen(serial, asked) if selector.reads_text else None
                own = [("objInfo", (asked,)), *(also or ())]
                calls = [*own, *(seen.checks(asked) if seen else ())]
                needs_dump = bool(seen and seen.needs_dump)
                kept = None if needs_dump else self._session.read_ahead.take(calls)
                if kept or not (needs_dump or (also is None and self._has_dump(selector))):
                    answers = kept or self.ask(*calls, waits=waits)
                    if not (answers[0] or (self.has_old_engine_only and self._exists(asked))):
                        continue
                    element = self._accepted(answers[0], wanted) if answers[0] else None
                    if element and (not seen or seen.still_hold(element, answers[len(own) :])):
                        return Found(element, None, answers[1 : len(own)])
                    waits, was_looked_up = (), True
            # The phone cannot be asked, or its first match may not be the one that a dump prefers.
            is_on_dump = not (selector.looks_at_pixels or selector.looks_at_toasts)
            elements, screen = self.matches(selector, 1, self.recent_screen(waits) if is_on_dump else None)
            if elements and screen and asked and selector.reads_text:
                duplicates.remember(serial, asked, wanted, screen, checks_failed=was_looked_up)
            return Found(elements[0], screen) if elements else None
        return None

    def _exists(self, asked: Query) -> bool:
        return bool(self.ask(("waitForExists", (asked, 0)))[0])

    def _has_dump(self, selector: Selector) -> bool:
        """Tell whether a dump that was read ahead can stand in for a lookup.

        With emoji, it would take several lookups. And a dump takes long, so a commit's last checks need newer answers.
        """
        read_ahead = self._session.read_ahead
        if read_ahead.is_last_check or selector.looks_at_pixels or selector.looks_at_toasts:
            return False
        if not (kept := read_ahead.take([DUMP])):
            return False
        screen = self._parse(*kept)
        return screen is not None and not (screen.is_blurred and selector.all_criteria() & _LABEL_KEYS)

    def _accepted(self, info: dict[str, Any], wanted: Selector) -> Element | None:
        """Return a lookup's answer, if a dump would give the same element."""
        element = element_from(info)
        if self.has_old_engine_only:
            if info.get("childCount"):
                return None
            if len(ids := wanted.any_of("id")) == 1:
                element = replace(element, id=ids[0])
        front = self._front.active_window.package
        is_preferred = element.package == front or (
            wanted.package is not None and front not in wanted.any_of("package")
        )
        return element if is_preferred and element.bounds.has_area and element.fits(wanted) else None

    def matches(
        self, selector: Selector, limit: int | None = None, dumped: Screen | None = None
    ) -> tuple[list[Element], Screen | None]:
        """Find every match, without waiting. Those that are not from a screenshot or a toast come with their dump.

        That is a new one, unless one is given.
        """
        if not (selector.looks_at_pixels or selector.looks_at_toasts):
            return self._on_dump(selector, limit, dumped)
        for wanted in selector.alternatives():
            alone, screen = wanted.model_copy(update={"fallbacks": ()}), None
            if alone.is_toast:
                elements = list(filter(None, [self.toasts.find(alone)]))
            elif alone.is_visual:
                elements = self._in_screenshot(alone)
            else:
                elements, screen = self._on_dump(alone, limit, dumped)
            if elements:
                return elements, screen
        return [], None

    def _in_screenshot(self, selector: Selector) -> list[Element]:
        outer = self.find(selector.inside, 0) if selector.inside else None
        if selector.inside and outer is None:
            return []
        return vision.find_all(selector, self._screenshot(), outer.element.bounds if outer else None)

    def _on_dump(
        self, selector: Selector, limit: int | None = None, dumped: Screen | None = None
    ) -> tuple[list[Element], Screen]:
        """Match on a dump, with true labels: a dump shows an emoji as two dots, and identities are read from it."""
        for _ in range(2):
            screen, dumped = dumped or self.screen(), None
            if not screen.is_blurred:
                return screen.find_all(selector)[:limit], screen
            # If labels decide what matches, then every label has to be right beforehand.
            relevant = screen.elements if selector.all_criteria() & _LABEL_KEYS else screen.find_all(selector)[:limit]
            labels = {}
            for element in relevant:
                if element.blurred and element.position is not None:
                    self._session.adb_device.checkpoint()
                    if pinned := self.pin(element, screen):
                        labels[element.position] = pinned[0].text, pinned[0].desc
            screen = screen.with_labels(labels) if labels else screen
            elements = screen.find_all(selector)[:limit]
            if not (unsure := [element for element in elements if element.blurred]):
                return elements, screen
        raise self._unsteady(unsure[0])

    def pin(self, element: Element, screen: Screen) -> tuple[Element, Query] | None:
        """Look up a dump's element on the phone, and return it with the query that found it."""
        queries = [query(className=element.class_name, instance=screen.ordinal(element))]
        if element.label or element.id:
            queries.insert(0, lookalike_query(element))
        for asked in queries:
            info = self.cross_check(("objInfo", (asked,)))
            found = element_from(info) if info else None
            if (
                found
                and element.bounds.is_near(found.bounds)
                and found.class_name == element.class_name
                and (blur(found.text), blur(found.desc)) == (blur(element.text), blur(element.desc))
            ):
                return found, asked
        return None

    def _unsteady(self, element: Element) -> Unreadable:
        return Unreadable(
            phrase(
                "The element %(element)s could not be read exactly. "
                "Wait until the screen is still, or select it by id or text alone.",
                element=str(element),
            )
        )


def _plan(selector: Selector) -> Plan:
    if selector.is_empty:
        raise BadSelector(phrase("Say which element, for example by id or text."))
    return [(wanted, native_query(wanted)) for wanted in selector.alternatives()]
