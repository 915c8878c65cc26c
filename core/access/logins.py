"""Record logins in the audit log, and show and lift django-axes' lock-outs."""

from typing import Any

from axes.utils import reset
from django.contrib.auth.models import User
from django.contrib.auth.signals import user_logged_in
from django.dispatch import receiver
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext as _

from core.access import audit
from core.access.actors import Actor, acting_as
from core.phrases import phrase
from core.preferences import LOCKOUT_MINUTES


@receiver(user_logged_in)
def record_login(request: HttpRequest, user: User, **_signal: Any) -> None:
    with acting_as(Actor.for_user(user)):
        audit.record(phrase("Logged in"), user, after={"address": request.META.get("REMOTE_ADDR", "")})


def locked_out(request: HttpRequest, *_response_and_credentials: object) -> HttpResponse:
    context = {"title": _("Too many failed logins"), "site_title": "AutoControl", "minutes": LOCKOUT_MINUTES.get()}
    return render(request, "core/locked_out.html", context, status=429)


def lift_lockout(user: User) -> bool:
    lifted = bool(reset(username=user.get_username()))
    if lifted:
        audit.record(phrase("Lifted a lock-out"), user)
    return lifted
