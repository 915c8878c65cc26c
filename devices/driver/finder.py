"""Find elements on a live phone: by one lookup where the phone can answer exactly, otherwise on a dump."""

import functools
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

from core.phrases import phrase
from core.worker import timeouts
from devices.driver.errors import Unreadable, unreadable
from devices.driver.lookups import Query, element_from, lookalike_query, narrowed, native_query, query
from devices.driver.rpc import Call
from devices.driver.session import Session
from devices.driver.toasts import Toasts
from devices.screen import vision
from devices.screen.dump import BadDump, Screen
from devices.screen.elements import Element, blur
from devices.screen.selectors import BadSelector, Selector

# The server's own waits look every 100 ms, or every second. Most waits are for a transition that is over within a
# second, so we look again almost at once, and less often the longer it has been.
MIN_POLL_SECONDS = 0.005
MAX_POLL_SECONDS = 0.4
POLL_SHARE = 0.02
# All the phones of a host together look at most this often, so that waiting never takes the CPU from working.
POLLS_A_SECOND = 250
# With this many waiting, the host would look no more often than a phone does by itself.
CROWD = 20
PHONE_WAIT_SECONDS = 1.0
# Between two windows there is briefly nothing to read.
BLANK_SECONDS = 1.0
MAX_DUMP_DEPTH = 200

# The root of the active window alone. It goes before every lookup, because only a dump makes Android forget the nodes
# that it has cached, and those can be the last screen's. It also tells which app is in front.
ACTIVE_ROOT: Call = ("dumpWindowHierarchy", (False, 0, True))

_LABEL_KEYS = {"text", "text_contains", "text_matches", "desc", "desc_contains", "label_matches", "xpath"}

T = TypeVar("T")
Plan = list[tuple[Selector, Query | None]]

_waiting: set[int] = set()


class Found(NamedTuple):
    """A match, with the dump that it was found on or, after a lookup, the answers to the calls that went with it."""

    element: Element
    screen: Screen | None = None
    answers: Sequence[Any] = ()


