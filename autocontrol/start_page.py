"""Serve the page at which a superuser switches the automatic start and colleagues' access, and stops AutoControl."""

import sys

from django.conf import settings
from django.contrib import admin
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path
from django.utils.translation import gettext as _

from autocontrol import environment
from autocontrol.autostart import switch as autostart
from autocontrol.serving import running, sharing
from autocontrol.serving.address import AUTOMATIC
from core.access import audit
from core.access.apikeys import EVERYTHING
from core.admin import panel
from core.phrases import UserError, phrase


def show(request: HttpRequest) -> HttpResponse:
    server = running.find()
    return panel.page(
        request,
        "start/start_and_sharing.html",
        _("Start and sharing"),
        host=settings.HOST_NAME,
        autostart={"is_on": autostart.is_on(), "when": autostart.entry().when()},
        sharing={
            "is_on": sharing.is_on(),
            "is_switching": sharing.is_switching(server),
            "overruled": sharing.overruled(server),
            "failure": sharing.failure(server),
            "urls": sharing.urls(server),
            "firewall": sys.platform == "win32" and sharing.FIREWALL,
        },
    )


def autostart_on(request: HttpRequest) -> HttpResponse:
    server = running.find()
    # Not this process's own names: it has inherited what `serve` read from `.env` files, which must stay editable.
    autostart.turn_on(*((server.bind, server.variables) if server else (AUTOMATIC, environment.given_names())))
    return panel.back(request)


def autostart_off(request: HttpRequest) -> HttpResponse:
    autostart.turn_off()
    return panel.back(request)


def share_on(request: HttpRequest) -> HttpResponse:
    sharing.turn_on()
    return panel.back(request)


def share_off(request: HttpRequest) -> HttpResponse:
    sharing.turn_off()
    return panel.back(request)


def stop(request: HttpRequest) -> HttpResponse:
    if not running.find():
        raise UserError(phrase("This panel was not started by `autocontrol serve`, so it can't be stopped here."))
    audit.record(phrase("Stopped AutoControl"), settings.HOST_NAME)
    running.request_stop()
    frame = admin.site.each_context(request)
    return render(request, "start/stopped.html", frame | {"title": _("AutoControl is stopping")})


urlpatterns = [
    path("", panel.guarded(show, EVERYTHING, methods=["GET"]), name="start_and_sharing"),
    *(
        path(f"{view.__name__}/", panel.guarded(view, EVERYTHING, methods=["POST"]), name=f"start_{view.__name__}")
        for view in (autostart_on, autostart_off, share_on, share_off, stop)
    ),
]
