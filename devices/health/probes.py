"""Probe phones, store their state and its history, and report those that keep failing."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import pairwise
from typing import TYPE_CHECKING

from django.conf import settings
from django.db import transaction
from django.db.models import Count

from core import changes, clock
from core.models import Worker
from core.monitoring import metrics
from core.phrases import Phrase, phrase
from devices import driver, notifications, preferences
from devices.discovery import hardware_ids, subnets
from devices.discovery.hardware_ids import HardwareIds
from devices.driver.read_only import ReadOnlyDevice, Unresponsive
from devices.driver.transport import never_stop
from devices.health import batteries, device_info
from devices.health.device_info import DeviceInfo
from devices.models import Device, State, StateChange
from devices.models.device import FAILING, DeviceQuerySet
from devices.models.host import heard_hosts
from notify.models import InboxItem

if TYPE_CHECKING:
    from collections.abc import Iterator

    from prometheus_client import Metric

PROBE_SECONDS = 10.0
PROBED_AT_ONCE = 64
HISTORY_ROWS = 500
AVAILABILITY_OVER = timedelta(days=7)
DROPS_IN_AN_HOUR = 5


@dataclass(frozen=True)
class ProbeResult:
    """The result of probing one address. `ids` may be another phone's. A short probe has no `info`."""

    address: str
    state: State
    reason: Phrase = field(default_factory=Phrase)
    ids: HardwareIds | None = None
    info: DeviceInfo | None = None


def probe(device: Device, *, full: bool = True, checkpoint: Callable[[], None] = never_stop) -> ProbeResult:
    """Probe a phone, at its second address if the first fails. It does not touch the database."""
    result = _probe_at(device, device.serial, full, checkpoint)
    if result.state != State.ONLINE and device.spare_serial:
        second = _probe_at(device, device.spare_serial, True, checkpoint)
        if second.state == State.ONLINE:
            return second
    return result


def _probe_at(device: Device, address: str, full: bool, checkpoint: Callable[[], None]) -> ProbeResult:
    read_only_device, count = ReadOnlyDevice(address, checkpoint, device.name), len(hardware_ids.COMMANDS)
    try:
        if not full and device.fingerprint:
            short = HardwareIds.from_answers(read_only_device.read(hardware_ids.COMMANDS[:1], PROBE_SECONDS))
            if hardware_ids.matches(device, short):
                return ProbeResult(address, State.ONLINE)
        answers = read_only_device.read([*hardware_ids.COMMANDS, *device_info.COMMANDS], PROBE_SECONDS)
    except driver.Unauthorized as error:
        return ProbeResult(address, State.UNAUTHORIZED, error.phrase)
    except Unresponsive as error:
        return ProbeResult(address, State.UNRESPONSIVE, error.phrase)
    except driver.PhoneError as error:
        reason = error.phrase
        if device.is_identified and isinstance(error, driver.Unreachable) and subnets.around([address]):
            reason = phrase("%(reason)s If the router has given it another address, Scan now finds it.", reason=reason)
        return ProbeResult(address, State.OFFLINE, reason)
    ids = HardwareIds.from_answers(answers[:count])
    if hardware_ids.was_never_seen(device) or hardware_ids.matches(device, ids):
        return ProbeResult(address, State.ONLINE, ids=ids, info=DeviceInfo.from_answers(answers[count:]))
    return ProbeResult(address, State.OFFLINE, hardware_ids.wrong_phone_reason(device, ids), ids)


@transaction.atomic
def record(device: Device, result: ProbeResult) -> None:
    """Store a probe's result, unless the record has moved since the probe began. `device` is brought up to date."""
    row = Device.objects.in_pool().filter(pk=device.pk, host=device.host, serial=device.serial)
    if not (stored := row.select_for_update().values("state", "battery_alarm").first()):
        return
    device.state, device.battery_alarm = stored["state"], stored["battery_alarm"]
    if (
        result.state == State.ONLINE
        and result.ids
        and (hardware_ids.was_never_seen(device) or _adds_android_id(device, result.ids))
    ):
        try:
            hardware_ids.save_first_seen(device, result.ids)
        except driver.WrongPhone as error:
            result = ProbeResult(result.address, State.OFFLINE, error.phrase)
    if result.state == State.ONLINE and (info := result.info):
        fields: dict[str, object] = {
            "host": settings.HOST_NAME,
            "seen_at": clock.now(),
            "android_version": info.android_version or device.android_version,
            "screen_size": info.screen_size or device.screen_size,
            "free_storage": info.free_storage,
            **{f"battery_{name}": value for name, value in info.battery._asdict().items()},
        }
        if result.address != device.serial:
            fields |= {"serial": result.address, "spare_serial": device.serial}
        row.update(**fields)
        vars(device).update(fields)
        if device.enabled:
            batteries.announce(device, info.battery)
    set_state(device, result.state, result.reason)


