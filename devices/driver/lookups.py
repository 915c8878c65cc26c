"""Selectors and elements in the on-phone server's own terms."""

import functools
import re
from typing import Any

import regex

from devices.screen import STATES, Bounds, Element
from devices.selectors import STATE_KEYS, Selector

Query = dict[str, Any]

# For each key: the server's field, and the pattern that goes around the escaped values.
_PLAIN_FIELDS = {
    "id": ("resourceIdMatches", "(?:.*:id/)?(?:{})"),
    "class_name": ("classNameMatches", r"(?:.*\.)?(?:{})"),
    "text": ("textMatches", "{}"),
    # Not the server's own textContains, which ignores case in one of its two search engines.
    "text_contains": ("textMatches", ".*(?:{}).*"),
    "desc": ("descriptionMatches", "{}"),
    "desc_contains": ("descriptionMatches", ".*(?:{}).*"),
}
_NATIVE_KEYS = {*_PLAIN_FIELDS, *STATE_KEYS, "text_matches"}

# The syntax that means the same to Android's regular expressions (ICU) and to ours. The rest is matched on a dump.
_PORTABLE_REGEX = re.compile(
    r"""(?:
        \\[dDsS] | \\[\x20-\x2f\x3a-\x40\x5b-\x60\x7b-\x7e]
      | \[ \^? (?: \\[ds] | \w-\w | \w | [.,+] )+ \]
      | \(\?: | \((?![?*])
      | \{ \d+ (?:,\d*)? \}
      | [^\\\[\]{}($]
      | \$\Z
    )*+""",
    re.VERBOSE,
)


def query(**fields: Any) -> Query:
    from uiautomator2 import Selector as WireSelector

    return WireSelector(**fields)


def native_query(selector: Selector) -> Query | None:
    """The same question for the phone, which answers far sooner than it dumps. None if it cannot be put exactly."""
    if selector.index not in (None, 0):
        return None
    keys = selector.criteria()
    if not _NATIVE_KEYS.issuperset(keys):
        return None
    return _query_for(*((key, getattr(selector, key) if key in STATE_KEYS else selector.any_of(key)) for key in keys))


@functools.lru_cache(maxsize=1024)
def _query_for(*criteria: tuple[str, Any]) -> Query | None:
    fields: Query = {}
    for key, value in criteria:
        if key in STATE_KEYS:
            name = key.removeprefix("is_")
        elif key in _PLAIN_FIELDS:
            name, template = _PLAIN_FIELDS[key]
            value = _dot_all(template.format("|".join(map(_escape, value))))
        elif all(map(_PORTABLE_REGEX.fullmatch, value)):
            name, value = "textMatches", _dot_all("|".join(value))
        else:
            return None
        if name in fields:
            return None
        fields[name] = value
    return query(**fields)


def lookalike_query(element: Element) -> Query:
    """Asks for an element of a dump by its labels, in which each dot may have been something else."""
    fields = {"textMatches": element.text, "descriptionMatches": element.desc}
    patterns = {
        name: _dot_all(".+".join(map(_escape, re.split(r"\.+", text)))) for name, text in fields.items() if text
    }
    return query(**patterns, **({"resourceId": element.id} if element.id else {}))


def element_from(info: dict[str, Any]) -> Element:
    box = info.get("visibleBounds") or info["bounds"]
    return Element(
        text=info.get("text") or "",
        desc=info.get("contentDescription") or "",
        id=info.get("resourceName") or "",
        class_name=info.get("className") or "",
        package=info.get("packageName") or "",
        bounds=Bounds(box["left"], box["top"], box["right"], box["bottom"]),
        states=frozenset(state for state in STATES if info.get(state.replace("-c", "C"))),
    )


def _escape(text: str) -> str:
    return regex.escape(text, literal_spaces=True)


def _dot_all(pattern: str) -> str:
    return f"(?s:{pattern})"
