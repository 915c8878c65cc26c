"""Keep each phone's driver alive in a worker, and lend it to the holder of the phone's lease."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from django.conf import settings

from core.db import executor
from core.worker.services import WorkerContext
from devices import driver
from devices.discovery import hardware_ids
from devices.discovery.hardware_ids import HardwareIds
from devices.driver.read_only import ReadOnlyDevice
from devices.health import exposure
from devices.models import Device
from devices.models.host import not_running
from devices.screen import privacy

# The on-phone server takes a second to start, and any app on the phone can reach it: keep it, but not for long.
LINGER_SECONDS = 30

_idle: dict[tuple[int, str], tuple[driver.Phone, float]] = {}
_lock = threading.Lock()


@contextmanager
def use(device: Device, checkpoint: Callable[[], None]) -> Iterator[driver.Phone]:
    """Yield the driver for a leased phone, after checking that this phone is the one at its address."""
    _require_here(device)
    key = (device.pk, device.serial)
    with _lock:
        kept, _ = _idle.pop(key, (None, 0))
    phone = kept or driver.Phone(device.serial)
    phone.checkpoint, phone.adb_device.name = checkpoint, str(device)
    exposure.supervise(phone, device)
    try:
        # A kept driver knows the Android ID, and asks for it again itself if the connection has dropped.
        _verify_ids(
            device,
            HardwareIds.clean(phone.fingerprint())
            if kept and device.fingerprint
            else HardwareIds.clean(*phone.identify()),
        )
        if not kept:
            hardware_ids.refuse_duplicate(device)
    except BaseException:
        phone.close()
        raise
    try:
        yield phone
        phone.checkpoint = lambda: None  # The work is over, so a Stop has nothing left to end.
        privacy.unblur_if_secret_is_gone(phone, device)
    finally:
        phone.checkpoint = lambda: None
        with _lock:
            _idle[key] = (phone, time.monotonic())


def open_read_only(device: Device, checkpoint: Callable[[], None]) -> ReadOnlyDevice:
    """Return a read-only view of a phone, which needs no lease."""
    _require_here(device)
    read_only_device = ReadOnlyDevice(device.serial, checkpoint, device.name)
    _verify_ids(
        device,
        HardwareIds.from_answers(read_only_device.read(hardware_ids.COMMANDS[: 1 if device.fingerprint else 3])),
    )
    return read_only_device


def close_idle(worker_context: WorkerContext) -> None:
    """Stop the automation servers that nobody has used for a while, and all of them when the worker stops."""
    while not worker_context.ending.wait(1):
        _close_unused_since(time.monotonic() - LINGER_SECONDS)
    _close_unused_since(float("inf"))


def _close_unused_since(moment: float) -> None:
    with _lock:
        phones = [_idle.pop(key)[0] for key, (_, used) in list(_idle.items()) if used < moment]
    for phone in phones:
        phone.close()


def _require_here(device: Device) -> None:
    if device.host not in ("", settings.HOST_NAME):
        raise driver.Unreachable(not_running(device.host))


def _verify_ids(device: Device, ids: HardwareIds) -> None:
    if hardware_ids.was_never_seen(device):
        executor.call(hardware_ids.save_first_seen, device, ids)
    elif not hardware_ids.matches(device, ids):
        raise driver.WrongPhone(hardware_ids.wrong_phone_reason(device, ids))
