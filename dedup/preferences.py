"""Declare the ledger's settings."""

from django.utils.translation import gettext_lazy as _

from core.site_settings import Preference

KEEP_DAYS = Preference(
    "dedup.keep_days",
    int,
    default=180,
    ge=35,
    le=3650,
    label=_("Keep ledger entries for (days)"),
    help=_("Counted from the end of their period. Open doubts and entries of once-ever jobs are always kept."),
)
