"""Create the first administrator, and reset passwords from the command line."""

from django.contrib.auth.models import User
from django.utils.crypto import get_random_string

from core import startup
from core.access import audit
from core.access.logins import lift_lockout
from core.phrases import NotFound, phrase

FIRST_ADMIN = "admin"
# Without the characters that look alike, since the password may be typed on another PC.
ALPHABET = "abcdefghijkmnpqrstuvwxyzABCDEFGHJKLMNPQRSTUVWXYZ23456789"


def create_first_admin() -> str | None:
    """Create the administrator and return the password. Return None on a site that has users already."""
    with startup.alone():
        if User.objects.exists():
            return None
        password = _new_password()
        User.objects.create_superuser(FIRST_ADMIN, password=password)
        return password


def reset_password(username: str | None) -> tuple[str, str]:
    """Reset a user's password, by default the first administrator's. Return the name and the new password."""
    if username in {None, FIRST_ADMIN} and (password := create_first_admin()):
        return FIRST_ADMIN, password
    users = User.objects.filter(username=username) if username else User.objects.filter(is_superuser=True)
    user = users.order_by("-is_active", "pk").first()
    if user is None:
        names = ", ".join(User.objects.order_by("username").values_list("username", flat=True)[:20]) or "-"
        raise NotFound(
            phrase("There is no user %(name)s. The users are: %(names)s", name=username or FIRST_ADMIN, names=names)
        )
    password = _new_password()
    user.set_password(password)
    user.save(update_fields=["password"])
    audit.record(phrase("Reset a password"), user)
    lift_lockout(user.username)
    return user.username, password


def _new_password() -> str:
    return get_random_string(16, ALPHABET)
