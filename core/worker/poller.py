"""Poll the database for work items, and run each one that is claimed in a thread of its own."""

import logging
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable
from datetime import datetime
from typing import Any, Generic, TypeVar

from django.db import connection, models

from core.worker.lookout import Watch
from core.worker.services import WorkerContext

M = TypeVar("M", bound=models.Model)

logger = logging.getLogger(__name__)


class Poller(ABC, Generic[M]):
    """The loop of a service whose queue is a table. A subclass finds, claims and runs items, and ends orphans."""

    orphan_check_seconds = 1.0
    # If so, nothing is claimed without a fresh heartbeat, and the worker is not known as gone while a thread lives.
    touches_phones = True

    def __init__(self, worker_context: WorkerContext, poll_seconds: float) -> None:
        self.worker_context, self.worker = worker_context, worker_context.worker
        self.poll_seconds = poll_seconds
        self._threads: dict[threading.Thread, M] = {}
        self._orphans_checked = float("-inf")
        self._watch = Watch(self.pending_work, poll_seconds)

    @abstractmethod
    def pending_work(self, until: datetime) -> list[models.QuerySet[Any]]:
        """Return the rows that a poll may have to claim or end. With none, and no thread, the poller sleeps."""

    @abstractmethod
    def claim(self) -> Iterable[M]:
        """Mark queued items as this worker's in the database, and return them."""

    @abstractmethod
    def execute(self, item: M) -> None:
        """Do the work and record its outcome, on the item's thread. If this raises, the item becomes an orphan."""

    def end_orphans(self) -> None:
        """End the items of lost workers, and those of this worker that are not `active`."""

    @property
    def active(self) -> dict[int, M]:
        """Return, by id, the items that had a live thread when this poll began or have been given one since."""
        return {item.pk: item for item in self._threads.values()}

    @property
    def is_busy(self) -> bool:
        """Tell whether to poll again after `sleep`, whatever the database holds."""
        return bool(self._threads)

    def run(self) -> None:
        while not self.worker_context.ending.is_set():
            try:
                self.poll()
            except Exception:  # A new poller would not know this one's threads, and would take their items for orphans.
                logger.exception("%s could not poll for work", type(self).__name__)
                connection.close()
                self.worker_context.ending.wait(1)
            if self.is_busy:
                self.sleep()
            else:
                self.worker_context.lookout.wait(self._watch)
        if self.touches_phones:
            for thread in self._threads:
                thread.join()

    def poll(self) -> None:
        self._threads = {thread: item for thread, item in self._threads.items() if thread.is_alive()}
        if time.monotonic() - self._orphans_checked > self.orphan_check_seconds:
            self._orphans_checked = time.monotonic()
            self.end_orphans()
        if self.worker_context.heartbeat_is_fresh or not self.touches_phones:
            for item in self.claim():
                name = f"{type(item).__name__}-{item.pk}".lower()
                thread = threading.Thread(target=self._run_thread, args=[item], name=name, daemon=True)
                thread.start()
                self._threads[thread] = item

    def sleep(self) -> None:
        self.worker_context.ending.wait(self.poll_seconds)

    def _run_thread(self, item: M) -> None:
        try:
            self.execute(item)
        except Exception:
            logger.exception("Could not record the outcome of %s", threading.current_thread().name)
        finally:
            connection.close()
