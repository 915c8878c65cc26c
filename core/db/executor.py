"""Run queries on a few shared connections for long-lived threads, such as the one behind each phone."""

import logging
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, suppress
from functools import cache, partial
from typing import ParamSpec, TypeVar, cast

from django.db import InterfaceError, OperationalError, connection, transaction

from core.db.group_commit import Call, GroupCommitter
from core.worker import timeouts

P = ParamSpec("P")
T = TypeVar("T")

SERVER_CONNECTIONS = 8
RETRY_SECONDS = 60
# A lock is somebody's work in progress, so it is waited for much longer than an outage.
LOCK_RETRY_SECONDS = 15 * 60
MYSQL_LOCK_WAIT_TIMEOUT = 1205
# A connection that waits for SQLite's lock tries it every 0.1 s.
TURN_SECONDS, BETWEEN_TURNS_SECONDS = 0.3, 0.12
TRIES_WITHOUT_LOCK = 3

logger = logging.getLogger(__name__)


def call(work: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
    """Run `work` on one of a few shared connections, so that 500 phones don't need 500. Never nest calls.

    It returns or raises only once what `work` wrote is committed. The wait counts towards no timeout.
    """
    with timeouts.paused():
        if not _is_sqlite():
            # A server groups the commits of its connections itself. One transaction for several calls would hide
            # each one's writes from the other hosts, while the ledger relies on writing before it reads.
            return _pool().submit(retry_on_database_error, work, *args, **kwargs).result()
        _committer.waiting.append(queued := Call(partial(work, *args, **kwargs)))
        _pool().submit(_committer.run_group)
        return cast(T, queued.future.result())


def retry_on_database_error(work: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
    """Run `work` again after a deadlock or an outage. A commit's reply can be lost, so it must be safe to repeat."""
    began, pause = time.monotonic(), 0.02
    while True:
        try:
            return work(*args, **kwargs)
        except (OperationalError, InterfaceError) as error:
            limit = LOCK_RETRY_SECONDS if is_locked(error) else RETRY_SECONDS
            in_transaction = connection.in_atomic_block or bool(connection.connection and not connection.autocommit)
            if in_transaction or time.monotonic() - began > limit:
                raise
            logger.warning("Trying again after a database error: %s", error)
            connection.close()
            time.sleep(pause)
            pause = min(pause * 2, 1)


def is_locked(error: Exception) -> bool:
    """Tell whether a statement failed only because it waited too long for another connection's lock."""
    return error.args[:1] in [("database is locked",), (MYSQL_LOCK_WAIT_TIMEOUT,)]


def ahead_of_calls() -> AbstractContextManager[object]:
    """Let this thread's own connection write before any further `call` does. It is for the heartbeat."""
    return _committer.priority


def is_hung() -> bool:
    """Tell whether a `call` of this process holds SQLite's write lock and has stopped using it."""
    return _committer.is_hung


def in_turns(batches: Iterable[T]) -> Iterator[T]:
    """Yield the batches of a long write, each for a transaction of its own, and let other writers in between."""
    began = time.monotonic()
    for batch in batches:
        if _is_sqlite() and time.monotonic() - began > TURN_SECONDS:
            time.sleep(BETWEEN_TURNS_SECONDS)
            began = time.monotonic()
        yield batch


def optimistically(
    attempt: Callable[[Callable[[], None]], T], lock: Callable[[], None], version: Callable[[], object]
) -> T:
    """Run work that reads for long and then writes, without holding the write lock while it reads.

    `attempt` begins its writing transaction by calling the function that it is given. That takes `lock`, and has the
    attempt start again if `version` has changed since it began. The last attempt holds the lock throughout.
    """

    def lock_if_unchanged() -> None:
        lock()
        if version() != before:
            raise _Changed

    for _ in range(0 if connection.in_atomic_block else TRIES_WITHOUT_LOCK):
        before = version()
        with suppress(_Changed):
            return attempt(lock_if_unchanged)
    with transaction.atomic():
        lock()
        return attempt(lambda: None)


class _Changed(Exception):
    pass


def _is_sqlite() -> bool:
    return connection.vendor == "sqlite"


@cache
def _pool() -> ThreadPoolExecutor:
    # SQLite has one writer, and a queue serves it better than threads that sleep on its lock.
    return ThreadPoolExecutor(1 if _is_sqlite() else SERVER_CONNECTIONS, thread_name_prefix="database")


_committer = GroupCommitter(alone=retry_on_database_error)
