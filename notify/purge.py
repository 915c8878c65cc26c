"""Retention. Open inbox items stay however old they are."""

from datetime import timedelta

from core import clock
from notify.models import InboxItem, Message, Notice
from notify.preferences import KEEP_DAYS

CHUNK = 500


def purge() -> None:
    cutoff = clock.now() - timedelta(days=KEEP_DAYS.get())
    # Alerts go before messages: one that lost its message would be owed again.
    for old in (
        Notice.objects.filter(created_at__lt=cutoff),
        Message.objects.filter(created_at__lt=cutoff, deliveries=None),
        InboxItem.objects.filter(closed_at__lt=cutoff),
    ):
        while chunk := list(old.values_list("pk", flat=True)[:CHUNK]):
            old.model.objects.filter(pk__in=chunk).delete()
