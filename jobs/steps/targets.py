"""Define how a step names its target: by an element, a point, or a point within an element."""

import re
from typing import Annotated, Any, ClassVar, Self

from django.utils.translation import gettext_noop as _
from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from core.phrases import phrase
from devices.driver import KEYS
from devices.screen.dump import Bounds
from devices.screen.selectors import Selector
from jobs.spec.errors import Invalid
from jobs.spec.types import AnyCase, Pattern, SpecModel, unknown_key


def not_empty(selector: Selector) -> Selector:
    if selector.is_empty:
        raise Invalid(phrase("Say which element, by id, text, desc or another selector key."))
    return selector


def _coordinate(text: str) -> str | None:
    if re.fullmatch(r"0?\.\d+|1\.0+", text):
        return f"{float(text) * 100:.6f}".rstrip("0").rstrip(".") + "%"
    if re.fullmatch(r"\d{1,5}|(\d\d?(\.\d+)?|100(\.0+)?)%", text):
        return text
    return None


def _point(value: Any) -> str:
    parts = value if isinstance(value, list | tuple) else re.split(r"\s*[,，]\s*|\s+", str(value).strip())
    coordinates = [_coordinate(str(part).strip()) for part in parts]
    if len(coordinates) != 2 or None in coordinates:
        reason = phrase(
            "“%(value)s” is no point. Write pixels as “540, 1200”, or fractions as “0.5, 0.6”.", value=str(value)[:60]
        )
        raise Invalid(reason)
    return ", ".join(map(str, coordinates))


def _key_name(name: str) -> str:
    if name not in KEYS:
        raise unknown_key(name, list(KEYS))
    return name


SomeElement = Annotated[Selector, AfterValidator(not_empty)]
Point = Annotated[str, BeforeValidator(_point), Field(json_schema_extra={"format": "point"})]
Key = Annotated[str, AnyCase, AfterValidator(_key_name), Field(json_schema_extra={"enum": [*KEYS]})]


def point_in(area: Bounds, point: str) -> tuple[int, int]:
    def along(coordinate: str, start: int, length: int) -> int:
        if coordinate.endswith("%"):
            return start + min(round(float(coordinate[:-1]) * length / 100), length - 1)
        return start + int(coordinate)

    x, y = point.split(", ")
    return along(x, area.left, area.width), along(y, area.top, area.height)


class Spot(SpecModel, Selector):
    shorthand: ClassVar[str | None] = "at"

    at: Point | None = Field(
        None, description=_("A point, in pixels or fractions: within the element or, with none, on the screen.")
    )

    @model_validator(mode="after")
    def _says_where(self) -> Self:
        if self.at is None and self.is_empty:
            raise Invalid(phrase("Say where: give a selector, or a point in “at”."))
        return self

    def where(self) -> str:
        return " @ ".join(filter(None, [Selector.__str__(self), self.at]))


class Reading(SpecModel, Selector):
    """An element's text, or the part of it that a pattern picks out."""

    reads_text: ClassVar[bool] = True

    pattern: Pattern | None = Field(None, description=_("Keep only the match of this expression, or its first group."))
    number: bool = Field(False, description=_("Read it as a number: 5.3w becomes 53000."))
