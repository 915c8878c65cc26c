"""Render the error page for a request that failed unexpectedly."""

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
    """Handle a 403 inside the panel's frame, so that a shared link or a bookmark is no dead end."""
    if not request.path.startswith(reverse("admin:index")):
        return defaults.permission_denied(request, exception)
    response = panel.page(request, "panel/forbidden.html", translation.gettext("No permission"))
    response.status_code = 403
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
