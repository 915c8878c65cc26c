"""Get a phone's screenshot and hierarchy, live or as a failed run saved them. Secrets and passwords are hidden."""

import io
from contextlib import suppress
from dataclasses import dataclass

from django.db.models.fields.files import FieldFile
from django.utils.translation import gettext_lazy as _

from core.access.actors import current_actor
from core.phrases import NotFound, phrase
from core.secrets.vault import scrub
from devices.driver import Phone, Refused
from devices.driver.read_only import ReadOnlyDevice
from devices.models import Device, DeviceTask, Lease
from devices.screen import privacy
from devices.screen.dump import BadDump, Screen
from devices.tasks.device_tasks import Access, Answer, Operation
from editor.models import PERMISSION, Trial
from jobs.models import Run
from jobs.runner import artifacts


@dataclass(frozen=True)
class Snapshot:
    """A screenshot and its hierarchy. `picture` is a JPEG, empty if the app forbids one. `screen` may be None."""

    picture: bytes
    screen: Screen | None

    @property
    def size(self) -> tuple[int, int]:
        """Return the width and height as the screen was turned, in the pixels that bounds and taps use."""
        from PIL import Image

        if self.picture:
            return Image.open(io.BytesIO(self.picture)).size
        boxes = [element.bounds for element in (self.screen.elements if self.screen else [])]
        return max((box.right for box in boxes), default=1), max((box.bottom for box in boxes), default=1)


def take(device: Device) -> Snapshot:
    """Ask the phone's host for a snapshot, from any process, and wait."""
    return from_answer(_operation_for(device).ask(device))


def ask_for(device: Device) -> DeviceTask:
    """Ask for a snapshot without waiting. Give the task's answer to `from_answer`."""
    return _operation_for(device).send(device)


def from_answer(answer: Answer) -> Snapshot:
    return Snapshot(answer.content, Screen.parse(answer.data) if answer.data else None)


def _operation_for(device: Device) -> Operation:
    """Choose the operation. A phone that is in a run, or somebody else's, is only watched."""
    is_tried = Trial.objects.running().filter(device=device).exists()
    is_held = is_tried or Lease.objects.of_runs().filter(device=device).exists()
    is_theirs = device.reservation and device.reserved_by != current_actor().name
    return WATCH_SCREEN if is_held or is_theirs else READ_SCREEN


def from_run(run: Run) -> Snapshot:
    current_actor().require("jobs.view_run")
    picture, xml = _content(run.screenshot), _content(run.hierarchy)
    if not (picture or xml):
        raise NotFound(phrase("Run %(run)s has no saved screen.", run=run))
    return Snapshot(picture, Screen.parse(xml.decode()) if xml else None)


def read(phone: Phone, device: Device) -> Answer:
    screen, picture = phone.screen(), b""
    with suppress(Refused):
        picture = phone.screenshot()
    return _without_secrets(picture, screen)


def watch(read_only_device: ReadOnlyDevice, device: Device) -> Answer:
    screen = None
    with suppress(BadDump):
        screen = Screen.parse(read_only_device.hierarchy() or "")
    return _without_secrets(privacy.screenshot(read_only_device, device), screen)


def _without_secrets(picture: bytes, screen: Screen | None) -> Answer:
    xml = scrub(screen.rewritten(artifacts.public_text)) if screen else None
    return Answer(data=xml, content=picture and artifacts.painted_over(picture, screen))


def _content(file: FieldFile) -> bytes:
    with suppress(FileNotFoundError, ValueError), file.open("rb"):
        return file.read()
    return b""


READ_SCREEN = Operation("read_screen", _("Read the screen"), PERMISSION, read, seconds=30)
WATCH_SCREEN = Operation("watch_screen", _("Read the screen"), PERMISSION, watch, Access.LOOK, seconds=30)
