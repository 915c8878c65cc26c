"""Serialize phones for the commands and the assistant."""

from typing import Any

from devices.models import Candidate, Device

_PLAIN = (
    *("serial", "spare_serial", "host", "model", "enabled", "note", "values", "android_version", "screen_size"),
    *("free_storage", "battery_level", "battery_charging", "battery_temperature", "seen_at"),
    "allow_exposed_server",
)


def device_data(device: Device) -> dict[str, Any]:
    state, reason = device.status
    reserved = bool(device.reservation)
    return {
        "id": device.pk,
        "name": device.name or "",
        "fingerprint": device.fingerprint or "",
        "state": state.value,
        "reason": str(reason),
        "server_exposure": str(device.server_exposure),
        "groups": [group.name for group in device.groups.all()],
        "reserved_by": device.reserved_by if reserved else "",
        "reserved_until": device.reserved_until if reserved else None,
        **{name: getattr(device, name) for name in _PLAIN},
    }


def found_data(found: Candidate | Device) -> dict[str, Any]:
    """Serialize the candidate or the known phone that a scan found at an address."""
    row = {"serial": found.serial, "host": found.host, "model": found.model, "fingerprint": found.fingerprint or ""}
    if isinstance(found, Device):
        return row | {"state": "known", "name": str(found), "reason": ""}
    state = "ignored" if found.ignored else "moved" if found.known_as else "pending"
    return row | {"state": state, "name": str(found.known_as or ""), "reason": str(found.to_do)}
