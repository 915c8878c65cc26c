"""Bring an app back to its first screen during a visit: by Back and, after a failure, by restarting it."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from core.phrases import phrase
from core.text import visible_text
from core.worker import timeouts
from dedup import identities
from devices.driver.looks import Look
from devices.screen.dump import Element
from devices.screen.selectors import Selector
from jobs.steps import misses
from jobs.steps.apps import OpenApp
from jobs.steps.base import Category, Step, StepNode, walk
from jobs.steps.blocks import as_block
from jobs.steps.gestures import PressKey, Touch
from jobs.steps.visits import ForEachAccount

if TYPE_CHECKING:
    from jobs.runner.context import Context

# How long after an input its screen may still be on its way. Back would then go one screen too far.
TRANSITION_SECONDS = 1.5
MAX_BACKS = 6

_BACK = PressKey.model_validate("back")
_MOVES = {Category.TOUCH, Category.TEXT, Category.SCREEN, Category.FLOW}


class Navigator:
    """The way to the screen on which the app shows who is signed in."""

    def __init__(self, context: "Context", step: ForEachAccount) -> None:
        self._context, self._step = context, step
        self._open_app, self._lead_in = _way_in(context.spec.nodes, step)
        self._package = context.fill(self._open_app.package) if self._open_app else ""
        # An app may show the account on every screen. The way to its list then tells the first screen from the rest.
        self._landmark = _first_target(step.open)
        # The time of the input after which the first screen was last seen, and who it said was signed in.
        self._seen_after: float | None = None
        self.last_shown: str | None = None
        self._backs = 0
        self._ends_elsewhere: set[str] = set()

    def signed_in(self) -> str | None:
        """Read who is signed in, without waiting. Return None if the screen does not say."""
        context, current = self._context, self._step.current
        if not (element := self._find(current)) or self._package not in ("", element.package):
            return None
        text = context.reader.text_in(current, element) or ""
        if not visible_text(text).strip():
            return None
        self._package = element.package
        return identities.normalise(text)

    def shows_signed_out(self) -> bool:
        return bool(self._step.signed_out and self._find(self._step.signed_out))

    def is_on_first_screen(self) -> bool:
        context = self._context
        if self._seen_after != context.reader.input_at:
            self.last_shown = self.signed_in()
            if not (self.last_shown and (self._landmark is None or self._find(self._landmark))):
                return False
            self._seen_after = context.reader.input_at
        return True

    def looks_for_first_screen(self, timeout: float = 0, *, after: str = "") -> list[Look]:
        """List what `is_on_first_screen` looks at, for the forecast. `after` is the path of the step before."""
        landmarks = [Look(self._landmark)] if self._landmark and after not in self._ends_elsewhere else []
        return [Look(self._step.current, timeout=timeout), *landmarks]

    def wait_until(self, look: Callable[[], bool], timeout: float) -> bool:
        """Wait for a screen. Pop-ups are looked for only once it is late, as each look costs a dump."""
        context = self._context
        return context.popups.search(lambda seconds: context.wait_until(look, seconds), timeout)

    def wait_for_app(self) -> bool:
        """Wait for an app that is starting. Return whether it came to its first screen, or to signing in."""
        return self.wait_until(self._has_arrived, self._step.wait_seconds)

    def return_from(self, path: str) -> None:
        """Go to the first screen after a step. One that has needed Back before is not waited for again."""
        if path in self._ends_elsewhere and not self.is_on_first_screen():
            self.press_back()
        backs = self._backs
        self.go_to_first_screen()
        if self._backs > backs:
            self._ends_elsewhere.add(path)

    def go_to_first_screen(self) -> None:
        """Press Back until the first screen shows. Raises `Missed` if it does not."""
        context, entrance = self._context, _first_target([node.step for node in self._lead_in])
        for _press in range(MAX_BACKS):
            if context.wait_until(self._has_arrived, context.reader.input_at + TRANSITION_SECONDS - timeouts.now()):
                return
            if context.popups.clear_one():
                continue
            if self._package and context.phone.foreground_app() != self._package:
                self._open(restart=False)
            elif entrance and context.try_find(entrance, 0):
                self.perform_again(self._lead_in)
            else:
                self.press_back()
                continue
            if self.wait_for_app():
                return
        reason = phrase("Back did not lead to a screen that shows who is signed in (%(selector)s).", selector=self.sign)
        raise misses.with_screen(context, reason, self._step.current)

    def press_back(self) -> None:
        self._backs += 1
        with self._context.forecast.during(_BACK, self.looks_for_first_screen(TRANSITION_SECONDS)):
            _BACK.perform(self._context)

    def restart(self) -> None:
        self._open(restart=True)
        self.wait_for_app()

    def perform_again(self, nodes: list[StepNode]) -> None:
        for node in nodes:
            self._context.perform_node(node)

    @property
    def sign(self) -> str:
        return Selector.__str__(self._step.current)

    def _find(self, selector: Selector) -> Element | None:
        return self._context.phone.find(self._context.select(selector))

    def _has_arrived(self) -> bool:
        return self.is_on_first_screen() or self.shows_signed_out()

    def _open(self, *, restart: bool) -> None:
        in_front: dict[str, Any] = {"package": self._package or self._context.phone.foreground_app()}
        opening = self._open_app or OpenApp.model_construct(**in_front)
        opening.model_copy(update={"restart": restart}).perform(self._context)
        if restart:
            self.perform_again(self._lead_in)


def only_navigates(step: Step) -> bool:
    """Tell whether a step only moves about the app, so that it can be performed again after a restart."""
    return all(node.step.category in _MOVES and not as_block(node.step) for node in walk({"steps": [step]}))


def _way_in(nodes: list[StepNode], visit: Step) -> tuple[OpenApp | None, list[StepNode]]:
    """Find the last `open_app` before the visit, and the steps between the two."""
    at = next(position for position, node in enumerate(nodes) if node.step is visit)
    lead_in: list[StepNode] = []
    for node in reversed(nodes[:at]):
        if isinstance(node.step, OpenApp) and node.step.enabled:
            return node.step, lead_in
        if node.parent is nodes[at].parent and only_navigates(node.step):
            lead_in.insert(0, node)
    return None, []


def _first_target(steps: list[Step]) -> Touch | None:
    """Return the first of the steps if it always taps an element."""
    if not (steps and isinstance(first := steps[0], Touch)):
        return None
    return first if first.enabled and not (first.is_empty or first.optional or first.when) else None
