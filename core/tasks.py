"""Core's daily chore."""

from datetime import timedelta

from core import changes, clock
from core.models import RememberedReply
from core.preferences import FEED_DAYS
from core.worker.retention import delete_in_batches


def purge() -> None:
    before = clock.now() - timedelta(days=FEED_DAYS.get())
    changes.purge(before)
    delete_in_batches(RememberedReply.objects.filter(created_at__lt=before))
