"""Declare the site settings of jobs."""

from django.utils.translation import gettext_lazy as _

from core.site_settings import Preference
from jobs.models.lock import names_a_secret

STEP_LOG_DAYS = Preference(
    "jobs.step_log_days",
    int,
    default=14,
    ge=1,
    le=3650,
    label=_("Keep the step log for (days)"),
    help=_("The screenshots of failed runs go with it."),
)
RUN_DAYS = Preference("jobs.run_days", int, default=180, ge=35, le=3650, label=_("Keep runs for (days)"))
PROOF_DAYS = Preference("jobs.proof_days", int, default=45, ge=1, le=3650, label=_("Keep proof pictures for (days)"))
PROOF_MEGABYTES = Preference(
    "jobs.proof_megabytes",
    int,
    default=1024,
    ge=1,
    le=1_000_000,
    label=_("Keep proof pictures within (MB)"),
    help=_("Past this total, the oldest are deleted early. They are part of every backup."),
)
PAUSE_AFTER_PHONES = Preference(
    "jobs.pause_after_phones",
    int,
    default=3,
    ge=0,
    le=10_000,
    label=_("Pause a job when one step misses on this many phones"),
    help=_("They must also be most of the phones that have tried. 0 never pauses."),
)
UNLOCK_SECRET = Preference(
    "jobs.unlock_secret",
    str,
    default="",
    label=_("The secret that holds the phones' PIN"),
    help=_("The secret's name, not the PIN. It is for each phone that has no unlock PIN of its own."),
    validate=names_a_secret,
)