class Finder:
    def __init__(self, session: Session, screenshot: Callable[[], bytes]) -> None:
        self._session, self._screenshot = session, screenshot
        self.toasts = Toasts(session)
        # The active window's root, as of the last look.
        self._front = roots_in(None)
        # From Android 17 the server cannot build a UiObject2. `objInfo` then falls back on its older engine, which
        # searches only the active window, finds a parent before its child, and gives no id. None until it is known.
        self.has_old_engine_only: bool | None = None

    def ask(self, *calls: Call) -> list[Any]:
        """Make reading calls in one request, on the screen as it is now and not as Android has cached it."""
        # Unlike `waitForExists`, `exist` needs a UiObject2.
        probe = [("exist", (query(packageNameMatches=".*"),))] if self.has_old_engine_only is None else []
        root, *answers = self._session.read_all(ACTIVE_ROOT, *probe, *calls)
        self._front = roots_in(root)
        if probe and self._front.elements:
            self.has_old_engine_only = not answers[0]
        return answers[len(probe) :]

    def front(self) -> Screen:
        """Read the active window's root, and the rotation."""
        self.ask()
        return self._front

    def display(self) -> tuple[bool, str]:
        """Read whether the screen is on, and the package of the active window."""
        (is_on,) = self.ask(("isScreenOn", ()))
        return bool(is_on), self._front.active_window.package

    def poll(self, look: Callable[[], T], timeout: float, min_pause: float = MIN_POLL_SECONDS) -> T:
        """Call a function until its result is true or the time is up, and at least once."""
        started = timeouts.now()
        try:
            while not (found := look()) and (waited := timeouts.now() - started) < timeout:
                self._session.adb_device.checkpoint()
                _waiting.add(id(self))
                pause = max(waited * POLL_SHARE, min_pause, len(_waiting) / POLLS_A_SECOND)
                time.sleep(min(pause, MAX_POLL_SECONDS, timeout - waited))
        finally:
            _waiting.discard(id(self))
        return found

    def find(self, selector: Selector, timeout: float, also: Sequence[Call] = ()) -> Found | None:
        """Wait for the first match. `also` goes in the same request as the lookup that finds it."""
        plan = _plan(selector)
        is_crowded, missed = timeout > 0 and len(_waiting) >= CROWD and len(plan) == 1, False

        def look() -> Found | None:
            nonlocal missed
            wait = min(timeout, PHONE_WAIT_SECONDS) if is_crowded and not missed else 0
            found = self._first(selector, plan, also, expected=not missed, wait=wait)
            missed = True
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

    def lookup(self, asked: Query) -> Element | None:
        (info,) = self.ask(("objInfo", (asked,)))
        return element_from(info) if info else None

    def screen(self) -> Screen:
        def dump() -> Screen | None:
            (xml,) = self.ask(("dumpWindowHierarchy", (False, MAX_DUMP_DEPTH)))
            try:
                screen = Screen.parse(xml or "").with_active(self._front.active_window)
            except BadDump:
                return None
            return screen if screen.elements or screen.is_opaque or not self.display()[0] else None

        return self._retry_while_blank(dump)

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
        self, selector: Selector, plan: Plan, also: Sequence[Call] = (), *, expected: bool = True, wait: float = 0
    ) -> Found | None:
        for wanted, asked in plan:
            if wanted.is_toast:
                if toast := self.toasts.find(wanted):
                    return Found(toast)
                continue
            if asked is not None:
                # objInfo answers a hit with one search but a miss with two, so after a miss we only ask if it exists.
                if not (expected or self._exists(asked)):
                    continue
                twin = [("count", (narrowed(asked, instance=1),))] if selector.reads_text else []
                info, *answers = self._after_waiting(asked, wait, ("objInfo", (asked,)), *also, *twin)
                if not (info or (self.has_old_engine_only and self._exists(asked))):
                    continue
                if info and not (twin and answers.pop()) and (element := self._accepted(info, wanted)):
                    return Found(element, None, answers)
            # The phone cannot be asked, or its first match may not be the one that a dump prefers.
            elements, screen = self.matches(selector, limit=1)
            return Found(elements[0], screen) if elements else None
        return None

    def _exists(self, asked: Query) -> bool:
        return bool(self.ask(("waitForExists", (asked, 0)))[0])

    def _after_waiting(self, asked: Query, seconds: float, *calls: Call) -> list[Any]:
        """Ask once the phone has waited for an element. It looks less often than we would, at no cost to this host."""
        if not seconds:
            return self.ask(*calls)
        _waiting.add(id(self))
        try:
            _, root, *answers = self.ask(("waitForExists", (asked, round(seconds * 1000))), ACTIVE_ROOT, *calls)
        finally:
            _waiting.discard(id(self))
        self._front = roots_in(root)
        return answers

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

    def matches(self, selector: Selector, limit: int | None = None) -> tuple[list[Element], Screen | None]:
        """Find every match, without waiting. Those that are not from a screenshot or a toast come with their dump."""
        if not (selector.looks_at_pixels or selector.looks_at_toasts):
            return self._on_dump(selector, limit)
        for wanted in selector.alternatives():
            alone, screen = wanted.model_copy(update={"fallbacks": ()}), None
            if alone.is_toast:
                elements = list(filter(None, [self.toasts.find(alone)]))
            elif alone.is_visual:
                elements = self._in_screenshot(alone)
            else:
                elements, screen = self._on_dump(alone, limit)
            if elements:
                return elements, screen
        return [], None

    def _in_screenshot(self, selector: Selector) -> list[Element]:
        outer = self.find(selector.inside, 0) if selector.inside else None
        if selector.inside and outer is None:
            return []
        return vision.find_all(selector, self._screenshot(), outer.element.bounds if outer else None)

    def _on_dump(self, selector: Selector, limit: int | None = None) -> tuple[list[Element], Screen]:
        """Match on a dump, with true labels: a dump shows an emoji as two dots, and identities are read from it."""
        for _ in range(2):
            screen = self.screen()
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
            found = self.lookup(asked)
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


@functools.lru_cache(maxsize=256)
def roots_in(xml: str | None) -> Screen:
    """Parse a dump of window roots. Nearly every look brings one, and nearly all are the same."""
    try:
        return Screen.parse(xml or "")
    except BadDump:
        return Screen.parse("<hierarchy/>")


def _plan(selector: Selector) -> Plan:
    if selector.is_empty:
        raise BadSelector(phrase("Say which element, for example by id or text."))
    return [(wanted, native_query(wanted)) for wanted in selector.alternatives()]
