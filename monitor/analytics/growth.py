"""Compute how much a count has changed, when apps show `1.2万` for one and `10万+` for another."""

import math
from dataclasses import dataclass
from datetime import timedelta
from functools import lru_cache

from core import counts
from core.counts import Count, Kind
from core.phrases import Phrase, phrase

# A spreadsheet's errors that have a digit in them, which is no count.
_FORMULA_ERRORS = ("#DIV/0", "Err:")


@dataclass(frozen=True, slots=True)
class Growth:
    # The difference between the two values.
    amount: int
    # As much of it as the two readings prove.
    certain: int
    is_exact: bool = False

    def __str__(self) -> str:
        return f"{'' if self.is_exact else '≈'}{self.amount:+,}" if self.amount else "0"


@lru_cache(maxsize=16_384)
def value(raw: str | None) -> int | None:
    if raw and _is_plain(raw):
        return int(raw)
    count = _count(raw) if raw else None
    return count.value if count else None


def is_known(raw: str | None) -> bool:
    return value(raw) is not None


def latest_known(old: str, new: str | None) -> str:
    """Return the newer text, unless that would replace a count with something that is none."""
    return new if new and (is_known(new) or not is_known(old)) else old


def span(length: timedelta) -> Phrase:
    """Word the time that some growth took."""
    minutes = max(1, round(length / timedelta(minutes=1)))
    if minutes < 60:
        return phrase("in %(count)s min", count=minutes)
    hours = round(minutes / 60)
    if hours < 72:
        return phrase("in %(count)s h", count=hours)
    return phrase("in %(count)s days", count=round(hours / 24))


def shown(raw: str) -> str:
    """Format an exact count in full, and any other as the app wrote it."""
    count = _count(raw)
    return "—" if count is None else f"{count.value:,}" if count.kind == Kind.EXACT else raw


def between(before: str, after: str) -> Growth | None:
    """Return the growth, or None if a count is unknown or rounding or a floor could explain the whole difference."""
    old, new = _count(before), _count(after)
    if not old or not new:
        return None
    amount = new.value - old.value
    if old.kind == new.kind == Kind.EXACT:
        return Growth(amount, amount, is_exact=True)
    certain = _least(new) - _most(old) if amount > 0 else _least(old) - _most(new)
    return Growth(amount, int(certain if amount > 0 else -certain)) if certain > 0 else None


@lru_cache(maxsize=4096)
def _count(raw: str) -> Count | None:
    if raw.startswith(_FORMULA_ERRORS):
        return None
    return Count(int(raw)) if _is_plain(raw) else counts.parse(raw)


def _is_plain(raw: str) -> bool:
    return raw.isascii() and raw.isdigit() and len(raw) < 19


def _least(count: Count) -> int:
    # Some apps round to the nearest and others cut off, so both ends are allowed for.
    return count.value - count.precision // 2 if count.kind == Kind.ROUNDED else count.value


def _most(count: Count) -> float:
    return math.inf if count.kind == Kind.FLOOR else count.value + count.precision - 1
