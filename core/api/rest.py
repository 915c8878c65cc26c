"""Provide authentication, pagination and field types for each app's `api.py`, whose `router` goes under /api/."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from typing import Annotated, Any

from django.db.models import QuerySet
from django.http import HttpRequest
from ninja import Schema
from ninja.pagination import PaginationBase, paginate
from ninja.security import HttpBearer
from pydantic import AwareDatetime, BeforeValidator, Field

from core.access import apikeys
from core.api.idempotency import IdempotencyKey, idempotently
from core.api.rate_limit import limiter
from core.db.ids import Id
from core.models import ApiKey, Scope

__all__ = ["Id", "IdempotencyKey", "Limit", "Moment", "Text", "idempotently", "needs", "paginated"]

Limit = Annotated[int, Field(ge=1, le=1000)]
# Near year 1 or 9999, a change of time zone would overflow.
Moment = Annotated[AwareDatetime, Field(ge=datetime(2002, 1, 1, tzinfo=UTC), lt=datetime(3000, 1, 1, tzinfo=UTC))]
# For a reply's field that is given a `Phrase` or a lazy translation.
Text = Annotated[str, BeforeValidator(str)]


class BearerKey(HttpBearer):
    def __init__(self, scope: Scope) -> None:
        super().__init__()
        self.scope = scope

    def authenticate(self, request: HttpRequest, token: str) -> ApiKey | None:
        key = apikeys.authenticate(token.strip())
        if key:
            limiter.count(key)
            apikeys.require(key, self.scope)
            request.actor = apikeys.get_actor(key)  # type: ignore[attr-defined]
        return key


def needs(scope: str) -> BearerKey:
    """Return a route's `auth`: `needs("read")`. A route without one is refused to every key."""
    return BearerKey(Scope(scope))


class ByCursor(PaginationBase):
    """Pagination by id, so that a page costs the same at any depth and new rows shift nothing."""

    class Input(Schema):
        cursor: Id | None = Field(None, description="The `next` of the page before.")
        limit: Limit = 100

    class Output(Schema):
        items: list[Any]
        next: int | None = Field(description="The cursor of the following page, or null on the last.")

    def __init__(self, *, oldest_first: bool, related: Sequence[str]) -> None:
        super().__init__()
        self.related = related
        self.order, self.beyond = ("pk", "pk__gt") if oldest_first else ("-pk", "pk__lt")

    def paginate_queryset(self, queryset: QuerySet[Any], pagination: Input, request: HttpRequest, **_: Any) -> Any:
        if pagination.cursor is not None:
            queryset = queryset.filter(**{self.beyond: pagination.cursor})
        page = queryset.order_by(self.order)[: pagination.limit + 1]
        if self.related:
            whole_rows = queryset.model.objects.select_related(*self.related).order_by(self.order)
            page = whole_rows.filter(pk__in=list(page.values_list("pk", flat=True)))
        rows = list(page)
        items = rows[: pagination.limit]
        return {"items": items, "next": items[-1].pk if len(rows) > len(items) else None}


def paginated(*, oldest_first: bool = False, related: Sequence[str] = ()) -> Callable[..., Any]:
    """Paginate a route that returns a QuerySet. Put it under `@router.get(..., response=list[X])`.

    For a large table, name its `select_related` in `related`. The page's ids are then found first, since with the joins
    MySQL would sort every row.
    """
    return paginate(ByCursor, oldest_first=oldest_first, related=related)
