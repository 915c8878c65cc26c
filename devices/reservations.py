"""Reserve phones for people. A reservation keeps jobs from starting; a run that has already started goes on."""

from datetime import timedelta

from django.db import transaction

from core import clock
from core.access import audit
from core.access.actors import current_actor
from core.phrases import UserError, phrase
from devices.models import Device

DEFAULT_MINUTES = 30
LONGEST_MINUTES = 7 * 24 * 60


@transaction.atomic
def reserve(device: Device, minutes: int = DEFAULT_MINUTES) -> None:
    """Reserve a phone for the current actor, or renew their reservation."""
    if not 1 <= minutes <= LONGEST_MINUTES:
        raise UserError(phrase("A phone can be reserved for 1 to %(limit)s minutes.", limit=LONGEST_MINUTES))
    person = current_actor().name[:200]
    stored = Device.objects.select_for_update().get(pk=device.pk)
    require_access(stored, person)
    device.reserved_by, device.reserved_until = person, clock.now() + timedelta(minutes=minutes)
    device.save(update_fields=["reserved_by", "reserved_until"])
    if not stored.reservation:
        audit.record(phrase("Reserved a phone"), device, after={"minutes": minutes})


@transaction.atomic
def extend(device: Device, minutes: int) -> None:
    """Reserve a phone for the current actor for at least so long. A longer reservation of theirs stays."""
    device.refresh_from_db(fields=["reserved_by", "reserved_until"])
    require_access(device, current_actor().name[:200])
    if not device.reserved_until or device.reserved_until < clock.now() + timedelta(minutes=minutes):
        reserve(device, minutes)


@transaction.atomic
def release(device: Device) -> bool:
    """End a reservation, whoever's it is: its holder may have gone home. False if there was none."""
    stored = Device.objects.select_for_update().get(pk=device.pk)
    device.reserved_by, device.reserved_until = "", None
    device.save(update_fields=["reserved_by", "reserved_until"])
    if stored.reservation:
        audit.record(phrase("Released a phone"), device, before={"reserved_by": stored.reserved_by})
    return bool(stored.reservation)


def release_own(device: Device, minutes: int) -> None:
    """Undo `extend`. Somebody else's reservation, or a longer one, stays."""
    is_mine = device.reserved_by == current_actor().name[:200]
    if is_mine and device.reserved_until and device.reserved_until <= clock.now() + timedelta(minutes=minutes):
        release(device)


def require_access(device: Device, person: str) -> None:
    if device.reservation and device.reserved_by != person:
        raise UserError(phrase("%(phone)s: %(reason)s", phone=device, reason=device.reservation))
