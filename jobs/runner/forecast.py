"""Tell the driver what a run will look at next, so that one request can carry the reads of several steps.

A forecast ends at the next input, and at anything that may not happen. It decides nothing: each step still asks for
what it needs, and the driver sends a request unless the last one has the answer.
"""

from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, NamedTuple

from devices.driver.looks import Look, Purpose
from devices.screen.selectors import BadSelector, Selector
from jobs.steps.base import Step
from jobs.steps.blocks import Block
from jobs.steps.elements import ClearText, InputText, ReadEl, TypeText, WaitEl
from jobs.steps.flow import Group
from jobs.steps.gestures import Gesture, Pinch, PressKey, Touch

if TYPE_CHECKING:
    from jobs.runner.context import Context

Upcoming = Sequence[Step | Look]

MAX_STEPS = 12
# Their input is the last thing that they do.
_END_WITH_INPUT = (Gesture, Pinch, PressKey, InputText, TypeText, ClearText)
_NOTHING = Selector()


class _Level(NamedTuple):
    step: Step
    following: Upcoming


class Forecast:
    def __init__(self, context: "Context") -> None:
        self._context = context
        # The steps that are under way, the outermost first.
        self._levels: list[_Level] = []

    @contextmanager
    def during(self, step: Step, following: Upcoming) -> Iterator[None]:
        """Wrap the performing of a step, with the steps or looks that come straight after it."""
        self._levels.append(_Level(step, following))
        try:
            yield
        except BaseException:
            self._context.phone.forget_screen()
            raise
        finally:
            self._levels.pop()

    def begin(self, step: Step) -> None:
        """Expect the looks of the step that is under way, and of those after it."""
        if self._context.is_commit(step) and not isinstance(step, Touch):
            self._context.phone.forget_screen()  # Its last checks were not forecast, and get a request of their own.
        self._context.phone.expect(self._filled(self._from(step, self._levels[:])))

    @contextmanager
    def sending(self, step: Step) -> Iterator[None]:
        """Wrap a step's input, whose request then carries the looks that follow. A commit's request carries nothing."""
        phone, levels = self._context.phone, self._levels[:]
        is_known = bool(levels) and levels[-1].step is step and isinstance(step, _END_WITH_INPUT)
        is_commit = self._context.is_commit(step)
        phone.expect(self._filled(self._after(levels, is_commit)) if is_known else (), with_input=not is_commit)
        try:
            yield
        finally:
            phone.finder.goes_with_input = False

    def _from(self, step: Step, levels: list[_Level]) -> Iterator[Look]:
        if (yield from self._looks_of(step)):
            yield from self._after(levels)

    def _after(self, levels: list[_Level], has_committed: bool = False) -> Iterator[Look]:
        """Yield the looks that follow the innermost step, out through the groups and blocks that it ends."""
        runner = self._context.open_block
        if has_committed and runner and runner.block.verify:
            yield Look(runner.block.verify, timeout=runner.block.wait_seconds)
        for level in reversed(levels):
            if level is not levels[-1]:
                if runner and level.step is runner.block:
                    if runner.block.verify and runner.is_acting and not has_committed:
                        yield Look(runner.block.verify, timeout=runner.block.wait_seconds)
                    if getattr(runner.block, "times", 1) > 1:
                        return
                elif level.step.repeats:
                    return
            if not (yield from self._looks_in(level.following)):
                return

    def _looks_in(self, upcoming: Upcoming) -> Generator[Look, None, bool]:
        """Yield looks. Return whether the forecast may go on after them."""
        for each in upcoming[:MAX_STEPS]:
            if isinstance(each, Look):
                yield each
            elif each.enabled and (each.when or each.probability < 1 or not (yield from self._looks_of(each))):
                return False
        return len(upcoming) <= MAX_STEPS

    def _looks_of(self, step: Step) -> Generator[Look, None, bool]:
        # A step in a loop over rows may scroll first, and an optional one's element is often absent.
        timeout = 0 if step.optional or self._context.row_lists else step.wait_seconds
        if isinstance(step, WaitEl | ReadEl):
            yield Look(step, timeout=timeout)
            return bool(timeout)
        if isinstance(step, Group):
            return (yield from self._looks_in(step.steps))
        if isinstance(step, Touch | InputText | ClearText) and not step.is_empty and timeout:
            runner = self._context.open_block
            if runner and isinstance(step, Touch) and step is runner.commit_step:
                yield from self._looks_of_commit(step, runner.block)
            else:
                yield Look(step, Purpose.AIM, timeout)
                yield from map(Look, self._context.spec.identity_readings)
            if not isinstance(step, Touch):
                yield Look(_NOTHING, Purpose.FIND_FOCUS)
        return False

    def _looks_of_commit(self, step: Touch, block: Block) -> Iterator[Look]:
        context = self._context
        if block.not_done:
            yield Look(block.not_done, timeout=step.wait_seconds)
        yield Look(step, Purpose.AIM_THOROUGHLY, step.wait_seconds)
        yield from (Look(sign, Purpose.LAST_CHECK) for sign in context.popups.signs())
        # Where a toast is evidence, it is cleared as late as can be, and never for a step that may not be reached.
        if block.verify and not context.popups.looks_at_toasts:
            yield Look(_NOTHING, Purpose.FORGET_TOASTS)
        checks = [*context.spec.identity_readings, context.visit and context.visit.current, block.verify]
        yield from (Look(check, Purpose.LAST_CHECK) for check in checks if check)

    def _filled(self, looks: Iterator[Look]) -> Iterator[Look]:
        """Fill in variables, up to the first that is not at hand."""
        with suppress(KeyError, BadSelector):
            for look in looks:
                yield look._replace(selector=look.selector.fill(self._context.variables.__getitem__))
