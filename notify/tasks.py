"""Schedule the outgoing heartbeat, and declare when alerts expire. Open inbox items stay however old they are."""

from django.utils.translation import gettext_noop as _

from core.worker import periodic, retention
from notify import heartbeat
from notify.models import InboxItem, Message, Notice
from notify.preferences import KEEP_DAYS

periodic.register(heartbeat.beat, _("Send the heartbeat"), cron="* * * * *", light=True)

# Alerts go before messages: one that lost its message would be owed again.
retention.expire(Notice.objects.all(), "created_at", after=KEEP_DAYS)
retention.expire(Message.objects.filter(deliveries=None), "created_at", after=KEEP_DAYS)
retention.expire(InboxItem.objects.all(), "closed_at", after=KEEP_DAYS)
