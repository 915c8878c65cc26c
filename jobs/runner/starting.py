"""Choose the next queued run of each free phone, and start those runs together.

It takes a fixed number of queries, which read one run for each free phone however long the queue is. Only when
pacing holds one of those back are the phones' other runs looked at.
"""

from collections import Counter, defaultdict
from collections.abc import Collection
from datetime import datetime
from typing import NamedTuple

from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet, Subquery

from backup import maintenance
from core import clock
from core.models import Worker
from core.phrases import Phrase, UserError, phrase
from devices.models import Device, Lease
from jobs.models import Job, Run
from jobs.models.run import Status
from jobs.progress.board import Board
from jobs.scheduling import pacing, parameters

TAKEN_AT_ONCE = 50


class Candidate(NamedTuple):
    run_id: int
    job_id: int
    device_id: int


def choose(worker: Worker) -> list[Candidate]:
    """Choose the next run for each free phone, of those that their jobs' pacing lets start. It locks nothing."""
    if not Run.objects.queued().exists():
        return []
    now, free = clock.now(), Device.objects.free_for(worker)
    candidates = _in_order(Run.objects.filter(pk__in=_first_in_line(free, now)))
    if not candidates or maintenance.is_active():
        return []
    rooms = pacing.rooms(Job.objects.filter(pk__in={each.job_id for each in candidates}), now)
    if len(chosen := _within(rooms, candidates)) < min(len(candidates), TAKEN_AT_ONCE):
        chosen = _choose_around_pacing([each.device_id for each in candidates], now)
    return chosen


@transaction.atomic
def start(chosen: list[Candidate], worker: Worker) -> list[Run]:
    """Take the chosen runs and their phones, and return those that this worker won."""
    jobs = Job.objects.select_related("revision").in_bulk({each.job_id for each in chosen})
    # Other hosts count the same runs. Jobs come before leases, as when a run finishes.
    counted = Job.objects.lock_all([pk for pk, job in jobs.items() if pacing.is_counted(job)])
    jobs |= counted
    rooms = pacing.rooms(Job.objects.filter(pk__in=counted), clock.now()) if counted else {}
    allowed = [each.run_id for each in _within(rooms, chosen)]
    by_job = defaultdict(list)
    for run in Run.objects.select_related("device").filter(pk__in=allowed).order_by("pk"):
        by_job[run.job_id].append(run)
    wanted = [run for job_id, runs in by_job.items() for run in _end_needless(jobs[job_id], runs)]
    return _take(wanted, worker) if wanted else []


def _choose_around_pacing(device_ids: list[int], now: datetime) -> list[Candidate]:
    """Choose among each phone's first run of a job with no limit, and its runs of the limited jobs that have room."""
    rooms = pacing.rooms(Job.objects.filter(Exists(Run.objects.unfinished().filter(job=OuterRef("pk")))), now)
    unlimited = _first_in_line(Device.objects.filter(pk__in=device_ids), now, without_jobs=rooms)
    with_room = [job_id for job_id, room in rooms.items() if room]
    limited = Run.objects.unfinished().filter(job__in=with_room, device__in=device_ids, started_at=None).ready(now)
    return _within(rooms, _in_order(Run.objects.filter(pk__in=unlimited), limited))


def _first_in_line(phones: QuerySet[Device], now: datetime, without_jobs: Collection[int] = ()) -> list[int]:
    """Return the id of each phone's first run that is ready."""
    ready = Run.objects.queued().filter(device=OuterRef("pk")).ready(now)
    ready = ready.exclude(job__in=without_jobs) if without_jobs else ready
    first = Subquery(ready.order_by("queue_position", "pk").values("pk")[:1])
    return [pk for pk in phones.order_by().values_list(first, flat=True) if pk]


def _in_order(*runs: QuerySet[Run]) -> list[Candidate]:
    """List the runs in the order of the queue."""
    first, *others = (each.values_list("pk", "job", "device", "queue_position") for each in runs)
    rows = (first.union(*others, all=True) if others else first).order_by("queue_position", "pk")
    return [Candidate(*row[:3]) for row in rows]


def _within(rooms: dict[int, int], candidates: list[Candidate]) -> list[Candidate]:
    """Keep each phone's first candidate whose job still has room. A job that is not in `rooms` has no limit."""
    kept: dict[int, Candidate] = {}
    started: Counter[int] = Counter()
    for each in candidates:
        if each.device_id not in kept and started[each.job_id] < rooms.get(each.job_id, TAKEN_AT_ONCE):
            kept[each.device_id] = each
            started[each.job_id] += 1
    return list(kept.values())[:TAKEN_AT_ONCE]


def _end_needless(job: Job, runs: list[Run]) -> list[Run]:
    """End those of a job's queued runs that must not start after all, and return the others."""
    phones = {run.device_id for run in runs}
    targets = phones if job.all_devices else set(job.targets().filter(pk__in=phones).values_list("pk", flat=True))
    board, wanted = Board(job), []
    ending: dict[tuple[Status, str], list[Run]] = defaultdict(list)
    for run in runs:
        run.job = job
        if end := _why_not_start(run, board, targets):
            status, run.reason = end
            ending[status, str(run.reason)].append(run)
        else:
            wanted.append(run)
    for (status, _text), alike in ending.items():
        Run.objects.transition(alike, Status.QUEUED, status, reason=alike[0].reason)
    return wanted


def _why_not_start(run: Run, board: Board, targets: set[int]) -> tuple[Status, Phrase] | None:
    if not run.device.enabled:
        return Status.STOPPED, phrase("The phone was disabled.")
    if run.device_id not in targets:
        return Status.STOPPED, phrase("The phone is no longer a target of the job.")
    if board.roster_is_done:
        return Status.SUCCESS, phrase("Everything on the roster or list was done, so the phone was left alone.")
    if run.parameters and run.revision_id != run.job.revision_id:
        try:
            parameters.check_against_edit(run, run.job.spec)
        except UserError as problem:
            return Status.STOPPED, phrase("Its parameters don't suit the edited job. %(why)s", why=problem.phrase)
    return None


def _take(runs: list[Run], worker: Worker) -> list[Run]:
    """Take each run's lease, which the primary key decides, and then the run, which a conditional UPDATE decides."""
    leased = Lease.objects.take_all({run.device_id: (run.lease_holder, run.lease_purpose) for run in runs}, worker)
    runs, now = [run for run in runs if run.device_id in leased], clock.now()
    for job in {run.job for run in runs if run.revision_id != run.job.revision_id}:
        Run.objects.among([run for run in runs if run.job == job], Status.QUEUED).update(revision=job.revision_id)
    started = Run.objects.transition(runs, Status.QUEUED, Status.RUNNING, started_at=now, worker=worker.pk)
    Lease.objects.release_all({run.device_id: run.lease_holder for run in set(runs) - set(started)})
    for run in started:
        run.revision, run.status, run.started_at = run.job.published, Status.RUNNING, now
        pacing.record_start(run.job, now)
    return started
