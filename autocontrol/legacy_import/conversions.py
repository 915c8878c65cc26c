"""Convert one of the older system's steps, without the steps inside it. Each function raises `Unclear` or is sure."""

from collections.abc import Callable
from functools import partial
from typing import Any

from autocontrol.legacy_import.fields import Fields, Unclear, plain

Settings = dict[str, Any]
Conversion = Callable[[Fields], Settings]

ENDINGS = ("end", "end_task", "stop_task")
_PACKAGE = ("package", "package_name", "pkg")


def _element(fields: Fields) -> Settings:
    if not (selector := fields.selector()):
        selector = {"text": fields.text("text")}
    return selector | {"index": fields.number("index", "instance"), "timeout": _timeout(fields)}


def _timeout(fields: Fields) -> float | None:
    return fields.seconds("timeout", "wait_timeout")


def _point(fields: Fields, x_name: str = "x", y_name: str = "y") -> str:
    """Read a point. Two numbers up to 100 may be percentages or pixels, unless both are fractions."""
    x, y = fields.number(x_name), fields.number(y_name)
    if x is None or y is None or not (max(x, y) < 1 or (max(x, y) > 100 and x == int(x) and y == int(y))):
        raise Unclear
    return f"{x}, {y}"


def _wait(fields: Fields) -> Settings:
    least = fields.seconds("", "duration", "time", "wait", "delay")
    if least is not None:
        return {"seconds": least}
    least, most = fields.seconds("min", "min_wait", "wait_min"), fields.seconds("max", "max_wait", "wait_max")
    if most is None:  # Alone, `min` may be minutes.
        raise Unclear
    return {"seconds": least or 0, "up_to": None if most == least else most}


def _swipe(fields: Fields) -> Settings:
    if direction := fields.get("direction"):
        way = {"direction": plain(direction)}
    else:
        way = {"from": _point(fields, "x1", "y1"), "to": _point(fields, "x2", "y2")}
    return way | {"duration": fields.seconds("duration")}


def _typing(fields: Fields) -> Settings:
    if fields.flag("clear", "clear_first") is False:  # Ours replaces what the field holds.
        raise Unclear
    value = fields.text("text", "value", "content")
    return {**fields.selector(), "value": value, "timeout": _timeout(fields)}


def _loop(fields: Fields) -> Settings:
    mode = plain(fields.get("mode", "loop_mode") or "")
    times = fields.number("times", "count", "rounds", "iterations", "max_iterations", "loop_count")
    if fields.flag("forever") or mode == "forever":
        return {"forever": True}
    if mode not in ("", "times", "count", "rounds") or not times:
        raise Unclear
    return {"times": times}


def _app(fields: Fields, **more: Any) -> Settings:
    return {"package": fields.text(*_PACKAGE), **more}


def _nothing(fields: Fields) -> Settings:
    return {}


def _key(fields: Fields, key: str = "") -> Settings:
    return {"key": key or fields.text("key", "key_name")}


# Our step type, the names that can only mean it, and how to read its settings.
_CONVERSIONS: list[tuple[str, str, Conversion]] = [
    ("click_el", "click_el click_element", _element),
    ("tap", "click tap click_xy", lambda fields: {"at": _point(fields)}),
    ("long_press", "long_click long_press", lambda fields: _element(fields) | {"duration": fields.seconds("duration")}),
    ("double_tap", "double_click double_tap", _element),
    ("wait_el", "wait_el wait_element", _element),
    ("wait_gone", "wait_gone", _element),
    ("if_el", "if_el", _element),
    ("wait", "wait sleep", _wait),
    ("swipe", "swipe", _swipe),
    ("input_text", "input_text", _typing),
    ("press_key", "press_key key_event press", _key),
    ("press_key", "back press_back", partial(_key, key="back")),
    ("press_key", "home press_home", partial(_key, key="home")),
    ("open_app", "open_app start_app launch_app", lambda fields: _app(fields, restart=fields.flag("restart") or None)),
    ("stop_app", "stop_app close_app", _app),
    ("unlock", "screen_on unlock", _nothing),
    ("screen_off", "screen_off", _nothing),
    ("screenshot", "screenshot", _nothing),
    ("end", " ".join(ENDINGS), _nothing),
    ("loop", "loop", _loop),
    ("group", "group", _nothing),
]
_BY_NAME = {plain(name): (ours, read) for ours, names, read in _CONVERSIONS for name in names.split()}


def convert(kind: str, fields: Fields) -> tuple[str, Settings]:
    """Return our step type and its settings."""
    if plain(kind) not in _BY_NAME:
        raise Unclear
    ours, read = _BY_NAME[plain(kind)]
    settings = {key: value for key, value in read(fields).items() if value is not None}
    if ours == "input_text" and settings.keys() <= {"value", "timeout"}:
        return "type_text", settings
    return ours, settings


def options(fields: Fields, *, chances_in_percent: bool) -> Settings:
    """Read the settings that every step may have."""
    fields.get("id")
    found: Settings = {}
    if label := fields.get("label"):
        found["label"] = str(label)[:120].replace("${", "$${")
    if (chance := fields.number("probability")) is not None:
        chance /= 100 if chances_in_percent else 1
        found |= {} if chance == 1 else {"probability": chance}
    if fields.flag("enabled") is False or fields.flag("disabled"):
        found["enabled"] = False
    return found
