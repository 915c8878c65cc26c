"""Save, test, resume and remove alert channels."""

from datetime import timedelta
from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import F
from django.urls import reverse

from core import clock
from core.access import audit
from core.phrases import Phrase, UserError, phrase, verbatim
from notify import owners, rendering
from notify.events import events
from notify.models import Channel, Message
from notify.notifications import CHANNEL_FAILING
from notify.senders.base import NotSent

TESTS_PER_MINUTE = 5
SETTINGS_THAT_AFFECT_TEXT = ["service", "url", "secret", "keyword", "language", "owners"]


@transaction.atomic
def save(channel: Channel) -> None:
    """Store a channel's settings. Its other columns belong to whichever host is sending."""
    channel.owners = owners.cleaned(channel.owners)
    try:
        channel.full_clean()
    except ValidationError as error:
        reasons = (f"{field}: {' '.join(messages)}" for field, messages in error.message_dict.items())
        raise UserError(verbatim(" ".join(reasons))) from None
    stored = Channel.objects.select_for_update().filter(pk=channel.pk).first()
    if stored is None:
        channel.save()
        audit.record(phrase("Added"), channel, after=audit.snapshot(channel))
        return
    channel.save(update_fields=Channel.SETTINGS)
    audit.record_edit(phrase("Changed"), channel, audit.snapshot(stored))
    if any(getattr(channel, name) != getattr(stored, name) for name in SETTINGS_THAT_AFFECT_TEXT):
        # What waits was written for the old settings. Its alerts get a new digest.
        Channel.objects.filter(pk=channel.pk).update(claimed_until=None)
        channel.messages.filter(state=Message.State.WAITING).delete()
        if channel.owners != stored.owners:
            _drop_unwanted_alerts(channel.pk)
        resume(channel.pk)
    elif channel.enabled != stored.enabled:
        resume(channel.pk)


def _drop_unwanted_alerts(channel_id: int) -> None:
    channel = Channel.objects.get(pk=channel_id)
    for delivery in channel.deliveries.filter(message=None).select_related("notice"):
        if not channel.wants(delivery.notice):
            delivery.delete()


def mute_all_but(channel: Channel, wanted: list[str]) -> None:
    if unknown := sorted(set(wanted) - events.keys()):
        known = ", ".join(events)
        raise UserError(phrase("There is no event %(name)s. There are: %(names)s.", name=unknown[0], names=known))
    channel.muted_events = sorted(events.keys() - set(wanted))


@transaction.atomic
def remove(channel: Channel) -> None:
    audit.record(phrase("Deleted"), channel, before=audit.snapshot(channel))
    cause = str(channel.pk)
    channel.delete()
    CHANNEL_FAILING.close(cause)


@transaction.atomic
def resume(channel_id: int) -> None:
    channel = Channel.objects.filter(pk=channel_id)
    channel.filter(failures__gt=0).update(halted=False, failures=0, rests_until=None)
    channel.update(error=Phrase())
    CHANNEL_FAILING.close(str(channel_id))


def send_test(channel: Channel) -> None:
    """Send a message now, and raise the service's refusal if there is one. Success resumes a halted channel."""
    now, tests = clock.now(), channel.messages.filter(purpose=Message.Purpose.TEST)
    with transaction.atomic():
        Channel.objects.filter(pk=channel.pk).update(name=F("name"))  # Makes simultaneous tests count in turn.
        if tests.filter(created_at__gt=now - timedelta(minutes=1)).count() >= TESTS_PER_MINUTE:
            raise UserError(phrase("A channel takes %(count)s tests a minute. Wait a little.", count=TESTS_PER_MINUTE))
        # Failed until known otherwise: a waiting one would be taken up by the service.
        message = channel.messages.create(
            purpose=Message.Purpose.TEST,
            state=Message.State.FAILED,
            text=rendering.test_text(channel),
            attempts=1,
            created_at=now,
            tried_at=now,
        )
        audit.record(phrase("Tested a channel"), channel)
    try:
        channel.sender.send(channel.destination, rendering.outgoing_message(channel, message))
    except NotSent as failure:
        tests.filter(pk=message.pk).update(error=failure.phrase)
        Channel.objects.filter(pk=channel.pk).update(error=failure.phrase)
        raise
    tests.filter(pk=message.pk).update(state=Message.State.SENT)
    resume(channel.pk)


def open_failure_item(channel: Channel, reason: Phrase) -> None:
    text = phrase("The channel %(name)s fails, and its alerts are waiting. %(reason)s", name=channel, reason=reason)
    CHANNEL_FAILING.open(str(channel.pk), text, link=reverse("admin:notify_channel_change", args=[channel.pk]))


def describe(channel: Channel) -> dict[str, Any]:
    """Serialize a channel for commands and the API."""
    return {
        "id": channel.pk,
        "name": channel.name,
        "service": channel.service,
        "language": channel.language,
        "events": [name for name in events if name not in channel.muted_events],
        "owners": channel.owners,
        "state": channel.state.value,
        "waiting": channel.waiting(),
        "error": str(channel.error),
    }


def describe_message(message: Message) -> dict[str, Any]:
    plain = ["id", "channel_id", "state", "attempts", "created_at", "tried_at", "text"]
    return {**{name: getattr(message, name) for name in plain}, "subject": str(message), "error": str(message.error)}
