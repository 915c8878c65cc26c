"""Keep the inbox items about accounts up to date, and declare when values and sightings expire."""

from datetime import timedelta

from django.utils.translation import gettext_noop as _

from accounts.models import AccountValue, DailyValue, Sighting
from accounts.preferences import VALUE_DAYS
from accounts.presence import found, problems
from core.worker import periodic, retention

# Long enough for a monthly job to see an account again.
KEEP_SIGHTINGS = timedelta(days=35)


def update_inbox() -> None:
    problems.report_overdue()
    found.update_open_items()


periodic.register(update_inbox, _("Update the inbox items about accounts"), cron="*/5 * * * *", light=True)

retention.expire(DailyValue.objects.all(), "recorded_at", after=VALUE_DAYS)
retention.expire(AccountValue.objects.all(), "recorded_at", after=VALUE_DAYS)
retention.expire(Sighting.objects.all(), "seen_at", after=KEEP_SIGHTINGS)
