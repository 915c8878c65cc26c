"""Build the views that a page's script posts JSON to. `core/static/core/ask.js` is the other end."""

from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any, TypeVar

from django.http import HttpRequest, JsonResponse
from pydantic import BaseModel, Field, ValidationError

from core.admin.panel import View
from core.phrases import UserError, phrase
from core.secrets.vault import scrub

Body = TypeVar("Body", bound=BaseModel)
Id = Annotated[int, Field(ge=1, lt=2**63)]


def json_view(schema: type[Body]) -> Callable[[Callable[[Body], dict[str, Any]]], View]:
    """Make a view of a function that takes a validated body. A `UserError` is returned as `{problem}`."""

    def decorate(answer: Callable[[Body], dict[str, Any]]) -> View:
        @wraps(answer)
        def view(request: HttpRequest) -> JsonResponse:
            try:
                return JsonResponse(answer(_read(schema, request)))
            except UserError as problem:
                return JsonResponse({"problem": scrub(str(problem)), **problem.details()})

        return view

    return decorate


def _read(schema: type[Body], request: HttpRequest) -> Body:
    try:
        return schema.model_validate_json(request.body if request.content_type == "application/json" else b"")
    except ValidationError as error:
        first = error.errors()[0]
        field = ".".join(map(str, first["loc"]))
        raise UserError(phrase("The request was refused: %(field)s %(why)s.", field=field, why=first["msg"])) from None
