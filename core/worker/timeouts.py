"""Measure a thread's timeouts with a clock that stops while the thread waits for its own host.

A timeout says how long a phone or an app may take, so a slow or locked database must not use it up.
"""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

# Longer than one slice of waiting on the phone, with the checks for pop-ups that follow it.
STALE_LOOK_SECONDS = 2.0


class _Waited(threading.local):
    seconds = 0.0


_waited = _Waited()


def now() -> float:
    """Return `time.monotonic()` less this thread's pauses. Compare it only with this thread's own readings."""
    return time.monotonic() - _waited.seconds


def has_run_out(deadline: float, looked_at: float) -> bool:
    """Tell whether a wait may give up. A host that has stalled since its last look has to look again."""
    return looked_at >= deadline or deadline <= now() <= looked_at + STALE_LOOK_SECONDS


@contextmanager
def paused() -> Iterator[None]:
    """Keep the time inside the block from counting towards this thread's timeouts."""
    began = now()
    try:
        yield
    finally:
        _waited.seconds = time.monotonic() - began
