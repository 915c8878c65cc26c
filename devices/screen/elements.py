"""Describe one element of a screen, and match it against a selector's own keys."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from core.text import FULL_WIDTH_TO_ASCII_DIGITS, visible_text
from devices.screen.selectors import PLAIN_KEYS, REGEX_KEYS, STATE_KEYS, Selector, regex_matches, shorten

SYSTEM_UI = "com.android.systemui"
STATES = (
    "checkable",
    "checked",
    "clickable",
    "enabled",
    "focusable",
    "focused",
    "long-clickable",
    "password",
    "scrollable",
    "selected",
)
# What Android's, Compose's, Flutter's and a web page's text fields call themselves.
FIELD_CLASSES = re.compile(".*(?:EditText|AutoCompleteTextView)")
_BEYOND_BMP = re.compile("[\U00010000-\U0010ffff]")
NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f\ud800-\udfff\ufdd0-\ufddf\ufffe\uffff]")


def as_read(text: str) -> str:
    """Return a label as a person would type it: no invisible characters, odd spaces or full-width digits."""
    return text if text.isascii() else visible_text(text).translate(FULL_WIDTH_TO_ASCII_DIGITS)


def label_has(label: str, value: str, *, partly: bool) -> bool:
    """Tell whether a label reads as the value, or holds it. Spaces around a whole label do not count."""
    label, value = as_read(label), as_read(value)
    return value in label if partly else value.strip(" ") == label.strip(" ")


def blur(text: str) -> str:
    """Rewrite text as the automation server does in a dump: a dot for each half of an emoji."""
    return NOT_XML.sub(".", _BEYOND_BMP.sub("..", text))


class Bounds(NamedTuple):
    left: int
    top: int
    right: int
    bottom: int

    @property
    def width(self) -> int:
        return self.right - self.left

    @property
    def height(self) -> int:
        return self.bottom - self.top

    @property
    def has_area(self) -> bool:
        return self.width > 0 and self.height > 0

    @property
    def area(self) -> int:
        return self.width * self.height

    @property
    def center(self) -> tuple[int, int]:
        return (self.left + self.right) // 2, (self.top + self.bottom) // 2

    def contains(self, x: int, y: int) -> bool:
        return self.left <= x < self.right and self.top <= y < self.bottom

    def overlaps(self, other: "Bounds") -> bool:
        return (
            self.left < other.right and other.left < self.right and self.top < other.bottom and other.top < self.bottom
        )

    def is_near(self, other: "Bounds") -> bool:
        """Tell whether two boxes can be one element's: a lookup and a dump clip a box differently."""
        return self.contains(*other.center) and other.contains(*self.center)


@dataclass(frozen=True, slots=True)
class Element:
    text: str = ""
    desc: str = ""
    id: str = ""
    class_name: str = ""
    package: str = ""
    bounds: Bounds = field(default=Bounds(0, 0, 0, 0))
    states: frozenset[str] = frozenset()
    hint: str = field(default="", compare=False)
    # Two dots in a dump's text or description may stand for an emoji. `Phone.find` never returns such an element.
    blurred: bool = field(default=False, compare=False)
    # Its number in the dump, in document order; None when it was looked up on the phone.
    position: int | None = field(default=None, compare=False)

    @property
    def center(self) -> tuple[int, int]:
        return self.bounds.center

    @property
    def label(self) -> str:
        """Return its text, or else its description, which is all that Flutter and icon buttons have."""
        return self.text or self.desc

    @property
    def short_id(self) -> str:
        return self.id.rpartition(":id/")[2]

    @property
    def is_field(self) -> bool:
        return FIELD_CLASSES.fullmatch(self.class_name) is not None

    def fits(self, selector: Selector, criteria: list[str] | None = None) -> bool:
        """Tell whether the selector's keys about the element itself hold. XPath and relations need the `Screen`."""
        for key in selector.criteria() if criteria is None else criteria:
            if key == "package":
                if self.package not in selector.any_of(key):
                    return False
            elif key in STATE_KEYS:
                if getattr(selector, key) != (key.removeprefix("is_") in self.states):
                    return False
            elif key in PLAIN_KEYS + REGEX_KEYS and not any(self._has(key, value) for value in selector.any_of(key)):
                return False
        return True

    def _has(self, key: str, value: str) -> bool:
        match key:
            case "id":
                return self.id == value or self.id.endswith(f":id/{value}")
            case "class_name":
                return self.class_name == value or self.class_name.endswith(f".{value}")
            case "id_matches":
                return any(regex_matches(value, name) for name in (self.id, self.id.rpartition("/")[2]) if name)
            case "text_matches":
                return regex_matches(value, self.text)
            case "label_matches":
                return any(regex_matches(value, label) for label in (self.text, self.desc, self.hint) if label)
        label = self.text if key.startswith("text") else self.desc
        if self.blurred:
            label, value = blur(label), blur(value)
        return label_has(label, value, partly=key.endswith("_contains"))

    def __str__(self) -> str:
        named = {"id": self.short_id, "text": self.text, "desc": self.desc}
        parts = [f"{key}={shorten(value)}" for key, value in named.items() if value]
        return " ".join(parts) or f"class={self.class_name}"
