"""Draw line charts as SVG paths. An unknown reading breaks the line."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby

Point = tuple[float, float | None]


@dataclass(frozen=True)
class Line:
    """An SVG path on a square of 100 by 100, which the page stretches."""

    path: str
    low: float
    high: float


@dataclass(frozen=True)
class Trend:
    """A line with its labels, for the template `panel/trend.html`."""

    label: object
    line: Line
    latest: str
    start: datetime
    end: datetime


def line(points: Sequence[Point]) -> Line | None:
    """Draw a line through times and values, oldest first. Return None if no value is known."""
    values = [value for _moment, value in points if value is not None]
    if not values:
        return None
    low, high, start, span = min(values), max(values), points[0][0], points[-1][0] - points[0][0]

    def place(moment: float, value: float) -> str:
        x = (moment - start) / span * 100 if span else 50
        y = (high - value) / (high - low) * 100 if high > low else 50
        return f"{x:.1f} {y:.1f}"

    stretches = [
        [place(moment, value) for moment, value in stretch if value is not None]
        for is_known, stretch in groupby(points, key=lambda point: point[1] is not None)
        if is_known
    ]
    # "h0" draws a reading that stands alone as a dot.
    return Line("".join(f"M{'L'.join(stretch)}h0" for stretch in stretches), low, high)
