"""Define the base model and the value types of a job file."""

import difflib
import re
from collections.abc import Iterable
from datetime import time
from functools import cache
from typing import Annotated, Any, ClassVar, Literal, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    StringConstraints,
    WithJsonSchema,
    model_validator,
)

from core import counts, placeholders
from core.phrases import Phrase, phrase
from devices.screen.selectors import BadSelector, compile_regex
from jobs.spec.errors import Invalid

T = TypeVar("T")

MAX_SECONDS = 366 * 86400
_UNITS = {"d": 86400, "h": 3600, "m": 60, "s": 1, "ms": 0.001}
_AMOUNT = re.compile(r"(\d+(?:\.\d+)?)\s*(ms|d|h|m|s)(?:ays?|ours?|in(?:ute)?s?|ec(?:ond)?s?)?\s*")


class UnknownKey(Invalid):
    def __init__(self, key: str, reason: Phrase) -> None:
        super().__init__(reason)
        self.key = key


def unknown_key(key: str, known: Iterable[str]) -> UnknownKey:
    if near := nearest(key, known):
        return UnknownKey(key, phrase("Unknown key “%(key)s”. Did you mean “%(near)s”?", key=key[:60], near=near))
    return UnknownKey(key, phrase("Unknown key “%(key)s”. Use: %(known)s.", key=key[:60], known=", ".join(known)))


def nearest(word: str, known: Iterable[str]) -> str | None:
    by_lower = {name.lower(): name for name in known}
    return next((by_lower[match] for match in difflib.get_close_matches(word[:80].lower(), by_lower, 1, 0.55)), None)


class SpecModel(BaseModel):
    """A mapping in a job file. `shorthand` names the field that a bare value stands for, as in `wait: 2`."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False)

    shorthand: ClassVar[str | None] = None

    @classmethod
    @cache
    def known_keys(cls) -> tuple[str, ...]:
        return tuple(field.alias or name for name, field in cls.model_fields.items())

    @classmethod
    def expand_shorthand(cls, value: Any) -> Any:
        if value is None:
            return {}
        return {cls.shorthand: value} if cls.shorthand and not isinstance(value, dict | BaseModel) else value

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, value: Any) -> Any:
        value = cls.expand_shorthand(value)
        if not isinstance(value, dict):
            return value
        for key in value:
            if key not in cls.known_keys():
                raise unknown_key(str(key), cls.known_keys())
        # A key with nothing after it counts as left out.
        return {key: item for key, item in value.items() if item is not None}

    def to_data(self) -> dict[str, Any]:
        """Dump the keys that were given, as plain data that parses back the same."""
        return self.model_dump(mode="json", by_alias=True, exclude_unset=True)


def _seconds(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    text = value.strip().lower()
    if re.fullmatch(r"-?(\d+(\.\d+)?|\.\d+)(e[+-]?\d+)?", text):
        return float(text)
    if text and len(text) < 60 and not _AMOUNT.sub("", text):
        return sum(float(amount) * _UNITS[unit] for amount, unit in _AMOUNT.findall(text))
    raise Invalid(phrase("“%(value)s” is no length of time. Write seconds, or 10m, 2h, 1h30m.", value=value[:60]))


def spell_seconds(seconds: float) -> str | float | int:
    for unit in "dhm":
        if seconds > 60 and seconds % _UNITS[unit] == 0:
            return f"{seconds / _UNITS[unit]:.0f}{unit}"
    return int(seconds) if seconds == int(seconds) else seconds


def _time_of_day(value: Any) -> time:
    if isinstance(value, time):
        return value
    match = re.fullmatch(r"([01]?\d|2[0-3])[:：]([0-5]\d)(?:[:：]([0-5]\d))?", str(value).strip())
    if not match:
        raise Invalid(phrase("“%(value)s” is no time of day. Write it as 09:00 or 21:30.", value=str(value)[:60]))
    return time(int(match[1]), int(match[2]), int(match[3] or 0))


def _compiles(pattern: str) -> str:
    try:
        compile_regex(placeholders.fill(pattern, lambda name: "1"))
    except BadSelector as error:
        raise Invalid(error.phrase) from error
    return pattern


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _lowered(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _variable_name(name: str) -> str:
    if not re.fullmatch(r"[^\W\d]\w{0,59}", name):
        raise Invalid(phrase("“%(name)s” can't name a variable. Use letters, digits and “_”.", name=name[:60]))
    return name


def _amount(text: str) -> str:
    if not placeholders.names(text) and len(counts.numbers(text)) != 1:
        raise Invalid(phrase("“%(text)s” is not one number.", text=text[:60]))
    return text


AnyCase = BeforeValidator(_lowered)
Direction = Annotated[Literal["up", "down", "left", "right"], AnyCase]
# A number such as 12.5 or 1.2万, or a variable that holds one.
Amount = Annotated[str, StringConstraints(max_length=200), AfterValidator(_amount)]
Seconds = Annotated[
    float,
    Field(ge=0, le=MAX_SECONDS),
    BeforeValidator(_seconds),
    PlainSerializer(spell_seconds),
    WithJsonSchema({"type": ["number", "string"], "format": "duration"}),
]
TimeOfDay = Annotated[
    time,
    BeforeValidator(_time_of_day),
    PlainSerializer(lambda value: value.isoformat("seconds" if value.second else "minutes")),
]
Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=120)]
Text = Annotated[str, StringConstraints(max_length=10_000)]
Pattern = Annotated[str, StringConstraints(min_length=1, max_length=1000), AfterValidator(_compiles)]
Package = Annotated[str, StringConstraints(strip_whitespace=True, pattern=r"^[\w.${}]+$", max_length=255)]
VariableName = Annotated[str, AfterValidator(_variable_name)]
OneOrMore = Annotated[list[T], BeforeValidator(_listed)]
