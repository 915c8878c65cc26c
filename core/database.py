"""Database access for threads that live long and spend their time elsewhere, such as the one behind each phone."""

import logging
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import ParamSpec, TypeVar

from django.db import InterfaceError, OperationalError, connection

P = ParamSpec("P")
T = TypeVar("T")

SERVER_CONNECTIONS = 8
PATIENCE_SECONDS = 60

logger = logging.getLogger(__name__)


def call(work: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
    """Run `work` on one of a few shared connections, so that 500 phones don't need 500. Never nest calls."""
    return _pool().submit(lambda: patiently(work, *args, **kwargs)).result()


def patiently(work: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
    """Run `work` again after a deadlock or an outage. A commit's reply can be lost, so it must be safe to repeat."""
    deadline, pause = time.monotonic() + PATIENCE_SECONDS, 0.02
    while True:
        try:
            return work(*args, **kwargs)
        except (OperationalError, InterfaceError) as error:
            if connection.in_atomic_block or time.monotonic() > deadline:
                raise
            logger.warning("Trying again after a database error: %s", error)
            connection.close()
            time.sleep(pause)
            pause = min(pause * 2, 1)


@cache
def _pool() -> ThreadPoolExecutor:
    # SQLite has one writer, and a queue serves it better than threads that sleep on its lock.
    size = 1 if connection.vendor == "sqlite" else SERVER_CONNECTIONS
    return ThreadPoolExecutor(size, thread_name_prefix="database")
