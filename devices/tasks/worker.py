"""A host's service that takes tasks and gives each a thread."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Callable
from contextvars import ContextVar

from django.db import connection, transaction
from django.db.models import F, Q

from core import clock
from core.access.actors import Actor, acting_as
from core.db import executor
from core.models import Route, Worker
from core.phrases import Phrase, UserError, phrase
from core.secrets.vault import scrub
from core.worker import timeouts
from core.worker.services import WorkerContext
from devices import connections, driver, reservations
from devices.models import DeviceTask, Lease
from devices.models.device_task import Status
from devices.tasks.device_tasks import Access, Answer, Operation, operations

IDLE_POLL_SECONDS = 0.2
# Tasks come in runs, as when somebody works a phone from the panel.
BRISK_POLL_SECONDS = 0.02
BRISK_FOR_SECONDS = 15
TIDY_SECONDS = 2
# Touching is limited by the leases.
MOST_AT_ONCE = {Access.LOOK: 32, Access.HOST: 8}

logger = logging.getLogger(__name__)
# On a task's own thread.
current_worker_context: ContextVar[WorkerContext] = ContextVar("worker_context")


class Runner:
    def __init__(self, worker_context: WorkerContext) -> None:
        self._shift = worker_context
        self._at_work: dict[int, tuple[threading.Thread, Access]] = {}
        self._tidied = self._last_taken = float("-inf")

    @property
    def pause(self) -> float:
        return BRISK_POLL_SECONDS if time.monotonic() - self._last_taken < BRISK_FOR_SECONDS else IDLE_POLL_SECONDS

    def tick(self) -> None:
        self._at_work = {pk: work for pk, work in self._at_work.items() if work[0].is_alive()}
        if time.monotonic() - self._tidied > TIDY_SECONDS:
            self._tidied = time.monotonic()
            executor.call(_tidy, self._shift.worker, set(self._at_work))
        if not self._shift.heartbeat_is_fresh:
            return
        running = Counter(access for _, access in self._at_work.values())
        for task in executor.call(_take_tasks, self._shift.worker, running):
            thread = threading.Thread(target=_execute, args=(task, self._shift), name=task.lease_holder, daemon=True)
            thread.start()
            self._at_work[task.pk] = (thread, operations[task.operation].access)
            self._last_taken = time.monotonic()

    def wait_for_tasks(self) -> None:
        for thread, _ in self._at_work.values():
            thread.join()


def serve(worker_context: WorkerContext) -> None:
    runner = Runner(worker_context)
    while not worker_context.ending.wait(runner.pause):
        try:
            runner.tick()
        except Exception:  # A new runner would not know the threads of this one.
            logger.exception("Could not take tasks")
            worker_context.ending.wait(1)
    runner.wait_for_tasks()


def _tidy(worker: Worker, at_work: set[int]) -> None:
    Lease.objects.free_those_of_lost_workers()
    unfinished = DeviceTask.objects.unfinished()
    if unfinished.exists():
        unfinished.end_abandoned()
        for task in unfinished.filter(status=Status.RUNNING, worker=worker).exclude(pk__in=at_work):
            _finish(task, Status.FAILED, Answer(phrase("Its outcome could not be recorded.")))


def _take_tasks(worker: Worker, running: Counter[Access]) -> list[DeviceTask]:
    if not DeviceTask.objects.filter(status=Status.WAITING).exists():
        return []
    waiting = DeviceTask.objects.filter(status=Status.WAITING)
    now, running = clock.now(), running.copy()
    here = Q(device__host__in=["", worker.host]) | Q(device=None, host=worker.host)
    patient = [name for name, operation in operations.items() if operation.waits_for_phone]
    held = Q(device__lease__isnull=False) | Q(device__reserved_until__gt=now) & ~Q(device__reserved_by=F("asked_by"))
    ready = waiting.filter(here, start_by__gt=now, operation__in=list(operations)).exclude(
        Q(operation__in=patient) & held
    )
    taken = []
    for task in ready.select_related("device").order_by("pk"):
        access = operations[task.operation].access
        if running[access] < MOST_AT_ONCE.get(access, float("inf")) and _take(task, worker):
            running[access] += 1
            taken.append(task)
    return taken


def _take(task: DeviceTask, worker: Worker) -> bool:
    operation, row = operations[task.operation], DeviceTask.objects.filter(pk=task.pk, status=Status.WAITING)
    device = task.device if operation.access is Access.TOUCH else None
    if device:
        lease = Lease.objects.filter(device=device).first()
        # Tasks on one phone follow each other, in the order in which they were asked.
        if lease and (operation.waits_for_phone or lease.holder.startswith("task:")):
            return False
        try:
            reservations.require_access(device, task.asked_by)
            if lease:
                raise UserError(phrase("%(phone)s is busy: %(purpose)s.", phone=device, purpose=lease.purpose))
        except UserError as problem:
            row.end(Status.FAILED, problem.phrase)
            return False
    with transaction.atomic():
        purpose = phrase("In use by %(person)s", person=task.asked_by)
        if device and not Lease.objects.take(device.pk, holder=task.lease_holder, worker=worker, purpose=purpose):
            return False
        if row.update(status=Status.RUNNING, worker=worker):
            return True
        transaction.set_rollback(True)
    return False


def _execute(task: DeviceTask, worker_context: WorkerContext) -> None:
    operation, status = operations[task.operation], Status.FAILED
    deadline = timeouts.now() + operation.seconds
    current_worker_context.set(worker_context)

    def checkpoint() -> None:
        if not worker_context.wait_for_heartbeat():
            raise UserError(phrase("It was cut short because its host is stopping."))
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
    try:
        executor.call(_finish, task, status, Answer(_scrubbed(answer.message), answer.data, answer.content))
    except Exception:  # The runner will find a task with no thread, and end it.
        logger.exception("Could not record the outcome of the task %s", task)
    finally:
        connection.close()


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
