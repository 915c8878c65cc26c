"""Core's own settings. Other apps declare theirs in a `preferences.py`, the name that the registry has here."""

from datetime import timedelta

from django.utils.translation import gettext_lazy as _

from core.preferences import Preference

LOGIN_ATTEMPTS = Preference(
    "core.login_attempts",
    int,
    default=5,
    ge=3,
    le=100,
    label=_("Failed logins before a lock-out"),
    help=_("Counted for each user name and address."),
)
LOCKOUT_MINUTES = Preference("core.lockout_minutes", int, default=15, ge=1, le=1440, label=_("Lock-out, in minutes"))
FEED_DAYS = Preference(
    "core.change_feed_days",
    int,
    default=7,
    ge=1,
    le=365,
    label=_("Days to keep the API's change feed"),
    help=_("Idempotency keys are remembered for as long."),
)


def login_attempts(request: object, credentials: object) -> int:
    return LOGIN_ATTEMPTS.get()


def lockout(request: object) -> timedelta:
    return timedelta(minutes=LOCKOUT_MINUTES.get())
