"""Scan for phones, and sort those at unknown addresses into known ones that have moved and new ones."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import timedelta
from typing import NamedTuple

from django.conf import settings
from django.db import transaction
from django.db.models import Q, QuerySet
from django.urls import reverse

from core import clock
from core.access import audit
from core.db import executor
from core.phrases import NotFound, Phrase, UserError, phrase
from devices import driver, notifications, pool, preferences
from devices.discovery import hardware_ids, subnets
from devices.discovery.hardware_ids import HardwareIds
from devices.driver import pairing
from devices.driver.port_scan import scan_port
from devices.health import probes
from devices.models import Candidate, Device, Host, Source, State
from devices.models.device import FAILING
from devices.models.host import heard_hosts

STILL_PLUGGED_FOR = timedelta(minutes=2)


class Reply(NamedTuple):
    """The reply from one address. With no `ids`, the phone has not authorized this computer."""

    address: str
    source: Source
    ids: HardwareIds | None
    to_do: Phrase


def scan(
    ranges: Sequence[str] | None = None,
    port: int | None = None,
    *,
    stopping: Callable[[], bool] = lambda: False,
    thorough: bool = True,
) -> list[Candidate | Device]:
    """Scan the subnets and adb's mDNS from this host, and return the device or candidate at each address."""
    port = port or preferences.SCAN_PORT.get()
    if port > 65535:
        raise UserError(phrase("A port is a number from 1 to 65535."))
    hosts = subnets.hosts_in(preferences.SUBNETS.get() if ranges is None else ranges)
    found = dict.fromkeys(scan_port(hosts, port, stopping), Source.SCAN)
    if ranges is None:
        found = listed_sources(driver.adb_devices()) | found
        # Connecting brings up a prompt on the phone, so it waits for a person's request or for scanning to be on.
        if hosts or thorough:
            found |= dict.fromkeys(pairing.advertised(), Source.MDNS)
    results = identify(found, thorough=thorough)
    Host.objects.filter(name=settings.HOST_NAME).update(scanned_at=clock.now())
    return results


def subnets_of_lost_phones() -> list[str]:
    """Guess where the offline network phones are now: a router's new address is usually next to the old one."""
    return subnets.around(Device.objects.filter(enabled=True, state=State.OFFLINE).values_list("serial", flat=True))


def listed_sources(listing: dict[str, str]) -> dict[str, Source]:
    """Pick the usable phones from adb's device list, each with how it is attached."""
    return {
        serial: Source.MDNS if "._adb" in serial else Source.ADB if driver.is_address(serial) else Source.USB
        for serial, state in listing.items()
        if state in ("device", "unauthorized") and len(serial) <= 200
    }


def identify(found: dict[str, Source], *, thorough: bool) -> list[Candidate | Device]:
    """Identify the phone at each address. Unless `thorough`, this host's online phones are left to its probes."""
    if not found:
        return []
    settled: dict[str, Candidate | Device] = {}
    # Connecting again would bring back a prompt that was turned down, but a lost phone may have that address now.
    if not Device.objects.filter(enabled=True, state__in=FAILING).exists():
        settled |= {each.serial: each for each in _on_this_host().filter(ignored=True, fingerprint="", android_id="")}
    for device in Device.objects.in_pool().filter(state=State.ONLINE, host__in=heard_hosts()).defer("self_test"):
        if not thorough if device.host == settings.HOST_NAME else driver.is_address(device.serial):
            settled[device.serial] = device
    asked = {address: source for address, source in found.items() if address not in settled}
    with ThreadPoolExecutor(hardware_ids.ASKED_AT_ONCE, thread_name_prefix="discovery") as threads:
        replies = [reply for reply in threads.map(_ask, asked, asked.values()) if reply]
    unknown = {each.address: each.ids for each in replies if each.ids and not hardware_ids.find(each.ids, each.address)}
    same_boot = {address: hardware_ids.find_by_boot(ids, address) for address, ids in unknown.items()}
    placed, known = executor.retry_on_database_error(_split_new_from_known, replies, same_boot) if replies else ([], [])
    placed += [_reconcile_address(*each) for each in known]
    return [settled[address] for address in found if address in settled] + placed


