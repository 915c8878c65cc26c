"""Declare the site settings of accounts."""

from django.utils.translation import gettext_lazy as _

from core.site_settings import Preference

VALUE_DAYS = Preference(
    "accounts.value_days", int, default=400, ge=2, le=3650, label=_("Keep the values of accounts for (days)")
)
