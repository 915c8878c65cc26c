"""Cache a query's result for a second, for all threads."""

import time
from collections.abc import Callable
from typing import Generic, TypeVar

from django.db import DatabaseError, InterfaceError, connection

T = TypeVar("T")

TRUSTED_FOR_SECONDS = 1.0


class SharedCache(Generic[T]):
    def __init__(self, read: Callable[[], T]) -> None:
        self._read = read
        self._last: tuple[float, T] | None = None

    def get(self) -> T:
        """Return the cached value, read again if it has expired. While the database is down, return the last one."""
        last = self._last
        if last and time.monotonic() - last[0] < TRUSTED_FOR_SECONDS:
            return last[1]
        if last:  # The other threads go on with the old reading, rather than all asking at once.
            self._last = (time.monotonic(), last[1])
        was_connected = connection.connection is not None
        try:
            value = self._read()
        except (DatabaseError, InterfaceError):
            if last is None or connection.in_atomic_block:
                raise
            value, was_connected = last[1], False
        finally:
            if not was_connected:  # A phone's thread must not be left holding a connection.
                connection.close()
        self._last = (time.monotonic(), value)
        return value

    def forget(self, **_signal: object) -> None:
        self._last = None
