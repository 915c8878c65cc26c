"""Deliver alerts: route them, claim a channel, write a digest, send one message and record the outcome.

Every step can be cut short by a kill and done again. A message whose confirmation was lost is therefore sent twice.
"""

import logging
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import F

from core import clock
from core.db.executor import retry_on_database_error
from core.models import Deployment
from core.phrases import Phrase, phrase
from notify import channels, rendering
from notify.models import Channel, Delivery, Message, Notice, Severity
from notify.notifications import CHANNEL_FAILING
from notify.senders.base import Busy, NotSent, Unwelcome

ROUTED_AT_ONCE = 500
# Longer than any sender may take.
CLAIM_DURATION = timedelta(seconds=60)
# A burst is over after QUIET, and is not waited for longer than GATHER.
QUIET, GATHER = timedelta(seconds=2), timedelta(seconds=10)
# With tests, at most 18 messages in a minute, where the strictest chat webhooks allow 20.
MIN_PAUSE_SECONDS, MAX_PAUSE_SECONDS, MAX_BACK_OFF_SECONDS = 5, 60, 900
RECENT = timedelta(minutes=5)
FAILURES_BEFORE_ASKING = 8

logger = logging.getLogger(__name__)


def route() -> None:
    """Create a delivery of each new alert for every channel that wants it."""
    while Notice.objects.filter(routed=False).exists():
        _route_some(Deployment.objects.current())


@transaction.atomic
def _route_some(deployment: Deployment) -> None:
    Deployment.objects.select_for_update().get(pk=deployment.pk)  # Hosts take turns.
    new = list(Notice.objects.filter(routed=False).defer("text", "link").order_by("pk")[:ROUTED_AT_ONCE])
    known = set(Notice.objects.filter(routed=True, key__in=[n.key for n in new]).values_list("key", flat=True))
    firsts = {notice.key: notice for notice in reversed(new) if notice.key not in known}.values()
    for duplicate in set(new) - set(firsts):
        duplicate.delete()
    Notice.objects.filter(pk__in=[notice.pk for notice in firsts]).update(routed=True)
    Delivery.objects.bulk_create(
        Delivery(channel=channel, notice=notice)
        for channel in Channel.objects.filter(enabled=True).select_for_update().only("muted_events", "owners")
        for notice in firsts
        if channel.wants(notice)
    )


def due_channels() -> list[int]:
    return list(Channel.objects.free(clock.now()).with_work().values_list("pk", flat=True))


def send_next(channel_id: int) -> None:
    """Send the channel's next message, unless it must wait or another host has claimed it."""
    now = clock.now()
    if not Channel.objects.filter(pk=channel_id).free(now).update(claimed_until=now + CLAIM_DURATION):
        return
    attempt = _Attempt(channel_id, now + CLAIM_DURATION)
    try:
        attempt.run()
    except Exception as error:
        logger.exception("Channel %s could not be served", channel_id)
        failure = Busy(phrase("An unexpected %(error)s. See the server's log.", error=type(error).__name__))
        retry_on_database_error(attempt.record, None, failure)
    finally:
        retry_on_database_error(attempt.claimed.update, claimed_until=None)


class _Attempt:
    def __init__(self, channel_id: int, claimed_until: datetime) -> None:
        # Empty once another host has taken the channel over, or a person has changed where it leads.
        self.claimed = Channel.objects.filter(pk=channel_id, claimed_until=claimed_until)
        self.waiting = Message.objects.filter(channel=channel_id, state=Message.State.WAITING).order_by("pk")

    def run(self) -> None:
        channel = self.claimed.first()
        if channel is None:
            return
        message = None
        try:
            if message := self.waiting.first() or self.write_digest(channel):
                channel.sender.send(channel.destination, rendering.outgoing_message(channel, message))
                retry_on_database_error(self.record, message, None)
        except NotSent as failure:
            logger.warning("Channel %s: %s", channel, failure)
            retry_on_database_error(self.record, message, failure)

    def write_digest(self, channel: Channel) -> Message | None:
        unwritten = channel.deliveries.filter(message=None).select_related("notice").order_by("notice_id")
        deliveries = list(unwritten[: channel.sender.largest_digest])
        notices, now = [delivery.notice for delivery in deliveries], clock.now()
        if not notices or _still_arriving(notices, now):
            return None
        texts = rendering.digest_texts(channel, notices)
        severity = max((notice.severity for notice in notices), key=Severity.values.index)
        with transaction.atomic():
            if not self.lock():
                return None
            parts = [channel.messages.create(text=text, severity=severity, created_at=now) for text in texts]
            Delivery.objects.filter(pk__in=[delivery.pk for delivery in deliveries]).update(message=parts[-1])
        return parts[0]

    @transaction.atomic
    def record(self, message: Message | None, failure: NotSent | None) -> None:
        now, still_claimed = clock.now(), self.lock()
        tried = self.waiting.filter(pk=message.pk) if message else self.waiting.none()
        tried.update(attempts=F("attempts") + 1, tried_at=now, error=failure.phrase if failure else F("error"))
        if failure is None:
            tried.update(state=Message.State.SENT)
        if not still_claimed:
            return
        channel = self.claimed.get()
        if failure is None:
            delay = self.pause_after_sending(channel, now)
            self.claimed.update(failures=0, error=Phrase())
            CHANNEL_FAILING.close(str(channel.pk))
        elif isinstance(failure, Unwelcome) and message and message.purpose == Message.Purpose.ALERTS:
            delay = MIN_PAUSE_SECONDS
            tried.update(state=Message.State.FAILED)
            text = rendering.replacement_text(channel)
            self.waiting.get_or_create(
                channel=channel, purpose=Message.Purpose.REPLACEMENT, defaults={"text": text, "created_at": now}
            )
        else:
            delay = self.back_off(channel, failure)
        self.claimed.update(rests_until=now + timedelta(seconds=delay), claimed_until=None)

    def pause_after_sending(self, channel: Channel, now: datetime) -> float:
        """Return the seconds until the next message. The longer alerts keep coming, the longer the wait."""
        if self.waiting.exists():
            return MIN_PAUSE_SECONDS
        digests = channel.messages.filter(created_at__gte=now - RECENT).values("created_at").distinct().count()
        return min(MIN_PAUSE_SECONDS << min(max(digests - 1, 0), 10), MAX_PAUSE_SECONDS)

    def back_off(self, channel: Channel, failure: NotSent) -> float:
        is_temporary = isinstance(failure, Busy)
        self.claimed.update(failures=channel.failures + 1, error=failure.phrase, halted=not is_temporary)
        if not is_temporary or channel.failures + 1 >= FAILURES_BEFORE_ASKING:
            channels.open_failure_item(channel, failure.phrase)
        pause = min(MIN_PAUSE_SECONDS << min(channel.failures, 10), MAX_BACK_OFF_SECONDS)
        return max(pause, failure.wait) if isinstance(failure, Busy) else MIN_PAUSE_SECONDS

    def lock(self) -> bool:
        return bool(self.claimed.update(claimed_until=F("claimed_until")))


def _still_arriving(notices: list[Notice], now: datetime) -> bool:
    ages = [abs(now - notice.created_at) for notice in notices]
    return min(ages) < QUIET and max(ages) < GATHER
