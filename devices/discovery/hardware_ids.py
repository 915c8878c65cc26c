"""Identify phones by serial number and Android ID, and never by address."""

import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import compress
from typing import NamedTuple

from django.conf import settings
from django.db import transaction
from django.db.models import Q

from core import clock
from core.db import executor
from core.models import Deployment
from core.phrases import Phrase, phrase
from devices import driver
from devices.driver.commands import Command
from devices.driver.read_only import ReadOnlyDevice
from devices.models import Device

# What phones report when their maker gave them no number of their own.
PLACEHOLDERS = {"unknown", "null", "0123456789abcdef", "0123456789", "1234567890abcdef", "9774d56d682e549c"}
COMMANDS = (
    Command.PROPERTY(name="ro.serialno"),
    Command.ANDROID_ID(),
    Command.PROPERTY(name="ro.product.model"),
    Command.BOOT_ID(),
)
READ_SECONDS = 10.0
RECHECK_SECONDS = 3.0
ASKED_AT_ONCE = 32


class HardwareIds(NamedTuple):
    """The ids that a phone reports. A placeholder that identifies nothing is empty."""

    serial_number: str
    android_id: str
    model: str
    # New at each start. Two addresses that give different ones at the same moment are two phones.
    boot_id: str = ""

    @classmethod
    def clean(cls, serial_number: str, android_id: str = "", model: str = "", boot_id: str = "") -> "HardwareIds":
        return cls(
            _unless_placeholder(serial_number)[:120],
            # While the phone boots, `settings` prints an error instead.
            _unless_placeholder(android_id) if re.fullmatch(r"[0-9a-fA-F]{1,64}", android_id) else "",
            model[:120],
            boot_id if re.fullmatch(r"[0-9a-f-]{36}", boot_id) else "",
        )

    @classmethod
    def from_answers(cls, answers: Sequence[str]) -> "HardwareIds":
        # Some phones' linkers print warnings before any command's output.
        return cls.clean(*(answer.rpartition("\n")[2].strip() for answer in answers))

    def __str__(self) -> str:
        return " ".join(filter(None, [self.model, self.serial_number or self.android_id])) or "?"


def _unless_placeholder(number: str) -> str:
    return "" if number.lower() in PLACEHOLDERS or not number.strip("0") else number


def read(address: str, seconds: float = READ_SECONDS, *, reconnect: bool = True) -> HardwareIds:
    return HardwareIds.from_answers(ReadOnlyDevice(address).read(COMMANDS, seconds, reconnect=reconnect))


def was_never_seen(device: Device) -> bool:
    """Tell whether a record was added before its phone answered. It goes to the first phone at its address."""
    return not device.is_identified and device.seen_at is None


def serial_number_of(device: Device) -> str:
    return device.fingerprint or device.shared_serial


def matches(device: Device, ids: HardwareIds) -> bool:
    if ids.serial_number != serial_number_of(device):
        return False
    if not device.android_id or (device.fingerprint and not ids.android_id):
        return True
    return ids.android_id == device.android_id


def find(ids: HardwareIds, address: str) -> Device | None:
    """Find the record of the phone that answers at an address, retired or not. An ambiguous match gives None."""
    if ids.serial_number:
        alike = Device.objects.filter(Q(fingerprint=ids.serial_number) | Q(shared_serial=ids.serial_number))
    else:
        alike = Device.objects.filter(Q(serial=address) | (Q(android_id=ids.android_id) & ~Q(android_id="")))
    possible = [device for device in alike if not was_never_seen(device) and matches(device, ids)]
    for device in possible:
        if device.serial == address and device.host in ("", settings.HOST_NAME):
            return device
    certain = len(possible) == 1 and (possible[0].fingerprint or possible[0].android_id)
    return possible[0] if certain else None


def still_at_own_address(device: Device) -> HardwareIds | None:
    """Return the phone's ids if it still answers this host at the address in its record."""
    if device.host not in ("", settings.HOST_NAME):
        return None
    try:
        ids = read(device.serial, RECHECK_SECONDS, reconnect=False)
    except driver.PhoneError:
        return None
    return ids if matches(device, ids) else None


