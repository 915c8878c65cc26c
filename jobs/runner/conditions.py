"""Evaluate the conditions of `if`, `while`, `assert` and `when`."""

import operator
from collections.abc import Iterator
from datetime import datetime
from typing import TYPE_CHECKING

import regex

from core import clock, placeholders
from core.db import executor
from devices.screen.selectors import Selector, regex_matches
from jobs.spec.schedule import DAYS
from jobs.steps import conditions
from jobs.steps.conditions import Condition
from jobs.steps.texts import number_in

if TYPE_CHECKING:
    from jobs.runner.context import Context

_BOUNDS = {"at_least": operator.ge, "at_most": operator.le, "more_than": operator.gt, "less_than": operator.lt}


class ConditionChecker:
    def __init__(self, context: "Context") -> None:
        self._context = context
        self.last_compared: str | None = None

    def holds(self, condition: Condition, timeout: float | None = None) -> bool:
        """Evaluate a condition.

        One about the screen is waited for, because the tap before it may not have shown its effect.
        """
        self.last_compared = None
        seconds = condition.within
        if seconds is None and condition.is_about_the_screen:
            seconds = conditions.CONDITION_TIMEOUT if timeout is None else timeout

        def holds_in_view() -> bool:
            self._context.show_rows([condition], 0)
            return self._holds_now(condition)

        return self._context.wait_until(holds_in_view, seconds or 0)

    def _holds_now(self, condition: Condition) -> bool:
        return all(self._answers(condition))

    def _answers(self, condition: Condition) -> Iterator[bool]:
        """Yield each key's result, beginning with those that need no phone."""
        context = self._context
        if condition.days or condition.after or condition.before:
            yield _is_the_time(condition, executor.call(lambda: clock.now().astimezone(clock.zone())))
        if condition.value is not None:
            yield self._compares(condition, context.fill(condition.value))
        if condition.app:
            context.popups.before_blind_step()
            yield context.phone.foreground_app() in map(context.fill, condition.app)
        if condition.visible:
            yield context.try_find(condition.visible, 0) is not None
        if condition.not_visible:
            yield context.try_find(condition.not_visible, 0) is None
        if condition.text:
            described = Selector.model_construct(desc_contains=tuple(condition.text))
            anywhere = Selector.model_construct(text_contains=tuple(condition.text), fallbacks=(described,))
            yield context.try_find(anywhere, 0) is not None
        if condition.read:
            text = context.reader.peek(condition.read)
            yield text is not None and self._compares(condition, text)
        if condition.count:
            yield self._compares(condition, str(len(context.find_all(condition.count, 0))))
        if condition.all_of:
            yield all(map(self._holds_now, condition.all_of))
        if condition.any_of:
            yield any(map(self._holds_now, condition.any_of))
        if condition.negated:
            yield not self._holds_now(condition.negated)

    def _compares(self, condition: Condition, value: str) -> bool:
        fill, self.last_compared = self._context.fill, value
        if condition.equals and value not in map(fill, condition.equals):
            return False
        if condition.contains and not any(fill(part) in value for part in condition.contains):
            return False
        if condition.matches:
            pattern = placeholders.fill(condition.matches, self._context.value_of, regex.escape)
            if not regex_matches(pattern, value):
                return False
        bounds = ((compare, getattr(condition, key)) for key, compare in _BOUNDS.items())
        return all(compare(number_in(value), number_in(fill(bound))) for compare, bound in bounds if bound is not None)


def _is_the_time(condition: Condition, now: datetime) -> bool:
    after, before = condition.after, condition.before
    if condition.days and DAYS[now.weekday()] not in condition.days:
        return False
    begun, not_over = after is None or now.time() >= after, before is None or now.time() < before
    return (begun or not_over) if after and before and before < after else (begun and not_over)
