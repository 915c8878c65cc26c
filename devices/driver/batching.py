"""Compose requests to the automation server: an input or a look, and with it the looks that are expected next.

A request is a batch, in this order: at most one input, waits, the active window's root, and reads.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from devices.driver import rpc
from devices.driver.lookups import landmarks, query
from devices.driver.rpc import Call
from devices.driver.session import Session
from devices.screen.dump import BadDump, Screen
from devices.screen.selectors import Selector

# The phone does the waiting, in slices of this length, between which pop-ups are looked for.
PHONE_WAIT_SECONDS = 1.0
MAX_LANDMARKS = 2

# The root of the active window alone. It goes before every lookup, because only a dump makes Android forget the nodes
# that it has cached, and those can be the last screen's. It also tells which app is in front.
ACTIVE_ROOT: Call = ("dumpWindowHierarchy", (False, 0, True))


class Expected(NamedTuple):
    """The calls that the caller will make next, and the waits that should come before them."""

    calls: Sequence[Call] = ()
    waits: Sequence[Call] = ()


class Batcher:
    """The sender of one phone's batches. `Finder` adds what their answers mean."""

    def __init__(self, session: Session) -> None:
        self._session = session
        # The active window's root, as of the last look.
        self._front = roots_in(None)
        # From Android 17 the server cannot build a UiObject2. `objInfo` then falls back on its older engine, which
        # searches only the active window, finds a parent before its child, and gives no id. None until it is known.
        self.has_old_engine_only: bool | None = None
        # Says what the caller will ask next. It is called only if a request is about to go.
        self.expected: Callable[[], Expected] = Expected
        # Whether the next input's request carries those calls.
        self.goes_with_input = False
        # The phone's wait sees the cached screen. Once it has missed an element that was there, we poll instead.
        self._phone_can_wait = True
        self._missed_wait: Call | None = None

    def ask(self, *calls: Call, waits: Sequence[Call] = ()) -> list[Any]:
        """Make reading calls in one request, on the screen as it is now and not as Android has cached it.

        If they are the ones that were expected, the request also carries those that are expected after them.
        """
        expected = list(self.expected().calls) if calls else []
        ahead = expected[len(calls) :] if tuple(expected[: len(calls)]) == calls else []
        if ahead and not waits:  # Or a caller that polls would pay for them each time.
            self.expected = Expected
        opening = self._opening(waits)
        answers = self._session.read_all(*opening, *calls, ahead=ahead)
        self._note_opening(opening, answers)
        return answers[len(opening) :]

    def recall(self, *calls: Call, waits: Sequence[Call] = ()) -> list[Any]:
        """Return the answers that were read ahead, or else ask."""
        return self._session.read_ahead.take(calls) or self.ask(*calls, waits=waits)

    def cross_check(self, call: Call) -> Any:
        """Make a call that tests a dump, and leave that dump for the looks that follow."""
        return (self._session.read_ahead.peek([call]) or self._session.read_aside(ACTIVE_ROOT, call))[-1]

    def send(self, method: str, *params: Any, seconds: float = 0, then: Expected | None = None) -> None:
        """Send an input once. Its request carries `then` or, if they go with it, the calls that are expected."""
        calls, waits = then or self.after_input()
        opening = self._opening(waits) if calls else []
        answers = self._session.send_once(method, *params, seconds=seconds, ahead=[*opening, *calls])
        self._missed_wait = None
        if calls and len(answers) >= len(opening):
            self._note_opening(opening, answers)
        else:
            self.forget_screen()

    def forget_screen(self) -> None:
        self._session.read_ahead.drop()

    def after_input(self) -> Expected:
        goes, self.goes_with_input = self.goes_with_input, False
        return self.expected() if goes else Expected()

    @property
    def seconds_waited_in_vain(self) -> float:
        """The least time that the last request spent on a wait for something that did not come."""
        return rpc.waiting_seconds([self._missed_wait] if self._missed_wait else [])

    def _has_waited_in_vain(self, selector: Selector) -> bool:
        return self._missed_wait is not None and self._missed_wait[1][0] in landmarks(selector)

    def _opening(self, waits: Sequence[Call]) -> list[Call]:
        # Unlike `waitForExists`, `exist` needs a UiObject2.
        probe = [("exist", (query(packageNameMatches=".*"),))] if self.has_old_engine_only is None else []
        return [*waits, ACTIVE_ROOT, *probe]

    def _note_opening(self, opening: list[Call], answers: list[Any]) -> None:
        at = opening.index(ACTIVE_ROOT)
        self._missed_wait = opening[at - 1] if at and not answers[at - 1] else None
        self._front = roots_in(answers[at])
        if opening[at + 1 :] and self._front.elements:
            self.has_old_engine_only = not answers[at + 1]

    def waits_for(self, selector: Selector, timeout: float) -> list[Call]:
        """List the calls by which the phone waits for a selector's match, for one slice of the timeout."""
        awaited = landmarks(selector)[:MAX_LANDMARKS] if timeout > 0 and self._phone_can_wait else []
        return [
            ("waitForExists", (each, round(min(timeout, PHONE_WAIT_SECONDS) * 1000 / len(awaited)))) for each in awaited
        ]

    def front(self) -> Screen:
        """Read the active window's root, and the rotation."""
        if not self._session.read_ahead.has(ACTIVE_ROOT):
            self.ask()
        return self._front


@functools.lru_cache(maxsize=256)
def roots_in(xml: str | None) -> Screen:
    """Parse a dump of window roots. Nearly every look brings one, and nearly all are the same."""
    try:
        return Screen.parse(xml or "")
    except BadDump:
        return Screen.parse("<hierarchy/>")
