"""Claim queued runs, and execute each in a thread. The `Run` table is the only queue."""

import gc
import threading
import time
from collections.abc import Callable
from datetime import datetime
from typing import Any

from django.db.models import QuerySet

from core.db import executor, plain_sql
from core.db.batching import batching
from core.worker.poller import Poller
from core.worker.services import WorkerContext, workers_just_gone
from jobs.models import Run
from jobs.runner import execution, finishing, starting
from jobs.runner.steplog import Writer

POLL_SECONDS = 0.08
# After a look at the queue that found nothing to start, the next waits this many times as long as it took.
REST_FACTOR, LONGEST_REST_SECONDS = 20, 1.0
# The more phones are at work, the longer runs that have ended wait for others to share their queries with.
GAP_SECONDS_PER_RUN, LONGEST_GAP_SECONDS = 0.001, 0.2
# New objects between two garbage collections. Runs make few cycles, and Python's 700 would take 5% of their CPU.
GC_THRESHOLD = 20_000


class Dispatcher(Poller[Run]):
    _record: Callable[[execution.EndedRun], None]

    def __init__(self, worker_context: WorkerContext, writer: Writer) -> None:
        super().__init__(worker_context, POLL_SECONDS)
        self._writer = writer
        self._stop_events: dict[int, threading.Event] = {}
        self._paused = threading.Event()
        # Set when phones may be free for which a run waits.
        self._phones_freed = threading.Event()
        self._rest_until = 0.0

    def run(self) -> None:
        with batching(self._record_all, gap_seconds=self._gap_seconds, name="finishing") as self._record:
            super().run()

    def pending_work(self, until: datetime) -> list[QuerySet[Any]]:
        return [Run.objects.unfinished(), workers_just_gone()]

    def claim(self) -> list[Run]:
        runs = executor.call(self._claim_or_rest) if time.monotonic() >= self._rest_until else []
        if runs:
            self._paused.clear()
        if len(runs) == starting.TAKEN_AT_ONCE:
            self._phones_freed.set()
        self._stop_events |= {run.pk: threading.Event() for run in runs}
        return runs

    def execute(self, run: Run) -> None:
        try:
            stop = self._stop_events[run.pk]
            self._record(execution.execute(run, self.worker_context, stop, self._writer, self._paused))
        finally:
            del self._stop_events[run.pk]

    def end_orphans(self) -> None:
        executor.call(finishing.interrupt_orphans, self.worker, set(self.active))

    def poll(self) -> None:
        if self._stop_events:
            asked_to_stop, is_paused = executor.call(read_orders)
            (self._paused.set if is_paused else self._paused.clear)()
            for pk in asked_to_stop:
                if event := self._stop_events.get(pk):
                    event.set()
        super().poll()

    def sleep(self) -> None:
        if self._phones_freed.wait(self.poll_seconds):
            self._phones_freed.clear()
            self._rest_until = 0

    def _claim_or_rest(self) -> list[Run]:
        began = time.monotonic()
        if chosen := starting.choose(self.worker):
            return starting.start(chosen, self.worker)
        # Idle phones whose runs are all held back by pacing make this look slow, and it would only find the same.
        self._rest_until = began + min((time.monotonic() - began) * REST_FACTOR, LONGEST_REST_SECONDS)
        return []

    def _gap_seconds(self) -> float:
        return min(len(self._stop_events) * GAP_SECONDS_PER_RUN, LONGEST_GAP_SECONDS)

    def _record_all(self, ended: list[execution.EndedRun]) -> None:
        execution.record_outcomes(ended, self._writer)
        self._phones_freed.set()


def serve(worker_context: WorkerContext) -> None:
    gc.set_threshold(GC_THRESHOLD)
    with Writer().running() as writer:
        Dispatcher(worker_context, writer).run()


def read_orders() -> tuple[list[int], bool]:
    """Return the runs that were told to stop, and whether all jobs are paused."""
    asked_to_stop = plain_sql.rows("SELECT id FROM jobs_run WHERE status = 'running' AND stop_requested")
    return [pk for (pk,) in asked_to_stop], bool(plain_sql.rows("SELECT 1 FROM backup_pause"))
