"""Schedule the daily purge, and declare what expires in core."""

from datetime import timedelta

from django.utils.translation import gettext_noop as _

from core import changes
from core.db import file_storage
from core.models import RememberedReply, Worker
from core.preferences import FEED_DAYS
from core.worker import periodic, retention

periodic.register(retention.purge, _("Delete expired data"), cron="15 4 * * *")

retention.expire(RememberedReply.objects.all(), "created_at", after=FEED_DAYS)
retention.expire(Worker.objects.all(), "lost_at", after=timedelta(days=30))
retention.register(lambda: changes.purge(before=retention.cutoff(FEED_DAYS)))
retention.register(file_storage.purge_unfinished)
