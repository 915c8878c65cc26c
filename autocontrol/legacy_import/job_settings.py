"""Convert the settings of one of the older system's jobs: its phones, schedule, retries and period."""

import re
from collections.abc import Callable
from typing import Any
from zoneinfo import ZoneInfo

from autocontrol.legacy_import.fields import Fields, Unclear, plain
from autocontrol.legacy_import.phones import Phones
from autocontrol.legacy_import.source import Row, parsed, text
from autocontrol.legacy_import.steps import Outline, is_valid
from core import clock
from core.phrases import phrase
from devices.models import Group


def convert(
    row: Row, params: Row, marks: list[Row], phones: Phones, zone: ZoneInfo, outline: Outline
) -> dict[str, Any]:
    """Return the job's keys. Its `steps` are a to-do for each setting whose meaning is not certain."""
    data: dict[str, Any] = {}
    unknown: Row = {}
    readers: dict[str, Callable[[Fields], Any]] = {
        "target": lambda fields: _target(fields, phones),
        "schedule": _schedule,
        "retry": _retry,
    }
    for key, read in readers.items():
        if (given := parsed(row, key)) is None:
            continue
        try:
            if not isinstance(given, dict):
                raise Unclear
            if (value := read(fields := Fields(given))) and not is_valid(**{key: value}):
                raise Unclear
            data |= {key: value} if value else {}
            unknown |= {key: fields.unread} if fields.unread else {}
        except Unclear:
            unknown[key] = given

    rest = Fields({key: value for key, value in params.items() if key != "steps"})
    try:
        data["dedup"] = _period(rest, text(marks[-1], "kind") if marks else "day")
    except Unclear:
        unknown["dedup_reset"] = params.get("dedup_reset", "hours")
    unknown |= rest.unread
    if text(row, "task_type") not in ("", "generic_steps"):
        unknown["task_type"] = text(row, "task_type")

    steps = [outline.to_do(phrase("Set “%(key)s” by hand.", key=key[:60]), value) for key, value in unknown.items()]
    clocks_differ = len({clock.now().astimezone(each).utcoffset() for each in (zone, clock.zone())}) > 1
    if clocks_differ and data.get("schedule", {}).keys() - {"every"}:
        what = phrase(
            "The schedule's times were in %(old)s time, and are now in %(new)s time. Check them.",
            old=zone,
            new=clock.zone(),
        )
        steps.append(outline.to_do(what))
    return data | {"steps": steps}


def _target(fields: Fields, phones: Phones) -> dict[str, Any] | None:
    mode = plain(fields.get("mode") or "").removesuffix("s")
    # A form may have kept what was chosen for another mode.
    groups = _names(fields.get("group", "groups", "group_name", "group_names"))
    serials = _names(fields.get("serial", "serials", "device", "devices"))
    if mode == "all":
        return None
    if mode == "group" and groups and Group.objects.filter(name__in=groups).count() == len(set(groups)):
        return {"groups": groups}
    if mode in ("serial", "device") and serials and set(serials) <= phones.by_serial.keys():
        return {"devices": [phones.by_serial[serial].name or phones.by_serial[serial].serial for serial in serials]}
    raise Unclear


def _names(value: Any) -> list[str]:
    return [] if value is None else [str(name).strip() for name in (value if isinstance(value, list) else [value])]


def _schedule(fields: Fields) -> dict[str, Any] | None:
    mode = plain(fields.get("mode") or "")
    if mode == "cron":
        return _cron(fields.text("cron", "expr", "expression", "cron_expr"))
    if mode == "daily":
        if (times := fields.get("time", "times", "at")) is not None:
            return {"daily": times}
        return {"daily": f"{fields.text('hour')}:{fields.number('minute') or 0:02}"}
    if mode == "interval":
        units = {"seconds": 1, "minutes": 60, "hours": 3600}
        amounts = (size * (fields.number(unit, f"interval_{unit}") or 0) for unit, size in units.items())
        return {"every": sum(amounts)}
    if mode in ("once", "manual"):
        return {"at": at} if (at := fields.get("at", "run_at", "run_date")) else None
    raise Unclear


def _cron(line: str) -> dict[str, Any]:
    """Convert a cron line, unless APScheduler and cron would read it differently.

    APScheduler counts weekdays from Monday, and wants both a day and a weekday to match where cron wants either.
    """
    if len(parts := line.split()) != 5:
        raise Unclear
    minute, hour, day, month, weekday = parts
    if re.search(r"\d", weekday) or "*" not in (day, weekday):
        raise Unclear
    if minute.isdecimal() and re.fullmatch(r"\d+(,\d+)*", hour) and day == month == weekday == "*":
        return {"daily": [f"{each:0>2}:{minute:0>2}" for each in hour.split(",")]}
    return {"cron": " ".join(parts)}


def _retry(fields: Fields) -> dict[str, Any]:
    found = {key: fields.number(key) for key in ("max_attempts", "delay")}
    return {key: value for key, value in found.items() if value is not None}


def _period(fields: Fields, of_marks: str) -> dict[str, Any]:
    reset, hours = fields.get("dedup_reset") or of_marks, fields.number("dedup_hours", "dedup_reset_hours")
    period = {"reset": reset, "hours": hours} if reset == "hours" else {"reset": reset}
    if reset not in ("day", "all", "hours") or not is_valid(dedup=period):
        raise Unclear
    return period
