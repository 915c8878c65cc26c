"""Retention. Open inbox items stay however old they are."""

from datetime import timedelta

from core import clock
from core.worker.retention import delete_in_batches
from notify.models import InboxItem, Message, Notice
from notify.preferences import KEEP_DAYS


def purge() -> None:
    cutoff = clock.now() - timedelta(days=KEEP_DAYS.get())
    # Alerts go before messages: one that lost its message would be owed again.
    for old in (
        Notice.objects.filter(created_at__lt=cutoff),
        Message.objects.filter(created_at__lt=cutoff, deliveries=None),
        InboxItem.objects.filter(closed_at__lt=cutoff),
    ):
        delete_in_batches(old)
