"""Schedule the download of cover pictures, and declare when monitor events expire."""

from django.utils.translation import gettext_noop as _

from core.worker import periodic, retention
from monitor import covers
from monitor.models import Event
from monitor.preferences import EVENT_DAYS

periodic.register(covers.cache_due, _("Download cover pictures"), cron="* * * * *")

retention.expire(Event.objects.all(), "created_at", after=EVENT_DAYS)
