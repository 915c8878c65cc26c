from django import template

from monitor.analytics import growth

register = template.Library()
register.filter("count", growth.shown)

# Each word, as one whose colour the panel knows.
_LIKE = {"pending": "queued", "partial": "unknown", "timeout": "failed", "warning": "unknown"}


@register.filter
def like(word: str) -> str:
    return _LIKE.get(word, word)


@register.filter
def grouped(number: int) -> str:
    return f"{number:,}"
