"""Register and render the dashboard's cards. An app declares its own in its admin modules."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from django.http import HttpRequest
from django.template.loader import render_to_string
from django.utils.safestring import SafeString

GetContext = Callable[[HttpRequest], dict[str, Any] | None]


@dataclass(frozen=True)
class _Card:
    order: int
    template: str
    permission: str
    get_context: GetContext


_cards: list[_Card] = []


def register(template: str, *, permission: str, order: int = 100) -> Callable[[GetContext], GetContext]:
    """Decorate a function that takes the request, and returns the template's context, or None for no card."""

    def decorate(get_context: GetContext) -> GetContext:
        _cards.append(_Card(order, template, permission, get_context))
        return get_context

    return decorate


def render(request: HttpRequest) -> list[SafeString]:
    return [
        render_to_string(card.template, context, request)
        for card in sorted(_cards, key=lambda card: (card.order, card.template))
        if request.user.has_perm(card.permission) and (context := card.get_context(request)) is not None
    ]
