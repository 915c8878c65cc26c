"""A worker's long-lived driver for each phone, lent to whoever holds the phone's lease."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from core import database
from core.phrases import phrase
from core.services import Shift
from devices import driver, pool
from devices.models import Device

# The on-phone server takes a second to start, and has no authentication: keep it for the next run, but not for long.
LINGER_SECONDS = 60

_idle: dict[str, tuple[driver.Phone, float]] = {}
_lock = threading.Lock()


@contextmanager
def use(device: Device, checkpoint: Callable[[], None]) -> Iterator[driver.Phone]:
    """The driver for a leased phone, once it is certain that this phone is the one that answers at its address."""
    with _lock:
        phone, _ = _idle.pop(device.serial, None) or (driver.Phone(device.serial), 0)
    phone.checkpoint = checkpoint
    try:
        _check_identity(device, phone)
        yield phone
    finally:
        phone.checkpoint = lambda: None
        with _lock:
            _idle[device.serial] = (phone, time.monotonic())


def close_idle(shift: Shift) -> None:
    """A service: stop the on-phone servers that nobody has used for a while, and all of them at the end."""
    while not shift.ending.wait(1):
        _close_unused_since(time.monotonic() - LINGER_SECONDS)
    _close_unused_since(float("inf"))


def _close_unused_since(moment: float) -> None:
    with _lock:
        phones = [_idle.pop(serial)[0] for serial, (_, used) in list(_idle.items()) if used < moment]
    for phone in phones:
        phone.close()


def _check_identity(device: Device, phone: driver.Phone) -> None:
    if device.fingerprint:
        expected, found = device.fingerprint, phone.fingerprint()
    elif device.android_id:
        expected, found = device.android_id, phone.identify().android_id
    else:
        return database.call(pool.remember, device, phone.identify())
    if found != expected:
        raise driver.WrongPhone(
            phrase(
                "Another phone (%(found)s) answers at %(address)s, so nothing was done. Find the new address of "
                "%(phone)s and add it again.",
                found=found,
                address=device.serial,
                phone=device,
            )
        )
    return None
