"""Loaded by the processes of a site whose clock is shifted. It replaces the two clocks that Django and we read.

libfaketime would reach further, but it makes Python's threads ten times slower.
"""

import os
import time
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path

from django.utils import timezone

real_time = time.time


@lru_cache(maxsize=1)
def shift(_fiftieth_of_a_second):
    return int(Path(os.environ["SHIFTED_CLOCK"]).read_text())


time.time = lambda: (now := real_time()) + shift(int(now * 50))
timezone.now = lambda: datetime.fromtimestamp(time.time(), UTC)
