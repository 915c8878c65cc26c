"""Read a loop's rows from the screen, when the list is steady and to its end, and scroll back to one of them."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from difflib import SequenceMatcher
from typing import TYPE_CHECKING

from pydantic import BaseModel

from core.phrases import Phrase, phrase
from core.worker import timeouts
from dedup.identities import canonical
from devices.screen.dump import Bounds, Element, Screen
from devices.screen.selectors import Selector
from jobs.steps import misses, scrolling
from jobs.steps.base import Step
from jobs.steps.blocks import blocks_in
from jobs.steps.conditions import Condition

if TYPE_CHECKING:
    from jobs.runner.context import Context
    from jobs.steps.flow import ForEach
    from jobs.steps.visits import ForEachAccount

# Two pages of this many rows overlap, unless the list has jumped.
ROWS_THAT_OVERLAP = 5


class RowList:
    def __init__(self, context: "Context", loop: "ForEach | ForEachAccount", selector: Selector) -> None:
        self._context, self._loop, self._selector = context, loop, selector
        self._scrolling: scrolling.Scrolling = loop
        self.texts: list[str] = []
        # Nothing suggests that a row went unread.
        self.is_whole = True
        self.first_page: list[Element] = []
        self.scrolls = self._was_read_again = False

    @contextmanager
    def reading(self) -> Iterator[list[str]]:
        """Read the rows' texts. Until the context ends, a step that wants a row off the screen scrolls to it."""
        self.read()
        self._context.row_lists.append(self)
        try:
            yield self.texts
        finally:
            self._context.row_lists.pop()

    def read(self) -> None:
        """Read the rows' texts, once the list is steady and to its end."""
        loop = self._loop
        rows, screen = self._when_steady()
        self.first_page = rows
        scroller = self._list_around(rows[0], screen)
        area = scroller.bounds if scroller else None
        if scroller and "direction" not in loop.model_fields_set and _is_strip(scroller, rows):
            self._scrolling = loop.model_copy(update={"direction": "right"})
        hides_its_tree = self._selector.looks_at_pixels and screen.is_opaque
        self.scrolls = bool(area or loop.in_list or hides_its_tree) if loop.scroll is None else loop.scroll
        self.texts = self._scroll_through(rows, area) if self.scrolls else [row.label for row in rows]
        for text, count in Counter(map(canonical, self.texts[: loop.limit])).most_common(1):
            if count > 1:
                alike = phrase("%(count)s rows read “%(text)s”, so only one of them is met.", count=count, text=text)
                self._report(alike)
        self.texts = (list(dict.fromkeys(self.texts)) if loop.scroll else self.texts)[: loop.limit]

    def show_row(self, selectors: list[Selector], timeout: float) -> None:
        """Bring the current item's row into view if any selector uses the loop's variable. A miss is the caller's."""
        context, loop = self._context, self._loop
        wanted = [each for each in selectors if loop.variable in each.variables() and not each.looks_at_toasts]
        if not wanted:
            return
        item = context.variables[loop.variable]
        may_have_grown = item == self.texts[-1] and loop.scroll is None and not loop.limit and not self._was_read_again
        if self.scrolls:
            self.reach_row(item, wanted, timeout)
        elif may_have_grown and blocks_in(loop) and self.reach_row(item, wanted, timeout):
            self._add_late_rows()

    def reach_row(self, item: str, wanted: list[Selector], timeout: float) -> bool:
        """Wait for the list, and scroll until the item's row or something wanted shows. Return whether it does."""
        return self._context.wait_until(lambda: self._reach_row(item, wanted), timeout)

    def _add_late_rows(self) -> None:
        """Read the list once more when the last round comes to it, and give rows that have come since a round too."""
        context = self._context
        rows = context.phone.find_all(context.select(self._selector))
        self._was_read_again = bool(rows)
        known, shown = Counter(self.texts), Counter(row.label for row in rows)
        # If any row has gone, the new ones may be the old ones under other labels.
        if known < shown:
            self.texts += shown - known
            next(runner for runner in context.loops if runner.loop is self._loop).expect()
            if max(shown.values()) > 1 or self._list_around(rows[0], context.phone.screen()):
                self._report(phrase("The list had more rows when it was opened again."))

    def _reach_row(self, item: str, wanted: list[Selector]) -> bool:
        """Scroll to the item's row if the list shows without it. False while neither it nor anything wanted shows."""
        context, loop = self._context, self._loop
        found = [context.try_find(each, 0) for each in wanted]
        if all(found) or not (context.try_find(self._selector, 0) and (rows := context.find_all(self._selector, 0))):
            return any(found)
        own = _row_of(item, rows)
        if not self.scrolls:
            return bool(own) or any(found)
        screen = context.phone.screen()
        scroller = self._list_around(rows[0], screen)
        if own:
            ways = [back for back in (False, True) if self._is_cut_off(own, rows, screen, back=back)][:1]
        elif not any(found) and (scroller or loop.in_list or loop.scroll or screen.is_opaque):
            positions = {text: position for position, text in enumerate(self.texts)}
            is_behind = positions.get(item, 0) < max(positions.get(row.label, 0) for row in rows)
            # The list may have been reordered since it was read.
            ways = [is_behind, not is_behind]
        else:
            return any(found)
        area = scroller.bounds if scroller else None
        return any(self._scroll_to_row(item, wanted, area, back=back) for back in ways) or bool(own)

    def _scroll_to_row(self, item: str, wanted: list[Selector], area: Bounds | None, *, back: bool) -> bool:
        context, own = self._context, None
        for _swipes in self._scrolling.pages(context, self._loop, back=back, area=area):
            rows = context.find_all(self._selector, 0)
            if own := _row_of(item, rows):
                if not self._is_cut_off(own, rows, context.phone.screen(), back=back):
                    return True
            # The row's label may have changed since it was read.
            elif any(context.try_find(each, 0) for each in wanted):
                return True
        return own is not None

    def _is_cut_off(self, own: Element, rows: list[Element], screen: Screen, *, back: bool) -> bool:
        """Tell whether the list's edge hides a part of the row: it touches that edge, and is shorter than another."""
        if not (scroller := self._list_around(own, screen)):
            return False
        direction = scrolling.OPPOSITE[self._scrolling.direction] if back else self._scrolling.direction
        edge = {"up": "top", "down": "bottom"}.get(direction, direction)
        length = "height" if direction in {"up", "down"} else "width"
        box = _whole_row(own, rows, screen)
        longest = max(getattr(_whole_row(row, rows, screen), length) for row in rows)
        is_outermost = getattr(own.bounds, edge) == (min if edge in {"top", "left"} else max)(
            getattr(row.bounds, edge) for row in rows
        )
        # A list's padding lies between its edge and the place where it cuts rows off.
        is_at_edge = is_outermost and abs(getattr(scroller.bounds, edge) - getattr(box, edge)) < longest / 2
        return is_at_edge and getattr(box, length) < longest

    def _when_steady(self) -> tuple[list[Element], Screen]:
        """Wait until no row has come or changed for a while, and nothing is loading."""
        context, rows, since = self._context, self._rows(), timeouts.now()
        screen: Screen | None = None

        def is_steady() -> bool:
            nonlocal rows, screen, since
            asked_at, before = timeouts.now(), rows
            screen, rows = context.phone.screen(), self._rows()
            is_loading = self._loop.scroll is not False and scrolling.is_loading(screen)
            if is_loading or [row.label for row in rows] != [row.label for row in before]:
                since = timeouts.now()
            return asked_at - since >= scrolling.LOADING_SECONDS

        context.sleep(scrolling.LOADING_SECONDS)
        if not (is_steady() or context.wait_until(is_steady, self._loop.wait_seconds + scrolling.LOADING_SECONDS)):
            self._report(phrase("The list kept changing or loading."))
        assert screen
        return rows, screen

    def _rows(self) -> list[Element]:
        if rows := self._context.find_all(self._selector, self._loop.wait_seconds):
            return rows
        raise misses.not_found(self._context, self._selector, self._loop.wait_seconds)

    def _list_around(self, row: Element, screen: Screen) -> Element | None:
        """Find the nearest element that scrolls the row. A pager only turns to another tab."""
        enclosing = (outer for outer in _ancestors(row, screen) if "scrollable" in outer.states)
        is_upright = self._loop.direction in {"up", "down"}
        return next((outer for outer in enclosing if not (is_upright and "Pager" in outer.class_name)), None)

    def _scroll_through(self, first_page: list[Element], area: Bounds | None) -> list[str]:
        context, loop = self._context, self._loop
        pages, swipes = [_texts_of(first_page)], 0
        if loop.limit and len(pages[0]) >= loop.limit:
            return pages[0]
        for swipes in self._scrolling.pages(context, loop, area=area):
            pages += [self._page()] if swipes else []
            if loop.limit and len(set().union(*pages)) >= loop.limit:
                break
        else:
            if scrolling.is_held_up(context.phone.screen(), area):
                self._report(phrase("The list was still loading, or was covered, where it stopped."))
        texts = self._joined(pages)
        # No further than it came, as pulling on at the top would refresh the list, unless it opened further down.
        earlier, swipes_back = [pages[-1][::-1]], 0
        for swipes_back in self._scrolling.pages(context, loop, back=True, area=area):
            earlier += [self._page()[::-1]] if swipes_back else []
            if swipes_back >= (swipes or bool(area)) and set(earlier[-1]) <= set(texts):
                break
        if area and not (swipes or swipes_back) and _runs_off(first_page, area):
            self._report(phrase("The list has more rows, but did not scroll. Check “direction” and “list”."))
        above = self._joined(earlier)[::-1]
        first_known = next((position for position, text in enumerate(above) if text == texts[0]), 0) if texts else 0
        return above[:first_known] + texts

    def _page(self) -> list[str]:
        context = self._context
        rows = context.find_all(self._selector, 0)
        # A stretch of the list may have no rows. If the list itself is gone, something has come in front of it.
        if not rows and not scrolling.lists_on(screen := context.phone.screen()) and not screen.is_opaque:
            rows = self._rows()
        return _texts_of(rows)

    def _joined(self, pages: list[list[str]]) -> list[str]:
        """Join overlapping pages, so that a row counts once, and two rows that read alike count twice."""
        texts: list[str] = []
        before: list[str] = []
        for page in filter(None, pages):
            matches = SequenceMatcher(None, before, page, autojunk=False).get_matching_blocks()
            seen = {position for match in matches for position in range(match.b, match.b + match.size)}
            is_upright = self._scrolling.direction in {"up", "down"}
            if not seen and min(len(before), len(page)) >= ROWS_THAT_OVERLAP and is_upright:
                self._report(phrase("The list jumped, and rows may have gone past unread."))
            texts += [text for position, text in enumerate(page) if position not in seen]
            before = page
        return texts

    def _report(self, why: Phrase) -> None:
        self.is_whole = False
        if blocks_in(self._loop):
            self._context.note_unseen(why)


