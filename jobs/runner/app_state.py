"""Read the app's state from a block's signs, `verify` and `not_done`: before the commit, after it, and for a doubt."""

import hashlib
from collections.abc import Mapping
from contextlib import suppress
from enum import Enum
from typing import TYPE_CHECKING

from core.worker import timeouts
from dedup.models import Evidence, LedgerEntry
from devices.screen.selectors import Selector
from jobs.steps.base import StepFailed
from jobs.steps.blocks import Block

if TYPE_CHECKING:
    from jobs.runner.context import Context

# How long a state must last to be believed, or the block's timeout if that is shorter. Until then it may belong to
# the account before, or be what the app shows until it has heard from its server.
STEADY_SECONDS = 10.0
# How long to wait for a sign to come or go, when the commit step is sent either way.
LEFT_OVER_SECONDS = 4.0
POLL_SECONDS = 0.1


class Shown(Enum):
    """The signs that show, as a pair: `verify` and `not_done`."""

    DONE = (True, False)
    NOT_DONE = (False, True)
    BOTH = (True, True)
    NEITHER = (False, False)


class AppState:
    def __init__(self, context: "Context", block: Block) -> None:
        self._context, self._verify = context, block.verify
        self._done, self._not_done = _without_toasts(block.verify), _without_toasts(block.not_done)
        # One sign may be something that always shows. It takes both to read the app's state.
        self.is_readable = bool(self._done and self._not_done)
        # `verify` was showing when the commit step was sent, so it proves nothing.
        self.verify_stayed = False
        self._steady, self._left_over = (
            min(STEADY_SECONDS, block.wait_seconds),
            min(LEFT_OVER_SECONDS, block.wait_seconds),
        )

    @property
    def can_confirm(self) -> bool:
        """Whether `verify` would notice an action that did not reach the app."""
        return self._verify is not None and not self.verify_stayed

    @property
    def absent_sign(self) -> str | None:
        """A digest of `verify` at the commit, which the ledger keeps so that a later run knows what it can prove."""
        if self._verify is None:
            return None
        written = self._verify.model_dump_json(exclude_defaults=True)
        return "" if self.verify_stayed else hashlib.sha256(written.encode()).hexdigest()[:16]

    def before_commit(self, *, done_matters: bool, may_not_have_switched: bool) -> Shown:
        """Wait for a sign that is left over to go, and for one that is late to come."""
        not_done = self._steady if may_not_have_switched else 0
        seconds = {
            Shown.DONE: self._steady if done_matters else self._left_over,
            Shown.NOT_DONE: not_done,
            Shown.NEITHER: max(not_done, self._left_over if self.is_readable else 0),
        }
        shown = self._lasting(self._left_over, unless=seconds)
        self.verify_stayed = shown in (Shown.DONE, Shown.BOTH)
        return shown

    def after_commit(self, timeout: float) -> Evidence | None:
        """Return what the action's "done" can rest on, or None if the app does not show it in time."""
        if self._verify is None:
            return Evidence.SENT
        if self.verify_stayed:
            return Evidence.SENT if self._lasting(timeout, unless={Shown.DONE: 0}) is Shown.DONE else None
        return Evidence.CONFIRMED if self._context.try_find(self._verify, timeout) else None

    def for_doubt(self, least_not_done: float) -> Shown:
        return self._lasting(self._steady, unless={Shown.NOT_DONE: max(self._steady, least_not_done)})

    def evidence_for(self, doubt: LedgerEntry) -> Evidence | None:
        """Return what a steady `verify` proves about a doubt. One that showed before the commit proves nothing."""
        if doubt.absent_sign == self.absent_sign:
            return Evidence.CONFIRMED
        return Evidence.ALREADY_SHOWN if self.is_readable and doubt.absent_sign != "" else None

    def verify_shows(self) -> bool:
        return self._shows(self._done)

    def not_done_shows(self) -> bool:
        return self._shows(self._not_done)

    def _lasting(self, seconds: float, unless: Mapping[Shown, float]) -> Shown:
        """Return the first state that lasts for `seconds`, or for its own time in `unless`.

        A screen that keeps changing counts as showing both signs.
        """
        context, state, since = self._context, None, timeouts.now()
        deadline = since + seconds + max(unless.values(), default=0)
        while True:
            asked_at = timeouts.now()
            shown = Shown((self.verify_shows(), self.not_done_shows()))
            if shown is Shown.NEITHER and context.popups.clear_one():
                state = None
                continue
            if shown is not state:
                if state and asked_at > deadline:
                    return Shown.BOTH
                state, since = shown, asked_at
            if asked_at - since >= unless.get(shown, seconds):
                return shown
            context.sleep(POLL_SECONDS)

    def _shows(self, selector: Selector | None) -> bool:
        with suppress(StepFailed):  # The selector may use a variable that is set after the commit.
            return bool(selector and self._context.phone.find(self._context.select(selector)))
        return False


def can_be_read(block: Block) -> bool:
    """Tell whether the screen would show that somebody did a block's action by hand: once, and by a lasting sign."""
    return bool(_without_toasts(block.verify)) and getattr(block, "times", 1) == 1


def _without_toasts(sign: Selector | None) -> Selector | None:
    """Keep the alternatives that describe a state. A toast is an event: it only ever answers the last input."""
    if sign is None or not sign.looks_at_toasts:
        return sign
    lasting = (each.model_copy(update={"fallbacks": ()}) for each in sign.alternatives())
    fallbacks = tuple(each for each in lasting if not each.is_toast)
    return Selector.model_construct(fallbacks=fallbacks) if fallbacks else None
