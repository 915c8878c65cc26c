"""Serve the inbox, alerts and channels in the REST API."""

from datetime import datetime
from typing import Any

from django.db.models import QuerySet
from django.http import FileResponse, HttpRequest
from django.shortcuts import get_object_or_404
from ninja import Router, Schema, Status

from core.api.rest import Id, Text, needs, paginated
from notify import channels, inbox
from notify.models import Channel, InboxItem, Message, Notice

router = Router(tags=["alerts"])


class ItemOut(Schema):
    id: int
    kind: str
    text: Text
    link: str
    has_picture: bool
    choices: list[str]
    takes_answer: bool
    opened_at: datetime
    closed_at: datetime | None
    choice: str
    settled_by: str

    @staticmethod
    def resolve_choices(item: InboxItem) -> list[str]:
        return [choice.name for choice in inbox.choices_for(item)]


class ChoiceIn(Schema):
    choice: str


class AnswerIn(Schema):
    text: str = ""


class AlertOut(Schema):
    id: int
    event: str
    severity: str
    text: Text
    link: str
    owner: str
    created_at: datetime


class ChannelOut(Schema):
    id: int
    name: str
    service: str
    language: str
    events: list[str]
    owners: list[str]
    state: str
    waiting: int
    error: str


class MessageOut(Schema):
    id: int
    purpose: str
    state: str
    attempts: int
    text: str
    error: Text
    created_at: datetime
    tried_at: datetime | None


@router.get("/inbox", auth=needs("read"), response=list[ItemOut])
@paginated()
def list_items(request: HttpRequest, closed: bool = False) -> QuerySet[InboxItem]:
    """List the open inbox items or, with `closed`, the closed ones.

    A key sees only the kinds that its scope allows.
    """
    return inbox.history() if closed else inbox.visible().open()


@router.get("/inbox/{item_id}", auth=needs("read"), response=ItemOut)
def get_item(request: HttpRequest, item_id: Id) -> InboxItem:
    return inbox.find(item_id)


@router.get("/inbox/{item_id}/picture", auth=needs("read"))
def get_picture(request: HttpRequest, item_id: Id) -> FileResponse:
    return inbox.picture_response(inbox.find(item_id))


@router.post("/inbox/{item_id}/settle", auth=needs("write"), response=ItemOut)
def settle_item(request: HttpRequest, item_id: Id, body: ChoiceIn) -> InboxItem:
    """Make one of the item's `choices`. Only the first request does anything."""
    return inbox.settle(inbox.find(item_id), body.choice)


@router.post("/inbox/{item_id}/answer", auth=needs("run"), response=ItemOut)
def answer_item(request: HttpRequest, item_id: Id, body: AnswerIn) -> InboxItem:
    """Answer a job's `ask`, and let its run go on. The text is hidden as a secret is."""
    return inbox.answer(inbox.find(item_id), body.text)


@router.get("/alerts", auth=needs("read"), response=list[AlertOut])
@paginated()
def list_alerts(request: HttpRequest, event: str = "") -> QuerySet[Notice]:
    return Notice.objects.filter(event=event) if event else Notice.objects.all()


@router.get("/channels", auth=needs("read"), response=list[ChannelOut])
def list_channels(request: HttpRequest) -> list[dict[str, Any]]:
    return [channels.describe(channel) for channel in Channel.objects.all()]


@router.get("/channels/{channel_id}/messages", auth=needs("read"), response=list[MessageOut])
@paginated()
def list_messages(request: HttpRequest, channel_id: Id) -> QuerySet[Message]:
    """List the channel's delivery log."""
    return get_object_or_404(Channel, pk=channel_id).messages.all()


@router.post("/channels/{channel_id}/test", auth=needs("admin"), response={204: None})
def test_channel(request: HttpRequest, channel_id: Id) -> Status[None]:
    """Send a test message now. 422 gives the service's refusal."""
    channels.send_test(get_object_or_404(Channel, pk=channel_id))
    return Status(204, None)
