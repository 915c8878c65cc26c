"""Declare core's settings."""

import ipaddress
from datetime import timedelta

from django.utils.translation import gettext_lazy as _

from core.phrases import UserError, phrase
from core.site_settings import Preference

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
API_REQUESTS = Preference(
    "core.api_requests_per_minute",
    int,
    default=3000,
    ge=60,
    le=1_000_000,
    label=_("API requests a minute, for each key"),
)


def _networks(lines: list[str]) -> None:
    for line in lines:
        try:
            ipaddress.ip_network(line, strict=False)
        except ValueError:
            raise UserError(phrase("“%(line)s” is no IP address or network, such as 10.0.0.0/24.", line=line)) from None


PRIVATE_NETWORKS: Preference[list[str]] = Preference(
    "core.private_downloads",
    list,
    default=[],
    validate=_networks,
    label=_("Private addresses that downloads may come from"),
    help=_("One on each line, such as 192.168.1.20 or 10.0.0.0/24. Without them, only public addresses are used."),
)


def login_attempts(request: object, credentials: object) -> int:
    return LOGIN_ATTEMPTS.get()


def lockout(request: object) -> timedelta:
    return timedelta(minutes=LOCKOUT_MINUTES.get())
