"""Declare the settings of automatic backups."""

from django.utils.translation import gettext_lazy as _

from backup.format import passphrase
from core.site_settings import Preference

DAILY = Preference("backup.daily", bool, default=True, label=_("Back up every day"))
KEEP = Preference(
    "backup.keep",
    int,
    default=7,
    ge=1,
    le=365,
    label=_("Automatic backups to keep"),
    help=_("Of each kind: daily, before a restore and before an upgrade. Those made by hand are never deleted."),
)
WITH_LOGS = Preference("backup.with_logs", bool, default=True, label=_("Daily backups hold the step log"))
LARGEST_FILE_MB = Preference(
    "backup.largest_file_mb",
    int,
    default=20,
    ge=0,
    le=50_000,
    label=_("Largest file in daily backups (MB)"),
    help=_("Larger ones, such as apps and videos, are left out."),
)
PASSPHRASE = Preference(
    "backup.passphrase",
    str,
    default="",
    secret=True,
    validate=passphrase.check,
    label=_("Passphrase of daily backups"),
    help=_("With it, secrets can be restored on a machine that lacks this one's keys. Keep it somewhere else too."),
)
