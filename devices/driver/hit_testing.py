"""Check, on a live phone, that a touch would reach its element.

Only a dump shows what lies over an element. So that not every tap pays for one, a dump that shows an element in the
open is remembered by a few facts that the next lookup can check in the same request.
"""

from typing import Any, NamedTuple

from core.worker import timeouts
from devices.driver.batching import roots_in
from devices.driver.finder import DUMP, Finder
from devices.driver.lookups import element_from, landmarks, native_query, query
from devices.driver.rpc import Call
from devices.screen.dump import Screen
from devices.screen.elements import Bounds, Element
from devices.screen.selectors import Selector
from devices.screen.stacking import Aim, PointIn

# How long an element that is sliding into place is given to arrive.
MOVING_SECONDS = 1.0
MAX_LAYOUTS = 20_000

_ALL_ROOTS: Call = ("dumpWindowHierarchy", (False, 0, False))


class Layout(NamedTuple):
    """The summary of a screen whose element is uncovered.

    A cover would add a window or a clickable view, or move the last one.
    """

    element: tuple[str, Bounds]
    windows: list[tuple[str, Bounds]]
    clickable: int
    last_clickable: Bounds
    # Counted only when the element is a label, since then it is the button around it that would be disabled.
    disabled: int | None

    @classmethod
    def from_dump(cls, screen: Screen, element: Element) -> "Layout | None":
        if not ((targets := screen.tap_targets) and screen.is_in_the_open(element)):
            return None
        disabled = None if "clickable" in element.states else sum("enabled" not in each.states for each in targets)
        return cls((element.class_name, element.bounds), _windows(screen), len(targets), targets[-1].bounds, disabled)

    def checks(self) -> list[Call]:
        # With `instance`, `count` is a single search for that match, and so answers 0 if there are no more.
        beyond = [query(clickable=True, instance=self.clickable)]
        if self.disabled is not None:
            beyond.append(query(clickable=True, enabled=False, instance=self.disabled))
        last = query(clickable=True, instance=self.clickable - 1)
        return [_ALL_ROOTS, ("objInfo", (last,)), *(("count", (each,)) for each in beyond)]

    def still_matches(self, element: Element, roots: str | None, last: dict[str, Any] | None, *more: int) -> bool:
        """Compare it with the answers to `checks`."""
        return (
            (element.class_name, element.bounds) == self.element
            and "enabled" in element.states
            and _windows(roots_in(roots)) == self.windows
            and last is not None
            and element_from(last).bounds == self.last_clickable
            and not any(more)
        )


# By phone and selector. It outlives a run: a daily job meets the same screens for every account, every day.
layouts: dict[tuple[str, str], Layout] = {}


def known_layout(serial: str, selector: Selector) -> Layout | None:
    return layouts.get(key) if (key := _key(serial, selector)) else None


def movement_checks(finder: Finder, selector: Selector) -> list[Call]:
    """List the lookup that, after a dump, shows whether an element which only a dump can find is still sliding in."""
    needs_dump = finder.first_calls(selector) == [DUMP]
    return [("objInfo", (each,)) for each in landmarks(selector)[:1]] if needs_dump else []


def aim(
    finder: Finder, serial: str, selector: Selector, timeout: float, at: PointIn | None, *, thorough: bool
) -> Aim | None:
    """Find an element, and where to touch it. With `thorough`, only a dump is believed."""
    deadline, moving_until = timeouts.now() + timeout, 0.0
    known = None if thorough else known_layout(serial, selector)
    while found := finder.find(selector, max(deadline - timeouts.now(), 0), known.checks() if known else ()):
        element, screen = found.element, found.screen
        # What a screenshot shows is on top.
        is_checked = not element.package and screen is None
        if is_checked or (known and found.answers and known.still_matches(element, *found.answers)):
            return Aim(element, at(element.bounds) if at else element.center)
        if screen is None:
            elements, screen = finder.matches(selector, 1, finder.recent_screen())
            looked_up = [element]
        else:
            infos = map(finder.cross_check, movement_checks(finder, selector))
            elements, looked_up = [element], [element_from(info) for info in infos if info]
        moving_until = moving_until or timeouts.now() + MOVING_SECONDS
        is_still = screen and all(_is_in_place(each, screen) for each in looked_up)
        if not (elements and is_still) and timeouts.now() < moving_until:
            finder.forget_screen()
            continue
        if not (screen and elements):
            return None
        element = elements[0]
        result = screen.aim(element, at)
        if key := _key(serial, selector):
            _remember(key, None if result.is_disabled else Layout.from_dump(screen, element))
        return result
    return None


def _key(serial: str, selector: Selector) -> tuple[str, str] | None:
    asked = None if selector.fallbacks else native_query(selector)
    return (serial, repr(asked)) if asked else None


def _is_in_place(looked_up: Element, screen: Screen) -> bool:
    return any(
        looked_up.class_name == each.class_name and looked_up.bounds.is_near(each.bounds) for each in screen.elements
    )


def _remember(key: tuple[str, str], layout: Layout | None) -> None:
    if len(layouts) >= MAX_LAYOUTS:
        layouts.clear()
    if layout:
        layouts[key] = layout
    else:
        layouts.pop(key, None)


def _windows(screen: Screen) -> list[tuple[str, Bounds]]:
    return sorted((root.package, root.bounds) for root in screen.windows)
