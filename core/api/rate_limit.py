"""Limit how many requests each API key makes in a minute. Each web server counts by itself, in memory."""

import math
import threading
import time
from collections import Counter

from core.models import ApiKey
from core.phrases import UserError, phrase
from core.preferences import API_REQUESTS

WINDOW_SECONDS = 60


class TooManyRequests(UserError):
    def __init__(self, limit: int, wait_seconds: int) -> None:
        self.wait_seconds = wait_seconds
        super().__init__(
            phrase(
                "A key may make %(limit)s requests a minute. Try again in %(seconds)s s.",
                limit=limit,
                seconds=wait_seconds,
            )
        )


class RateLimiter:
    """A fixed-window counter for each key."""

    def __init__(self) -> None:
        self._lock, self._ends_at = threading.Lock(), 0.0
        self._counts: Counter[str] = Counter()

    def count(self, key: ApiKey) -> None:
        """Count a request, and refuse it if it is one too many."""
        limit = API_REQUESTS.get()
        with self._lock:
            if (now := time.monotonic()) >= self._ends_at:
                self._ends_at, self._counts = now + WINDOW_SECONDS, Counter()
            self._counts[key.key_hash] += 1
            if self._counts[key.key_hash] > limit:
                raise TooManyRequests(limit, math.ceil(self._ends_at - now))


limiter = RateLimiter()
