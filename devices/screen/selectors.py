"""Define and validate selectors, by which a job names an element. `devices.screen.dump` decides what matches."""

import functools
import math
import re
from collections.abc import Callable, Iterator
from typing import Annotated, Any, ClassVar, Self

import regex
from django.utils.translation import gettext_noop as _
from lxml import etree
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from core import placeholders
from core.phrases import UserError, phrase
from core.text import visible_text

MAX_VALUES = 200
MAX_LENGTH = 5000
MAX_PICTURE_LENGTH = 1_500_000
MAX_DEPTH = 8
MAX_FALLBACKS = 20
MAX_REPEATS = 100_000
REGEX_SECONDS = 1.0

PLAIN_KEYS = ("id", "text", "text_contains", "desc", "desc_contains", "class_name")
REGEX_KEYS = ("text_matches", "label_matches", "id_matches")
TOAST_KEYS = ("toast", "toast_contains")
VALUE_KEYS = (*PLAIN_KEYS, *REGEX_KEYS, "package", "xpath", "ocr", *TOAST_KEYS)
STATE_KEYS = ("is_enabled", "is_checked", "is_selected", "is_focused")
DIRECTION_KEYS = ("below", "above", "left_of", "right_of")
RELATION_KEYS = (*DIRECTION_KEYS, "inside", "containing")
CRITERIA = (*VALUE_KEYS, "image", *STATE_KEYS, *RELATION_KEYS)

Lookup = Callable[[str], str]


class BadSelector(UserError):
    """A selector that cannot be evaluated, whatever the screen shows."""


@functools.lru_cache(maxsize=512)
def compile_regex(pattern: str) -> regex.Pattern[str]:
    # Compiling spells out every fixed repeat, so nested ones would take all the memory before any time limit applied.
    counts = (max(int(count[:9]), 1) for count in re.findall(r"\{(\d+)", pattern))
    if re.search(r"\)\s*\{\d|\{\d{6}", pattern) and math.prod(counts) > MAX_REPEATS:
        raise BadSelector(phrase("The regular expression %(pattern)s repeats too much. Simplify it.", pattern=pattern))
    try:
        # A dot also takes a line break: Flutter joins a widget's labels with them.
        return regex.compile(pattern, regex.DOTALL)
    except (regex.error, RecursionError, OverflowError, ValueError, KeyError) as error:
        raise BadSelector(
            phrase("%(pattern)s is not a valid regular expression: %(reason)s.", pattern=pattern, reason=str(error))
        ) from None


def regex_matches(pattern: str, text: str) -> bool:
    """Tell whether the pattern matches the whole text."""
    try:
        return compile_regex(pattern).fullmatch(text, timeout=REGEX_SECONDS) is not None
    except TimeoutError:
        raise BadSelector(
            phrase("The regular expression %(pattern)s takes too long. Simplify it.", pattern=pattern)
        ) from None


def evaluate_xpath(xpath: str, root: etree._Element) -> list[Any]:
    try:
        # Without lxml's regular expressions, which have no time limit.
        found = etree.XPath(xpath, regexp=False)(root)
    except (etree.XPathError, ValueError) as error:
        raise BadSelector(
            phrase("%(xpath)s is not a valid XPath: %(reason)s.", xpath=xpath, reason=str(error))
        ) from None
    if not isinstance(found, list):
        raise BadSelector(phrase("The XPath %(xpath)s gives a value, but must select elements.", xpath=xpath))
    return found


_XPATH_PIECE = re.compile(
    rf"""(?P<quoted>'[^']*'|"[^"]*")|(?<=\[)(?P<position>\$\{{[\w.]+\}})(?=\])|{placeholders.PLACEHOLDER.pattern}"""
)


def _xpath_literal(text: str) -> str:
    # XPath 1.0 has no escapes: a text with both kinds of quote has to be joined from parts.
    if "'" not in text:
        return f"'{text}'"
    if '"' not in text:
        return f'"{text}"'
    return "concat('" + "', \"'\", '".join(text.split("'")) + "')"


