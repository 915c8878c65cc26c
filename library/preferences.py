"""Declare the library's settings."""

from django.core.validators import RegexValidator
from django.utils.translation import gettext_lazy as _

from core.site_settings import Preference

LARGEST_MB = Preference("library.largest_mb", int, default=4096, ge=1, le=65536, label=_("Largest file (MB)"))
VERSIONS_KEPT = Preference(
    "library.versions_kept",
    int,
    default=5,
    ge=1,
    le=1000,
    label=_("Versions to keep of each app"),
    help=_("Counted for each processor. A version that is pinned, planned or on a phone is always kept."),
)
WAVE_SIZE = Preference("library.wave_size", int, default=25, ge=1, le=500, label=_("Phones in a wave"))
HALT_AFTER = Preference(
    "library.halt_after", int, default=3, ge=1, le=1000, label=_("Failed phones that halt a rollout")
)
SCAN_MINUTES = Preference(
    "library.scan_minutes", int, default=30, ge=1, le=10080, label=_("Scan each phone's apps every (minutes)")
)
LOG_DAYS = Preference("library.log_days", int, default=180, ge=1, le=3650, label=_("Keep the install log for (days)"))
READ_ONLY = Preference(
    "library.read_only",
    bool,
    default=False,
    label=_("Only look"),
    help=_("Scans show what differs, and nothing is planned or pruned. A restore turns this on."),
)
STORE_TOKEN = Preference(
    "library.store_token",
    str,
    default="",
    secret=True,
    validate=RegexValidator(r"\A[A-Za-z0-9_-]{20,100}\Z", _("Use 20 to 100 letters and digits.")),
    label=_("Token of the on-phone store"),
    help=_("With none, the store is off."),
)
