"""Parse times as collectors write them and as screens show them."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from decimal import Decimal

from core.phrases import UserError, phrase

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_YEARS = range(1990, 2200)
_NUMBER = re.compile(r"\d{1,20}(?:\.\d{1,20})?(?:e\+?\d\d?)?", re.IGNORECASE | re.ASCII)
_ROUNDED = re.compile(r"\d(?:[.,]\d{1,6})?E\+\d\d", re.IGNORECASE | re.ASCII)
_GROUPED = re.compile(r"\d{1,3}(?:[,. '\xa0\u202f]\d{3}){3,4}", re.ASCII)
_DATE = re.compile(r"(?<![\d./-])(?:(\d{4}) ?[-/.年] ?(\d\d?) ?[-/.月]|(\d\d?) ?[-月]) ?(\d\d?)(?![\d./-])")
_CLOCK = re.compile(r"(\d\d?):(\d\d)(?::(\d\d))?(?: ?([ap])m)?")
_DAYS_BACK = {"今天": 0, "today": 0, "昨天": 1, "yesterday": 1, "前天": 2}
_SECONDS = {"秒": 1, "sec": 1, "分钟": 60, "min": 60, "小时": 3600, "h": 3600, "天": 86400, "d": 86400}
_SECONDS |= {"周": 7 * 86400, "w": 7 * 86400}
_AGO = re.compile(rf"(\d{{1,3}}) ?({'|'.join(_SECONDS)})[a-z]* ?(?:前|ago)|刚刚|just now")


def parse(text: str, now: datetime) -> datetime | None:
    """Parse a time, or return None for a blank. A time that names no zone is in that of `now`, the site's."""
    if text in ("", "0", "None"):
        return None
    with suppress(ValueError, OverflowError):
        moment = _unix(text) or _written(text, now)
        if moment and moment.year in _YEARS:
            return moment.astimezone(UTC)
    raise UserError(phrase("“%(text)s” is no time. Write Unix time, or 2030-01-31 09:00.", text=text[:60]))


def is_rounded(text: str) -> bool:
    """Detect a time like 1.78719E+12, which is what a spreadsheet leaves of milliseconds in a CSV file."""
    return "+" in text and bool(_ROUNDED.fullmatch(text))


def is_vague(text: str) -> bool:
    """Detect a time like "3 days ago", which may fall on another day when it is read again."""
    return bool(_AGO.search(text.lower()))


def _unix(text: str) -> datetime | None:
    number: int | Decimal
    if text.isascii() and text.isdigit():
        number = int(text)
    elif _GROUPED.fullmatch(text):
        number = int(re.sub(r"\D", "", text))
    elif _NUMBER.fullmatch(text := text.replace(",", ".")):
        number = Decimal(text)
    else:
        return None
    # As seconds, 10**11 is past the year 5000. As milliseconds, it is in 1973.
    return _EPOCH + timedelta(milliseconds=int(number * 1000 if number < 10**11 else number))


def _written(text: str, now: datetime) -> datetime | None:
    with suppress(ValueError):
        moment = datetime.fromisoformat(text)
        return moment if moment.tzinfo else moment.replace(tzinfo=now.tzinfo)
    text = text.lower()
    if ago := _AGO.search(text):
        return now - timedelta(seconds=int(ago[1]) * _SECONDS[ago[2]] if ago[1] else 0)
    if date := _DATE.search(text):
        month, day_of_month = int(date[2] or date[3]), int(date[4])
        year = int(date[1] or now.year - ((month, day_of_month) > (now.month, now.day)))
        day = now.replace(year=year, month=month, day=day_of_month)
    elif words := [word for word in _DAYS_BACK if word in text]:
        day = now - timedelta(days=_DAYS_BACK[words[0]])
    else:
        return None
    hour, minute, second, half = clock.groups("") if (clock := _CLOCK.search(text)) else ("0", "0", "", "")
    hours = int(hour) % 12 + 12 * (half == "p") if half else int(hour)
    return day.replace(hour=hours, minute=int(minute), second=int(second or 0), microsecond=0)