def _fill_xpath(xpath: str, lookup: Lookup) -> str:
    def replace(piece: re.Match[str]) -> str:
        text = placeholders.fill(piece[0][1:-1] if piece["quoted"] else piece[0], lookup)
        if piece["position"]:
            return str(_whole_number(text))
        return _xpath_literal(text)

    return _XPATH_PIECE.sub(replace, xpath)


def _fill_value(key: str, value: str, lookup: Lookup) -> str:
    if key == "xpath":
        return _fill_xpath(value, lookup)
    return placeholders.fill(value, lookup, regex.escape if key in REGEX_KEYS else str)


def _whole_number(text: str) -> int:
    if not re.fullmatch(r"\s*-?\d{1,6}\s*", text):
        raise BadSelector(phrase("A position must be a whole number, not “%(value)s”.", value=text))
    return int(text)


def _as_tuple(value: str | tuple[str, ...] | None) -> tuple[str, ...]:
    return (value,) if isinstance(value, str) else value or ()


def _validator(check: Callable[[Any], Any], accepts: Any) -> BeforeValidator:
    """Make one validator for a field of several types, so that a mistake gives one error, located at the field."""

    def validate(value: Any) -> Any:
        try:
            return None if value is None else check(value)
        except BadSelector as problem:
            raise ValueError(str(problem)) from None

    return BeforeValidator(validate, json_schema_input_type=accepts)


def _texts(value: Any) -> str | tuple[str, ...]:
    several = isinstance(value, list | tuple)
    values = value if several else [value]
    if not values or any(type(item) not in (str, int) for item in values):
        raise BadSelector(phrase("Give a text, or a list of texts."))
    texts = tuple(map(str, values))
    if len(texts) > MAX_VALUES or max(map(len, texts)) > MAX_LENGTH:
        raise BadSelector(
            phrase("Give at most %(values)s values of %(length)s characters.", values=MAX_VALUES, length=MAX_LENGTH)
        )
    return texts if several else texts[0]


def _names(value: Any) -> str | tuple[str, ...]:
    """Trim ids, classes and packages, which never have spaces or invisible marks around them."""
    texts = _texts(value)
    trimmed = tuple(visible_text(text).strip() or text for text in _as_tuple(texts))
    return trimmed[0] if isinstance(texts, str) else trimmed


def _regexes(value: Any) -> str | tuple[str, ...]:
    texts = _texts(value)
    for pattern in _as_tuple(texts):
        compile_regex(placeholders.fill(pattern, lambda name: "1"))
    return texts


def _xpaths(value: Any) -> str | tuple[str, ...]:
    texts = _texts(value)
    for xpath in _as_tuple(texts):
        evaluate_xpath(_fill_xpath(xpath, lambda name: "1"), etree.XML("<hierarchy><node/></hierarchy>"))
    return texts


def _index(value: Any) -> int | str:
    return value if isinstance(value, str) and placeholders.names(value) else _whole_number(str(value))


def _picture(value: Any) -> str:
    inline_or_name = r"data:image/\w+;base64,[\w+/=\s]+|\w[\w .@()-]{0,200}"
    if not isinstance(value, str) or len(value) > MAX_PICTURE_LENGTH or not re.fullmatch(inline_or_name, value):
        raise BadSelector(phrase("Give a stored picture's file name, or a “data:image/png;base64,…” of up to 1 MB."))
    return value


def _not_empty(selector: "Selector") -> "Selector":
    if selector.is_empty:
        raise ValueError(str(phrase("Say which element, for example by id or text.")))
    return selector


Texts = Annotated[str | tuple[str, ...] | None, _validator(_texts, str | list[str] | None)]
Names = Annotated[str | tuple[str, ...] | None, _validator(_names, str | list[str] | None)]
Regexes = Annotated[str | tuple[str, ...] | None, _validator(_regexes, str | list[str] | None)]
XPaths = Annotated[str | tuple[str, ...] | None, _validator(_xpaths, str | list[str] | None)]
Picture = Annotated[str | None, _validator(_picture, str | None), Field(json_schema_extra={"format": "picture"})]
Index = Annotated[int | str | None, _validator(_index, int | str | None)]
Nested = Annotated["Selector", AfterValidator(_not_empty)]


