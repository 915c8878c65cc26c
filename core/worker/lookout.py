"""Wake a worker's idle services when the database has work for them, with one query for all.

Building a query costs Django many times what running it costs the database. So each service's question is compiled
once, and one thread asks them together. Being in the database, work is seen whichever process or host has added it.
"""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from itertools import count
from typing import Any

from django.db import Error, connection
from django.db.models import QuerySet

from core import clock

# Given a moment, returns the rows that mean work by then. They may include some that turn out to need none.
PendingWork = Callable[[datetime], Sequence[QuerySet[Any]]]

TICK_SECONDS = 0.08
# A service also wakes this often with no work in sight, and its question is then compiled again.
LONGEST_SLEEP_SECONDS = 60

logger = logging.getLogger(__name__)


class Watch:
    """One service's question to the lookout, to be asked about every `seconds`."""

    def __init__(self, pending_work: PendingWork, seconds: float) -> None:
        self.ticks = max(1, int(seconds / TICK_SECONDS))
        self.woken = threading.Event()
        self.sql = ""
        self.params: list[object] = []
        self._pending_work = pending_work
        self._compiled_at = float("-inf")

    @property
    def has_expired(self) -> bool:
        # By the wall clock, so that it also expires when the machine sleeps or its clock is set.
        return not 0 <= time.time() - self._compiled_at < LONGEST_SLEEP_SECONDS

    def compile(self) -> None:
        began = time.time()
        querysets = self._pending_work(clock.now() + timedelta(seconds=LONGEST_SLEEP_SECONDS))
        queries = [rows.order_by().values("pk").query.sql_with_params() for rows in querysets]
        self.sql = " OR ".join(f"EXISTS({sql})" for sql, _ in queries)
        self.params = [param for _, params in queries for param in params]
        self._compiled_at = began


class Lookout:
    def __init__(self, ending: threading.Event) -> None:
        self._ending = ending
        self._lock = threading.Lock()
        self._waiting: set[Watch] = set()
        # Those known to have no work in this version of the database.
        self._idle: set[Watch] = set()
        self._version: int | None = None
        self._was_quiet = False
        self._thread = threading.Thread(target=self._run, name="lookout", daemon=True)

    def wait(self, watch: Watch) -> bool:
        """Sleep until there may be work. Like `ending.wait`, return True if the worker is ending."""
        with self._lock:
            if self._ending.is_set():
                return True
            if self._thread.ident is None:
                self._thread.start()
            watch.woken.clear()
            self._waiting.add(watch)
        watch.woken.wait()
        return self._ending.is_set()

    def _run(self) -> None:
        for tick in count():
            with self._lock:
                if self._ending.is_set():
                    break
                waiting = list(self._waiting)
            due = [watch for watch in waiting if tick % watch.ticks == 0]
            try:
                due = self._with_work(due, waiting)
            except Exception as error:  # Then all of them wake, and each meets the trouble in its own way.
                if not isinstance(error, Error):
                    logger.exception("Could not look for work")
                connection.close()
                self._idle.clear()
            self._wake(due)
            time.sleep(TICK_SECONDS)
        connection.close()
        self._wake(list(self._waiting))

    def _wake(self, watches: list[Watch]) -> None:
        for watch in watches:
            with self._lock:
                self._waiting.remove(watch)
            watch.woken.set()

    def _with_work(self, due: list[Watch], waiting: list[Watch]) -> list[Watch]:
        expired = [watch for watch in due if watch.has_expired]
        for watch in expired:
            watch.compile()
            self._idle.discard(watch)
        version = _data_version()
        has_changed = version is None or version != self._version
        if has_changed:
            self._idle.clear()
        # After a lone commit, such as the heartbeat's, one statement settles it also for those not yet due.
        watches = waiting if has_changed and self._was_quiet else due
        self._version, self._was_quiet = version, not has_changed
        if not (asked := [watch for watch in watches if watch not in self._idle and not watch.has_expired]):
            return expired
        with connection.cursor() as cursor:
            params: list[Any] = [param for watch in asked for param in watch.params]
            cursor.execute(f"SELECT {', '.join(watch.sql for watch in asked)}", params)
            self._idle.update(watch for watch, found in zip(asked, cursor.fetchone(), strict=True) if not found)
        return [watch for watch in due if watch in expired or watch not in self._idle]


def _data_version() -> int | None:
    """Return a number that changes when another connection commits. Only SQLite has one."""
    if connection.vendor != "sqlite":
        return None
    connection.ensure_connection()
    with connection.wrap_database_errors:  # On the driver's own connection, since Django's cursor costs more than this.
        version: int = connection.connection.execute("PRAGMA data_version").fetchone()[0]
    return version
