"""Collect the Prometheus metrics of runs and progress."""

from collections.abc import Iterator
from datetime import timedelta
from typing import TYPE_CHECKING

from django.db.models import Count

from core import clock
from core.monitoring.metrics import gauge
from dedup.models import LedgerEntry, State
from jobs.models import Job, Run
from jobs.models.run import UNFINISHED, RunQuerySet, Status
from jobs.progress.board import Board

if TYPE_CHECKING:
    from prometheus_client import Metric


def run_metrics() -> Iterator["Metric"]:
    yield gauge("runs", "Runs that are queued or running.", "status", _by_status(Run.objects.unfinished(), *UNFINISHED))
    today = Run.objects.filter(queued_at__gte=clock.now() - timedelta(days=1))
    ended = _by_status(today, *(status for status in Status if status not in UNFINISHED))
    yield gauge("runs_ended", "How the runs that were queued in the last 24 hours ended.", "status", ended)


def progress_metrics() -> Iterator["Metric"]:
    # Not `job`, which Prometheus keeps for the name of the scrape.
    label = "job_key"
    boards = {job.key: Board(job) for job in Job.objects.in_use().select_related("revision")}
    for status in ("done", "working", "missing"):
        counts = {key: board.counts[status] for key, board in boards.items()}
        yield gauge(f"job_{status}", f"Accounts that are {status} in this period.", label, dict(counts))
    doubts = LedgerEntry.objects.filter(state=State.IN_DOUBT).values_list("job_key").annotate(Count("pk"))
    yield gauge("job_in_doubt", "Open doubts of any period.", label, dict.fromkeys(boards, 0.0) | dict(doubts))
    unconfirmed = {key: float(len(board.unconfirmed)) for key, board in boards.items()}
    yield gauge("job_unconfirmed", "Accounts that are done with no confirmation from the app.", label, unconfirmed)
    complete = {key: float(board.complete) for key, board in boards.items()}
    yield gauge("job_complete", "Whether the job is complete for this period.", label, complete)
    day_off = {key: float(board.is_day_off) for key, board in boards.items()}
    yield gauge("job_day_off", "Whether the job has a day off, on which nobody is missing.", label, day_off)
    paused = {key: float(bool(board.job.paused_because)) for key, board in boards.items()}
    yield gauge("job_paused", "Whether the job has paused itself.", label, paused)


def _by_status(runs: RunQuerySet, *statuses: Status) -> dict[str, float]:
    counts = dict(runs.values_list("status").annotate(Count("pk")))
    return {status.value: counts.get(status, 0) for status in statuses}
