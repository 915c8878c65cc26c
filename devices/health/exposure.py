"""Let a person decide whether to use a phone whose automation server can't be kept private."""

from functools import partial

from django.db import transaction

from core.access import audit
from core.access.actors import current_actor
from core.db import executor
from core.phrases import Phrase, phrase
from devices import driver, notifications, preferences
from devices.models import Device

RISK = phrase(
    "During a run, anybody on its network may be able to control it, and typed text may stay in its log. "
    "Accept that only on a network that nobody else can join."
)


def is_allowed(device: Device) -> bool:
    return device.allow_exposed_server or preferences.ALLOW_EXPOSED_SERVER.get()


def supervise(phone: driver.Phone, device: Device) -> None:
    """Have the driver report each start of the server, and stop one that was kept and is no longer allowed."""
    phone.server.may_run = partial(_may_run, device)
    if phone.server.exposure and not executor.call(is_allowed, device):
        phone.server.stop()
        phone.server.exposure = Phrase()  # Each use tries once more: the phone may have been updated.


def _may_run(device: Device, exposure: Phrase) -> bool:
    if not (exposure or device.server_exposure):
        return True
    return executor.call(_record, device, exposure)


@transaction.atomic
def _record(device: Device, exposure: Phrase) -> bool:
    """Store what a start found, ask a person if need be, and return whether the server may run."""
    # The update locks the row, so that a decision made at this moment is either read here or closes the item.
    Device.objects.filter(pk=device.pk).update(server_exposure=exposure)
    device.refresh_from_db(fields=["server_exposure", "allow_exposed_server"])
    if not exposure or is_allowed(device):
        notifications.SERVER_EXPOSED.close(str(device.pk))
        return True
    text = phrase("%(phone)s runs nothing for now. %(reason)s %(risk)s", phone=device, reason=exposure, risk=RISK)
    notifications.SERVER_EXPOSED.open(str(device.pk), text, device.get_absolute_url())
    return False


@transaction.atomic
def allow(device: Device) -> Phrase:
    """Let a phone run its server exposed. Each start still tries to close it first."""
    if Device.objects.filter(pk=device.pk, allow_exposed_server=False).update(allow_exposed_server=True):
        reason = {"reason": str(device.server_exposure)}
        audit.record(phrase("Allowed an exposed automation server"), device, after=reason)
    notifications.SERVER_EXPOSED.close(str(device.pk))
    return phrase("It will run even if its automation server can't be kept private.")


@transaction.atomic
def forbid(device: Device) -> Phrase:
    """Take back a phone's own permission, from its next run on."""
    if Device.objects.filter(pk=device.pk, allow_exposed_server=True).update(allow_exposed_server=False):
        audit.record(phrase("Forbade an exposed automation server"), device)
    if (setting := preferences.ALLOW_EXPOSED_SERVER).get():
        return phrase("The setting %(name)s still allows it, for all phones.", name=setting.name)
    return phrase("It will run only if its automation server is private.")


@transaction.atomic
def allow_all() -> None:
    current_actor().require("core.change_setting")
    preferences.ALLOW_EXPOSED_SERVER.set(True)
    notifications.SERVER_EXPOSED.close_all_but([])
