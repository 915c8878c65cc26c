"""Send a person's gestures to a phone. Each is a device task, sent at most once, and nothing here waits for it."""

from typing import Annotated, Any, Literal

from django.db import transaction
from django.utils.translation import gettext_lazy as _
from pydantic import BaseModel, Field

from core.access import audit
from core.phrases import UserError, phrase
from devices import reservations
from devices.driver import NotSent, Phone
from devices.models import Device, DeviceTask, Lease
from devices.tasks.device_tasks import Operation

PERMISSION = "devices.control_device"
RESERVED_MINUTES = 2
# A tap that came later than this would land on a screen that its sender has not seen.
START_WITHIN_SECONDS = 5

Share = Annotated[float, Field(ge=0, le=1)]


class Gesture(BaseModel):
    """One gesture. Its points are fractions of the picture that the person saw, and `landscape` is how that lay."""

    kind: Literal["tap", "long_press", "swipe", "key", "text", "wake"]
    start: tuple[Share, Share] = (0, 0)
    end: tuple[Share, Share] = (0, 0)
    seconds: float = Field(default=0.2, gt=0, le=5)
    landscape: bool = False
    text: str = Field(default="", max_length=5000)


def take(device: Device) -> None:
    """Reserve a phone for control by hand, or renew the reservation."""
    if lease := Lease.objects.of_runs().filter(device=device).first():
        raise UserError(phrase("%(phone)s is busy: %(purpose)s.", phone=device, purpose=lease.purpose))
    reservations.extend(device, RESERVED_MINUTES)


@transaction.atomic
def send(device: Device, gesture: Gesture) -> DeviceTask:
    take(device)
    audit.record(phrase("Worked a phone by hand"), device, after={"gesture": gesture.kind})
    return GESTURE.send(device, **gesture.model_dump())


def _perform(phone: Phone, device: Device, **arguments: Any) -> None:
    gesture = Gesture(**arguments)
    match gesture.kind:
        case "key":
            phone.press_key(gesture.text)
        case "text":
            phone.type_text(gesture.text)
        case "wake":
            phone.wake()
        case _:
            _touch(phone, gesture)


def _touch(phone: Phone, gesture: Gesture) -> None:
    width, height = phone.size()
    if (width > height) != gesture.landscape:
        raise NotSent(phrase("The screen has turned since that picture, so nothing was sent."))
    start, end = ((int(x * (width - 1)), int(y * (height - 1))) for x, y in (gesture.start, gesture.end))
    if gesture.kind == "swipe":
        phone.swipe(*start, *end, gesture.seconds)
    elif gesture.kind == "long_press":
        phone.long_press(*start, gesture.seconds)
    else:
        phone.tap(*start)


GESTURE = Operation("gesture", _("Work by hand"), PERMISSION, _perform, seconds=40, start_within=START_WITHIN_SECONDS)
