"""A host's service that takes queued runs and gives each a thread. The `Run` table is its only queue."""

import logging
import threading
import time
from dataclasses import dataclass
from functools import cache, partial

from django.db import transaction

from backup import maintenance
from core import clock
from core.db import executor
from core.models import Worker
from core.phrases import phrase
from core.worker.services import WorkerContext
from devices.models import Device, Lease
from jobs.models import Job, Run
from jobs.models.run import RunQuerySet, Status
from jobs.progress.board import Board
from jobs.runner import finishing
from jobs.runner.execution import execute
from jobs.runner.steplog import Writer
from jobs.scheduling import pacing

POLL_SECONDS = 0.08
ORPHAN_CHECK_SECONDS = 1.0
TAKEN_AT_ONCE = 50

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class _AtWork:
    thread: threading.Thread
    stop: threading.Event


class Dispatcher:
    def __init__(self, worker_context: WorkerContext, writer: Writer) -> None:
        self._shift, self._writer = worker_context, writer
        self._at_work: dict[int, _AtWork] = {}
        self._orphans_checked = -ORPHAN_CHECK_SECONDS

    def tick(self) -> None:
        self._at_work = {pk: work for pk, work in self._at_work.items() if work.thread.is_alive()}
        if time.monotonic() - self._orphans_checked > ORPHAN_CHECK_SECONDS:
            self._orphans_checked = time.monotonic()
            executor.call(finishing.interrupt_orphans, self._shift.worker, set(self._at_work))
        if self._at_work:
            for pk in self._at_work.keys() & executor.call(lambda: {run.pk for run in _asked_to_stop()}):
                self._at_work[pk].stop.set()
        if self._shift.heartbeat_is_fresh:
            for run in executor.call(take_runs, self._shift.worker):
                stop = threading.Event()
                arguments = (run, self._shift, stop, self._writer)
                thread = threading.Thread(target=execute, args=arguments, name=f"run-{run.pk}", daemon=True)
                thread.start()
                self._at_work[run.pk] = _AtWork(thread, stop)

    def wait_for_runs(self) -> None:
        for work in self._at_work.values():
            work.thread.join()


def serve(worker_context: WorkerContext) -> None:
    with Writer().running() as writer:
        dispatcher = Dispatcher(worker_context, writer)
        while not worker_context.ending.wait(POLL_SECONDS):
            try:
                dispatcher.tick()
            except Exception:  # A new dispatcher would interrupt the runs of this one, not knowing their threads.
                logger.exception("Could not dispatch runs")
                worker_context.ending.wait(1)
        dispatcher.wait_for_runs()


def take_runs(worker: Worker) -> list[Run]:
    """Give each free phone the queued run whose turn it is, of those that their jobs' pacing lets start."""
    if not Run.objects.filter(status=Status.QUEUED).exists():
        return []
    now = clock.now()
    ready = Run.objects.filter(status=Status.QUEUED, not_before__lte=now).exclude(expires_at__lte=now)
    if not ready.exists() or maintenance.jobs_are_held():
        return []
    ready = ready.filter(device__in=Device.objects.free_for(worker))
    job_ids = set(ready.order_by().values_list("job", flat=True).distinct())
    jobs = Job.objects.select_related("revision").in_bulk(job_ids)
    # Job by job, so that however many runs one job holds back, they hide no other job's.
    runs = [
        run
        for job in jobs.values()
        if (room := pacing.room(job, now).runs)
        for run in ready.filter(job=job)
        .select_related("device")
        .order_by("not_before", "pk")[: min(room, TAKEN_AT_ONCE)]
    ]
    runs.sort(key=lambda run: (pacing.turn(jobs[run.job_id], run.not_before), run.pk))
    runs = runs[:TAKEN_AT_ONCE]
    if not runs:
        return []
    with transaction.atomic():
        # Other hosts count the same runs. Jobs come before leases, as when a run finishes.
        counted = sorted({run.job_id for run in runs if pacing.is_counted(jobs[run.job_id])})
        jobs |= {job_id: Job.objects.lock(job_id) for job_id in counted}
        boards = cache(lambda job_id: Board(jobs[job_id] if job_id in counted else Job.objects.get(pk=job_id)))
        rooms = {job_id: pacing.room(jobs[job_id], clock.now()).runs for job_id in counted}
        taken: dict[int, Run] = {}
        for run in runs:
            room = rooms.get(run.job_id, TAKEN_AT_ONCE)
            if room and run.device_id not in taken and _take(run, boards(run.job_id), worker):
                taken[run.device_id], rooms[run.job_id] = run, room - 1
        return list(taken.values())


def _take(run: Run, board: Board, worker: Worker) -> bool:
    end = partial(run.move, Status.QUEUED)
    if not run.device.enabled:
        end(Status.STOPPED, reason=phrase("The phone was disabled."))
        return False
    if not (board.job.all_devices or board.job.targets().filter(pk=run.device_id).exists()):
        end(Status.STOPPED, reason=phrase("The phone is no longer a target of the job."))
        return False
    if board.roster_is_done:
        end(Status.SUCCESS, reason=phrase("Everything on the roster or list was done, so the phone was left alone."))
        return False
    job = run.job = board.job
    purpose = phrase("Running %(job)s", job=job)
    if not Lease.objects.take(run.device_id, holder=run.lease_holder, worker=worker, purpose=purpose):
        return False
    run.revision, run.status, run.started_at = job.published, Status.RUNNING, clock.now()
    if run.move(Status.QUEUED, Status.RUNNING, revision=run.revision_id, started_at=run.started_at, worker=worker.pk):
        pacing.note_start(job, run.started_at)
        return True
    Lease.objects.release(run.device_id, holder=run.lease_holder)
    return False


def _asked_to_stop() -> RunQuerySet:
    return Run.objects.filter(status=Status.RUNNING, stop_requested=True).only("pk")