def _ask(address: str, source: Source) -> Reply | None:
    try:
        return Reply(address, source, hardware_ids.read(address), Phrase())
    except driver.Unauthorized as error:
        return Reply(address, source, None, error.phrase)
    except driver.AdbMissing:
        raise
    except driver.PhoneError:
        return None


@transaction.atomic
def _split_new_from_known(
    replies: list[Reply], same_boot: dict[str, Device | None]
) -> tuple[list[Candidate | Device], list[tuple[Reply, HardwareIds, Device]]]:
    """List the new phones, and pick out the known ones. Under the lock, or one being added would be listed as new."""
    hardware_ids.lock()
    placed: list[Candidate | Device] = []
    known = []
    for reply in replies:
        ids = reply.ids
        device = hardware_ids.find(ids, reply.address) or same_boot.get(reply.address) if ids else None
        if ids and device and not device.retired_at:
            known.append((reply, ids, device))
            continue
        there = Device.objects.in_pool().on_host(settings.HOST_NAME).filter(serial=reply.address)
        expected = next((each for each in there if ids is None or hardware_ids.was_never_seen(each)), None)
        placed.append(expected or _save_candidate(reply, device))
    return placed, known


def _reconcile_address(reply: Reply, ids: HardwareIds, device: Device) -> Candidate | Device:
    host, address = settings.HOST_NAME, reply.address
    if device.host in ("", host) and device.serial == address:
        return device
    if elsewhere := hardware_ids.still_at_own_address(device):
        if hardware_ids.are_twins(ids, elsewhere):
            return _offer_move(reply, None)
        # One phone on both USB and Wi-Fi. A third address changes nothing while the second still answers.
        second = Device(**{name: getattr(device, name) for name in pool.HARDWARE} | {"serial": device.spare_serial})
        if device.spare_serial != address and not (device.spare_serial and hardware_ids.still_at_own_address(second)):
            Device.objects.filter(pk=device.pk).update(spare_serial=address)
        _on_this_host().filter(serial=address).delete()
        return device
    if device.host not in ("", host) and device.status[0] in (State.ONLINE, State.BUSY):
        return device
    # A cable is as good as a person's word, and so is an address that the phone already had.
    trusted = reply.source == Source.USB or address in (device.serial, device.spare_serial)
    if trusted or preferences.AUTO_CLAIM.get():
        left = device.serial
        _move(device, host, address, ids)
        # After a swap the other phone is at the address that this one has left, which no record leads to any more.
        if driver.is_address(left) and Device.objects.in_pool().filter(serial=address).count() > 1:
            identify({left: Source.ADB}, thorough=False)
        return device
    return _offer_move(reply, device)


@transaction.atomic
def _move(device: Device, host: str, address: str, ids: HardwareIds) -> None:
    before = {"host": device.host, "address": device.serial}
    # A phone that has left its cable is likely to come back to it, and one that has taken it to leave again.
    keeps_both = driver.is_address(device.serial) != driver.is_address(address)
    pool.move(device, host, address, spare=device.serial if keeps_both else device.spare_serial, ids=ids)
    probes.set_state(device, State.ONLINE)
    audit.record(phrase("Moved a phone"), device, before=before, after={"host": host, "address": address})


@transaction.atomic
def _offer_move(reply: Reply, device: Device | None) -> Candidate:
    hardware_ids.lock()
    candidate = _save_candidate(reply, device)
    if device and not candidate.ignored:
        text = phrase("The phone at %(address)s is %(phone)s.", address=reply.address, phone=device)
        link = reverse("admin:devices_candidate_changelist")
        notifications.PHONE_MOVED.open(str(device.pk), text, link, data={"candidate": candidate.pk})
    return candidate


