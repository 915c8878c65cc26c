"""Clear what hides an app: a dark screen, a lock, a pop-up. None is looked for until a step misses."""

import math
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, TypeVar

from core.db import executor
from core.phrases import Phrase, phrase
from core.worker import timeouts
from devices.driver.errors import TurnedDown
from devices.screen.elements import SYSTEM_UI, Bounds, Element
from devices.screen.selectors import Selector
from devices.screen.stacking import Aim
from jobs.models import Watcher
from jobs.models.steplog import Result
from jobs.runner import unlocking
from jobs.steps.base import StepFailed, nested_models
from jobs.steps.gestures import Gesture, PressKey
from jobs.steps.shell import Shell
from jobs.steps.targets import point_in
from jobs.steps.watchers import WatcherRule

if TYPE_CHECKING:
    from jobs.runner.context import Context

T = TypeVar("T")

# Longer than an ordinary change of screen, so that waiting for one costs no look for pop-ups.
CHECK_SECONDS = 1.0
# For this long after a step has found its element, one that looks for none takes the way to be clear.
TRUSTED_SECONDS = 3.0
DISMISS_SECONDS = 2.0
MAX_DISMISSALS_PER_STEP = 5
# A swipe down from within this many pixels of the top may open the notification shade.
SHADE_PIXELS = 200
_SYSTEM_UI = (SYSTEM_UI, "com.android.keyguard", "")
_POINTS_TO_TAP = [f"{x}%, {y}%" for x in (50, 15, 85) for y in (50, 15, 85)]


