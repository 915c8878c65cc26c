"""Parse counts as apps show them: `1,234`, `3.4k`, `1.2万`, `5.3w`, `10万+`."""

import re
import unicodedata
from dataclasses import dataclass
from decimal import Decimal
from enum import StrEnum

MAX_LENGTH = 1000
# What a 64-bit column holds.
MAX_VALUE = 2**63 - 1

_UNITS = {
    "百万": 10**6,
    "百萬": 10**6,
    "千万": 10**7,
    "千萬": 10**7,
    "万亿": 10**12,
    "千": 10**3,
    "万": 10**4,
    "萬": 10**4,
    "亿": 10**8,
    "億": 10**8,
    "thousand": 10**3,
    "million": 10**6,
    "billion": 10**9,
    "k": 10**3,
    "w": 10**4,
    "m": 10**6,
    "b": 10**9,
}
# A Latin unit must end its word: the "m" of "5 members" is none.
_UNIT = "|".join(unit + "(?![a-z])" if unit.isascii() else unit for unit in _UNITS)
_NUMBER = re.compile(
    rf"""(?P<minus>(?<![0-9a-z])[-−])?
    (?: (?P<grouped>\d{{1,3}}(?P<gap>[, '.])\d{{3}}(?:(?P=gap)\d{{3}})+ | [1-9]\d{{0,2}}[, ']\d{{3}})(?!\d)
      | (?P<plain>\d+) | (?<![a-z.])(?=\.\d) )
    (?:[.,](?P<fraction>\d+))?
    (?:\ ?(?P<unit>{_UNIT}))?
    (?P<plus>\ ?\+)?""",
    re.VERBOSE | re.ASCII,
)


class Kind(StrEnum):
    EXACT = "exact"
    # Shortened by the app: the true count is within `precision` of the value.
    ROUNDED = "rounded"
    # "At least": the true count may be any higher one.
    FLOOR = "floor"


@dataclass(frozen=True)
class Count:
    value: int
    kind: Kind = Kind.EXACT
    # What one step of the last digit shown is worth: 1000 for `1.2万`.
    precision: int = 1


def parse(text: str) -> Count | None:
    """Parse the count in a label such as `1.5万观看`. Return None for no number, several, a negative or a fraction."""
    matches = _matches(text)
    if len(matches) != 1:
        return None
    match = matches[0]
    value = _value(match)
    if not 0 <= value <= MAX_VALUE or value != value.to_integral_value():
        return None
    precision = max(_UNITS.get(match["unit"], 1) // 10 ** len(match["fraction"] or ""), 1)
    return Count(int(value), Kind.FLOOR if match["plus"] else Kind.ROUNDED if precision > 1 else Kind.EXACT, precision)


def numbers(text: str) -> list[Decimal]:
    """Return every number in a text, with its sign, fraction and unit."""
    return [_value(match) for match in _matches(text)]


def _matches(text: str) -> list[re.Match[str]]:
    if len(text) > MAX_LENGTH:
        return []
    # NFKC turns full-width digits and no-break spaces into plain ones.
    return list(_NUMBER.finditer(unicodedata.normalize("NFKC", text).lower()))


def _value(match: re.Match[str]) -> Decimal:
    whole = re.sub(r"\D", "", match["grouped"] or match["plain"] or "0")
    sign = "-" if match["minus"] else ""
    return Decimal(f"{sign}{whole}.{match['fraction'] or 0}") * _UNITS.get(match["unit"], 1)
