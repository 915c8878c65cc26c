"""Track the current user or API key, so that a verb needs no request to check a permission or write the audit log."""

import getpass
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse

from core.models import Route
from core.phrases import UserError, phrase


class Forbidden(UserError):
    """The error for an actor that lacks a permission."""


@dataclass(frozen=True)
class Actor:
    """The user, API key or command on whose behalf code runs."""

    name: str
    route: Route
    user: User | None = None
    has_perm: Callable[[str], bool] = lambda permission: True

    @classmethod
    def for_user(cls, user: Any) -> "Actor":
        return cls(user.get_username(), Route.PANEL, user if user.is_authenticated else None, user.has_perm)

    @classmethod
    def for_command(cls) -> "Actor":
        try:
            return cls(getpass.getuser(), Route.COMMAND)
        except (KeyError, OSError):  # A container may run under a user id that has no name.
            return cls("", Route.COMMAND)

    def require(self, permission: str) -> None:
        if not self.has_perm(permission):
            raise Forbidden(phrase("This needs the permission %(permission)s.", permission=permission))


SYSTEM = Actor("system", Route.SYSTEM)
# A function, so that a request which never asks doesn't load its session and user.
_current: ContextVar[Callable[[], Actor]] = ContextVar("actor", default=lambda: SYSTEM)


def current_actor() -> Actor:
    return _current.get()()


@contextmanager
def acting_as(actor: Actor | Callable[[], Actor]) -> Iterator[None]:
    token = _current.set(actor if callable(actor) else lambda: actor)
    try:
        yield
    finally:
        _current.reset(token)


def middleware(get_response: Callable[[HttpRequest], HttpResponse]) -> Callable[[HttpRequest], HttpResponse]:
    def respond(request: HttpRequest) -> HttpResponse:
        # The API's authentication runs later, inside the view, and leaves `request.actor`.
        with acting_as(lambda: getattr(request, "actor", None) or Actor.for_user(request.user)):
            return get_response(request)

    return respond
