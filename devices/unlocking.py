"""Unlock a phone for a device task. The app that keeps the PINs adds its function in its `operations.py`."""

from collections.abc import Callable

from core import startup
from devices.driver import Phone
from devices.models import Device

unlockers: list[Callable[[Phone, Device], None]] = []


def unlock(phone: Phone, device: Device) -> None:
    """Wake a phone and get past its lock screen, with its PIN if it has one."""
    startup.discover("operations")
    for unlocker in unlockers:
        unlocker(phone, device)
