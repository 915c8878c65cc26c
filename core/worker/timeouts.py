"""Measure a thread's timeouts with a clock that stops while the thread waits for its own host.

A timeout says how long a phone or an app may take, so a slow or locked database must not use it up.
"""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager


class _Waited(threading.local):
    seconds = 0.0


_waited = _Waited()


def now() -> float:
    """Return `time.monotonic()` less this thread's pauses. Compare it only with this thread's own readings."""
    return time.monotonic() - _waited.seconds


@contextmanager
def paused() -> Iterator[None]:
    """Keep the time inside the block from counting towards this thread's timeouts."""
    began = now()
    try:
        yield
    finally:
        _waited.seconds = time.monotonic() - began
