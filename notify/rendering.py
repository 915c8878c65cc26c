"""Render a channel's messages in its language."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from django.urls import reverse
from django.utils import translation
from django.utils.translation import gettext as _

from core import clock
from notify.digest import Layout, compose
from notify.escaping import escape_phrase, for_chat
from notify.models import Channel, Message, Notice
from notify.preferences import PANEL_ADDRESS
from notify.senders.base import OutgoingMessage

LATE = timedelta(minutes=5)


def digest_texts(channel: Channel, notices: Sequence[Notice]) -> list[str]:
    with translation.override(channel.language):
        oldest, note = min(notice.created_at for notice in notices), ""
        if clock.now() - oldest > LATE:
            note = _("Delayed since %(time)s.") % {"time": f"{oldest.astimezone(clock.zone()):%Y-%m-%d %H:%M}"}
        return compose(notices, _layout(channel, note))


def replacement_text(channel: Channel) -> str:
    """Render the stand-in for a refused message. It has no link or value, since either may have been the cause."""
    with translation.override(channel.language):
        subject = _("A message was refused")
        body = _("This service refused the text of an alert. Read it in the panel, under Alerts.")
        return f"{_title(channel)} {subject}\n{body}"


def test_text(channel: Channel) -> str:
    with translation.override(channel.language):
        subject, body = _("Test"), _("This channel works. Alerts will arrive here.")
        return f"{_title(channel)} {subject}\n{body}\n{PANEL_ADDRESS.get()}".strip()


def outgoing_message(channel: Channel, message: Message) -> OutgoingMessage:
    events = []
    if channel.sender.wants_events and message.purpose == Message.Purpose.ALERTS:
        layout = _layout(channel)
        with translation.override(channel.language):
            events = [_as_data(n, layout) for n in Notice.objects.filter(deliveries__message=message).order_by("pk")]
    return OutgoingMessage(str(message.uid), message.text, message.severity, events)


def _as_data(notice: Notice, layout: Layout) -> dict[str, Any]:
    return {
        "id": notice.key,
        "event": notice.event,
        "severity": notice.severity,
        "time": notice.created_at.isoformat(),
        "text": str(escape_phrase(notice.text, for_chat)),
        "values": {name: str(value) for name, value in notice.text.values.items()},
        "link": layout.link(notice.link),
    }


def _layout(channel: Channel, note: str = "") -> Layout:
    capacity = channel.sender.capacity(channel.destination)
    return Layout(capacity, _title(channel), note, PANEL_ADDRESS.get(), reverse("admin:notify_notice_changelist"))


def _title(channel: Channel) -> str:
    return f"[AutoControl] {channel.keyword}".strip()
