"""Check by lookups that the first match of a text is not on a page that an app has left under another.

A text with one match can't be. For one with several, such as the rows of a list, only a dump can tell. So that not
every read pays for one, a dump that shows them all on top is remembered by their number and by where the first and the
last are. Another page with the same views would change those.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from devices.driver.lookups import Query, element_from, narrowed
from devices.driver.rpc import Call
from devices.screen.dump import Screen
from devices.screen.elements import Bounds, Element
from devices.screen.selectors import Selector

MAX_REMEMBERED = 20_000


class Matches(NamedTuple):
    """The summary of a query's matches on a screen."""

    total: int = 1
    first: Bounds | None = None
    last: Bounds | None = None
    # Some are covered, or they move from read to read, so lookups would only put off the dump.
    needs_dump: bool = False

    def checks(self, asked: Query) -> list[Call]:
        last = [("objInfo", (narrowed(asked, instance=self.total - 1),))] if self.last else []
        # With `instance`, `count` is a single search for that match, and so answers 0 if there are no more.
        return [*last, ("count", (narrowed(asked, instance=self.total),))]

    def still_hold(self, first: Element, answers: Sequence[Any]) -> bool:
        """Compare it with the first match, and the answers to `checks`."""
        *last, more = answers
        if more or not self.last:
            return not more
        return first.bounds == self.first and last[0] is not None and element_from(last[0]).bounds == self.last


# By phone and query, those that had several matches when last read. It outlives a run, as the layouts do.
remembered: dict[tuple[str, str], Matches] = {}
_SINGLE = Matches()


def last_seen(serial: str, asked: Query) -> Matches:
    return remembered.get((serial, repr(asked)), _SINGLE)


def forget(serial: str) -> None:
    for key in [key for key in list(remembered) if key[0] == serial]:
        remembered.pop(key, None)


def remember(serial: str, asked: Query, wanted: Selector, screen: Screen, *, checks_failed: bool) -> None:
    """Note what a dump shows of a selector's matches, for its next read on this phone."""
    before = remembered.pop(key := (serial, repr(asked)), None)
    if len(every := [element for element in screen.elements if element.fits(wanted)]) < 2:
        return
    now = Matches(len(every), every[0].bounds, every[-1].bounds)
    are_on_top = len(screen.find_all(wanted.model_copy(update={"index": None, "fallbacks": ()}))) == len(every)
    are_steady = before is None or (not checks_failed and before._replace(needs_dump=False) == now)
    if len(remembered) >= MAX_REMEMBERED:
        remembered.clear()
    remembered[key] = now._replace(needs_dump=not (are_on_top and are_steady))
