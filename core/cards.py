"""The cards of the dashboard. An app registers its own from `AppConfig.ready`."""

from dataclasses import dataclass
from typing import Any

from django.http import HttpRequest
from django.template.loader import render_to_string
from django.utils.module_loading import import_string
from django.utils.safestring import SafeString


@dataclass(frozen=True, order=True)
class _Card:
    order: int
    template: str
    path: str
    permission: str


_cards: set[_Card] = set()


def register(path: str, template: str, *, permission: str, order: int = 100) -> None:
    """The function at `path` takes the request, and returns the template's context, or None for no card."""
    _cards.add(_Card(order, template, path, permission))


def render(request: HttpRequest) -> list[SafeString]:
    shown = []
    for card in sorted(_cards):
        if request.user.has_perm(card.permission):
            context: dict[str, Any] | None = import_string(card.path)(request)
            if context is not None:
                shown.append(render_to_string(card.template, context, request))
    return shown
