"""Move one identity's claim through the ledger: take it, act, finish, release it, or open and settle a doubt.

`BlockRunner` decides from the screen which of these to do.
"""

import time
from datetime import datetime
from enum import Enum, auto
from typing import TYPE_CHECKING

from core import clock
from core.db import executor
from core.phrases import Phrase, phrase
from dedup import identities
from dedup.claims import Claim
from dedup.models import Evidence, LedgerEntry
from jobs.runner import claiming
from jobs.runner.steplog import fit_to_store
from jobs.steps.base import Leave, Skipped, StepFailed
from jobs.steps.blocks import Block

if TYPE_CHECKING:
    from jobs.runner.context import Context

PERIOD_ENDED = phrase("The period ended before it could act.")


class Stage(Enum):
    """The stage that a run has reached with an identity."""

    # The run holds the claim, and has sent nothing.
    CLAIMED = auto()
    # The identity is in doubt. The run goes as far as the commit step only to look.
    EXAMINING = auto()
    # No identity could be read. If the run acts, that is a doubt of the phone's.
    UNIDENTIFIED = auto()
    # The commit step may have been sent.
    ACTING = auto()
    CLOSED = auto()


class NoAction(Leave):
    """An exit from the block at its commit step, because this run must not act."""


class BlockClaim:
    """A ledger claim with its stage. Each change is written to the ledger before the stage follows."""

    def __init__(self, context: "Context", block: Block, claim: Claim, stage: Stage) -> None:
        self._context, self._block = context, block
        self.ledger, self.stage = claim, stage
        self.is_done = False
        self.identity = claim.scope.identity
        self.display_name = identities.describe(self.identity, str(context.run.device))

    def begin_acting(self, absent_sign: str | None) -> float:
        """Record "acting", if need be after waiting for the next period and claiming again.

        Return the `time.time()` by which the commit step must be sent.
        """
        context = self._context
        while True:
            try:
                current, begun = executor.call(
                    claiming.begin_acting, context.run, self._block, self.ledger, absent_sign
                )
            except Skipped as refused:
                self.release(refused.phrase)
                raise NoAction(refused.phrase) from None
            if begun:
                self.stage = Stage.ACTING
                return time.time() + current.seconds_left - claiming.PERIOD_MARGIN_SECONDS / 2
            if current.seconds_left < claiming.PERIOD_MARGIN_SECONDS:
                context.sleep(current.seconds_left + 0.01)
            elif current.claim.scope.key != self.ledger.scope.key:
                self.take_again(current.claim, PERIOD_ENDED)
            else:
                raise self._taken_away()

    def take_again(self, claim: Claim, why: Phrase) -> None:
        self.release(why)
        if obstacle := executor.call(claim.take):
            raise NoAction(claiming.explain(obstacle))
        self.ledger, self.stage = claim, Stage.CLAIMED

    def finish(self, evidence: Evidence) -> None:
        executor.call(self.ledger.finish, evidence)
        self.stage, self.is_done = Stage.CLOSED, True

    def finish_unsent(self) -> None:
        if not executor.call(self.ledger.finish_unsent):
            raise self._taken_away()
        self.stage, self.is_done = Stage.CLOSED, True

    def release(self, reason: Phrase) -> None:
        executor.call(self.ledger.release, fit_to_store(reason))
        self.stage = Stage.CLOSED

    def release_or_open_doubt(self, reason: Phrase, picture: str) -> None:
        """Give the claim up after a failure. It becomes a doubt if the commit step may have been sent."""
        if self.stage in {Stage.CLAIMED, Stage.ACTING}:
            executor.call(self.ledger.abandon, fit_to_store(reason), picture)

    def open_doubt(self, reason: Phrase) -> None:
        executor.call(self.ledger.open_doubt, reason)
        self.stage = Stage.CLOSED

    def settle_doubt_as_done(self, doubt: LedgerEntry, evidence: Evidence) -> None:
        executor.call(self.ledger.settle_as_done, doubt, evidence)
        self.stage = Stage.CLOSED

    def take_over_doubt(self, doubt: LedgerEntry) -> bool:
        """Turn a doubt into this run's claim, so that it may act. Return whether that was allowed."""
        # Another phone can't rule out a tap that is still on its way to the one that was sent it.
        may_act = doubt.quiet_from and doubt.device_id == self._context.run.device_id
        # `not_done` may show until the last of several turns, so it says nothing of one.
        if self.ledger.is_one_of_several(doubt):
            return False
        if not (may_act and executor.call(self.ledger.take_over, doubt)):
            return False
        self.stage = Stage.CLAIMED
        return True

    def _taken_away(self) -> StepFailed:
        return StepFailed(
            phrase("The claim on %(identity)s was taken away, so nothing was sent.", identity=self.display_name)
        )


def check_period(end: datetime | None) -> None:
    """Fail if the period has ended by the database's clock."""
    if end and end <= executor.call(clock.now):
        raise StepFailed(PERIOD_ENDED)
