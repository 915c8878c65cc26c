"""Parse a page's query parameters. A mistyped one counts as left out."""

from collections.abc import Iterable

from django.http import HttpRequest


def number(request: HttpRequest, name: str) -> int | None:
    text = request.GET.get(name, "")
    return int(text) if text.isdecimal() and len(text) < 19 else None


def choice(request: HttpRequest, name: str, choices: Iterable[str]) -> str:
    """Return the parameter if it is one of `choices`, or else the first of them."""
    choices = list(choices)
    return request.GET[name] if request.GET.get(name) in choices else choices[0]
