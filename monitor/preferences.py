"""Declare the monitor's site settings."""

from django.utils.translation import gettext_lazy as _

from core.site_settings import Preference

CHANGE_AMOUNT = Preference(
    "monitor.change_amount",
    int,
    default=20,
    ge=1,
    le=10**9,
    label=_("Report a count that changes by at least"),
    help=_("From one reading to the next. It must also reach the percentage below."),
)
CHANGE_PERCENT = Preference(
    "monitor.change_percent", int, default=10, ge=0, le=10_000, label=_("Report a count that changes by at least (%)")
)
QUIET_HOURS = Preference(
    "monitor.quiet_hours",
    int,
    default=48,
    ge=0,
    le=24 * 366,
    label=_("Report a task that has had nothing new for (hours)"),
    help=_("A scheduled task must also have missed two runs. 0 never reports."),
)
REPORT_HOUR = Preference("monitor.report_hour", int, default=9, ge=0, le=23, label=_("Send reports at (hour)"))
EVENT_DAYS = Preference("monitor.event_days", int, default=180, ge=1, le=3650, label=_("Keep changes for (days)"))
CACHE_COVERS = Preference("monitor.cache_covers", bool, default=True, label=_("Download the covers of posts"))
