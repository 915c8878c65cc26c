"""Claim queued runs, and execute each in a thread. The `Run` table is the only queue."""

import threading
from functools import cache, partial

from django.db import transaction
from django.db.models import F

from backup import maintenance
from backup.models import Pause
from core import clock
from core.db import executor
from core.models import Worker
from core.phrases import UserError, phrase
from core.worker.poller import Poller
from core.worker.services import WorkerContext
from devices.models import Device, Lease
from jobs.models import Job, Run
from jobs.models.run import Status
from jobs.progress.board import Board
from jobs.runner import execution, finishing
from jobs.runner.steplog import Writer
from jobs.scheduling import pacing, parameters

POLL_SECONDS = 0.08
TAKEN_AT_ONCE = 50


class Dispatcher(Poller[Run]):
    def __init__(self, worker_context: WorkerContext, writer: Writer) -> None:
        super().__init__(worker_context, POLL_SECONDS)
        self._writer = writer
        self._stop_events: dict[int, threading.Event] = {}
        self._paused = threading.Event()

    def claim(self) -> list[Run]:
        runs = executor.call(claim_runs, self.worker)
        if runs:
            self._paused.clear()
        self._stop_events |= {run.pk: threading.Event() for run in runs}
        return runs

    def execute(self, run: Run) -> None:
        try:
            execution.execute(run, self.worker_context, self._stop_events[run.pk], self._writer, self._paused)
        finally:
            del self._stop_events[run.pk]

    def end_orphans(self) -> None:
        executor.call(finishing.interrupt_orphans, self.worker, set(self.active))

    def poll(self) -> None:
        if self._stop_events:
            asked_to_stop, is_paused = executor.call(_read_orders)
            (self._paused.set if is_paused else self._paused.clear)()
            for pk in asked_to_stop:
                if event := self._stop_events.get(pk):
                    event.set()
        super().poll()


def serve(worker_context: WorkerContext) -> None:
    with Writer().running() as writer:
        Dispatcher(worker_context, writer).run()


def _read_orders() -> tuple[list[int], bool]:
    """Return the runs that were told to stop, and whether all jobs are paused."""
    asked_to_stop = Run.objects.filter(status=Status.RUNNING, stop_requested=True)
    return list(asked_to_stop.values_list("pk", flat=True)), Pause.objects.exists()


def claim_runs(worker: Worker) -> list[Run]:
    """Claim the next queued run for each free phone, of those that their jobs' pacing lets start."""
    if not Run.objects.filter(status=Status.QUEUED).exists():
        return []
    now = clock.now()
    ready = Run.objects.filter(status=Status.QUEUED, not_before__lte=now).exclude(expires_at__lte=now)
    if not ready.exists() or maintenance.is_active():
        return []
    ready = ready.filter(device__in=Device.objects.free_for(worker))
    job_ids = set(ready.order_by().values_list("job", flat=True).distinct())
    jobs = Job.objects.select_related("revision").in_bulk(job_ids)
    # Job by job, so that however many runs one job holds back, they hide no other job's.
    runs = [
        run
        for job in jobs.values()
        if (room := pacing.capacity(job, now).runs)
        for run in ready.filter(job=job)
        .select_related("device")
        .order_by(F("put_first_at").desc(nulls_last=True), "not_before", "pk")[: min(room, TAKEN_AT_ONCE)]
    ]
    runs.sort(key=lambda run: (pacing.queue_position(jobs[run.job_id], run.not_before), run.pk))
    runs.sort(key=lambda run: -run.put_first_at.timestamp() if run.put_first_at else 0)
    runs = runs[:TAKEN_AT_ONCE]
    if not runs:
        return []
    with transaction.atomic():
        # Other hosts count the same runs. Jobs come before leases, as when a run finishes.
        counted = sorted({run.job_id for run in runs if pacing.is_counted(jobs[run.job_id])})
        jobs |= {job_id: Job.objects.lock(job_id) for job_id in counted}
        boards = cache(lambda job_id: Board(jobs[job_id] if job_id in counted else Job.objects.get(pk=job_id)))
        rooms = {job_id: pacing.capacity(jobs[job_id], clock.now()).runs for job_id in counted}
        taken: dict[int, Run] = {}
        for run in runs:
            room = rooms.get(run.job_id, TAKEN_AT_ONCE)
            if room and run.device_id not in taken and _claim(run, boards(run.job_id), worker):
                taken[run.device_id], rooms[run.job_id] = run, room - 1
        return list(taken.values())


def _claim(run: Run, board: Board, worker: Worker) -> bool:
    end = partial(run.transition, Status.QUEUED)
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
    if run.parameters and run.revision_id != job.revision_id:
        try:
            parameters.check_against_edit(run, job.spec)
        except UserError as problem:
            end(Status.STOPPED, reason=phrase("Its parameters don't suit the edited job. %(why)s", why=problem.phrase))
            return False
    if not Lease.objects.take(run.device_id, holder=run.lease_holder, worker=worker, purpose=run.lease_purpose):
        return False
    run.revision, run.status, run.started_at = job.published, Status.RUNNING, clock.now()
    if run.transition(
        Status.QUEUED, Status.RUNNING, revision=run.revision_id, started_at=run.started_at, worker=worker.pk
    ):
        pacing.record_start(job, run.started_at)
        return True
    Lease.objects.release(run.device_id, holder=run.lease_holder)
    return False
