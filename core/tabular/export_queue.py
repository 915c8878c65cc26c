"""Limit the web threads and the processor time that exports take, so that pages are always answered."""

import threading

from django.core.signals import request_finished
from django.dispatch import receiver

from core.phrases import UserError, phrase

# The web server has this many threads more than pages need.
MOST_EXPORTS = 8
# Held while rows are being written, and never while waiting for a client.
turn = threading.BoundedSemaphore(2)

_lock = threading.Lock()
_exporting_threads: set[int] = set()


def join() -> None:
    """Count this thread as exporting until its response has ended, or refuse if too many are."""
    with _lock:
        if len(_exporting_threads - {threading.get_ident()}) >= MOST_EXPORTS:
            raise UserError(
                phrase("%(count)s other exports are being made. Try again in a minute.", count=MOST_EXPORTS)
            )
        _exporting_threads.add(threading.get_ident())


@receiver(request_finished)
def _leave(**_signal: object) -> None:
    with _lock:
        _exporting_threads.discard(threading.get_ident())
