"""Record logins in the audit log, end those of disabled users, and show and lift django-axes' lock-outs."""

import re
from typing import Any

from axes.models import AccessAttempt
from axes.utils import reset
from django.contrib.auth import SESSION_KEY
from django.contrib.auth.models import User
from django.contrib.auth.signals import user_logged_in
from django.contrib.sessions.models import Session
from django.db.models.signals import pre_save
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


@receiver(pre_save, sender=User)
def end_logins(instance: User, update_fields: frozenset[str] | None, **_signal: Any) -> None:
    """End a user's logins when they are switched off or on. Django would let the old ones work again."""
    if instance.pk is None or (update_fields and update_fields.isdisjoint({"is_active", "is_staff"})):
        return
    if User.objects.filter(pk=instance.pk).exclude(is_active=instance.is_active, is_staff=instance.is_staff).exists():
        for session in Session.objects.all():
            if session.get_decoded().get(SESSION_KEY) == str(instance.pk):
                session.delete()


def locked_out(request: HttpRequest, *_response_and_credentials: object) -> HttpResponse:
    context = {"title": _("Too many failed logins"), "site_title": "AutoControl", "minutes": LOCKOUT_MINUTES.get()}
    # The name goes into a command that somebody will paste into a shell.
    typed = request.POST.get("username", "").strip()
    context["username"] = typed if re.fullmatch(r"\w[\w.@+-]*", typed) else ""
    return render(request, "core/locked_out.html", context, status=429)


def names_with_failed_logins() -> set[str]:
    return set(filter(None, AccessAttempt.objects.values_list("username", flat=True)))


def lift_lockout(username: str) -> bool:
    lifted = bool(reset(username=username))
    if lifted:
        audit.record(phrase("Lifted a lock-out"), User.objects.filter(username=username).first() or username)
    return lifted
