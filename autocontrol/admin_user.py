"""Create the first administrator, and reset passwords from the command line."""

from django.contrib.auth.hashers import UNUSABLE_PASSWORD_PREFIX
from django.contrib.auth.models import User
from django.utils.crypto import get_random_string

from core import startup
from core.access import audit
from core.access.logins import lift_lockout
from core.phrases import NotFound, phrase

FIRST_ADMIN = "admin"
# Without the characters that look alike, since the password may be typed on another PC.
ALPHABET = "abcdefghijkmnpqrstuvwxyzABCDEFGHJKLMNPQRSTUVWXYZ23456789"


def create_first_admin(password: str | None = None) -> bool:
    """Create the administrator, unless the site has users. Without `password`, nobody can log in until one is set."""
    with startup.alone():
        if User.objects.exists():
            return False
        User.objects.create_superuser(FIRST_ADMIN, password=password)
        return True


def awaiting_first_password() -> User | None:
    """Return the first administrator, for as long as no user has a password."""
    if User.objects.exclude(password__startswith=UNUSABLE_PASSWORD_PREFIX).exists():
        return None
    return User.objects.filter(is_superuser=True, is_active=True).order_by("pk").first()


def find_user(username: str | None) -> User:
    """Return the user of that name, by default the first administrator."""
    users = User.objects.filter(username=username) if username else User.objects.filter(is_superuser=True)
    user = users.order_by("-is_active", "pk").first()
    if user is None:
        names = ", ".join(User.objects.order_by("username").values_list("username", flat=True)[:20]) or "-"
        raise NotFound(
            phrase("There is no user %(name)s. The users are: %(names)s", name=username or FIRST_ADMIN, names=names)
        )
    return user


def reset_password(username: str | None) -> tuple[str, str]:
    """Reset a user's password, by default the first administrator's. Return the name and the new password."""
    password = get_random_string(16, ALPHABET)
    if username in {None, FIRST_ADMIN} and create_first_admin(password):
        return FIRST_ADMIN, password
    user = find_user(username)
    user.set_password(password)
    user.save(update_fields=["password"])
    audit.record(phrase("Reset a password"), user)
    lift_lockout(user.username)
    return user.username, password
