"""Serve `/healthz`. Anyone may ask, so it says what fails and leaves paths and raw errors to the text log."""

import logging
from collections.abc import Callable

from django.db import connection
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.utils import translation
from django.utils.cache import add_never_cache_headers

from core import clock, startup
from core.db import integrity
from core.models import Worker
from core.monitoring import diagnosis

logger = logging.getLogger(__name__)


def register(name: str, check: Callable[[], bool]) -> None:
    """Add, from an app's `monitoring.py`, a quick function that returns whether its part of the site works."""
    _checks[name] = check


def report() -> dict[str, bool]:
    startup.discover("monitoring")
    # While it is away, each check that uses the database would wait for it again.
    database = _passes("database", database_answers)
    others = {name: (database or name == "disk") and _passes(name, check) for name, check in _checks.items()}
    return {"database": database and not integrity.is_broken()} | others


def database_answers() -> bool:
    if integrity.is_broken():
        return False
    with connection.cursor() as cursor:
        cursor.execute("SELECT 1")
    return True


def cluster_works() -> bool:
    return Worker.objects.alive(clock.now()).exists()


_checks: dict[str, Callable[[], bool]] = {
    "cluster": cluster_works,
    "disk": diagnosis.disk_takes_writes,
    "keys": diagnosis.secrets_are_readable,
}


def middleware(get_response: Callable[[HttpRequest], HttpResponse]) -> Callable[[HttpRequest], HttpResponse]:
    """Answer ahead of the other middleware, which needs the database and would send a local probe to HTTPS."""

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


def _passes(name: str, check: Callable[[], bool]) -> bool:
    try:
        return bool(check())
    except Exception as error:
        logger.warning("The health check %s failed: %r", name, diagnosis.problem_behind(error) or error)
        return False