def selectors_in(model: BaseModel) -> Iterator[Selector]:
    """Yield what a step or condition looks for at once. A step's `when` and a block's signs have their own time."""
    names = model.model_fields_set - {"verify", "not_done"}
    if isinstance(model, Selector):
        yield model
        names -= Selector.model_fields.keys()
    if isinstance(model, Condition) and model.text:
        yield Selector.model_construct(text_contains=tuple(model.text))
    for value in (getattr(model, name) for name in sorted(names - {"when"})):
        for part in value if isinstance(value, list | tuple) else [value]:
            if isinstance(part, BaseModel) and not isinstance(part, Step):
                yield from selectors_in(part)


def _row_of(item: str, rows: list[Element]) -> Element | None:
    return next((row for row in rows if row.label == item), None)


def _ancestors(row: Element, screen: Screen) -> Iterator[Element]:
    own = (each for each in screen.elements if (each.bounds, each.class_name) == (row.bounds, row.class_name))
    return (outer for each in own for outer in screen.around(each))


def _whole_row(row: Element, rows: list[Element], screen: Screen) -> Bounds:
    """Find the bounds of the largest element that holds this row's text and no other row's."""
    box = row.bounds
    for outer in _ancestors(row, screen):
        if "scrollable" in outer.states or sum(outer.bounds.contains(*each.center) for each in rows) > 1:
            break
        box = outer.bounds
    return box


def _is_strip(scroller: Element, rows: list[Element]) -> bool:
    """Tell whether a list scrolls sideways. A line of buttons on a page that scrolls down is no such list."""
    if "Horizontal" in scroller.class_name:
        return True
    if len(rows) < 2 or scroller.class_name.endswith(("ScrollView", "ListView", "GridView")):
        return False
    is_one_line = max(row.bounds.top for row in rows) < min(row.bounds.bottom for row in rows)
    return is_one_line and scroller.bounds.height < max(scroller.bounds.width, 2 * rows[0].bounds.height)


def _texts_of(rows: list[Element]) -> list[str]:
    """List the rows' labels, but for an empty first or last: the list's edge may have cut its text off."""
    return [row.label for position, row in enumerate(rows) if row.label or 0 < position < len(rows) - 1]


def _runs_off(rows: list[Element], area: Bounds) -> bool:
    """Tell whether the rows fill the list, so that those which make it scroll are likely to be rows too."""
    first, last = rows[0].bounds, rows[-1].bounds
    if len(rows) > 1 and first.top == last.top:
        return area.right - last.right < first.width
    return len(rows) > 1 and area.bottom - last.bottom < first.height
