"""Declare the settings for scans, failing phones and batteries."""

from django.utils.translation import gettext_lazy as _

from core.site_settings import Preference
from devices.discovery import subnets

SUBNETS = Preference(
    "devices.subnets",
    list,
    default=[],
    validate=subnets.hosts_in,
    label=_("Subnets to scan for phones"),
    help=_("One on each line, such as 192.168.1.0/24. With none, nothing is scanned."),
)
SCAN_PORT = Preference("devices.scan_port", int, default=5555, ge=1, le=65535, label=_("Port to scan"))
SCAN_SECONDS = Preference("devices.scan_seconds", int, default=60, ge=10, le=3600, label=_("Scan every (seconds)"))
AUTO_CLAIM = Preference(
    "devices.auto_claim",
    bool,
    default=False,
    label=_("Follow a phone to its new address without asking"),
    help=_("Turn it on only where strangers can't join the network: a phone's serial number is no secret."),
)
ALLOW_EXPOSED_SERVER = Preference(
    "devices.allow_exposed_server",
    bool,
    default=False,
    label=_("Use phones whose automation server can't be kept private"),
    help=_("Anybody on such a phone's network may be able to control it during a run, or read what was typed."),
)
FAILING_MINUTES = Preference(
    "devices.failing_minutes", int, default=5, ge=0, le=1440, label=_("Report a phone that is away for (minutes)")
)
BATTERY_LOW = Preference("devices.battery_low", int, default=20, ge=0, le=100, label=_("Low battery (percent)"))
BATTERY_CRITICAL = Preference(
    "devices.battery_critical", int, default=10, ge=0, le=100, label=_("Critical battery (percent)")
)
BATTERY_SKIP_CHARGING = Preference(
    "devices.battery_skip_charging", bool, default=True, label=_("No battery alerts while a phone is charging")
)
BATTERY_SECONDS = Preference(
    "devices.battery_seconds", int, default=60, ge=10, le=3600, label=_("Read the battery every (seconds)")
)
