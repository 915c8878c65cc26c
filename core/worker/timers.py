"""Run each app's scheduler tick, and fire the timers that rows keep in date-time columns.

Every host runs them. A timer fires with its row locked, so it fires once.
"""

import logging
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Generic, TypeVar

from django.db import models, transaction

from core import clock
from core.worker import services
from core.worker.lookout import PendingWork, Watch
from core.worker.services import WorkerContext

M = TypeVar("M", bound=models.Model)

_LONG_AGO = datetime(1900, 1, 1, tzinfo=UTC)

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Timers(Generic[M]):
    """A model's timer columns, each with its handler, in the order in which they fire.

    A handler gets the locked row and the time, and sets its column to when it is next due, or to None.
    """

    rows: models.QuerySet[M]
    lock: Callable[[int], M]
    handlers: dict[str, Callable[[M, datetime], None]]

    def due_by(self, moment: datetime) -> models.QuerySet[M]:
        due = models.Q()
        for column in self.handlers:
            # With no lower bound, SQLite expects so many rows that it passes over the columns' indexes.
            due |= models.Q(**{f"{column}__range": (_LONG_AGO, moment)})
        return self.rows.filter(due)

    def fire_due(self) -> None:
        for_each(self.due_by(clock.now()), self.fire)

    @transaction.atomic
    def fire(self, unlocked: M) -> None:
        # Read again under the lock: another host may just have fired it.
        row, now = self.lock(unlocked.pk), clock.now()
        for column, handler in self.handlers.items():
            if (due_at := getattr(row, column)) and due_at <= now:
                handler(row, now)
        row.save(update_fields=list(self.handlers))


def for_each(rows: Iterable[M], handle: Callable[[M], None]) -> None:
    """Call `handle` for each row, and log a failure: one row's trouble must not stop the schedules of the rest."""
    for row in rows:
        try:
            handle(row)
        except Exception:
            logger.exception("The scheduler failed on %s %s", type(row).__name__, row.pk)


def register(tick: Callable[[], object], *, every_seconds: float, pending_work: PendingWork | None = None) -> None:
    """Add, from an app's `worker.py`, a function to call again and again. It has a thread, so it delays no other.

    With `pending_work` it is called that often only while there is some.
    """

    def serve(worker_context: WorkerContext) -> None:
        watch = Watch(pending_work, every_seconds) if pending_work else None
        while not (worker_context.lookout.wait(watch) if watch else worker_context.ending.wait(every_seconds)):
            tick()

    services.register(serve)
