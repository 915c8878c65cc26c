"""Values on their way into a number or a link."""

from decimal import Decimal
from urllib.parse import quote

from core import counts, placeholders
from core.phrases import phrase
from devices.screen.selectors import Lookup
from jobs.steps.base import Missed, StepFailed


def number_in(text: str) -> Decimal:
    numbers = counts.numbers(text)
    if len(numbers) != 1:
        raise Missed(phrase("“%(text)s” is not one number.", text=text))
    return numbers[0]


def spell_number(number: Decimal) -> str:
    text = f"{number:f}"
    return text.rstrip("0").rstrip(".") if "." in text else text


def fill_link(link: str, lookup: Lookup) -> str:
    """A variable at the very start is the address itself. Any other stays inside its own part of the link."""
    if start := placeholders.PLACEHOLDER.match(link):
        return placeholders.fill(start[0], lookup) + placeholders.fill(link[start.end() :], lookup, _quoted)
    return placeholders.fill(link, lookup, _quoted)


def _quoted(value: str) -> str:
    if value in {".", ".."}:  # No escaping keeps these from leading up the path.
        raise StepFailed(phrase("“%(value)s” can't be part of a link.", value=value))
    return quote(value, safe="", errors="replace")
