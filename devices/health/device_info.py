"""Parse a phone's battery, version, screen size and storage. What can't be read is None or empty, never 0."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from devices.driver.commands import Command

COMMANDS = (
    Command.BATTERY(),
    Command.PROPERTY(name="ro.build.version.release"),
    Command.SCREEN_SIZE(),
    Command.FREE_STORAGE(),
)

# BatteryManager's BATTERY_STATUS_CHARGING and BATTERY_STATUS_FULL; DISCHARGING and NOT_CHARGING.
_CHARGING = {"2": True, "5": True, "3": False, "4": False}


class Battery(NamedTuple):
    level: int | None = None
    charging: bool | None = None
    temperature: float | None = None


class DeviceInfo(NamedTuple):
    battery: Battery
    android_version: str
    screen_size: str
    free_storage: int | None

    @classmethod
    def from_answers(cls, answers: Sequence[str]) -> "DeviceInfo":
        dump, version, size, df = answers
        return cls(battery(dump), version.strip().rpartition("\n")[2][:20], screen_size(size), free_storage(df))


def battery(dump: str) -> Battery:
    # Vendors put sections of their own before Android's, and after it repeat some of its names.
    fields: dict[str, str] = {}
    for name, value in re.findall(r"^ +([\w ]+): *(\S+)\s*$", dump.split("Current Battery Service state:")[-1], re.M):
        fields.setdefault(name, value)
    if fields.get("present") == "false":
        return Battery()
    level, scale, tenths = (_number(fields.get(name, "")) for name in ("level", "scale", "temperature"))
    scale = 100 if scale is None else scale
    powered = [value == "true" for name, value in fields.items() if name.endswith(" powered")]
    return Battery(
        round(level * 100 / scale) if level is not None and scale and 0 <= level <= scale else None,
        # The status comes first: a phone on a weak hub is powered, and runs down all the same.
        _CHARGING.get(fields.get("status", ""), any(powered) if powered else None),
        tenths / 10 if tenths and -400 < tenths < 1200 else None,
    )


def screen_size(output: str) -> str:
    # Physical size: 1080x1920
    # Override size: 480x1024
    sizes = re.findall(r"size: (\d{1,5}x\d{1,5})", output)
    return sizes[-1] if sizes else ""


def free_storage(output: str) -> int | None:
    # /dev/block/dm-5  67108864 25165824 41943040  38% /data
    if found := re.search(r"\s(\d{1,13})\s+\d+%\s", output):
        return int(found[1]) * 1024
    # Before Android 6, as size, used, free and block size: /data  12.5G  3.1G  9.4G  4096
    if found := re.search(r"\s(\d{1,4}(?:\.\d+)?)([KMG])\s+\d+\s*$", output):
        return round(float(found[1]) * 1024 ** ("KMG".index(found[2]) + 1))
    return None


def _number(text: str) -> int | None:
    return int(text) if re.fullmatch(r"-?\d{1,9}", text, re.ASCII) else None