def _save_candidate(reply: Reply, known_as: Device | None) -> Candidate:
    """Create or update the candidate for a reply. Call it under `hardware_ids.lock`."""
    ids, now = reply.ids or HardwareIds("", "", ""), clock.now()
    candidate = _on_this_host().filter(serial=reply.address).first()
    if candidate and reply.ids and (candidate.fingerprint or candidate.android_id) and not _has_ids(candidate, ids):
        candidate.delete()
        candidate = None
    # The same phone at another address: it keeps its row, and a cable is preferred while it is plugged in.
    # Containers on one computer share its boot id, so the numbers must agree too.
    rows = _on_this_host().filter(boot_id=ids.boot_id, fingerprint=ids.serial_number, android_id=ids.android_id)
    same = rows.exclude(serial=reply.address).first() if ids.boot_id else None
    if same:
        if candidate:
            candidate.delete()
        if same.source == Source.USB and same.last_seen_at > now - STILL_PLUGGED_FOR:
            return same
        candidate, same.serial, same.source = same, reply.address, reply.source
    if candidate is None:
        candidate = Candidate(host=settings.HOST_NAME, serial=reply.address, source=reply.source, first_seen_at=now)
        alike = Candidate.objects.filter(ignored=True, fingerprint=ids.serial_number, android_id=ids.android_id)
        retired = bool(known_as and known_as.retired_at)
        candidate.ignored = retired or (bool(ids.serial_number or ids.android_id) and alike.exists())
    elif reply.source in (Source.SCAN, Source.MDNS):  # Its own connection is what puts a scanned phone in adb's list.
        candidate.source = reply.source
    if reply.ids:
        candidate.fingerprint, candidate.android_id, candidate.model, candidate.boot_id = ids
    candidate.known_as, candidate.to_do, candidate.last_seen_at = known_as, reply.to_do, now
    candidate.save()
    return candidate


def _has_ids(candidate: Candidate, ids: HardwareIds) -> bool:
    return (candidate.fingerprint, candidate.android_id) == (ids.serial_number, ids.android_id)


def _on_this_host() -> QuerySet[Candidate]:
    return Candidate.objects.filter(host=settings.HOST_NAME)


def get_by_address(address: str) -> Candidate:
    """Find a candidate by its address or fingerprint, this host's first."""
    address = subnets.clean_address(address)
    alike = Candidate.objects.filter(Q(serial=address) | Q(fingerprint=address)).order_by("-last_seen_at")
    if candidate := alike.filter(host=settings.HOST_NAME).first() or alike.first():
        return candidate
    raise NotFound(phrase("No phone has been found at %(address)s. Scan first, or use “device add”.", address=address))


def confirm_move(candidate_id: int) -> None:
    """Give a known phone its new address, on a person's word. Each run still checks the phone there."""
    candidate = Candidate.objects.filter(pk=candidate_id).first()
    if candidate is None or candidate.known_as is None:
        raise NotFound(phrase("The phone is no longer at that address."))
    ids = HardwareIds(candidate.fingerprint, candidate.android_id, candidate.model)
    _move(candidate.known_as, candidate.host, candidate.serial, ids)


@transaction.atomic
def ignore(candidates: Iterable[Candidate], *, ignored: bool = True) -> None:
    for candidate in candidates:
        Candidate.objects.filter(pk=candidate.pk).update(ignored=ignored)
        if candidate.known_as_id and ignored:
            notifications.PHONE_MOVED.close(str(candidate.known_as_id))
        action = phrase("Ignored a found phone") if ignored else phrase("Stopped ignoring a found phone")
        audit.record(action, candidate)


def delete_stale(device: Device) -> None:
    """Delete the candidates of a phone that answers at its own address: it has not moved, and is not new."""
    stale = Candidate.objects.filter(Q(known_as=device) | Q(host=device.host, serial=device.serial))
    if stale.exists():
        stale.delete()
        notifications.PHONE_MOVED.close(str(device.pk))


def disconnect_quietly(address: str) -> None:
    with suppress(driver.PhoneError):
        driver.disconnect(address)