def find_by_boot(ids: HardwareIds, address: str) -> Device | None:
    """Find the record that reaches this very phone at another address, where its numbers alone can't tell.

    Emulators cloned from one image share both numbers, and adb lists each by name and by port. This asks the
    phones, so call it outside a transaction.
    """
    return _with_boot_id(_look_alikes(ids, address), ids.boot_id) if ids.boot_id else None


def refuse_duplicate(device: Device) -> None:
    """Raise if an older record reaches the same phone at another address, which would make it act twice."""
    if device.fingerprint:
        return
    ids = HardwareIds(device.shared_serial, device.android_id, device.model)
    older = [other for other in executor.call(_look_alikes, ids, device.serial) if other.pk < device.pk]
    if older and (boot_id := read(device.serial).boot_id) and (known := _with_boot_id(older, boot_id)):
        raise _in_pool_already(device, known)


def _look_alikes(ids: HardwareIds, address: str) -> list[Device]:
    here = Device.objects.in_pool().on_host(settings.HOST_NAME).exclude(serial=address).exclude(seen_at=None)
    return list(here.filter(fingerprint=None, shared_serial=ids.serial_number, android_id=ids.android_id))


def _with_boot_id(devices: list[Device], boot_id: str) -> Device | None:
    def has_it(device: Device) -> bool:
        with suppress(driver.PhoneError):
            return (
                boot_id in ReadOnlyDevice(device.serial).read([Command.BOOT_ID()], RECHECK_SECONDS, reconnect=False)[0]
            )
        return False

    with ThreadPoolExecutor(ASKED_AT_ONCE, thread_name_prefix="identity") as threads:
        return next(compress(devices, threads.map(has_it, devices)), None)


def are_twins(one: HardwareIds, other: HardwareIds) -> bool:
    """Tell whether two simultaneous answers with the same numbers came from two phones."""
    return bool(one.boot_id and other.boot_id and one.boot_id != other.boot_id)


def lock() -> None:
    """Lock out other processes from matching phones to records, until the transaction ends."""
    Deployment.objects.select_for_update().get(pk=Deployment.objects.current().pk)


@transaction.atomic
def save(device: Device, ids: HardwareIds) -> None:
    lock()
    number, others = ids.serial_number, Device.objects.exclude(pk=device.pk)
    # A serial number that two phones share identifies neither: both go by their Android ID from here on.
    shared = bool(number) and others.filter(Q(fingerprint=number) | Q(shared_serial=number)).exists()
    if shared:
        others.filter(fingerprint=number).update(fingerprint=None, shared_serial=number)
    device.fingerprint, device.shared_serial = (None, number) if shared else (number or None, "")
    device.android_id, device.model, device.seen_at = ids.android_id or device.android_id, ids.model, clock.now()
    device.save(update_fields=["fingerprint", "shared_serial", "android_id", "model", "seen_at"])


@transaction.atomic
def save_first_seen(device: Device, ids: HardwareIds) -> None:
    """Save the ids of the first phone to answer for a record, unless the pool has that phone already."""
    lock()
    if (known := find(ids, device.serial)) and known != device:
        raise _in_pool_already(device, known)
    save(device, ids)


def _in_pool_already(device: Device, known: Device) -> driver.WrongPhone:
    return driver.WrongPhone(
        phrase(
            "The phone at %(address)s is already in the pool as %(other)s. Retire this record.",
            address=device.serial,
            other=known,
        )
    )


def wrong_phone_reason(device: Device, ids: HardwareIds) -> Phrase:
    return phrase(
        "Another phone (%(found)s) answers at %(address)s, so nothing is sent there. Scan for the new address of "
        "%(phone)s, or add it again. If it was reset or exchanged, use Replace.",
        found=str(ids),
        address=device.serial,
        phone=device,
    )


def weak_id_warning(device: Device) -> Phrase:
    """Explain what is weak about the way that this phone is identified, if anything."""
    if device.fingerprint or was_never_seen(device):
        return Phrase()
    if device.shared_serial and device.android_id:
        return phrase("Another phone reports the same serial number, so this one goes by its Android ID.")
    if device.android_id:
        return phrase("It has no serial number of its own, so it goes by its Android ID.")
    return phrase("Nothing tells it from others of its kind. Keep it on USB, or give it a fixed address.")
