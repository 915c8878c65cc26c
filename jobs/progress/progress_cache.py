"""Cache boards in this process, because a page can't wait for fifty boards, or for one of 50,000 lines.

A page that someone is waiting for builds only a few small boards. Its own updates, which nobody waits for, do the rest.
"""

import time
from collections.abc import Iterable
from dataclasses import dataclass, field

from django.db.models import Exists, OuterRef, Subquery

from core.models import AuditEntry
from core.phrases import Phrase
from jobs.models import Job, Run
from jobs.progress.board import Board

BOARDS_PER_VIEW = 3
SECONDS_PER_UPDATE = 1
LARGE = 2000
TRUSTED_FOR_SECONDS = 60


@dataclass(frozen=True)
class _Version:
    """The cache key of a board. It changes by its runs, or by what people do, which is all in the audit log."""

    subject: tuple[object, ...]
    last_change: int | None
    last_run: int | None
    busy: bool


@dataclass(frozen=True)
class _Entry:
    version: _Version
    at: float
    counts: dict[str, int]
    complete: bool
    unconfirmed: int
    warnings: list[Phrase]

    @property
    def large(self) -> bool:
        return sum(self.counts.values()) > LARGE

    def holds(self, version: _Version) -> bool:
        return version == self.version and not version.busy and time.monotonic() - self.at < TRUSTED_FOR_SECONDS


@dataclass(frozen=True)
class CachedBoard:
    job: Job
    busy: bool
    # None until its board has been built in this period.
    counts: dict[str, int] | None
    complete: bool
    # Something has happened since, so the page should ask again at once.
    behind: bool
    unconfirmed: int = 0
    warnings: list[Phrase] = field(default_factory=list)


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
        if is_refresh and time.monotonic() - began > SECONDS_PER_UPDATE:
            break
    return [
        CachedBoard(
            job, version.busy, entry.counts, entry.complete, entry.version != version, entry.unconfirmed, entry.warnings
        )
        if (entry := known[job])
        else CachedBoard(job, version.busy, None, False, True)
        for job, version in versions.items()
    ]


def current_board(job: Job, *, is_refresh: bool) -> Board:
    """Return the current board.

    A large one may be some seconds old while its job runs, but shows what any person did.
    """
    version = _versions([job])[job]
    if kept := _large_board:
        entry, board = kept
        recent = entry.version == version and time.monotonic() - entry.at < TRUSTED_FOR_SECONDS
        if entry.holds(version) or (recent and not is_refresh):
            return board
    return _build(job, version)[1]


def _known(job: Job, version: _Version) -> _Entry | None:
    entry = _entries.get(job.pk)
    return entry if entry and entry.version.subject == version.subject else None


def _build(job: Job, version: _Version) -> tuple[_Entry, Board]:
    global _large_board
    board = Board(job)
    entry = _Entry(version, time.monotonic(), board.counts, board.complete, len(board.unconfirmed), board.warnings)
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
