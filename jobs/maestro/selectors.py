"""Convert Maestro's selectors and conditions to ours."""

from typing import Any

from core import placeholders
from core.phrases import phrase
from jobs.maestro import patterns
from jobs.maestro.source import Command, Unsupported

LOOKUP_SECONDS = 17
OPTIONAL_SECONDS = 7

Data = dict[str, Any]

_DIRECTIONS = {"below": "below", "above": "above", "leftOf": "left_of", "rightOf": "right_of"}


def take_selector(command: Command) -> Data:
    """Convert and remove the command's selector keys, and leave its other options."""
    selector: Data = {}
    if "text" in command.options:
        selector["label_matches"] = patterns.for_text(_pattern(command, "text"))
    if "id" in command.options:
        selector["id_matches"] = patterns.for_id(_pattern(command, "id"))
    for state in ("enabled", "checked", "selected", "focused"):
        if state in command.options:
            selector[f"is_{state}"] = command.flag(state)
    if "index" in command.options:
        selector["index"] = command.number("index", 0)
        command.warn(phrase("“index” counts matches in the order of the hierarchy. Maestro counts from the top down."))
    for theirs, ours in _DIRECTIONS.items():
        if theirs in command.options:
            selector[ours] = nested(command, command.take(theirs))
            command.warn(
                phrase("“%(key)s” takes the nearest in the same row or column. Maestro takes any.", key=theirs)
            )
    if "childOf" in command.options:
        selector["inside"] = nested(command, command.take("childOf"))
        command.warn(phrase("“childOf” looks inside every matching parent. Maestro looks only in the first."))
    inner = command.take("containsDescendants") or []
    inner = list(inner) if isinstance(inner, list) else [inner]
    if "containsChild" in command.options:
        inner.append(command.take("containsChild"))
        command.warn(phrase("“containsChild” also finds deeper descendants. Maestro looks only at direct children."))
    if len(inner) > 1:
        raise Unsupported(phrase("A selector can ask for one element within it, not for several."))
    return selector | {"containing": nested(command, inner[0])} if inner else selector


def nested(command: Command, value: Any) -> Data:
    part = command.part(value, "text")
    selector = take_selector(part)
    part.take("label")
    part.ignore("optional")
    part.finish()
    return selector


def clickable_first(selector: Data) -> Data:
    """Prefer a clickable match, as Maestro does, so that a “Login” button wins over a “Login” heading."""
    if not selector or "index" in selector:
        return selector
    return selector | {"xpath": "//*[@clickable='true']", "fallbacks": [selector]}


def take_visibility(command: Command) -> Data:
    keys = {"visible": "visible", "notVisible": "not_visible"}
    return {ours: nested(command, command.take(theirs)) for theirs, ours in keys.items() if theirs in command.options}


def condition(command: Command, value: Any) -> Data | None:
    """Convert a `when` or `while`. The result is empty if it always holds, and None if it never does on Android."""
    part = command.part(value)
    holds = part.word("platform", "android") == "android" and part.flag("true", default=True)
    asked = take_visibility(part)
    part.take("label")
    part.finish()
    if not holds:
        command.warn(phrase("Its condition never holds on Android, so it was left out."))
        return None
    return asked and asked | {"within": OPTIONAL_SECONDS}


def _pattern(command: Command, key: str) -> str:
    text = command.text(key)
    for name in sorted(placeholders.names(text)):
        if patterns.is_pattern(command.scope.parameters.get(name, "")):
            command.warn(phrase("The value of %(name)s is matched as plain text, not as a pattern.", name=name))
    return text
