"""Format counts and statuses in the monitor's templates."""

from django import template

from monitor.analytics import growth

register = template.Library()
register.filter("count", growth.shown)

# The monitor's statuses and severities, mapped to a status that the panel has a colour for.
_STATUSES = {"pending": "queued", "partial": "unknown", "timeout": "failed", "warning": "unknown"}


@register.filter
def as_status(word: str) -> str:
    return _STATUSES.get(word, word)
