"""Claim this host's device tasks, and run each in a thread."""

import logging
import time
from collections import Counter
from collections.abc import Callable
from contextvars import ContextVar
from datetime import datetime
from typing import Any

from django.db import transaction
from django.db.models import F, Q, QuerySet

from core import clock
from core.access.actors import Actor, acting_as
from core.db import executor
from core.models import Route, Worker
from core.phrases import Phrase, UserError, phrase
from core.secrets.vault import scrub
from core.worker import timeouts
from core.worker.poller import Poller
from core.worker.services import WorkerContext
from devices import connections, driver, reservations
from devices.models import DeviceTask, Lease
from devices.models.device_task import Status
from devices.tasks.device_tasks import Access, Answer, Operation, operations

IDLE_POLL_SECONDS = 0.2
# Tasks come in runs, as when somebody works a phone from the panel.
BRISK_POLL_SECONDS = 0.02
BRISK_FOR_SECONDS = 15
# Touching is limited by the leases.
MOST_AT_ONCE = {Access.LOOK: 32, Access.HOST: 8}

logger = logging.getLogger(__name__)
# On a task's own thread.
current_worker_context: ContextVar[WorkerContext] = ContextVar("worker_context")


class DeviceTaskPoller(Poller[DeviceTask]):
    orphan_check_seconds = 2
    _last_claimed = float("-inf")

    def pending_work(self, until: datetime) -> list[QuerySet[Any]]:
        return [DeviceTask.objects.unfinished(), Lease.objects.filter(worker__lost_at__isnull=False)]

    def claim(self) -> list[DeviceTask]:
        running = Counter(operations[task.operation].access for task in self.active.values())
        if tasks := executor.call(_claim_tasks, self.worker, running):
            self._last_claimed = time.monotonic()
        return tasks

    def execute(self, task: DeviceTask) -> None:
        _execute(task, self.worker_context)

    def end_orphans(self) -> None:
        executor.call(_end_orphans, self.worker, set(self.active))

    @property
    def is_busy(self) -> bool:
        return super().is_busy or self._is_brisk

    @property
    def _is_brisk(self) -> bool:
        return time.monotonic() - self._last_claimed < BRISK_FOR_SECONDS

    def sleep(self) -> None:
        self.worker_context.ending.wait(BRISK_POLL_SECONDS if self._is_brisk else self.poll_seconds)


def serve(worker_context: WorkerContext) -> None:
    DeviceTaskPoller(worker_context, IDLE_POLL_SECONDS).run()


def _end_orphans(worker: Worker, active: set[int]) -> None:
    Lease.objects.free_those_of_lost_workers()
    unfinished = DeviceTask.objects.unfinished()
    if unfinished.exists():
        unfinished.end_abandoned()
        for task in unfinished.running().filter(worker=worker).exclude(pk__in=active):
            _finish(task, Status.FAILED, Answer(phrase("Its outcome could not be recorded.")))


def _claim_tasks(worker: Worker, running: Counter[Access]) -> list[DeviceTask]:
    waiting = DeviceTask.objects.queued()
    if not waiting.exists():
        return []
    now, running = clock.now(), running.copy()
    here = Q(device__host__in=["", worker.host]) | Q(device=None, host=worker.host)
    waits_for_phone = [name for name, operation in operations.items() if operation.waits_for_phone]
    held = Q(device__lease__isnull=False) | Q(device__reserved_until__gt=now) & ~Q(device__reserved_by=F("asked_by"))
    ready = waiting.filter(here, start_by__gt=now, operation__in=list(operations)).exclude(
        Q(operation__in=waits_for_phone) & held
    )
    taken, offered = [], set()
    for task in ready.select_related("device").order_by("pk"):
        access = operations[task.operation].access
        if access is Access.TOUCH:
            # A phone that came free just now must not take a later task before the one that found it busy.
            if task.device_id in offered:
                continue
            offered.add(task.device_id)
        if running[access] < MOST_AT_ONCE.get(access, float("inf")) and _claim(task, worker):
            running[access] += 1
            taken.append(task)
    return taken


def _claim(task: DeviceTask, worker: Worker) -> bool:
    operation, row = operations[task.operation], DeviceTask.objects.queued().filter(pk=task.pk)
    device = task.device if operation.access is Access.TOUCH else None
    if device:
        lease = Lease.objects.filter(device=device).first()
        # Tasks on one phone follow each other, in the order in which they were asked.
        if lease and (operation.waits_for_phone or lease.borrower or lease.holder.startswith("task:")):
            return False
        try:
            reservations.require_access(device, task.asked_by)
            if lease and not lease.is_lent:
                raise UserError(phrase("%(phone)s is busy: %(purpose)s.", phone=device, purpose=lease.purpose))
        except UserError as problem:
            row.end(Status.FAILED, problem.phrase)
            return False
    with transaction.atomic():
        purpose = phrase("In use by %(person)s", person=task.asked_by)
        if device and not Lease.objects.take(device.pk, holder=task.lease_holder, worker=worker, purpose=purpose):
            return False
        if row.claim(worker=worker):
            return True
        transaction.set_rollback(True)
    return False


def _execute(task: DeviceTask, worker_context: WorkerContext) -> None:
    operation, status = operations[task.operation], Status.FAILED
    deadline = timeouts.now() + operation.seconds
    current_worker_context.set(worker_context)

    def checkpoint() -> None:
        worker_context.wait_for_heartbeat()
        worker_context.raise_if_ending()
        if timeouts.now() > deadline:
            raise UserError(phrase("It took more than %(limit)s seconds.", limit=round(operation.seconds)))

    try:
        with acting_as(Actor(task.asked_by, Route(task.route))):
            answer, status = _perform(operation, task, checkpoint) or Answer(), Status.DONE
    except UserError as problem:
        kind = next(
            each.__name__ for each in type(problem).__mro__ if each is UserError or hasattr(driver, each.__name__)
        )
        answer = Answer(problem.phrase, kind)
    except Exception as error:
        logger.exception("The task %s crashed", task)
        answer = Answer(phrase("An internal error, which the text log has in full: %(error)s", error=repr(error)))
    executor.call(_finish, task, status, Answer(_scrubbed(answer.message), answer.data, answer.content))


def _perform(operation: Operation, task: DeviceTask, checkpoint: Callable[[], None]) -> Answer | None:
    if (device := task.device) is None:
        return operation.perform(**task.arguments)
    if operation.access is Access.LOOK:
        return operation.perform(connections.open_read_only(device, checkpoint), device, **task.arguments)
    with connections.use(device, checkpoint) as phone:
        return operation.perform(phone, device, **task.arguments)


def _scrubbed(message: Phrase) -> Phrase:
    values = {name: _scrubbed(v) if isinstance(v, Phrase) else scrub(v) for name, v in message.values.items()}
    return Phrase(message.template, dict(values))


@transaction.atomic
def _finish(task: DeviceTask, status: Status, answer: Answer) -> None:
    DeviceTask.objects.filter(pk=task.pk).end(
        status, answer.message, result=answer.data, content=answer.content or None
    )
    if task.device_id:
        Lease.objects.release(task.device_id, holder=task.lease_holder)
