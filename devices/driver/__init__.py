"""Drive phones: `Phone` is the entry point, and no other package talks to adb.

A tap goes from `Phone.tap` through `Batcher.send`, `Session.send_once` and `rpc.exchange` to a `transport.Stream`.
adbutils and uiautomator2 are slow to import, so each is loaded where it is first needed.
"""

from devices.driver.adb import adb_devices, connect, disconnect, is_address
from devices.driver.adb_device import DeviceIds, ShellResult
from devices.driver.errors import (
    AdbMissing,
    AppMissing,
    Locked,
    NotSent,
    OutcomeUnknown,
    PhoneError,
    Refused,
    ServerExposed,
    Unauthorized,
    Unreachable,
    Unreadable,
    WrongPhone,
)
from devices.driver.phone import KEYS, ORIENTATIONS, Phone

__all__ = [
    "KEYS",
    "ORIENTATIONS",
    "AdbMissing",
    "AppMissing",
    "DeviceIds",
    "Locked",
    "NotSent",
    "OutcomeUnknown",
    "Phone",
    "PhoneError",
    "Refused",
    "ServerExposed",
    "ShellResult",
    "Unauthorized",
    "Unreachable",
    "Unreadable",
    "WrongPhone",
    "adb_devices",
    "connect",
    "disconnect",
    "is_address",
]
