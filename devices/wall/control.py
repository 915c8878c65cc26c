"""Send a person's gestures to a phone. Each is a device task, sent at most once, and nothing here waits for it."""

from typing import Any, Literal, Self
from uuid import UUID

from django.db import transaction
from django.utils.translation import gettext_lazy as _
from pydantic import Field, model_validator

from core.access import audit
from core.db import executor
from core.phrases import UserError, phrase
from devices import reservations, unlocking
from devices.driver import NotSent, Phone
from devices.models import Device, DeviceTask, Lease
from devices.tasks.device_tasks import Operation
from devices.wall import dragging
from devices.wall.dragging import Share, Stroke

PERMISSION = "devices.control_device"
RESERVED_MINUTES = 2
# A tap that came later than this would land on a screen that its sender has not seen.
START_WITHIN_SECONDS = 5
LONGEST_TEXT = 5000


class Gesture(Stroke):
    """One gesture. Its points are fractions of the picture that the person saw, and `landscape` is how that lay."""

    kind: Literal["tap", "long_press", "swipe", "drag", "key", "text", "wake"]
    start: tuple[Share, Share] = (0, 0)
    end: tuple[Share, Share] = (0, 0)
    seconds: float = Field(default=0.2, gt=0, le=5)
    landscape: bool = False
    text: str = Field(default="", max_length=LONGEST_TEXT)

    @model_validator(mode="after")
    def _require_a_drags_first_point(self) -> Self:
        if self.kind == "drag" and not self.path:
            raise ValueError("a drag needs a path")
        return self


def take(device: Device) -> None:
    """Reserve a phone for control by hand, or renew the reservation."""
    if lease := Lease.objects.of_runs().filter(device=device).first():
        raise UserError(phrase("%(phone)s is busy: %(purpose)s.", phone=device, purpose=lease.purpose))
    reservations.extend(device, RESERVED_MINUTES)


@transaction.atomic
def send(device: Device, gesture: Gesture, key: UUID | None = None) -> DeviceTask:
    """Queue a gesture. A request that a browser or a proxy repeats has the same `key`, and queues nothing."""
    take(device)
    if key and (sent := DeviceTask.objects.filter(batch=key, operation=GESTURE.name).first()):
        return sent
    audit.record(phrase("Worked a phone by hand"), device, after={"gesture": gesture.kind})
    return GESTURE.send(device, batch=key, **gesture.model_dump())


def _perform(phone: Phone, device: Device, **arguments: Any) -> None:
    gesture = Gesture(**arguments)
    match gesture.kind:
        case "key":
            phone.press_key(gesture.text)
        case "text" if gesture.text.isascii() and gesture.text.isdecimal():
            # Keys also reach a PIN pad and a row of code boxes. Letters would go into the phone's own input method.
            phone.type_keys(gesture.text)
        case "text":
            phone.type_text(gesture.text, reformats=True)
        case "wake":
            unlocking.unlock(phone, device)
        case _:
            _touch(phone, device, gesture)


def _touch(phone: Phone, device: Device, gesture: Gesture) -> None:
    width, height = phone.size()
    if (width > height) != gesture.landscape:
        raise NotSent(phrase("The screen has turned since that picture, so nothing was sent."))

    def to_pixels(x: float, y: float) -> tuple[int, int]:
        return int(x * (width - 1)), int(y * (height - 1))

    start, end = to_pixels(*gesture.start), to_pixels(*gesture.end)
    if gesture.kind == "drag":
        # The phone's lease lets only one run at a time.
        task = executor.call(DeviceTask.objects.running().filter(device=device, operation=GESTURE.name).latest, "pk")
        dragging.follow(phone, task, to_pixels)
    elif gesture.kind == "swipe":
        phone.swipe(*start, *end, gesture.seconds)
    elif gesture.kind == "long_press":
        phone.long_press(*start, gesture.seconds)
    else:
        phone.tap(*start)


GESTURE = Operation("gesture", _("Work by hand"), PERMISSION, _perform, seconds=60, start_within=START_WITHIN_SECONDS)
