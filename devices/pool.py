"""Add phones to the pool, and edit, move, retire and replace them."""

import unicodedata
from collections.abc import Callable, Collection, Iterable
from typing import Any

from django.conf import settings
from django.core.exceptions import ValidationError
from django.db import transaction

from core import changes, clock
from core.access import audit
from core.db import executor
from core.phrases import Phrase, UserError, joined, phrase
from devices import driver, notifications
from devices.discovery import hardware_ids
from devices.discovery.hardware_ids import HardwareIds
from devices.discovery.subnets import clean_address
from devices.health import probes
from devices.models import Candidate, Device, Group, Lease, State
from devices.signals import handsets_exchanged

# What belongs to the handset, and not to its place in the fleet.
HARDWARE = (
    *("host", "serial", "spare_serial", "fingerprint", "shared_serial", "android_id", "model", "android_version"),
    *("screen_size", "free_storage", "seen_at", "self_test", "self_tested_at"),
    *("server_exposure", "allow_exposed_server"),
    *("battery_level", "battery_charging", "battery_temperature", "battery_alarm"),
)


def probe(typed: str) -> probes.ProbeResult:
    return probes.probe(Device(serial=clean_address(typed)))


def add(
    typed: str, *, name: str = "", groups: list[str] | None = None, finding: probes.ProbeResult | None = None
) -> tuple[Device, Phrase]:
    """Put a phone of this host in the pool, or find it there. The phrase says what a person still has to do on it."""
    address = clean_address(typed)
    finding = finding or probe(address)
    if finding.state not in (State.ONLINE, State.UNAUTHORIZED):
        raise driver.Unreachable(finding.reason)
    ids = finding.ids
    known = hardware_ids.find(ids, address) if ids else None
    same_boot = hardware_ids.find_by_boot(ids, address) if ids and not known else None
    known = known or same_boot
    elsewhere = hardware_ids.still_at_own_address(known) if known and known.serial != address else None
    is_twin = bool(ids and elsewhere and hardware_ids.are_twins(ids, elsewhere))

    @transaction.atomic
    def enter() -> Device:
        hardware_ids.lock()
        device = same_boot or (None if is_twin else _find_record(ids, address)) or Device(serial=address)
        before = {"address": device.serial, "name": device.name} if device.pk else None
        if device.retired_at:
            device.retired_at, device.enabled = None, True
        device.name = device.name or _clean_name(name, device)
        device.save()
        move(device, settings.HOST_NAME, address, spare=device.serial if elsewhere and not is_twin else "", ids=ids)
        if ids:
            hardware_ids.save(device, ids)
        probes.record(device, finding)
        device.groups.add(*get_or_create_groups(groups or []))
        audit.record(phrase("Added a phone"), device, before=before, after={"address": address, "name": device.name})
        return device

    device, kept_name = executor.retry_on_database_error(enter), Phrase()
    if name.strip() not in ("", device.name):
        kept_name = phrase(
            "This phone is known as “%(phone)s”, and keeps that name. Rename it on its page.", phone=device
        )
    return device, joined([finding.reason, kept_name])


def enroll(address: str, *, fingerprint: str = "", model: str = "") -> Device:
    """Add a phone from a list, without contacting it. Call it in a transaction that holds `hardware_ids.lock`.

    With a fingerprint, only that phone is accepted at the address. Without, it is whichever first answers there.
    """
    device = build_device(address, fingerprint=fingerprint, model=model)
    device.save()
    Candidate.objects.filter(host=device.host, serial=device.serial).delete()
    audit.record(phrase("Added a phone"), device, after={"address": device.serial})
    return device


def build_device(address: str, *, fingerprint: str, host: str = "", model: str = "") -> Device:
    """Build the unsaved record of a phone from a list."""
    number = HardwareIds.clean(fingerprint).serial_number or None
    return Device(serial=clean_address(address), host=clean_host(host), model=model[:120], fingerprint=number)


def clean_host(typed: str) -> str:
    if len(typed) > 100 or not typed.isprintable():
        raise UserError(phrase("A host's name must be one line of at most 100 characters."))
    return typed or settings.HOST_NAME


def _find_record(ids: HardwareIds | None, address: str) -> Device | None:
    if ids and (known := hardware_ids.find(ids, address)):
        return known
    here = Device.objects.in_pool().on_host(settings.HOST_NAME).filter(serial=address).order_by("-seen_at")
    return next((device for device in here if ids is None or hardware_ids.was_never_seen(device)), None)


def move(device: Device, host: str, address: str, *, spare: str = "", ids: HardwareIds | None = None) -> None:
    """Give a record the address at which its phone has answered. Call it in a transaction."""
    if (device.host, device.serial) != (host, address):
        device.host, device.serial, device.spare_serial = host, address, spare if spare != address else ""
        device.save(update_fields=["host", "serial", "spare_serial"])
        changes.publish("device", device.pk, {"address": address})
    Candidate.objects.filter(host=host, serial=address).delete()
    Candidate.objects.filter(known_as=device).delete()
    notifications.PHONE_MOVED.close(str(device.pk))
    if ids:
        for other in Device.objects.in_pool().on_host(host).filter(serial=address).exclude(pk=device.pk):
            probes.set_state(other, State.OFFLINE, hardware_ids.wrong_phone_reason(other, ids))


@transaction.atomic
def edit(device: Device, **changed: Any) -> None:
    """Change any of `name`, `enabled`, `note`, `values` and `groups`, which is a list of names."""
    device.refresh_from_db()
    before, groups = audit.snapshot(device), changed.pop("groups", None)
    assign(device, changed)
    device.save(update_fields=list(changed))
    if groups is not None:
        device.groups.set(get_or_create_groups(groups))
    audit.record_edit(phrase("Changed"), device, before)


