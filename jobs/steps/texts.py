"""Extract text and numbers from labels, and fill variables into links."""

from decimal import Decimal
from urllib.parse import quote

from core import counts, placeholders
from core.phrases import phrase
from core.text import visible_text
from devices.screen.selectors import REGEX_SECONDS, Lookup, compile_regex
from jobs.steps.base import Missed, StepFailed


def search(pattern: str, text: str) -> str | None:
    """Return the pattern's first group, or else its whole match. Raises `TimeoutError`."""
    match = compile_regex(pattern).search(text, timeout=REGEX_SECONDS)
    return (match.group(1 if match.re.groups else 0) or "") if match else None


def extract(text: str, pattern: str | None) -> str | None:
    """Apply a reading's `pattern` to stored text, outside a run. Return None if it does not match in time."""
    if not pattern:
        return text
    try:
        found = search(pattern, visible_text(text))
        return search(pattern, text) if found is None else found
    except TimeoutError:
        return None


def number_in(text: str) -> Decimal:
    numbers = counts.numbers(text)
    if len(numbers) != 1:
        raise Missed(phrase("“%(text)s” is not one number.", text=text))
    return numbers[0]


def spell_number(number: Decimal) -> str:
    text = f"{number:f}"
    return text.rstrip("0").rstrip(".") if "." in text else text


def fill_link(link: str, lookup: Lookup) -> str:
    """Fill in a link's variables, URL-quoted. One at the very start is the address itself, and is not quoted."""
    if start := placeholders.PLACEHOLDER.match(link):
        return placeholders.fill(start[0], lookup) + placeholders.fill(link[start.end() :], lookup, _quoted)
    return placeholders.fill(link, lookup, _quoted)


def _quoted(value: str) -> str:
    if value in {".", ".."}:  # No escaping keeps these from leading up the path.
        raise StepFailed(phrase("“%(value)s” can't be part of a link.", value=value))
    return quote(value, safe="", errors="replace")
