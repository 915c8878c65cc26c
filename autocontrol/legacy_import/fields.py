"""Read the settings of one of the older system's steps, and keep track of those that nothing has read."""

import re
from typing import Any

# The older system gives lengths of time in seconds. A bare number as large as this may be milliseconds all the same.
_LEAST_DOUBTFUL_SECONDS = 500
# uiautomator2's names, and their usual other spellings, as `plain` leaves them.
_SELECTOR_KEYS = {
    "xpath": "xpath",
    "text": "text",
    "textcontains": "text_contains",
    "textmatches": "text_matches",
    "resourceid": "id",
    "id": "id",
    "description": "desc",
    "desc": "desc",
    "contentdesc": "desc",
    "descriptioncontains": "desc_contains",
    "desccontains": "desc_contains",
    "classname": "class",
    "class": "class",
}
# A step's own id, description and text to type have the same names as selector keys.
_SELECTOR_FIELDS = ("xpath", "resource_id", "content_desc", "text_contains")


class Unclear(Exception):
    """The settings have no meaning that we can be sure of."""


def plain(name: Any) -> str:
    """Spell a name so that `resourceId`, `resource-id` and `resource_id` are one."""
    return re.sub(r"[-_\s]", "", str(name)).lower()


class Fields:
    def __init__(self, values: dict[str, Any]) -> None:
        self._unread = {key: value for key, value in values.items() if value not in (None, "", [], {})}

    @property
    def unread(self) -> dict[str, Any]:
        """The settings that were not read, apart from those that are switched off."""
        return {key: value for key, value in self._unread.items() if value}

    def get(self, *names: str) -> Any:
        """Read a setting that may have any of these names, or return None. Two that disagree are unclear."""
        wanted = set(map(plain, names))
        values = [self._unread.pop(key) for key in list(self._unread) if plain(key) in wanted]
        if any(value != values[0] for value in values):
            raise Unclear
        return values[0] if values else None

    def text(self, *names: str) -> str:
        return _literal(self.get(*names))

    def number(self, *names: str) -> float | None:
        if (value := self.get(*names)) is None:
            return None
        if not re.fullmatch(r"\d{1,9}(\.\d+)?", str(value).strip()):
            raise Unclear
        return int(number) if (number := float(value)).is_integer() else number

    def flag(self, *names: str) -> bool | None:
        if (value := self.get(*names)) is not None and value not in (True, False):
            raise Unclear
        return None if value is None else bool(value)

    def seconds(self, *names: str) -> float | None:
        """Read a length of time, whose name may end in its unit."""
        if (milliseconds := self.number(*(f"{name}_ms" for name in names))) is not None:
            return milliseconds / 1000
        if (seconds := self.number(*(name + unit for name in names for unit in ("s", "sec", "seconds")))) is not None:
            return seconds
        if (seconds := self.number(*filter(None, names))) is not None and seconds >= _LEAST_DOUBTFUL_SECONDS:
            raise Unclear
        return seconds

    def selector(self, prefix: str = "selector") -> dict[str, Any]:
        """Read `PREFIX_type` and `PREFIX_value` as our selector. It is empty if the step names no element."""
        kind, value = self.get(f"{prefix}_type"), self.get(f"{prefix}_value", f"{prefix}_values", prefix)
        if value is None:
            named = {name: self.get(name) for name in _SELECTOR_FIELDS if prefix == "selector"}
            return {_SELECTOR_KEYS[plain(name)]: _literal(each) for name, each in named.items() if each is not None}
        values = [_literal(each).strip() for each in (value if isinstance(value, list) else [value])]
        are_paths = all(each.startswith(("/", "(/", "./")) for each in values)
        key = _SELECTOR_KEYS.get(plain(kind)) if kind else "xpath"
        # The older system can hold several values in one text, and we don't know what parts them.
        if key is None or (key == "xpath" and not are_paths) or any("\n" in each for each in values):
            raise Unclear
        if key != "xpath" and not key.endswith("_matches") and any("|" in each for each in values):
            raise Unclear
        return {key: " | ".join(values) if key == "xpath" else values[0] if len(values) == 1 else values}


def _literal(value: Any) -> str:
    """Return text that means just what it says. What looks like a variable of the older system's is unclear."""
    if type(value) not in (str, int) or re.search(r"\$\{|\{\{|\{[^\W\d]\w*\}", str(value)):
        raise Unclear
    return str(value)
