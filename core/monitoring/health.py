"""`/healthz`. Anyone may ask, so it says what fails and leaves paths and raw errors to the text log."""

import logging
from collections.abc import Callable

from django.db import connection
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.utils import translation
from django.utils.cache import add_never_cache_headers
from django.utils.module_loading import import_string

from core import clock
from core.db import integrity
from core.models import Worker
from core.monitoring import diagnosis

logger = logging.getLogger(__name__)
_checks: dict[str, str] = {}
_without_database: set[str] = set()


def register(name: str, path: str, *, needs_database: bool = True) -> None:
    """Name, from `AppConfig.ready`, a quick function that returns whether its part of the site works."""
    _checks[name] = path
    if not needs_database:
        _without_database.add(name)


def report() -> dict[str, bool]:
    # The others would each wait for the same database.
    database = _passes("core.monitoring.health.database_answers")
    others = {name: (database or name in _without_database) and _passes(path) for name, path in _checks.items()}
    return {"database": database and not integrity.is_broken()} | others


def database_answers() -> bool:
    if integrity.is_broken():
        return False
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
        body: dict[str, object] = {"ok": healthy, "checks": checks}
        if not healthy and (problems := diagnosis.problems()):
            with translation.override(translation.get_language_from_request(request)):
                body["problems"] = [str(problem.advice) for problem in problems]
        response = JsonResponse(body, status=200 if healthy else 503, json_dumps_params={"ensure_ascii": False})
        add_never_cache_headers(response)
        return response

    return respond


def _passes(path: str) -> bool:
    try:
        return bool(import_string(path)())
    except Exception as error:
        logger.warning("The health check %s failed: %r", path, diagnosis.problem_behind(error) or error)
        return False