def current(devices: DeviceQuerySet, *, probing: bool = True) -> list[Device]:
    """List phones with their status, for a command. This host's are probed now, unless its worker does that."""
    here = list(devices.in_pool().on_host(settings.HOST_NAME))
    if probing and not Worker.objects.alive(clock.now()).filter(host=settings.HOST_NAME).exists():
        with ThreadPoolExecutor(PROBED_AT_ONCE) as threads:
            for device, result in zip(here, threads.map(probe, here), strict=True):
                record(device, result)
    phones = list(devices.with_status().prefetch_related("groups"))
    for device in phones:
        if device.host == settings.HOST_NAME:
            device.host_is_running = True
    return phones


def _adds_android_id(device: Device, ids: HardwareIds) -> bool:
    return bool(ids.android_id and not device.android_id)


def set_state(device: Device, state: State, reason: Phrase | None = None, at: datetime | None = None) -> None:
    row, reason, at = Device.objects.filter(pk=device.pk), reason or Phrase(), at or clock.now()
    if state != device.state:
        row.update(state=state, state_reason=reason, state_since=at)
        history = StateChange.objects.filter(device=device)
        history.create(device=device, state=state, reason=reason, at=at)
        for oldest_dropped in history.order_by("-pk").values_list("pk", flat=True)[HISTORY_ROWS : HISTORY_ROWS + 1]:
            history.filter(pk__lte=oldest_dropped).delete()
        changes.publish("device", device.pk, {"state": state})
        device.state, device.state_since = state, at
    elif reason != device.state_reason:
        row.update(state_reason=reason)
    device.state_reason = reason


def availability(history: Sequence[StateChange], now: datetime) -> float | None:
    """Compute the share of the last week that a phone was online, out of the time that it was watched."""
    watched = online = timedelta()
    for change, following in pairwise([*history, StateChange(at=now)]):
        lasted = max(following.at - max(change.at, now - AVAILABILITY_OVER), timedelta())
        if change.state != State.UNKNOWN:
            watched += lasted
        if change.state == State.ONLINE:
            online += lasted
    return online / watched if watched else None


@transaction.atomic
def report_failing() -> None:
    """Bring the inbox in line with the phones that have been away too long, or that drop again and again."""
    now = clock.now()
    watched = Device.objects.filter(enabled=True).defer("self_test", "values")
    away_since = now - timedelta(minutes=preferences.FAILING_MINUTES.get())
    drops = StateChange.objects.filter(state=State.ONLINE, at__gte=now - timedelta(hours=1))
    flapping = drops.values("device").annotate(count=Count("pk")).filter(count__gt=DROPS_IN_AN_HOUR)
    texts = {
        device: phrase("%(phone)s keeps dropping off. Check its cable, hub, power and Wi-Fi signal.", phone=device)
        for device in watched.filter(pk__in=[row["device"] for row in flapping])
    }
    reported = InboxItem.objects.open().filter(kind=notifications.PHONE_FAILING.name).values_list("cause", flat=True)
    reported_ids = {int(cause) for cause in reported}
    for device in watched.filter(state__in=FAILING):
        # One that passes from offline to unauthorized has not recovered.
        if device.pk in reported_ids or (device.state_since or now) <= away_since:
            texts[device] = phrase("%(phone)s: %(reason)s", phone=device, reason=device.state_reason)
    running = set(heard_hosts())
    for device, text in texts.items():
        if device.host in running and notifications.PHONE_FAILING.open(str(device.pk), text, device.get_absolute_url()):
            notifications.PHONE_FAILING_EVENT.emit(f"{device.pk}:{now.isoformat()}", text, device.get_absolute_url())
    for device_id in reported_ids - {device.pk for device in texts}:
        back = watched.filter(pk=device_id).first()
        if back and back.state != State.ONLINE:
            continue
        if notifications.PHONE_FAILING.close(str(device_id)) and back:
            text = phrase("%(phone)s is back.", phone=back)
            notifications.PHONE_BACK_EVENT.emit(f"{back.pk}:{now.isoformat()}", text, back.get_absolute_url())


def fleet_metrics() -> "Iterator[Metric]":
    devices = list(Device.objects.in_pool().with_status())
    states = [device.status[0] for device in devices]
    yield metrics.gauge("phones", "Phones in the pool.", "state", {state: states.count(state) for state in State})
    levels = {str(device): float(device.battery_level) for device in devices if device.battery_level is not None}
    yield metrics.gauge("battery_percent", "The last level that was read.", "phone", levels)