class Selector(BaseModel):
    """A description of an element. Every key that is given must hold, and a list means any of its values.

    Steps subclass this to add their own keys to the same mapping, so methods here name the keys that they look at.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", validate_by_name=True, serialize_by_alias=True)
    # Set where the match's text is used. A lookup then also asks whether a page left underneath has the same element.
    reads_text: ClassVar[bool] = False

    id: Names = Field(default=None, description=_("Resource id: whole, or the part after `:id/`."))
    text: Texts = Field(default=None, description=_("The whole text."))
    text_contains: Texts = Field(default=None, description=_("Part of the text."))
    text_matches: Regexes = Field(default=None, description=_("A regular expression for the whole text."))
    desc: Texts = Field(default=None, description=_("The whole content description."))
    desc_contains: Texts = Field(default=None, description=_("Part of the content description."))
    label_matches: Regexes = Field(
        default=None, description=_("A regular expression for the whole text, description or hint.")
    )
    id_matches: Regexes = Field(default=None, description=_("A regular expression for the whole or short id."))
    class_name: Names = Field(default=None, alias="class", description=_("Widget class: whole, or its last part."))
    package: Names = Field(default=None, description=_("Only in the windows of this app."))
    xpath: XPaths = Field(default=None, description=_("An XPath 1.0 expression."))
    image: Picture = Field(default=None, description=_("A picture of it: a stored file's name, or inline data."))
    similarity: float | None = Field(
        default=None, ge=0.5, le=1, description=_("How like the picture it must be. By default, 0.85.")
    )
    ocr: Texts = Field(default=None, description=_("Part of a line of text, as read from a screenshot."))
    toast: Texts = Field(default=None, description=_("The whole text of a toast, the message that shows briefly."))
    toast_contains: Texts = Field(default=None, description=_("Part of the text of a toast."))
    index: Index = Field(default=None, description=_("Which of the matches: 0 is the first, -1 the last."))
    is_enabled: bool | None = Field(default=None, description=_("Whether the element is enabled."))
    is_checked: bool | None = Field(default=None, description=_("Whether the element is checked."))
    is_selected: bool | None = Field(default=None, description=_("Whether the element is selected."))
    is_focused: bool | None = Field(default=None, description=_("Whether the element has the focus."))
    below: Nested | None = Field(default=None, description=_("Below this element, nearest first."))
    above: Nested | None = Field(default=None, description=_("Above this element, nearest first."))
    left_of: Nested | None = Field(default=None, description=_("To the left of this element, nearest first."))
    right_of: Nested | None = Field(default=None, description=_("To the right of this element, nearest first."))
    inside: Nested | None = Field(default=None, description=_("Within this element."))
    containing: Nested | None = Field(default=None, description=_("Has this element within it."))
    fallbacks: tuple[Nested, ...] = Field(
        default=(), max_length=MAX_FALLBACKS, description=_("Selectors to try, in order, when nothing matches.")
    )

    @model_validator(mode="after")
    def _limit_nesting(self) -> Self:
        if self._depth() > MAX_DEPTH:
            raise ValueError(str(phrase("Selectors nest at most %(depth)s deep.", depth=MAX_DEPTH)))
        return self

    @model_validator(mode="after")
    def _keep_pictures_apart(self) -> Self:
        relations = filter(None, (getattr(self, key) for key in RELATION_KEYS))
        mixed = self.is_visual and len(set(self.criteria()) - {"inside"}) > 1
        if mixed or any(other.looks_at_pixels for other in relations):
            raise ValueError(str(phrase("“image” and “ocr” each go only with “inside”, “index” and “fallbacks”.")))
        return self

    @model_validator(mode="after")
    def _keep_toasts_apart(self) -> Self:
        relations = filter(None, (getattr(self, key) for key in RELATION_KEYS))
        mixed = self.is_toast and (len(self.criteria()) > 1 or self.index is not None)
        if mixed or any(other.looks_at_toasts for other in relations):
            raise ValueError(str(phrase("A toast is no element, so “toast” goes only with “fallbacks”.")))
        return self

    @property
    def is_toast(self) -> bool:
        return self.toast is not None or self.toast_contains is not None

    @property
    def looks_at_toasts(self) -> bool:
        return self.is_toast or any(fallback.looks_at_toasts for fallback in self.fallbacks)

    @property
    def is_visual(self) -> bool:
        return self.image is not None or self.ocr is not None

    @property
    def looks_at_pixels(self) -> bool:
        return self.is_visual or any(fallback.looks_at_pixels for fallback in self.fallbacks)

    def _depth(self) -> int:
        return 1 + max((nested._depth() for nested in self._nested()), default=0)

    def _nested(self) -> list["Selector"]:
        return [*filter(None, (getattr(self, key) for key in RELATION_KEYS)), *self.fallbacks]

    def any_of(self, key: str) -> tuple[str, ...]:
        """Return the values given for one of `VALUE_KEYS`."""
        return _as_tuple(getattr(self, key))

    def criteria(self) -> list[str]:
        """List the keys in use, apart from `index` and `fallbacks`."""
        values = vars(self)
        return [key for key in CRITERIA if values[key] is not None]

    def all_criteria(self) -> set[str]:
        """Collect the keys in use here or in any nested selector."""
        return set(self.criteria()).union(*(nested.all_criteria() for nested in self._nested()))

    def alternatives(self) -> Iterator["Selector"]:
        """Yield this selector and then its fallbacks. Each stands for its own criteria only."""
        if self.criteria():
            yield self
        for fallback in self.fallbacks:
            yield from fallback.alternatives()

    @property
    def is_empty(self) -> bool:
        return not self.criteria() and not self.fallbacks

    def variables(self) -> set[str]:
        texts = [str(self.index), *(value for key in VALUE_KEYS for value in self.any_of(key))]
        return set().union(*map(placeholders.names, texts), *(Selector.variables(nested) for nested in self._nested()))

    def fill(self, lookup: Lookup) -> Self:
        """Return a copy with every `${name}` replaced. Inside a regular expression or an XPath, a value stays text."""
        changes: dict[str, Any] = {}
        for key in self.criteria():
            given = getattr(self, key)
            if key in RELATION_KEYS:
                changes[key] = given.fill(lookup)
            elif key in VALUE_KEYS and any("${" in value for value in self.any_of(key)):
                values = tuple(_fill_value(key, value, lookup) for value in self.any_of(key))
                changes[key] = values[0] if isinstance(given, str) else values
        if isinstance(self.index, str):
            changes["index"] = _whole_number(placeholders.fill(self.index, lookup))
        if self.fallbacks:
            changes["fallbacks"] = tuple(fallback.fill(lookup) for fallback in self.fallbacks)
        return self.model_copy(update=changes) if changes else self

    def __str__(self) -> str:
        parts = []
        for key in self.criteria():
            if key in VALUE_KEYS:
                shown = "|".join(map(shorten, self.any_of(key)))
            elif key == "image":
                shown = "(inline)" if str(self.image).startswith("data:") else shorten(str(self.image))
            else:
                shown = f"({getattr(self, key)})" if key in RELATION_KEYS else str(getattr(self, key)).lower()
            parts.append(f"{key.removesuffix('_name')}={shown}")
        if self.index is not None:
            parts.append(f"index={self.index}")
        return " || ".join(filter(None, [" ".join(parts), *map(str, self.fallbacks)]))


def shorten(value: str, limit: int = 80) -> str:
    """Shorten a value for a one-line message, and quote it unless it is a single word."""
    value = re.sub(r"\s", " ", value if len(value) <= limit else value[: limit - 1] + "…")
    return value if re.fullmatch(r"[\w.:/${}-]+", value) else f'"{value}"'
