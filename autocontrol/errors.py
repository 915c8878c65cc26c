"""Render the error pages."""

import sys

from django.conf import settings
from django.core.exceptions import TooManyFilesSent
from django.http import HttpRequest, HttpResponse, HttpResponseBadRequest, JsonResponse
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils import translation
from django.views import defaults

from core.admin import panel
from core.db.integrity import StorageProblem
from core.monitoring import diagnosis


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    """Handle a 400, naming the limit if there were too many files."""
    if not isinstance(exception, TooManyFilesSent):
        return defaults.bad_request(request, exception)
    advice = translation.gettext("Nothing was added. Go back, and choose at most %(count)d files at a time.")
    return HttpResponseBadRequest(
        advice % {"count": settings.DATA_UPLOAD_MAX_NUMBER_FILES}, content_type="text/plain; charset=utf-8"
    )


def forbidden(request: HttpRequest, exception: Exception) -> HttpResponse:
    """Handle a 403."""
    advice = translation.gettext("Your roles do not allow this. If you need it, ask an administrator.")
    page = _in_the_panel(request, 403, translation.gettext("No permission"), advice)
    return page or defaults.permission_denied(request, exception)


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    """Handle a 404."""
    advice = translation.gettext("There is no such page. What it showed may have been deleted.")
    page = _in_the_panel(request, 404, translation.gettext("Page not found"), advice)
    return page or defaults.page_not_found(request, exception)


def _in_the_panel(request: HttpRequest, status: int, title: str, advice: str) -> HttpResponse | None:
    """Render the error with the sidebar, so that an old or shared link is no dead end."""
    if not request.path.startswith(reverse("admin:index")):
        return None
    response = panel.page(request, "panel/error.html", title, advice=advice, help_topic="guide/troubleshooting")
    response.status_code = status
    return response.render()


def server_error(request: HttpRequest) -> HttpResponse:
    """Handle a 500, naming the cause if it is a broken database or a full disk."""
    error = sys.exception()
    problem = diagnosis.problem_behind(error) if error else None
    return storage_error(request, problem) if problem else defaults.server_error(request)


def storage_error(request: HttpRequest, problem: StorageProblem) -> HttpResponse:
    """Show the advice to anyone who asks, since logging in may be what fails."""
    if request.path.startswith("/api/"):
        with translation.override("en"):
            return JsonResponse({"detail": str(problem.advice)}, status=503)
    with translation.override(translation.get_language_from_request(request)):
        context = {"advice": problem.advice, "reloads": request.method == "GET"}
        return HttpResponse(render_to_string("core/storage_problem.html", context), status=503)
