"""Commit calls that wait together in one SQLite transaction, and so with one fsync (group commit).

Django's manual transaction mode keeps each call's own meaning. Its `atomic` blocks become savepoints, and what it
wrote before it raised is kept, as in autocommit mode. The transaction begins at the first write, so reads take no lock.
"""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any

from django.db import DEFAULT_DB_ALIAS, InterfaceError, OperationalError, connection, connections

# A group takes calls for a few times as long as the last commit took, within these bounds.
SHORTEST_SECONDS, LONGEST_SECONDS = 0.05, 1.0
COMMITS_PER_GROUP = 4
# SQLite's lock has no queue: other connections poll for it, and would never find it free between two groups.
SHARE_LEFT_FREE = 0.1
HUNG_SECONDS = 30

logger = logging.getLogger(__name__)


@dataclass
class Call:
    work: Callable[[], Any]
    future: Future[Any] = field(default_factory=Future)
    _result: Any = None
    _error: BaseException | None = None

    def run(self, through: Callable[[Callable[[], Any]], Any] = lambda work: work()) -> BaseException | None:
        """Do the work and keep its outcome from the caller. Return what it raised."""
        try:
            self._result, self._error = through(self.work), None
        except BaseException as error:
            self._error = error
        return self._error

    def answer(self) -> None:
        if self._error is None:
            self.future.set_result(self._result)
        else:
            self.future.set_exception(self._error)


class GroupCommitter:
    """A queue of calls that one thread runs. `alone` runs a call that could not be committed with others."""

    def __init__(self, alone: Callable[[Callable[[], Any]], Any]) -> None:
        self.waiting: deque[Call] = deque()
        # Whoever holds it gets SQLite's lock before the next group does.
        self.priority = threading.Lock()
        self._alone = alone
        self._driver: Any = None
        self._locked_at: float | None = None
        self._statement_at: float | None = None
        self._call_has_written = False
        self._commit_seconds = self._free_until = 0.0

    @property
    def is_hung(self) -> bool:
        """Tell whether a call holds the write lock and has long made no use of it."""
        statement_at = self._statement_at
        return statement_at is not None and time.monotonic() - statement_at > HUNG_SECONDS

    def run_group(self) -> None:
        """Take at least one of the waiting calls, if there is any, and answer all that were taken."""
        if not self.waiting:
            return
        unanswered = [self.waiting.popleft()]
        try:
            self._commit_together(unanswered)
        except Exception as error:  # It comes up again for the call that is to blame.
            logger.warning("Trying %s calls again one by one: %s", len(unanswered), error)
            connection.close()
            # An `atomic` whose savepoint fails leaves Django's wrapper inside the block for good.
            del connections[DEFAULT_DB_ALIAS]
        for call in unanswered:
            call.run(self._alone)
            call.answer()

    def _commit_together(self, unanswered: list[Call]) -> None:
        """Run the list's one call and more that wait. Those still in the list at the end are to be run alone."""
        connection.set_autocommit(False)
        self._driver = connection.connection
        try:
            with connection.execute_wrapper(self._execute):
                while (last_is_sound := self._run(unanswered[-1])) and self._has_room():
                    unanswered.append(self.waiting.popleft())
            self._statement_at, began = None, time.monotonic()
            connection.commit()
            if self._locked_at is not None:
                ended = time.monotonic()
                self._commit_seconds = ended - began
                self._free_until = ended + (ended - self._locked_at) * SHARE_LEFT_FREE
        finally:
            self._locked_at = self._statement_at = None
        try:
            connection.set_autocommit(True)  # This runs the `on_commit` hooks.
        finally:
            for _ in range(len(unanswered) - (not last_is_sound)):
                unanswered.pop(0).answer()

    def _has_room(self) -> bool:
        if self._locked_at is None or not self.waiting:
            return False
        seconds = min(max(self._commit_seconds * COMMITS_PER_GROUP, SHORTEST_SECONDS), LONGEST_SECONDS)
        return time.monotonic() - self._locked_at < seconds

    def _run(self, call: Call) -> bool:
        """Run a call within the group. If it meets trouble with the database, undo its writes and return False."""
        self._call_has_written = False
        error = call.run()
        self._require_transaction()
        is_sound = not (isinstance(error, OperationalError | InterfaceError) or connection.needs_rollback)
        if self._call_has_written:
            if not is_sound:
                self._driver.execute("ROLLBACK TO call")
            self._driver.execute("RELEASE call")
        connection.needs_rollback = False
        return is_sound

    def _execute(self, execute: Callable[..., Any], sql: str, params: Any, many: bool, context: dict[str, Any]) -> Any:
        self._require_transaction()
        if not self._call_has_written and not sql.startswith("SELECT"):
            with connection.wrap_database_errors:
                if self._locked_at is None:
                    self._begin()
                self._driver.execute("SAVEPOINT call")
            self._call_has_written = True
        if self._locked_at is not None:
            self._statement_at = time.monotonic()
        return execute(sql, params, many, context)

    def _begin(self) -> None:
        if (left := self._free_until - time.monotonic()) > 0:
            time.sleep(left)
        with self.priority:
            pass
        self._driver.execute("BEGIN IMMEDIATE")
        self._locked_at = time.monotonic()

    def _require_transaction(self) -> None:
        """Raise if earlier calls' writes are gone: SQLite rolls back by itself when a disk fills or fails."""
        if self._locked_at is not None and not (connection.connection is self._driver and self._driver.in_transaction):
            raise OperationalError("The group's transaction was rolled back.")