def assign(device: Device, changed: dict[str, Any], is_taken: Callable[[str], bool] | None = None) -> None:
    """Check the fields and set them, without saving. `is_taken` answers for a name in place of the database."""
    if changed.get("enabled") and device.retired_at:
        raise UserError(phrase("%(phone)s is retired. Add it again to use it.", phone=device))
    for field, value in changed.items():
        setattr(device, field, _clean_name(value or "", device, is_taken) if field == "name" else value)
    try:
        device.clean_fields(exclude={field.name for field in Device._meta.fields if field.name not in changed})
    except ValidationError as error:
        raise UserError(phrase("%(phone)s: %(reason)s", phone=device, reason=" ".join(error.messages))) from None


def get_or_create_groups(names: Iterable[str]) -> list[Group]:
    """Return the groups with these names, creating any that is missing."""
    known = Group.objects.values_list("name", flat=True)
    cleaned = list(map(clean_group_name, names))
    return [Group.objects.get_or_create(name=match_group_name(name, list(known.all())))[0] for name in cleaned]


def match_group_name(typed: str, known: Collection[str]) -> str:
    """Return the known name that differs from this one only in case, spaces or character width, or else this one."""

    def fold(name: str) -> str:
        return "".join(unicodedata.normalize("NFKC", name).casefold().split())

    return typed if typed in known else next((name for name in known if fold(name) == fold(typed)), typed)


def clean_group_name(typed: str) -> str:
    if not (0 < len(name := typed.strip()) <= 80 and _is_one_line(name)):
        raise UserError(phrase("A group's name must be one line of 1 to 80 characters."))
    return name


@transaction.atomic
def retire(device: Device) -> None:
    """Take a phone out of service. Its runs and ledger stay, and adding it again brings it back."""
    _require_idle(device)
    if Device.objects.in_pool().filter(pk=device.pk).update(retired_at=clock.now(), enabled=False, reserved_until=None):
        device.refresh_from_db()
        probes.set_state(device, State.UNKNOWN)
        Candidate.objects.filter(known_as=device).delete()
        for kind in (
            notifications.PHONE_FAILING,
            notifications.PHONE_MOVED,
            notifications.SELF_TEST_FAILED,
            notifications.SERVER_EXPOSED,
        ):
            kind.close(str(device.pk))
        audit.record(phrase("Retired a phone"), device)


@transaction.atomic
def replace(old: Device, new: Device, *, keep_ledger: bool) -> Device:
    """Have `new` take the name, groups, values and jobs of `old`, which retires. Returns the record that goes on.

    The ledger knows a phone by its record, so to keep the ledger the two records exchange their handsets.
    """
    hardware_ids.lock()
    old, new = (Device.objects.select_for_update().get(pk=device.pk) for device in (old, new))
    if old == new or new.retired_at:
        raise UserError(phrase("Choose another phone of the pool as the replacement."))
    _require_idle(old)
    _require_idle(new)
    before = {"address": old.serial, "fingerprint": old.fingerprint, "name": old.name}
    successor, retiring = (old, new) if keep_ledger else (new, old)
    if keep_ledger:
        _exchange_handsets(old, new)
    else:
        _hand_over_place(old, new)
    successor.enabled, successor.retired_at = old.enabled or bool(old.retired_at), None
    successor.save()
    retire(retiring)
    if keep_ledger:
        handsets_exchanged.send(Device, phones=[old, new])
    notifications.PHONE_MOVED.close(str(successor.pk))
    after = {"address": successor.serial, "fingerprint": successor.fingerprint, "kept_ledger": keep_ledger}
    audit.record(phrase("Replaced a phone"), successor, before=before, after=after)
    return successor


def _exchange_handsets(old: Device, new: Device) -> None:
    state, reason = State(new.state), new.state_reason
    Device.objects.filter(pk__in=[old.pk, new.pk]).update(fingerprint=None)  # It is unique at every moment.
    Candidate.objects.filter(known_as__in=[old, new]).delete()
    for field in HARDWARE:
        ours, theirs = getattr(old, field), getattr(new, field)
        setattr(old, field, theirs)
        setattr(new, field, ours)
    new.save()
    probes.set_state(old, state, reason)


def _hand_over_place(old: Device, new: Device) -> None:
    Device.objects.filter(pk=old.pk).update(name=None)
    new.name, new.note, new.values = old.name or new.name, old.note or new.note, new.values | old.values
    new.groups.add(*old.groups.all())
    # Whatever names phones one by one, such as a job's target.
    for relation in Device._meta.related_objects:
        if relation.many_to_many and (name := relation.get_accessor_name()):
            getattr(new, name).add(*getattr(old, name).all())
            getattr(old, name).clear()


def _require_idle(device: Device) -> None:
    if lease := Lease.objects.filter(device=device, worker__lost_at=None).first():
        raise UserError(phrase("%(phone)s is busy: %(purpose)s.", phone=device, purpose=lease.purpose))


def _is_one_line(text: str) -> bool:
    # `str.isprintable` would refuse a joined emoji, a new one, and the space that a Chinese keyboard types.
    return not any(unicodedata.category(character) in {"Cc", "Cs", "Zl", "Zp"} for character in text)


def _clean_name(typed: str, device: Device, is_taken: Callable[[str], bool] | None = None) -> str | None:
    if not (name := typed.strip()):
        return None
    if len(name) > 80 or not _is_one_line(name):
        raise UserError(phrase("A phone's name must be one line of at most 80 characters."))
    if is_taken(name) if is_taken else Device.objects.filter(name=name).exclude(pk=device.pk).exists():
        raise UserError(phrase("Another phone is named “%(name)s”.", name=name))
    return name
