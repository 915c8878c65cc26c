"""Keep the answers to a phone's last request, so that the reads which it carried need no request of their own."""

import math
import time
from collections.abc import Sequence
from typing import Any

from devices.driver.rpc import Call

# From the reply's arrival. It allows for this host's own work between two steps, and for nothing that waits.
MAX_AGE_SECONDS = 0.25


class ReadAhead:
    """The answers of one request. They are given out in the order in which the phone gave them.

    So a reader never sees an older screen than it has seen already. The next request replaces them.
    """

    def __init__(self) -> None:
        # Only a caller that calls `drop` whenever it lets time pass may turn this on.
        self.is_on = False
        # Set once a commit has been aimed on the kept dump. What is asked after that can only stop it, in any order.
        self.is_last_check = False
        self._calls: list[Call] = []
        self._answers: Sequence[Any] = ()
        self._position, self._arrived_at = 0, -math.inf

    def keep(self, calls: Sequence[Call], answers: Sequence[Any]) -> None:
        """Store a reply, whose answers may end before the calls do."""
        self._calls, self._answers = list(calls[: len(answers)]), answers
        self._position, self._arrived_at, self.is_last_check = 0, time.monotonic(), False

    def drop(self) -> None:
        self._arrived_at = -math.inf

    def has(self, call: Call) -> bool:
        return self._is_usable and call in self._calls

    def take(self, calls: Sequence[Call]) -> list[Any] | None:
        """Return the answers to these calls, if all are kept, and give up those that came before the first."""
        if (answers := self.peek(calls)) and not self.is_last_check:
            self._position = self._calls.index(calls[0], self._position)
        return answers

    def peek(self, calls: Sequence[Call]) -> list[Any] | None:
        """Return the answers and give up none. Use it only for a check that can do no more than refuse."""
        if not self._is_usable:
            return None
        try:
            first = self._calls.index(calls[0], self._position)
            return [self._answers[self._calls.index(call, first)] for call in calls]
        except ValueError:
            return None

    @property
    def _is_usable(self) -> bool:
        return self.is_on and time.monotonic() - self._arrived_at <= MAX_AGE_SECONDS
