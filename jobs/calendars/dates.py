"""Parse dates and ranges of dates as people type and paste them."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta

from core import clock
from core.phrases import UserError, phrase

YEARS = range(2001, 2100)
MAX_DAYS = 1000
MAX_CHARACTERS = 20_000

_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_MONTH = "(?P<month>{}|sept)\\b\\.?".format("|".join(f"{name[:3]}(?:{name[3:]})?" for name in _MONTHS))
_DAY = r"(?P<day>\d\d?)(?!\d)(?:st|nd|rd|th)?"
_YEAR = r"(?:,? *(?P<year>\d{4})(?![-/.]?\d| *年))?"
_DATES = [
    re.compile(pattern)
    for pattern in (
        r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)(?!\d)(?:[ t]0?0:00(?::00)?)?",
        r"(?P<year>\d{4})(?P<month>\d\d)(?P<day>\d\d)(?!\d)",
        r"(?:(?P<year>\d{4}) *年 *)?(?P<month>\d\d?) *月 *(?P<day>\d\d?)(?!\d) *[日号]?",
        f"{_MONTH} *{_DAY}{_YEAR}",
        f"{_DAY} *{_MONTH}{_YEAR}",
    )
]
# The end of “10月1日至7日” or “Oct 1-7”.
_DAY_ALONE = re.compile(rf"{_DAY}(?![-/.:]\d) *[日号]?{_YEAR}")
_THROUGH = re.compile(r" *(?:\.{2,3}|[-~〜–—]+|to|through|至|到) *")
_BETWEEN = re.compile(r"(?:[\s,;、。\ufeff\u200b]|and|和)*")
_REMARKS = re.compile(
    r"\([^()\d]*\)|(?:周|星期)[一二三四五六日天]|\b(?:mon|tues?|wed(?:nes)?|thu(?:rs)?|fri|sat(?:ur)?|sun)(?:day)?\b"
)


@dataclass(frozen=True)
class DateRange:
    first: date
    last: date

    def __str__(self) -> str:
        return str(self.first) if self.first == self.last else f"{self.first}..{self.last}"

    def __len__(self) -> int:
        return (self.last - self.first).days + 1

    def __iter__(self) -> Iterator[date]:
        return (self.first + timedelta(days=ahead) for ahead in range(len(self)))


def today() -> date:
    return clock.now().astimezone(clock.zone()).date()


def parse_days(text: str, year: int | None = None) -> list[date]:
    """List each day that the text names, in order. `year` is for dates that give none."""
    return sorted({day for days in parse_ranges(text, year) for day in days})


def parse_ranges(text: str, year: int | None = None) -> list[DateRange]:
    """Parse a list of dates and ranges. Raises `UserError` for any text that is neither."""
    too_many = UserError(phrase("Give at most %(limit)s days at a time.", limit=MAX_DAYS))
    if len(text) > MAX_CHARACTERS:
        raise too_many
    rest = _REMARKS.sub(" ", unicodedata.normalize("NFKC", text).lower())
    ranges = []
    while rest := _after(_BETWEEN, rest):
        days, rest = _read_range(rest, year)
        ranges.append(days)
    if not ranges:
        raise UserError(phrase("Give at least one date."))
    if sum(map(len, ranges)) > MAX_DAYS:
        raise too_many
    return ranges


def valid_year(year: int) -> int:
    if year not in YEARS:
        raise UserError(phrase("The year %(year)s is not between 2001 and 2099.", year=str(year)[:20]))
    return year


def _read_range(text: str, year: int | None) -> tuple[DateRange, str]:
    first, rest = _read_date(text, _DATES)
    last = first
    if _THROUGH.match(rest):
        last, rest = _read_date(_after(_THROUGH, rest), [*_DATES, _DAY_ALONE], whole=text)
    written = text.removesuffix(rest).strip()
    if (known_year := first.get("year", last.get("year", year))) is None:
        raise UserError(phrase("“%(text)s” needs its year. Write it as 2030-10-01.", text=written))
    start, end = {"year": known_year} | first, {"year": known_year, "month": first["month"]} | last
    if end["month"] < start["month"] and end["month"] <= 2 and start["month"] >= 11:  # Over the new year.
        if "year" not in last:
            end["year"] += 1
        elif "year" not in first:
            start["year"] -= 1
    valid_year(start["year"])
    valid_year(end["year"])
    try:
        days = DateRange(date(**start), date(**end))
    except ValueError:
        raise UserError(phrase("There is no such date as “%(text)s”.", text=written)) from None
    if days.last < days.first:
        raise UserError(phrase("“%(text)s” ends before it begins.", text=written))
    return days, rest


def _read_date(text: str, patterns: list[re.Pattern[str]], whole: str = "") -> tuple[dict[str, int], str]:
    """Return the parts of the date that the text begins with, and the text that is left."""
    for pattern in patterns:
        if match := pattern.match(text):
            return {part: _number(value) for part, value in match.groupdict().items() if value}, text[match.end() :]
    # Year first only: 01/02/2027 means two different days.
    reason = phrase(
        "“%(text)s” is no date. Write the year first, as in 2030-10-01, or a range as 2030-10-01..2030-10-07.",
        text=(whole or text).splitlines()[0][:40],
    )
    raise UserError(reason)


def _number(value: str) -> int:
    return int(value) if value.isdigit() else [name[:3] for name in _MONTHS].index(value[:3]) + 1


def _after(pattern: re.Pattern[str], text: str) -> str:
    match = pattern.match(text)
    return text[match.end() :] if match else text
