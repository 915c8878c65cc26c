"""Schedule the download of cover pictures, and declare when monitor events expire."""

from django.utils.translation import gettext_noop as _
from django_q.tasks import async_task

from core.worker import periodic, retention
from monitor import covers
from monitor.models import Event
from monitor.preferences import EVENT_DAYS


def queue_covers() -> None:
    """Queue the download, if there is any. Strangers' pictures are decoded in a process that drives no phone."""
    if covers.due().exists():
        async_task("monitor.covers.cache_due", group=_("Download cover pictures"))


periodic.register(queue_covers, _("Download cover pictures"), cron="* * * * *", light=True)

retention.expire(Event.objects.all(), "created_at", after=EVENT_DAYS)
