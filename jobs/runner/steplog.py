"""Write the step log through a bounded queue and one thread, so that a slow database never slows a phone."""

import logging
import queue
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from django.utils import timezone

from core.db import bulk, executor
from core.phrases import Phrase, phrase
from core.secrets.vault import scrub
from jobs.models import Run, StepRecord
from jobs.models.steplog import ACCOUNT_TYPE, Result
from jobs.steps.base import Step
from jobs.steps.watchers import WatcherRule

MAX_ROWS_PER_RUN = 2000
QUEUE_SIZE = 20_000
BATCH_SIZE = 500
GATHER_SECONDS = 0.25
LONGEST_VALUE = 500

logger = logging.getLogger(__name__)


class Row(NamedTuple):
    """A `StepRecord` on its way to the database. A model instance would cost as much as the step."""

    run_id: int
    job_id: int
    job_name: str
    device_id: int
    device_name: str
    position: int
    result: Result
    detail: Phrase
    started_at: datetime
    duration_ms: int = 0
    path: str = ""
    label: str = ""
    type: str = ""
    selector: str = ""


class AccountHeading(NamedTuple):
    """What the log calls one account's turn in a visit. The rows that begin during it belong to that account."""

    account: str
    label: str = ""
    type_name: str = ACCOUNT_TYPE

    def subject(self) -> str:
        return self.account


def save(rows: list[Row]) -> None:
    bulk.insert(StepRecord, Row._fields, rows)


class Writer:
    def __init__(self) -> None:
        self._queue: queue.Queue[tuple[RunLog, Row] | threading.Event | None] = queue.Queue(QUEUE_SIZE)

    @contextmanager
    def running(self) -> Iterator["Writer"]:
        thread = threading.Thread(target=self._work, name="step-log", daemon=True)
        thread.start()
        try:
            yield self
        finally:
            self._queue.put(None)
            thread.join()

    def offer(self, log: "RunLog", row: Row) -> bool:
        try:
            self._queue.put_nowait((log, row))
        except queue.Full:
            return False
        return True

    def flush(self) -> None:
        """Wait until every row offered so far has been written or dropped."""
        written = threading.Event()
        self._queue.put(written)
        written.wait(executor.LOCK_RETRY_SECONDS)

    def _work(self) -> None:
        while True:
            items = self._gather()
            self._write([item for item in items if isinstance(item, tuple)])
            for item in items:
                if isinstance(item, threading.Event):
                    item.set()
            if None in items:
                return

    def _gather(self) -> list["tuple[RunLog, Row] | threading.Event | None"]:
        items = [self._queue.get()]
        deadline = time.monotonic() + GATHER_SECONDS
        while len(items) < BATCH_SIZE:
            if not isinstance(items[-1], tuple):  # Somebody is waiting: take what is there, and no more.
                deadline = 0
            try:
                items.append(self._queue.get(timeout=max(0, deadline - time.monotonic())))
            except queue.Empty:
                break
        return items

    @staticmethod
    def _write(batch: list[tuple["RunLog", Row]]) -> None:
        try:
            if batch:
                executor.call(save, [row for _log, row in batch])
        except Exception:  # Every run on this host waits for this thread.
            logger.exception("Dropped %s rows of the step log", len(batch))
            for log, row in batch:
                log.lost.add(row.position)


class RunLog:
    """One run's rows. The last place is held back for the failure that ends the run, if that comes past the cap."""

    def __init__(self, run: Run, writer: Writer) -> None:
        self._writer = writer
        self._names: dict[str, Any] = {
            "run_id": run.pk,
            "job_id": run.job_id,
            "job_name": run.job.name,
            "device_id": run.device_id,
            "device_name": str(run.device),
        }
        self._begun = 0
        self._last_row: Row | None = None
        # The positions of rows that the queue or the database would not take.
        self.lost: set[int] = set()

    @property
    def dropped(self) -> int:
        return len(self.lost)

    def begin(self) -> tuple[int, float]:
        self._begun += 1
        return self._begun, time.monotonic()

    def write(
        self,
        begun: tuple[int, float],
        step: Step | WatcherRule | AccountHeading,
        path: str,
        result: Result,
        detail: Phrase,
        subject: str | None = None,
    ) -> Row | None:
        """Log a step. Returns the row, for `close` if it turns out to be the failure that ends the run."""
        position, started = begun
        if position > MAX_ROWS_PER_RUN and result in {Result.OK, Result.SKIP}:
            return None
        seconds = time.monotonic() - started
        row = Row(
            **self._names,
            position=position,
            path=path,
            label=step.label,
            type=step.type_name,
            selector=_fit(step.subject() if subject is None else subject)[:300],
            result=result,
            detail=fit_to_store(detail),
            duration_ms=round(seconds * 1000),
            started_at=timezone.now() - timedelta(seconds=seconds),
        )
        if position == MAX_ROWS_PER_RUN:
            self._last_row = row
        if position < MAX_ROWS_PER_RUN and not self._writer.offer(self, row):
            self.lost.add(position)
        return row

    def close(self, failure_row: Row | None) -> list[Row]:
        """Wait for the writer. Returns the rows that are left, to be saved with the run's outcome."""
        self._writer.flush()
        rows = []
        if failure_row and failure_row.position >= MAX_ROWS_PER_RUN:
            self._last_row = failure_row
        elif failure_row and failure_row.position in self.lost:
            self.lost.remove(failure_row.position)
            rows.append(failure_row)
        rows += [self._last_row] if self._last_row else []
        if self._begun > MAX_ROWS_PER_RUN:
            detail = phrase("%(count)s more steps ran, and were not logged.", count=self._begun - MAX_ROWS_PER_RUN)
            now = timezone.now()
            rows.append(Row(**self._names, position=self._begun + 1, result=Result.CAP, detail=detail, started_at=now))
        return rows


def fit_to_store(text: Phrase) -> Phrase:
    """Remove secrets from a phrase and bound its size, whatever a screen held."""
    values: dict[str, str | Phrase] = {
        name: fit_to_store(value) if isinstance(value, Phrase) else _fit(value) for name, value in text.values.items()
    }
    return Phrase(text.template, values)


def _fit(value: str) -> str:
    return scrub(value)[:LONGEST_VALUE].encode(errors="replace").decode()
