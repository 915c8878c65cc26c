"""`/healthz`. Anyone may ask, so it says what fails and leaves the reason to the text log."""

import logging
from collections.abc import Callable

from django.db import connection
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.utils.cache import add_never_cache_headers
from django.utils.module_loading import import_string

from core import clock
from core.models import Worker

logger = logging.getLogger(__name__)
_checks: dict[str, str] = {}


def register(name: str, path: str) -> None:
    """Name, from `AppConfig.ready`, a quick function that returns whether its part of the site works."""
    _checks[name] = path


def report() -> dict[str, bool]:
    # The others would each wait for the same database.
    database = _passes("core.health.database_answers")
    return {"database": database} | {name: database and _passes(path) for name, path in _checks.items()}


def database_answers() -> bool:
    with connection.cursor() as cursor:
        cursor.execute("SELECT 1")
    return True


def cluster_works() -> bool:
    return Worker.objects.alive(clock.now()).exists()


def middleware(get_response: Callable[[HttpRequest], HttpResponse]) -> Callable[[HttpRequest], HttpResponse]:
    """Answers ahead of the other middleware, which needs the database and would send a local probe to HTTPS."""

    def respond(request: HttpRequest) -> HttpResponse:
        if request.path.rstrip("/") != "/healthz":
            return get_response(request)
        checks = report()
        healthy = all(checks.values())
        response = JsonResponse({"ok": healthy, "checks": checks}, status=200 if healthy else 503)
        add_never_cache_headers(response)
        return response

    return respond


def _passes(path: str) -> bool:
    try:
        return bool(import_string(path)())
    except Exception as error:
        logger.warning("The health check %s failed: %r", path, error)
        return False
