"""Going through a list a part at a time, and telling when it has ended."""

import itertools
from collections.abc import Iterator
from typing import TYPE_CHECKING

from django.utils.translation import gettext_noop as _
from pydantic import Field

from core.phrases import phrase
from devices.screen import Bounds, Screen
from jobs.definition.shapes import Direction, Shape
from jobs.steps.base import Missed, Step
from jobs.steps.gestures import stroke
from jobs.steps.targets import SomeElement

if TYPE_CHECKING:
    from jobs.runner.context import Context

OPPOSITE = {"up": "down", "down": "up", "left": "right", "right": "left"}
# Slow and short, so that the list's momentum carries no row past unseen.
SWIPE_SECONDS = 0.5
SWIPE_SHARE = 0.45
MOMENTUM_SECONDS = 2.0
# A list that has stopped may be fetching its next page.
LOADING_SECONDS = 1.0

# Each element's place along the list, with its id and its label.
Rows = set[tuple[int, str, str]]


class Scrolling(Shape):
    direction: Direction = Field("down", description=_("Where the rest of the list lies."))
    in_list: SomeElement | None = Field(
        None, alias="list", description=_("The list. By default, the largest element that scrolls.")
    )
    max_swipes: int = Field(50, ge=1, le=10_000, description=_("Fail if the list has not ended after this many."))

    def pages(self, context: "Context", step: Step, *, back: bool = False) -> Iterator[int]:
        """Yields the number of swipes so far whenever there is something new to see, until the list ends."""
        finger = self.direction if back else OPPOSITE[self.direction]
        area = context.find(self.in_list, step.patience).bounds if self.in_list else self._largest_list(context)
        rows = self._rows(context.phone.screen(), area)
        yield 0
        waited = back
        for swipes in itertools.count(1):
            with context.acting(step):
                context.phone.swipe(*stroke(area, finger, SWIPE_SHARE), SWIPE_SECONDS)
            before, rows = rows, self._at_rest(context, area)
            if _moved(before, rows):
                waited = back
                yield swipes
                if swipes >= self.max_swipes and not back:
                    raise Missed(phrase("The list had not ended after %(count)s swipes.", count=swipes))
            elif waited:
                return
            else:
                waited = True
                context.watch.patrol()
                context.sleep(LOADING_SECONDS)

    @staticmethod
    def _largest_list(context: "Context") -> Bounds:
        def lists() -> list[Bounds]:
            return [element.bounds for element in context.phone.screen().elements if "scrollable" in element.states]

        # The tap before this step may still be opening the list. A short list, or a game's, never says that it scrolls.
        found = context.watch.search(lambda timeout: context.until(lists, timeout), LOADING_SECONDS)
        return max(found, key=lambda box: box.area) if found else Bounds(0, 0, *context.phone.size())

    def _at_rest(self, context: "Context", area: Bounds) -> Rows:
        rows = self._rows(context.phone.screen(), area)

        def rests() -> bool:
            nonlocal rows
            before, rows = rows, self._rows(context.phone.screen(), area)
            return not _moved(before, rows)

        context.until(rests, MOMENTUM_SECONDS)
        return rows

    def _rows(self, screen: Screen, area: Bounds) -> Rows:
        upright = self.direction in {"up", "down"}
        inside = (element for element in screen.elements if area.contains(*element.center))
        return {(each.bounds.top if upright else each.bounds.left, each.id, each.label) for each in inside}


def _moved(before: Rows, after: Rows) -> bool:
    """A label that ticks in its place is no movement."""
    if {row[:2] for row in before} != {row[:2] for row in after}:
        return True
    gone, come = ({row[1:] for row in rows if row[2]} for rows in (before - after, after - before))
    return bool(gone & come) or len(come) > max(1, sum(bool(row[2]) for row in after) / 3)
