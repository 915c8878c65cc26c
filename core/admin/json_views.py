"""Views that a page's script posts JSON to. `core/static/core/ask.js` is the other end."""

from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any, TypeVar

from django.http import HttpRequest, JsonResponse
from pydantic import BaseModel, Field, ValidationError

from core.admin.panel import View
from core.phrases import UserError, phrase
from core.secrets.vault import scrub

Question = TypeVar("Question", bound=BaseModel)
Id = Annotated[int, Field(ge=1, lt=2**63)]


def answering(shape: type[Question]) -> Callable[[Callable[[Question], dict[str, Any]]], View]:
    """A `UserError` is an answer like any other: `{problem}`, with its details."""

    def decorate(answer: Callable[[Question], dict[str, Any]]) -> View:
        @wraps(answer)
        def view(request: HttpRequest) -> JsonResponse:
            try:
                return JsonResponse(answer(_read(shape, request)))
            except UserError as problem:
                return JsonResponse({"problem": scrub(str(problem)), **problem.details()})

        return view

    return decorate


def _read(shape: type[Question], request: HttpRequest) -> Question:
    try:
        return shape.model_validate_json(request.body if request.content_type == "application/json" else b"")
    except ValidationError as error:
        fault = error.errors()[0]
        field = ".".join(map(str, fault["loc"]))
        raise UserError(phrase("The request was refused: %(field)s %(why)s.", field=field, why=fault["msg"])) from None
