"""Adding phones to the pool, and telling one from another."""

import re

from django.db import transaction

from core import audit
from core.phrases import Phrase, Problem, phrase
from devices import driver
from devices.models import Device, Group

DEFAULT_PORT = 5555
# What phones report when their maker gave them no serial number of their own.
PLACEHOLDER_SERIALS = {"", "unknown", "0123456789abcdef", "0123456789", "null"}


def clean_address(typed: str) -> str:
    """An address as adb knows it. A Chinese keyboard types full-width colons and stops."""
    address = typed.strip().translate(str.maketrans("：。", ":."))
    if re.fullmatch(r"\d{1,3}(\.\d{1,3}){3}", address):
        return f"{address}:{DEFAULT_PORT}"
    if not address or len(address) > 200 or not address.isprintable():
        raise Problem(phrase("“%(address)s” is neither a USB serial nor IP:port.", address=typed[:60]))
    return address


def add(typed: str, *, name: str = "", groups: list[str] | None = None) -> tuple[Device, Phrase]:
    """Put a phone in the pool, or find it there. The phrase says what a person still has to do on it."""
    address, identity, to_do = clean_address(typed), None, Phrase()
    try:
        identity = driver.Phone(address).identify()
    except driver.Unauthorized as error:
        to_do = error.phrase
    with transaction.atomic():
        device = _known(address, identity) or Device()
        before = {"address": device.serial, "name": device.name}
        device.serial = address
        if name := name.strip():
            if len(name) > 80 or Device.objects.filter(name=name).exclude(pk=device.pk).exists():
                raise Problem(phrase("The name “%(name)s” is taken, or is longer than 80 characters.", name=name))
            device.name = name
        device.save()
        if identity:
            remember(device, identity)
        device.groups.add(*(Group.objects.get_or_create(name=group.strip())[0] for group in groups or []))
        audit.record(phrase("Added a phone"), device, before=before, after={"address": address, "name": device.name})
    return device, to_do


@transaction.atomic
def remember(device: Device, identity: driver.Identity) -> None:
    """Record who answers at a phone's address, the first time that it answers."""
    if (twin := _same_phone(identity)) and twin != device:
        raise driver.WrongPhone(
            phrase("The phone at %(address)s is already in the pool as %(other)s.", address=device.serial, other=twin)
        )
    fingerprint = _usable_fingerprint(identity)
    # A serial number that two phones share identifies neither: both go by their Android ID from here on.
    if fingerprint and Device.objects.filter(fingerprint=fingerprint).exclude(pk=device.pk).update(fingerprint=None):
        fingerprint = None
    device.fingerprint, device.android_id, device.model = fingerprint, identity.android_id[:64], identity.model[:120]
    device.save(update_fields=["fingerprint", "android_id", "model"])


def _known(address: str, identity: driver.Identity | None) -> Device | None:
    at_address = Device.objects.filter(serial=address).first()
    same = _same_phone(identity) if identity else None
    never_seen = at_address and not at_address.fingerprint and not at_address.android_id
    if identity and at_address and at_address != same and (same or not never_seen):
        raise Problem(
            phrase(
                "The pool has %(phone)s at %(address)s, but another phone answers there now. "
                "Change the address of %(phone)s first.",
                phone=at_address,
                address=address,
            )
        )
    return same or at_address


def _same_phone(identity: driver.Identity) -> Device | None:
    fingerprint = _usable_fingerprint(identity)
    if identity.android_id:
        alike = Device.objects.filter(android_id=identity.android_id[:64])
        return next((device for device in alike if device.fingerprint in {None, fingerprint}), None)
    return Device.objects.filter(fingerprint=fingerprint).first() if fingerprint else None


def _usable_fingerprint(identity: driver.Identity) -> str | None:
    return None if identity.fingerprint.lower() in PLACEHOLDER_SERIALS else identity.fingerprint[:120]
