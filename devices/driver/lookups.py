"""Translate selectors into the automation server's queries, and its replies into elements."""

import functools
import re
from typing import Any

import regex

from core.text import INVISIBLE_CHARACTERS, ODD_SPACES
from devices.screen.elements import STATES, Bounds, Element, as_read
from devices.screen.selectors import RELATION_KEYS, STATE_KEYS, Selector

Query = dict[str, Any]

# A longer label is matched on a dump: its pattern would be slow to compile on the phone.
MAX_LABEL_LENGTH = 400

_UNSEEN = f"[{INVISIBLE_CHARACTERS}]*"
_MARGIN = f"[ {ODD_SPACES}{INVISIBLE_CHARACTERS}]*"
# For each key: the server's field, and the pattern that goes around the escaped values.
_PLAIN_FIELDS = {
    "id": ("resourceIdMatches", "(?:.*:id/)?(?:{})"),
    "class_name": ("classNameMatches", r"(?:.*\.)?(?:{})"),
    "package": ("packageNameMatches", "{}"),
    "text": ("textMatches", f"{_MARGIN}(?:{{}}){_MARGIN}"),
    # Not the server's own textContains, which ignores case in one of its two search engines.
    "text_contains": ("textMatches", ".*(?:{}).*"),
    "desc": ("descriptionMatches", f"{_MARGIN}(?:{{}}){_MARGIN}"),
    "desc_contains": ("descriptionMatches", ".*(?:{}).*"),
}
_NATIVE_KEYS = {*_PLAIN_FIELDS, *STATE_KEYS, "text_matches"}
_NAMING_KEYS = {"id", "text", "text_contains", "desc", "desc_contains"}
_XPATH_KEYS = {"resource-id": "id", "text": "text", "content-desc": "desc"}
_XPATH_EQUALS = re.compile(r"""@(resource-id|text|content-desc)\s*=\s*(["'])((?:(?!\2).)+)\2""")
_XPATH_CHOICE = re.compile(r"\bor\b|\b(not|count)\s*\(|\|")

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


@functools.lru_cache(maxsize=1024)
def query(**fields: Any) -> Query:
    from uiautomator2 import Selector as WireSelector

    return WireSelector(**fields)


def native_query(selector: Selector) -> Query | None:
    """Translate a selector into a query, which is far quicker than a dump. None if it has no exact translation."""
    if selector.index not in (None, 0):
        return None
    keys = selector.criteria()
    if not _NATIVE_KEYS.issuperset(keys):
        return None
    return _query_for(*((key, getattr(selector, key) if key in STATE_KEYS else selector.any_of(key)) for key in keys))


def landmarks(selector: Selector) -> list[Query]:
    """List queries for what is likely to show whenever a selector has a match: its own id or label, and its anchors'.

    They are cheap to wait for, and say when a dump is worth taking. Only the dump says whether there is a match.
    """
    if selector.fallbacks or selector.is_visual or selector.is_toast:
        return []
    if asked := native_query(selector):
        return [asked]
    own = [(key, selector.any_of(key)) for key in selector.criteria() if key in _NAMING_KEYS]
    found = [_query_for(*own)] if own else []
    for anchor in filter(None, (getattr(selector, key) for key in RELATION_KEYS)):
        found += landmarks(anchor)
    if len(xpaths := selector.any_of("xpath")) == 1 and not _XPATH_CHOICE.search(xpaths[0]):
        found += [
            _query_for((_XPATH_KEYS[name], (value,))) for name, _, value in _XPATH_EQUALS.findall(xpaths[0])[::-1]
        ]
    return [each for each in found if each]


@functools.lru_cache(maxsize=1024)
def _query_for(*criteria: tuple[str, Any]) -> Query | None:
    fields: Query = {}
    for key, value in criteria:
        if key in STATE_KEYS:
            name = key.removeprefix("is_")
        elif key in _PLAIN_FIELDS:
            name, template = _PLAIN_FIELDS[key]
            if not key.startswith(("text", "desc")):
                patterns = [_escape(each) for each in value]
            elif sum(map(len, value)) <= MAX_LABEL_LENGTH:
                patterns = [_label_pattern(each, partly=key.endswith("_contains")) for each in value]
            else:
                return None
            value = _dot_all(template.format("|".join(patterns)))
        elif all(map(_PORTABLE_REGEX.fullmatch, value)):
            name, value = "textMatches", _dot_all("|".join(value))
        else:
            return None
        if name in fields:
            return None
        fields[name] = value
    return query(**fields)


def _label_pattern(value: str, *, partly: bool) -> str:
    """Write a pattern for every label that reads as the value: see `as_read`."""

    def spelled(character: str) -> str:
        if character == " ":
            return f"[ {ODD_SPACES}]"
        return f"[{character}{chr(ord(character) + 0xFEE0)}]" if "0" <= character <= "9" else _escape(character)

    return _UNSEEN.join(map(spelled, as_read(value) if partly else as_read(value).strip(" ")))


def narrowed(asked: Query, **fields: Any) -> Query:
    """Add criteria to a query."""
    own = {name: value for name, value in asked.items() if name != "mask" and not name.startswith("childOrSibling")}
    return query(**own | fields)


def lookalike_query(element: Element) -> Query:
    """Build a query for a dump's element from its labels, in which each dot may have been something else."""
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
