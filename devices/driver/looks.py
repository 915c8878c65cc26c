"""Turn the looks that a run is about to take at the screen into the calls of one request."""

from collections.abc import Iterable
from enum import Enum, auto
from typing import NamedTuple

from devices.driver import hit_testing
from devices.driver.batching import ACTIVE_ROOT, Expected
from devices.driver.finder import DUMP, Finder
from devices.driver.rpc import Call
from devices.driver.text_input import focused_field
from devices.driver.toasts import CLEAR_TOAST
from devices.screen.selectors import Selector

# The first answers of a longer request would be old by the time it is over.
MAX_CALLS = 16


class Purpose(Enum):
    FIND = auto()
    AIM = auto()
    AIM_THOROUGHLY = auto()
    # A look just before a commit. Unless only a dump can answer it, it is a lookup after the dump.
    LAST_CHECK = auto()
    # These two have no selector.
    FIND_FOCUS = auto()
    FORGET_TOASTS = auto()


class Look(NamedTuple):
    """A look that is expected, and how long its element is sure to be waited for."""

    selector: Selector
    purpose: Purpose = Purpose.FIND
    timeout: float = 0


def calls_for(looks: Iterable[Look], finder: Finder, serial: str) -> Expected:
    """List the calls that these looks will make, as far as they can be told. A wrong guess only costs time."""
    looks = list(looks)
    calls: list[Call] = []
    # The calls of the latest look. The next one may be able to use their answers.
    last: list[Call] = []
    for look in looks:
        if not (own := _own_calls(look, finder, serial)) or len(calls) >= MAX_CALLS:
            break
        if look.purpose is Purpose.FORGET_TOASTS:
            calls += own
        elif DUMP in last and look.purpose is Purpose.FIND:
            continue
        elif DUMP in last and (own[0] == DUMP or look.purpose is Purpose.LAST_CHECK):
            _add(calls, [call for call in own if call != DUMP])
        elif own[:1] == last[:1]:  # Such as a wait for an element, and then a tap on it.
            _add(calls, more := [call for call in own if call not in last])
            last += more
        else:
            _add(calls, last := own)
    return Expected(calls, finder.waits_for(looks[0].selector, looks[0].timeout) if calls else [])


def _add(calls: list[Call], more: list[Call]) -> None:
    for call in more:
        # A dump leaves the whole screen in Android's cache.
        is_cached = [each for each in calls if each in (DUMP, ACTIVE_ROOT)][-1:] == [DUMP]
        calls += [ACTIVE_ROOT, call] if is_cached else [call]


def _own_calls(look: Look, finder: Finder, serial: str) -> list[Call]:
    if look.purpose is Purpose.FORGET_TOASTS:
        return [CLEAR_TOAST]
    if look.purpose is Purpose.FIND_FOCUS:
        return [("objInfo", (focused_field(),))]
    calls = finder.first_calls(look.selector)
    if not calls or look.purpose not in (Purpose.AIM, Purpose.AIM_THOROUGHLY):
        return calls
    if calls == [DUMP]:
        return [DUMP, *hit_testing.movement_checks(finder, look.selector)]
    known = None if look.purpose is Purpose.AIM_THOROUGHLY else hit_testing.known_layout(serial, look.selector)
    return [*calls, *(known.checks() if known else [DUMP])]
