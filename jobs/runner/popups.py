"""Clear what hides an app: a dark screen, a lock, a pop-up. None is looked for until a step misses."""

import math
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, TypeVar

from django.utils.functional import cached_property

from core.db import executor
from core.phrases import Phrase, phrase
from core.worker import timeouts
from devices.driver.errors import TurnedDown
from devices.screen.elements import SYSTEM_UI, Bounds, Element
from devices.screen.selectors import BadSelector, Selector
from devices.screen.stacking import Aim
from jobs.models import Watcher
from jobs.models.steplog import Result
from jobs.popups import commit_steps
from jobs.runner import unlocking
from jobs.steps.base import Step, StepFailed, nested_models
from jobs.steps.shell import Shell
from jobs.steps.targets import point_in
from jobs.steps.watchers import WatcherRule

if TYPE_CHECKING:
    from jobs.runner.context import Context
    from jobs.spec.job import JobSpec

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
        self._has_begun = self._may_have_opened_shade = self._toast_is_fresh = False
        # The keyboard and the shade are each closed once in a step. If that did not help, again would not.
        self._closed: set[str] = set()

    def search(self, look: Callable[[float], T], timeout: float, wanted: Selector | None = None) -> T:
        """Call `look` with slices of the timeout until it finds something. Check for pop-ups after each miss."""
        deadline = (looked_at := timeouts.now()) + timeout
        while not (found := look(min(max(deadline - looked_at, 0), CHECK_SECONDS))):
            is_due = timeout or time.monotonic() - self._cleared_at > CHECK_SECONDS
            if is_due and self.clear_one(wanted):
                deadline = max(deadline, timeouts.now() + CHECK_SECONDS)
            elif timeouts.has_run_out(deadline, looked_at):
                return found
            looked_at = timeouts.now()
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
    def paused(self, *, is_verified_commit: bool = False) -> Iterator[None]:
        """Dismiss nothing while a step sends input.

        From when its target is known until it has gone, nothing else is sent.
        """
        self._forget_toasts(always=is_verified_commit)
        self._paused = True
        try:
            yield
        finally:
            self._paused, self._cleared_at = False, -math.inf

    def toast(self) -> str:
        """Return the toast that answered the last input. It is empty if there was none, or one may be left over."""
        return self._context.phone.last_toast() if self._toast_is_fresh else ""

    def _forget_toasts(self, *, always: bool = False) -> None:
        """Keep a toast from before an input from passing for its result."""
        self._toast_is_fresh = always or self.looks_at_toasts
        if self._toast_is_fresh:
            self._context.phone.forget_toasts()

    @cached_property
    def looks_at_toasts(self) -> bool:
        models = (model for node in self._context.spec.nodes for model in nested_models(node.step))
        return any(isinstance(model, Selector) and model.is_toast for model in models)

    @cached_property
    def _commit_keys(self) -> set[str]:
        return commit_steps.keys_of(commit_steps.of(self._context.spec))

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

    @cached_property
    def _other_jobs(self) -> list["JobSpec"]:
        return [revision.spec for revision in executor.call(commit_steps.published_revisions, self._context.run.job_id)]

    def signs(self) -> Iterator[Selector]:
        """Yield what `clear_all` looks for."""
        for rule in self._rules_in_force().values():
            yield from rule.el.alternatives()

    def _rules_in_force(self) -> dict[int, WatcherRule]:
        return {number: rule for number, rule in enumerate(self._rules) if self._times[number] < rule.limit}

    def _dismiss_one(self, wanted: Selector | None) -> bool:
        rules = self._rules_in_force()
        if not rules or self._in_this_step >= MAX_DISMISSALS_PER_STEP:
            return False
        with suppress(BadSelector):  # The loop below finds out whose it is.
            if not self._context.phone.find(Selector.model_construct(fallbacks=tuple(r.el for r in rules.values()))):
                return False
        for number, rule in rules.items():
            try:
                if self._apply(number, rule, wanted):
                    return True
            except BadSelector as problem:
                if not self._is_the_sites(number):
                    raise
                # Such as `ocr` on a host that lacks it. One rule must not fail every job.
                self._times[number] = rule.limit
                self._log(rule, Result.SKIP, problem.phrase)
        return False

    def _is_the_sites(self, number: int) -> bool:
        return number >= len(self._context.spec.watchers)

    def _apply(self, number: int, rule: WatcherRule, wanted: Selector | None) -> bool:
        phone = self._context.phone
        popup = phone.find(rule.el)
        if popup is None:
            return False
        # A picture, a text read by OCR and a toast have no package of their own.
        app = popup.package or phone.foreground_app()
        target = phone.find(rule.tap) if rule.tap else popup
        if target is None or rule.app not in {None, app}:
            return False
        # The pop-up may be the very thing that the step is waiting for.
        awaited = wanted and phone.find(wanted)
        if awaited and any(_is_same(awaited, each) for each in (popup, target)):
            return False
        # The site's rules also run where another job's button is on the screen, with no ledger entry to cover it.
        others = commit_steps.in_app(self._other_jobs, target.package or app) if self._is_the_sites(number) else []
        return self._dismiss(number, rule, target, others)

    def _dismiss(self, number: int, rule: WatcherRule, target: Element, other_commits: list[Step]) -> bool:
        context = self._context
        point = None if rule.press else self._safe_point(target.bounds, other_commits)
        if (rule.press in self._commit_keys | commit_steps.keys_of(other_commits)) if rule.press else point is None:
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

    def _safe_point(self, target: Bounds, other_commits: list[Step]) -> tuple[int, int] | None:
        """Find a point of the target that is on no commit step's element, in case the pop-up goes by itself first."""
        context, phone = self._context, self._context.phone
        own, others = commit_steps.spots_of(commit_steps.of(context.spec)), commit_steps.spots_of(other_commits)
        points = (spot.at for spot in own + others if spot.is_empty and spot.at)
        if any(target.contains(*point_in(Bounds(0, 0, *phone.size()), at)) for at in points):
            return None
        selectors = [wide for spot in own for wide in commit_steps.widened(spot, context.select)]
        selectors += [wide for spot in others for wide in commit_steps.widened(spot)]
        found = [element for wide in dict.fromkeys(selectors) for element in phone.find_all(wide)]
        boxes = [element.bounds for element in found]
        if labels := [element for element in found if "clickable" not in element.states]:
            screen = phone.screen()
            boxes += [commit_steps.touch_area(screen, label) for label in labels]
        choices = (point_in(target, at) for at in _POINTS_TO_TAP)
        return next((point for point in choices if not any(box.contains(*point) for box in boxes)), None)

    def _log(self, rule: WatcherRule, result: Result, detail: Phrase) -> None:
        self._context.log.write(self._context.log.begin(), rule, self._context.path, result, detail)


def _is_same(one: Element, other: Element) -> bool:
    # A lookup on Android 17 gives no id.
    return (one.class_name, one.label, one.bounds) == (other.class_name, other.label, other.bounds)
