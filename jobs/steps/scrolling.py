"""Go through a list a page at a time, and tell when it has ended."""

import io
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from django.utils.translation import gettext_noop as _
from pydantic import Field

from core.phrases import phrase
from devices.screen.dump import Bounds, Screen
from jobs.spec.types import Direction, SpecModel
from jobs.steps.base import Missed, Step
from jobs.steps.gestures import stroke
from jobs.steps.targets import SomeElement

if TYPE_CHECKING:
    from PIL import Image

    from jobs.runner.context import Context

OPPOSITE = {"up": "down", "down": "up", "left": "right", "right": "left"}
# Slow and short, so that the list's momentum carries no row past unseen.
SWIPE_SECONDS = 0.5
SWIPE_SHARE = 0.45
MOMENTUM_SECONDS = 2.0
# A list that shows no sign of loading may still be fetching rows for this long.
LOADING_SECONDS = 1.5
# A picture has moved if this share of its pixels changed by more than JPEG's noise. A spinner or a clock is smaller.
MOVED_SHARE = 0.005
NOISE = 24
_LOADING = re.compile(r"(loading( more)?|(正在)?加载(更多)?中?)\s*(…|\.\.\.)+|loading|加载中|正在加载", re.IGNORECASE)


@dataclass(frozen=True)
class _View:
    """A snapshot of a list: each element's position, id and label or, if the app hides those, a picture."""

    rows: set[tuple[int, str, str]]
    picture: "Image.Image | None" = None

    def has_moved_since(self, before: "_View") -> bool:
        if self.picture and before.picture and self.picture.size == before.picture.size:
            from PIL import ImageChops

            changed = sum(ImageChops.difference(self.picture, before.picture).histogram()[NOISE:])
            return changed > MOVED_SHARE * self.picture.width * self.picture.height
        if {row[:2] for row in before.rows} != {row[:2] for row in self.rows}:
            return True
        # A label that ticks in its place is no movement.
        changes = (before.rows - self.rows, self.rows - before.rows)
        gone, come = ({row[1:] for row in rows if row[2]} for rows in changes)
        return bool(gone & come) or len(come) > max(1, sum(bool(row[2]) for row in self.rows) / 3)


class Scrolling(SpecModel):
    direction: Direction = Field("down", description=_("Where the rest of the list lies."))
    in_list: SomeElement | None = Field(
        None, alias="list", description=_("The list. By default, the largest element that scrolls.")
    )
    max_swipes: int = Field(50, ge=1, le=10_000, description=_("Fail if the list has not ended after this many."))

    def pages(self, context: "Context", step: Step, *, back: bool = False, area: Bounds | None = None) -> Iterator[int]:
        """Yield the number of swipes so far whenever there is something new to see, until the list ends."""
        finger = self.direction if back else OPPOSITE[self.direction]
        area = (
            context.find(self.in_list, step.wait_seconds).bounds
            if self.in_list
            else area or self._largest_list(context)
        )
        line, screen = stroke(area, finger, SWIPE_SHARE), context.phone.screen()
        others = (window for window in screen.windows if window.package != screen.active_window.package)
        # A swipe on a keyboard would type.
        if any(window.bounds.contains(*line[:2]) for window in others) and context.popups.hide_keyboard():
            screen = context.phone.screen()
        view = self._view(context, area, screen)
        yield 0
        waited, moves = back, itertools.count(1)
        while True:
            with context.acting(step):
                context.phone.swipe(*line, SWIPE_SECONDS)
            before, view = view, self._at_rest(context, area)
            if view.has_moved_since(before):
                waited = back
                yield (swipes := next(moves))
                if swipes >= self.max_swipes * (2 if back else 1):
                    raise Missed(phrase("The list had not ended after %(count)s swipes.", count=swipes))
            elif waited:
                return
            else:
                waited = True
                self._wait_for_more(context, step, area)

    @staticmethod
    def _wait_for_more(context: "Context", step: Step, area: Bounds) -> None:
        context.popups.clear_one()
        context.sleep(LOADING_SECONDS)
        if is_held_up(context.phone.screen(), area):
            context.wait_until(lambda: not is_held_up(context.phone.screen(), area), step.wait_seconds)

    @staticmethod
    def _largest_list(context: "Context") -> Bounds:
        def lists() -> list[Bounds]:
            return lists_on(context.phone.screen())

        # The tap before this step may still be opening the list. A short list, or a game's, never says that it scrolls.
        found = context.popups.search(lambda timeout: context.wait_until(lists, timeout), LOADING_SECONDS)
        return max(found, key=lambda box: box.area) if found else Bounds(0, 0, *context.phone.size())

    def _at_rest(self, context: "Context", area: Bounds) -> _View:
        view = self._view(context, area)

        def rests() -> bool:
            nonlocal view
            before, view = view, self._view(context, area)
            return not view.has_moved_since(before)

        context.wait_until(rests, MOMENTUM_SECONDS)
        return view

    def _view(self, context: "Context", area: Bounds, screen: Screen | None = None) -> _View:
        screen, upright = screen or context.phone.screen(), self.direction in {"up", "down"}
        inside = (element for element in screen.app_elements if area.contains(*element.center))
        rows = {(each.bounds.top if upright else each.bounds.left, each.id, each.label) for each in inside}
        if not screen.is_opaque:
            return _View(rows)
        from PIL import Image

        return _View(rows, Image.open(io.BytesIO(context.phone.screenshot())).convert("L").crop(area).reduce(4))


def lists_on(screen: Screen) -> list[Bounds]:
    return [element.bounds for element in screen.app_elements if "scrollable" in element.states]


def is_loading(screen: Screen) -> bool:
    """Tell whether the app shows a spinner or says that it is loading. Bars, and a ring in each row, are content."""
    bars = [each.bounds for each in screen.app_elements if each.class_name.endswith(".ProgressBar")]
    is_spinning = sum(box.width < 2 * box.height for box in bars) == 1
    return is_spinning or any(_LOADING.fullmatch(each.label) for each in screen.app_elements)


def is_held_up(screen: Screen, area: Bounds | None) -> bool:
    """Tell whether a list that does not move may yet have more: it is loading, or a cover takes the swipes."""
    own = (each for each in screen.app_elements if each.bounds == area and "scrollable" in each.states)
    return is_loading(screen) or any(map(screen.cover_of, own))
