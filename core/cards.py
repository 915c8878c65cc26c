"""Register and render the cards that apps add to a lower app's page. An app declares its own in its admin modules."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from django.http import HttpRequest
from django.template.loader import render_to_string
from django.utils.safestring import SafeString

GetContext = Callable[..., dict[str, Any] | None]


@dataclass(frozen=True)
class _Card:
    order: int
    template: str
    permission: str
    get_context: GetContext


class Cards:
    """The cards of one page."""

    def __init__(self) -> None:
        self._cards: list[_Card] = []

    def register(self, template: str, *, permission: str, order: int = 100) -> Callable[[GetContext], GetContext]:
        """Decorate a function that returns the template's context, or None for no card.

        It takes the request and, on the page of one record, that record.
        """

        def decorate(get_context: GetContext) -> GetContext:
            self._cards.append(_Card(order, template, permission, get_context))
            return get_context

        return decorate

    def render(self, request: HttpRequest, *record: object) -> list[SafeString]:
        return [
            render_to_string(card.template, context, request)
            for card in sorted(self._cards, key=lambda card: (card.order, card.template))
            if request.user.has_perm(card.permission) and (context := card.get_context(request, *record)) is not None
        ]


_dashboard = Cards()
register, render = _dashboard.register, _dashboard.render

PHONE_PAGE = Cards()
ACCOUNT_PAGE = Cards()
