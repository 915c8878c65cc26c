"""Send a task to a phone's own host, from any process, and get the answer.

An app declares its operations at the top level of its `operations.py`. A task is tried at most once.
"""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from enum import Enum
from typing import TYPE_CHECKING, Any
from uuid import UUID

from core import clock
from core.access.actors import current_actor
from core.phrases import Phrase, UserError, phrase
from devices import driver, reservations
from devices.models import Device, DeviceTask
from devices.models.device_task import Status
from devices.models.host import heard_hosts, not_running

if TYPE_CHECKING:
    from django_stubs_ext import StrOrPromise


operations: dict[str, "Operation"] = {}


class Access(Enum):
    """The kind of access to a phone, which decides what `perform` is given before the task's own arguments."""

    # (Phone, Device), under the phone's lease.
    TOUCH = "touch"
    # (ReadOnlyDevice, Device), with no lease: it works during a run, and on a phone that somebody else has reserved.
    LOOK = "look"
    # Nothing. It is sent to a host's name, and it alone may use the database without `executor.call`.
    HOST = "host"


@dataclass(frozen=True)
class Answer:
    """A task's result. `data` is JSON. `content` is for a picture or the like, of a few megabytes at most."""

    message: Phrase = field(default_factory=Phrase)
    data: Any = None
    content: bytes = b""


@dataclass(frozen=True)
class Operation:
    """A kind of device task, which registers itself by name.

    `perform` runs on a thread of the host's worker, as the actor who asked. A `UserError` fails the task.

    `seconds` limits the work, and `start_within` the wait before it. A phone that is in a run is refused at once,
    unless `waits_for_phone`.
    """

    name: str
    label: "StrOrPromise"
    permission: str
    perform: Callable[..., Answer | None]
    access: Access = Access.TOUCH
    seconds: float = 60
    start_within: float = 15
    waits_for_phone: bool = False

    def __post_init__(self) -> None:
        if operations.setdefault(self.name, self) is not self:
            raise ValueError(f"Two operations are named {self.name!r}.")

    def send(self, target: Device | str, /, *, batch: UUID | None = None, **arguments: Any) -> DeviceTask:
        """Queue a task. `target` is a phone or, for `Access.HOST`, a host's name. The arguments are JSON."""
        current_actor().require(self.permission)
        if isinstance(target, Device):
            if target.retired_at:
                raise UserError(phrase("%(phone)s is retired. Add it again to use it.", phone=target))
            if self.access is Access.TOUCH and not self.waits_for_phone:
                reservations.require_access(target, current_actor().name)
        task = build_task(self.name, target, batch, arguments, self.start_within)
        if not (heard_hosts().filter(host=task.host) if task.host else heard_hosts()).exists():
            raise UserError(not_running(task.host or "—"))
        task.save()
        return task

    def ask(self, target: Device | str, /, **arguments: Any) -> Answer:
        """Queue a task and wait for its answer. Not inside a transaction: the host would never see the task."""
        task = self.send(target, **arguments)
        try:
            return get_answer(wait(task))
        finally:
            # A running one stays, for its host to end.
            DeviceTask.objects.filter(pk=task.pk).exclude(status=Status.RUNNING).delete()


def build_task(
    operation: str,
    target: Device | str,
    batch: UUID | None,
    arguments: Mapping[str, Any] | None = None,
    start_within: float = 0,
) -> DeviceTask:
    actor, now, arguments = current_actor(), clock.now(), dict(arguments or {})
    device = target if isinstance(target, Device) else None
    return DeviceTask(
        operation=operation,
        arguments=arguments,
        host=device.host if device else str(target),
        device=device,
        subject=str(device or arguments.get("address") or target)[:200],
        batch=batch,
        asked_by=actor.name[:200],
        route=actor.route,
        asked_at=now,
        start_by=now + timedelta(seconds=start_within),
    )


def wait(task: DeviceTask) -> DeviceTask:
    """Wait for the task to end, which it does even when its host dies, and return it."""
    if task.finished_at:
        return task
    row, began, checked = DeviceTask.objects.filter(pk=task.pk), time.monotonic(), time.monotonic()
    limit = (task.start_by - task.asked_at).total_seconds() + operations[task.operation].seconds + 30
    while row.unfinished().exists():
        waited = time.monotonic() - began
        if waited > limit:
            row.end(Status.FAILED, phrase("Its worker died or stopped answering, so it may or may not have happened."))
        elif time.monotonic() - checked > 1:
            checked = time.monotonic()
            row.end_abandoned()
        time.sleep(min(0.01 + waited / 20, 0.25))
    return row.get()


def get_answer(task: DeviceTask) -> Answer:
    """Return a finished task's answer, or raise the driver's error that failed it, or else a `UserError`."""
    if task.status == Status.FAILED:
        # With no word from its worker, one that had started may have acted.
        kind = task.result or ("OutcomeUnknown" if task.worker_id else "NotSent")
        raise getattr(driver, kind, UserError)(task.message)
    return Answer(task.message, task.result, bytes(task.content or b""))
