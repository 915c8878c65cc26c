"""Cache boards in this process, because a page can't wait for fifty boards, or for one of 50,000 lines.

A page that someone is waiting for builds only a few small boards. Its own updates, which nobody waits for, do the rest.
"""

import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import islice
from typing import Self

from django.db.models import Exists, OuterRef, Subquery

from core import clock
from core.models import AuditEntry
from core.phrases import Phrase
from jobs.models import Job, Run
from jobs.progress.board import Board
from jobs.progress.rows import OUTSTANDING, ProgressStatus

BOARDS_PER_VIEW = 3
SECONDS_PER_UPDATE = 1
# In cells.
LARGE = 2000
NAMES_KEPT = 10
TRUSTED_FOR_SECONDS = 60


@dataclass(frozen=True)
class _Version:
    """The cache key of a board. It changes by its runs, or by what people do, which is all in the audit log."""

    subject: tuple[object, ...]
    last_change: int | None
    last_run: int | None
    busy: bool


@dataclass(frozen=True)
class Figures:
    """What the job list and the overview show of a board."""

    counts: dict[str, int]
    expected_count: int
    complete: bool
    is_day_off: bool
    unconfirmed: int
    warnings: list[Phrase]
    # The accounts that have a row of each status.
    accounts: dict[ProgressStatus, set[str]]
    # The first few of those that are not done.
    names_left: list[str]

    @classmethod
    def of(cls, board: Board) -> Self:
        accounts: dict[ProgressStatus, set[str]] = {status: set() for status in ProgressStatus}
        for row in board.rows:
            accounts[row.status].add(row.account)
        left = list(islice((row.label for row in board.rows if row.status in OUTSTANDING), NAMES_KEPT))
        counted = (board.counts, board.expected_count, board.complete, board.is_day_off, len(board.unconfirmed))
        return cls(*counted, board.warnings, accounts, left)

    @property
    def unnamed(self) -> int:
        return self.expected_count - self.counts[ProgressStatus.DONE] - len(self.names_left)


@dataclass(frozen=True)
class _Entry:
    version: _Version
    at: float
    # When a cooldown or a chore's own period ends, and so makes somebody due with no other change.
    expires_at: datetime | None
    large: bool
    figures: Figures

    def is_recent(self, version: _Version) -> bool:
        has_expired = self.expires_at and self.expires_at <= clock.now()
        return version == self.version and time.monotonic() - self.at < TRUSTED_FOR_SECONDS and not has_expired

    def holds(self, version: _Version) -> bool:
        return self.is_recent(version) and not version.busy


@dataclass(frozen=True)
class CachedBoard:
    job: Job
    busy: bool
    # None until its board has been built in this period.
    figures: Figures | None
    # Something has happened since, so the page should ask again at once.
    behind: bool


_entries: dict[int, _Entry] = {}
# Only the latest, for its pages and searches: each takes tens of megabytes.
_large_board: tuple[_Entry, Board] | None = None


def summaries(jobs: Iterable[Job], *, is_refresh: bool) -> list[CachedBoard]:
    versions = _versions(jobs)
    known = {job: _known(job, version) for job, version in versions.items()}
    due = [job for job, entry in known.items() if not (entry and entry.holds(versions[job]))]
    due.sort(key=lambda job: entry.at if (entry := known[job]) else 0)
    if not is_refresh:
        due = [job for job in due if not (job.pk in _entries and _entries[job.pk].large)][:BOARDS_PER_VIEW]
    began = time.monotonic()
    for job in due:
        known[job] = _build(job, versions[job])[0]
        if time.monotonic() - began > SECONDS_PER_UPDATE if is_refresh else _entries[job.pk].large:
            break
    return [
        CachedBoard(job, version.busy, entry.figures, behind=entry.version != version)
        if (entry := known[job])
        else CachedBoard(job, version.busy, None, behind=True)
        for job, version in versions.items()
    ]


def count_accounts(boards: Iterable[CachedBoard]) -> dict[str, int]:
    """Count the accounts of several jobs by status. Each counts once, under the status that most needs a person."""
    figures = [board.figures for board in boards if board.figures]
    counts: dict[str, int] = {}
    counted: set[str] = set()
    for status in ProgressStatus:
        before = len(counted)
        counted.update(*(each.accounts[status] for each in figures))
        counts[status.value] = len(counted) - before
    return counts


def current_board(job: Job, *, is_refresh: bool) -> Board:
    """Return the current board.

    A large one may be some seconds old while its job runs, but shows what any person did.
    """
    return _current_board(job, _versions([job])[job], is_refresh=is_refresh)


def unfinished_boards(jobs: Iterable[Job]) -> Iterator[Board]:
    """Yield up-to-date boards, leaving out the jobs that are known to be complete."""
    for job, version in _versions(jobs).items():
        entry = _entries.get(job.pk)
        if not (entry and entry.holds(version) and entry.figures.complete):
            yield _current_board(job, version, is_refresh=True)


def _current_board(job: Job, version: _Version, *, is_refresh: bool) -> Board:
    if kept := _large_board:
        entry, board = kept
        if entry.holds(version) or (entry.is_recent(version) and not is_refresh):
            return board
    return _build(job, version)[1]


def _known(job: Job, version: _Version) -> _Entry | None:
    entry = _entries.get(job.pk)
    return entry if entry and entry.version.subject == version.subject else None


def _build(job: Job, version: _Version) -> tuple[_Entry, Board]:
    global _large_board
    board = Board(job)
    large = sum(len(chore.statuses) for chore in board.chores) > LARGE
    changes_at = min(filter(None, (chore.changes_at for chore in board.chores)), default=None)
    entry = _Entry(version, time.monotonic(), changes_at, large, Figures.of(board))
    _entries[job.pk] = entry
    if entry.large:
        _large_board = entry, board
    return entry, board


def _versions(jobs: Iterable[Job]) -> dict[Job, _Version]:
    by_id = {job.pk: job for job in jobs}
    runs = Run.objects.filter(job=OuterRef("pk"))
    activity = Job.objects.filter(pk__in=by_id).values_list(
        "pk",
        Subquery(AuditEntry.objects.order_by("-pk").values("pk")[:1]),
        Subquery(runs.order_by("-queued_at", "-pk").values("pk")[:1]),
        Exists(runs.unfinished()),
    )
    found = {pk: rest for pk, *rest in activity}
    return {job: _Version((pk, job.published.created_at, job.period().label), *found[pk]) for pk, job in by_id.items()}
