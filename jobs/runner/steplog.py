"""Write the step log through a bounded queue and one thread, so that a slow database never slows a phone."""

import logging
import threading
import time
from collections import deque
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
    """A queue of rows that is written a few times a second. A row wakes no thread, which would cost more than it."""

    def __init__(self) -> None:
        self._queue: deque[tuple[RunLog, Row]] = deque()
        self._has_rows = threading.Event()
        self._writing = threading.Lock()

    @contextmanager
    def running(self) -> Iterator["Writer"]:
        ending = threading.Event()
        thread = threading.Thread(target=self._work, args=[ending], name="step-log", daemon=True)
        thread.start()
        try:
            yield self
        finally:
            ending.set()
            self._has_rows.set()
            thread.join()
            self.flush()

    def offer(self, log: "RunLog", row: Row) -> bool:
        if len(self._queue) >= QUEUE_SIZE:
            return False
        self._queue.append((log, row))
        if not self._has_rows.is_set():
            self._has_rows.set()
        return True

    def flush(self) -> None:
        """Write every row that has been offered so far, or count it as dropped."""
        with self._writing:
            rows = [self._queue.popleft() for _ in range(len(self._queue))]
            for start in range(0, len(rows), BATCH_SIZE):
                self._write(rows[start : start + BATCH_SIZE])

    def _work(self, ending: threading.Event) -> None:
        while not ending.is_set() and self._has_rows.wait() and not ending.wait(GATHER_SECONDS):
            self._has_rows.clear()
            self.flush()

    @staticmethod
    def _write(batch: list[tuple["RunLog", Row]]) -> None:
        try:
            executor.call(save, [row for _log, row in batch])
        except Exception:  # No run could finish otherwise.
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
        """Log a step. Returns the row, for `last_rows` if it turns out to be the failure that ends the run."""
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

    def last_rows(self, failure_row: Row | None) -> list[Row]:
        """Return the rows that are left after the writer's `flush`, to be saved with the run's outcome."""
        rows, last_row = [], self._last_row
        if failure_row and failure_row.position >= MAX_ROWS_PER_RUN:
            last_row = failure_row
        elif failure_row and failure_row.position in self.lost:
            rows.append(failure_row)
        rows += [last_row] if last_row else []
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
