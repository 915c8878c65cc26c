"""Check that a commit step may still be sent, at the moment before the driver sends it.

Between the ledger's "acting" and the send, a worker can be paused, or the on-phone server need a restart.
"""

import time
from typing import TYPE_CHECKING

from core.worker import timeouts
from devices.driver import NotSent
from jobs.runner.block_claim import PERIOD_ENDED
from jobs.runner.outcomes import Halt

if TYPE_CHECKING:
    from jobs.runner.context import Context

# After waiting this long for the database, the commit step finds its element again.
OLD_AIM_SECONDS = 10.0


class AimAgain(Exception):
    """A request to find the commit step's element again.

    Nothing was sent: `verify` shows, or the screen may have changed.
    """


class HaltedBeforeSend(Exception):
    """A halt at the last check, where it is certain that the commit step was not sent."""

    def __init__(self, halt: Halt) -> None:
        self.halt = halt


class LastCheck:
    """The last check of one attempt to send. Make it as soon as the commit step has found its element."""

    def __init__(self, context: "Context") -> None:
        self._context, self._waited_before = context, _seconds_waited()

    def check(self, send_by: float) -> None:
        try:
            self._context.checkpoint()
        except Halt as halt:
            raise HaltedBeforeSend(halt) from None
        if time.time() > send_by:
            raise NotSent(PERIOD_ENDED)
        if _seconds_waited() - self._waited_before > OLD_AIM_SECONDS:
            raise AimAgain


def _seconds_waited() -> float:
    # The clock of timeouts stands still while this thread waits for the database.
    return time.monotonic() - timeouts.now()
