"""Make and redeem one-time links at which a user chooses a password.

A link carries Django's password reset token, so nothing is stored, and a new password or a login ends every link made
before it. The token is in the URL's fragment, which browsers put in no request and no Referer, so no log can have it.
"""

import re

from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import User
from django.contrib.auth.tokens import default_token_generator
from django.db import transaction

from core.access import audit
from core.access.actors import Actor, acting_as
from core.access.logins import lift_lockout
from core.phrases import phrase

# Not reversed: `serve` and the commands would have to load every page for it.
PATH = "password/"


def create(user: User, panel_url: str) -> str:
    return f"{panel_url}/{PATH}#{user.pk}.{default_token_generator.make_token(user)}"


def find_user(code: str) -> User | None:
    """Return the user of a link's fragment, or None if it is forged, used or too old."""
    if not (parts := re.fullmatch(r"([0-9]{1,18})\.(.+)", code)):
        return None
    user = User.objects.filter(pk=parts[1], is_active=True).first()
    return user if user and default_token_generator.check_token(user, parts[2]) else None


def redeem(user: User, password: str) -> bool:
    """Set the password of a user from `find_user`. Return False if another request has set one since."""
    hashed = make_password(password)
    with transaction.atomic(), acting_as(Actor.for_user(user)):
        # The token was checked against the old hash, so of several requests with one link only the first matches.
        if not User.objects.filter(pk=user.pk, password=user.password).update(password=hashed):
            return False
        user.password = hashed
        audit.record(phrase("Chose a password through a one-time link"), user)
        lift_lockout(user.username)
    return True
