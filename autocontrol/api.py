"""Mount every app's `api.router` as the REST API, with one JSON parser and one error handler."""

import json
from importlib import import_module
from typing import Any, NoReturn

from django.apps import apps
from django.conf import settings
from django.core import exceptions
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.module_loading import module_has_submodule
from django.views.decorators.http import require_safe
from ninja import NinjaAPI, Swagger, errors
from ninja.parser import Parser

from autocontrol import PACKAGES
from core.access.actors import Forbidden
from core.api.rate_limit import TooManyRequests
from core.api.rest import BearerKey, needs
from core.changes import CursorLost
from core.monitoring import metrics
from core.phrases import NotFound, UserError, phrase
from core.secrets.vault import scrub

DEEPEST = 100
STATUS_OF: dict[type[Exception], int] = {
    Forbidden: 403,
    exceptions.PermissionDenied: 403,
    NotFound: 404,
    Http404: 404,
    CursorLost: 410,
    exceptions.RequestDataTooBig: 413,
    exceptions.SuspiciousOperation: 400,
    TooManyRequests: 429,
    UserError: 422,
    exceptions.ValidationError: 422,
    errors.ValidationError: 422,
    errors.HttpError: 400,
}
REFUSAL = {
    "description": "Refused. `detail` says why.",
    "content": {
        "application/json": {
            "schema": {"type": "object", "properties": {"detail": {"type": "string"}}, "required": ["detail"]}
        }
    },
}


class StorableJson(Parser):
    """A strict JSON parser. Python's reads more than JSON allows, and more than a database can hold."""

    def parse_body(self, request: HttpRequest) -> Any:
        data = json.loads(request.body)
        level = [data]
        for _depth in range(DEEPEST):
            containers = (item for item in level if isinstance(item, dict | list))
            level = [inner for item in containers for inner in (item.values() if isinstance(item, dict) else item)]
        if level:
            raise ValueError(f"it is nested more than {DEEPEST} deep")
        json.dumps(data, allow_nan=False, ensure_ascii=False).encode()  # Refuses NaN, and half of a character.
        return data


class OfflineSwagger(Swagger):
    """The API's page, with ninja's own files. The stock one takes them from a CDN unless ninja is an installed app."""

    def render_page(self, request: HttpRequest, api: NinjaAPI, **path_params: Any) -> HttpResponse:
        options = self.settings | {"url": self.get_openapi_url(api, path_params)}
        return render(request, self.template, {"swagger_settings": json.dumps(options), "api": api})


class Api(NinjaAPI):
    """Ninja's API, whose OpenAPI schema also gives each route's scope and the shape of a refusal."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.scopes: dict[str, str] = {}

    def get_openapi_operation_id(self, operation: Any) -> str:
        name = f"{operation.view_func.__module__.partition('.')[0]}_{operation.view_func.__name__}"
        # This is the only public hook that is given each operation.
        if operation.auth_callbacks and isinstance(operation.auth_callbacks[0], BearerKey):
            self.scopes[name] = operation.auth_callbacks[0].scope
        return name

    def get_openapi_schema(self, **options: Any) -> Any:
        schema = super().get_openapi_schema(**options)
        for path in schema["paths"].values():
            for described in path.values():
                described["responses"]["4XX"] = REFUSAL
                if scope := self.scopes.get(described["operationId"]):
                    described["description"] = f"{described.get('description', '')}\n\nScope: `{scope}`".strip()
        return schema


def deny_by_default(request: HttpRequest) -> NoReturn:
    raise Forbidden(phrase("This route names no scope, so no key may use it."))


def refuse(request: HttpRequest, error: Any) -> HttpResponse:
    status = next(STATUS_OF[kind] for kind in type(error).__mro__ if kind in STATUS_OF)
    match error:
        case errors.AuthenticationError():
            status, detail = 401, "Send a key that is in use, as the header Authorization: Bearer KEY."
        case errors.HttpError():
            status, detail = error.status_code, f"{error}: {error.__cause__}" if error.__cause__ else str(error)
        case errors.ValidationError():
            detail = "; ".join(f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors[:20])
        case exceptions.ValidationError():
            detail = " ".join(error.messages)
        case exceptions.RequestDataTooBig():
            detail = f"The request is larger than {settings.DATA_UPLOAD_MAX_MEMORY_SIZE} bytes."
        case _:
            detail = str(error) or type(error).__name__
    more = error.details() if isinstance(error, UserError) else {}
    response = api.create_response(request, {"detail": scrub(detail), **more}, status=status)
    if status == 401:
        response["WWW-Authenticate"] = "Bearer"
    if isinstance(error, TooManyRequests):
        response["Retry-After"] = error.wait_seconds
    return response


def build(namespace: str) -> Api:
    """Build an API with no routes yet."""
    built = Api(
        title="AutoControl",
        version="1",
        description="Make a key with `autocontrol apikey create NAME --scope read`, and enter it under Authorize.",
        urls_namespace=namespace,
        auth=deny_by_default,
        parser=StorableJson(),
        docs=OfflineSwagger(settings={"validatorUrl": None}),  # Or the page would send its address to swagger.io.
    )
    for kind in STATUS_OF:
        built.add_exception_handler(kind, refuse)
    return built


@require_safe
def prometheus(request: HttpRequest) -> HttpResponse:
    try:
        if not needs("read")(request):
            raise errors.AuthenticationError
    except (Forbidden, TooManyRequests, errors.AuthenticationError) as error:
        return refuse(request, error)
    return HttpResponse(metrics.exposition(), content_type="text/plain; version=0.0.4; charset=utf-8")


api = build("api")
for app in apps.get_app_configs():
    if app.name in PACKAGES and app.name != "autocontrol" and module_has_submodule(app.module, "api"):
        api.add_router("", import_module(f"{app.name}.api").router)
