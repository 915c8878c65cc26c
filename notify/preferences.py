"""Declare the settings of alerts."""

from urllib.parse import urlsplit

from django.conf import settings
from django.utils.translation import gettext_lazy as _

from core.phrases import UserError, phrase
from core.site_settings import Preference
from notify.senders.base import check_web_address

MAX_PANEL_ADDRESS_LENGTH = 200


def _check_panel_address(address: str) -> None:
    check_web_address(address)
    parts = urlsplit(address)
    if parts.username or parts.query or parts.fragment or len(address) > MAX_PANEL_ADDRESS_LENGTH:
        raise UserError(phrase("Enter only the start of the panel's address, such as http://192.168.1.10:8000"))


PANEL_ADDRESS = Preference(
    "notify.panel_address",
    str,
    default=settings.PUBLIC_URL,
    validate=_check_panel_address,
    label=_("The panel's address, for links in alerts"),
    help=_("As your team opens it, such as http://192.168.1.10:8000. Without it, alerts have no links."),
)
HEARTBEAT_URL = Preference(
    "notify.heartbeat_url",
    str,
    default="",
    secret=True,
    validate=check_web_address,
    label=_("Heartbeat address"),
    help=_("Fetched every minute while all is well, so that an outside service can tell you when it stops."),
)
KEEP_DAYS = Preference(
    "notify.keep_days",
    int,
    default=90,
    ge=35,
    le=3650,
    label=_("Keep alerts, deliveries and closed inbox items for (days)"),
)
