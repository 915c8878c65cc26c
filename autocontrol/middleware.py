"""Check each request's host name, choose its URLconf, and activate the site's time zone."""

import ipaddress
from collections.abc import Callable

from django.conf import settings
from django.http import HttpRequest, HttpResponse, HttpResponseBadRequest
from django.http.request import split_domain_port, validate_host
from django.utils import timezone, translation

from autocontrol import errors
from core import clock
from core.db import integrity

View = Callable[[HttpRequest], HttpResponse]


def known_hosts_only(get_response: View) -> View:
    """Answer to any IP address, but only to our own names: a stranger's site can point its name at this machine."""

    def middleware(request: HttpRequest) -> HttpResponse:
        name, _port = split_domain_port(request.get_host())
        if _is_address(name) or validate_host(name, settings.KNOWN_HOSTS):
            return get_response(request)
        with translation.override(translation.get_language_from_request(request)):
            advice = translation.gettext("Open AutoControl by its IP address, or set AUTOCONTROL_URL to this address.")
        return HttpResponseBadRequest(advice, content_type="text/plain; charset=utf-8")

    return middleware


def api_urls(get_response: View) -> View:
    """Load the API at its first request. Its schemas take megabytes, and many sites never call it."""

    def middleware(request: HttpRequest) -> HttpResponse:
        if request.path_info.split("/")[1:2] in (["api"], ["metrics"]):
            request.urlconf = settings.API_URLCONF
        return get_response(request)

    return middleware


def site_time_zone(get_response: View) -> View:
    """Show times in the site's zone. This is a request's first use of the database, so it also checks the file."""

    def middleware(request: HttpRequest) -> HttpResponse:
        if request.path.startswith("/help/"):  # It uses no database, and says how to restore a lost one.
            return get_response(request)
        # A damaged file's pages can still be read, under a banner. A program that writes would see no banner.
        writes_by_api = request.path.startswith("/api/") and request.method != "GET"
        if (problem := integrity.known_problem()) and (writes_by_api or integrity.is_lost()):
            return errors.storage_error(request, problem)
        with timezone.override(clock.zone()):
            return get_response(request)

    return middleware


def _is_address(name: str) -> bool:
    try:
        ipaddress.ip_address(name.strip("[]"))
    except ValueError:
        return False
    return True