class PopupHandler:
    def __init__(self, context: "Context") -> None:
        self._context = context
        self._seen_at = self._cleared_at = -math.inf
        self._lock_checked = self._paused = False
        self._times: Counter[int] = Counter()
        self._in_this_step = 0
        self._refused: set[int] = set()
        self._has_begun = self._may_have_opened_shade = False
        # The keyboard and the shade are each closed once in a step. If that did not help, again would not.
        self._closed: set[str] = set()

    def search(self, look: Callable[[float], T], timeout: float, wanted: Selector | None = None) -> T:
        """Call `look` with slices of the timeout until it finds something. Check for pop-ups after each miss."""
        deadline = timeouts.now() + timeout
        while not (found := look(min(max(deadline - timeouts.now(), 0), CHECK_SECONDS))):
            is_due = timeout or time.monotonic() - self._cleared_at > CHECK_SECONDS
            if is_due and self.clear_one(wanted):
                deadline = max(deadline, timeouts.now() + CHECK_SECONDS)
            elif timeouts.now() >= deadline:
                return found
        self._seen_at = time.monotonic()
        return found

    def before_blind_step(self, *, commit: bool = False) -> None:
        """Clear pop-ups for a step that looks for no element. It would never notice that it did not reach the app."""
        if commit or time.monotonic() - self._seen_at > TRUSTED_SECONDS:
            self.clear_all()
            self._seen_at = time.monotonic()

    def clear_one(self, wanted: Selector | None = None) -> bool:
        """Wake the phone or dismiss one pop-up. True if that changed anything."""
        if self._paused:
            return False
        changed = self._wake(check_lock=not self._lock_checked) or self._dismiss_one(wanted)
        self._cleared_at = -math.inf if changed else time.monotonic()
        return changed

    def clear_all(self, wanted: Selector | None = None, *, wake: bool = True) -> bool:
        """Wake the phone and dismiss every known pop-up. Return whether anything was in the way."""
        changed = wake and self._wake(check_lock=False)
        while self._dismiss_one(wanted):
            changed = True
        return changed

    def uncover(self, aim: Aim, wanted: Selector) -> bool:
        """Remove what covers an element: a known pop-up, the shade or the keyboard. True if that changed anything."""
        if self.clear_all(wanted):
            return True
        is_foreign = aim.cover is not None and aim.cover.package not in (aim.element.package, SYSTEM_UI)
        return is_foreign and self.hide_keyboard()

    def hide_keyboard(self) -> bool:
        """Close the keyboard if it shows. True if it did."""
        phone = self._context.phone
        if "keyboard" in self._closed or "back" in self._commit_keys or not phone.is_keyboard_shown():
            return False
        self._closed.add("keyboard")
        phone.press_key("back")
        return True

    def note_swipe(self, _x1: int, y1: int, _x2: int, y2: int) -> None:
        self._may_have_opened_shade |= y1 < min(y2, SHADE_PIXELS)

    def unlock(self) -> None:
        unlocking.unlock(self._context.phone, self._context.run.device)
        self._seen_at = time.monotonic()

    def forget_screen(self) -> None:
        self._seen_at = self._cleared_at = -math.inf

    def begin_step(self) -> None:
        self._in_this_step = 0
        self._closed.clear()
        if not self._has_begun:
            self._has_begun = True
            self._forget_toasts()

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Dismiss nothing while a step sends input.

        From when its target is known until it has gone, nothing else is sent.
        """
        self._forget_toasts()
        self._paused = True
        try:
            yield
        finally:
            self._paused, self._cleared_at = False, -math.inf

    def _forget_toasts(self) -> None:
        """Keep a toast from before an input from passing for its result."""
        if self._looks_at_toasts:
            self._context.phone.forget_toasts()

    @cached_property
    def _looks_at_toasts(self) -> bool:
        models = (model for node in self._context.spec.nodes for model in nested_models(node.step))
        return any(isinstance(model, Selector) and model.is_toast for model in models)

    @cached_property
    def _commit_keys(self) -> set[str]:
        return {step.key for block in self._context.spec.blocks if isinstance(step := block.commit_step, PressKey)}

    def _close_shade(self) -> bool:
        """Close the notification shade, unless this job may have opened it. True if it was open."""
        phone, steps = self._context.phone, (node.step for node in self._context.spec.nodes)
        is_the_jobs = any(isinstance(step, Shell) and "statusbar" in step.subject() for step in steps)
        if is_the_jobs or self._may_have_opened_shade or "shade" in self._closed:
            return False
        self._closed.add("shade")
        phone.collapse_shade()
        return self._context.wait_until(lambda: phone.foreground_app() != SYSTEM_UI, CHECK_SECONDS)

    def _wake(self, *, check_lock: bool) -> bool:
        phone = self._context.phone
        display = phone.display()
        # Asking about the lock is slow, and most lock screens give themselves away by their package.
        self._lock_checked |= check_lock
        if display.on and not ((check_lock or display.app in _SYSTEM_UI) and phone.is_locked()):
            return display.app == SYSTEM_UI and self._close_shade()
        self._in_this_step += 1
        if self._in_this_step > 2 * MAX_DISMISSALS_PER_STEP:
            raise StepFailed(phrase("The screen keeps turning off or locking."))
        self.unlock()
        return True

    @cached_property
    def _rules(self) -> list[WatcherRule]:
        return [*self._context.spec.watchers, *executor.call(Watcher.objects.rules)]

    def _dismiss_one(self, wanted: Selector | None) -> bool:
        phone = self._context.phone
        rules = {number: rule for number, rule in enumerate(self._rules) if self._times[number] < rule.limit}
        if not rules or self._in_this_step >= MAX_DISMISSALS_PER_STEP:
            return False
        if not phone.find(Selector.model_construct(fallbacks=tuple(rule.el for rule in rules.values()))):
            return False
        for number, rule in rules.items():
            popup = phone.find(rule.el)
            if popup is None or rule.app not in {None, popup.package}:
                continue
            target = phone.find(rule.tap) if rule.tap else popup
            # The pop-up may be the very thing that the step is waiting for.
            awaited = target and wanted and phone.find(wanted)
            if target is None or (awaited and any(_is_same(awaited, each) for each in (popup, target))):
                continue
            if self._dismiss(number, rule, target):
                return True
        return False

    def _dismiss(self, number: int, rule: WatcherRule, target: Element) -> bool:
        context = self._context
        point = None if rule.press else self._safe_point(target.bounds)
        if (rule.press in self._commit_keys) if rule.press else point is None:
            if number not in self._refused:
                self._refused.add(number)
                self._log(rule, Result.SKIP, phrase("Not done: it could have performed a commit step."))
            return False
        self._times[number] += 1
        self._in_this_step += 1
        if point:
            try:
                context.phone.tap(*point)
            except TurnedDown:  # The phone says that of a tap whose window closed when the finger came down.
                if not context.phone.wait_gone(rule.el, DISMISS_SECONDS):
                    raise
            done = phrase("Tapped %(element)s.", element=context.describe_element(target))
        else:
            context.phone.press_key(rule.press or "")
            done = phrase("Pressed %(key)s.", key=rule.press)
        if self._times[number] == rule.limit:
            done = phrase("%(done)s The watcher has reached its limit for this run.", done=done)
        self._log(rule, Result.OK, done)
        # A pop-up that is still fading would be tapped again, and that tap would land on what lies under it.
        context.phone.wait_gone(rule.el, DISMISS_SECONDS)
        return True

    def _safe_point(self, target: Bounds) -> tuple[int, int] | None:
        """Find a point of the target that is on no commit step's element, in case the pop-up goes by itself first."""
        phone = self._context.phone
        boxes: list[Bounds] = []
        commits = (block.commit_step for block in self._context.spec.blocks)
        for spot in (spot for step in commits if isinstance(step, Gesture) for spot in step.spots()):
            if not spot.is_empty:
                boxes += [element.bounds for wide in self._widened(spot) for element in phone.find_all(wide)]
            elif spot.at and target.contains(*point_in(Bounds(0, 0, *phone.size()), spot.at)):
                return None
        points = (point_in(target, at) for at in _POINTS_TO_TAP)
        return next((point for point in points if not any(box.contains(*point) for box in boxes)), None)

    def _widened(self, selector: Selector) -> Iterator[Selector]:
        """Widen a commit step's selector to any account or item, by dropping its position and keys with variables."""
        for each in selector.alternatives():
            keys = {key: getattr(each, key) for key in each.criteria()}
            fixed = {
                key: value for key, value in keys.items() if not Selector.model_construct(**{key: value}).variables()
            }
            if fixed.keys() & {"id", "text", "desc", "text_contains", "desc_contains", "xpath"} or fixed == keys:
                yield Selector.model_construct(**fixed, similarity=each.similarity).fill(str)
            else:
                try:
                    yield self._context.select(Selector.model_construct(**keys))
                except StepFailed:  # A variable is not set yet, so anything that fits the other keys may be it.
                    yield from [Selector.model_construct(**fixed).fill(str)] if fixed else []

    def _log(self, rule: WatcherRule, result: Result, detail: Phrase) -> None:
        self._context.log.write(self._context.log.begin(), rule, self._context.path, result, detail)


def _is_same(one: Element, other: Element) -> bool:
    # A lookup on Android 17 gives no id.
    return (one.class_name, one.label, one.bounds) == (other.class_name, other.label, other.bounds)
