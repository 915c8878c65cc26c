"""Define channels, their messages, and the deliveries that link them to alerts."""

import uuid
from contextlib import suppress
from datetime import datetime
from typing import Self

from django.conf import settings
from django.core.exceptions import ValidationError
from django.db import models
from django.db.models import Exists, OuterRef, Q
from django.utils.functional import cached_property
from django.utils.translation import gettext_lazy as _

from core.encrypted import EncryptedField
from core.phrases import NotFound, PhraseField, UserError, phrase
from notify.models.outbox import Notice, Severity
from notify.owners import match_key
from notify.senders import SENDERS
from notify.senders.base import Destination, Refused, Sender


def languages() -> list[tuple[str, str]]:
    return list(settings.LANGUAGES)


class ChannelQuerySet(models.QuerySet["Channel"]):
    def get_by_name(self, name: str) -> "Channel":
        if channel := self.filter(name__iexact=name).first():
            return channel
        raise NotFound(phrase("No channel is named %(name)s.", name=name))

    def owner_keys(self) -> set[str]:
        """Return the `match_key` of every owner who has a channel that is switched on."""
        return {key for channel in self.filter(enabled=True).only("owners") for key in channel.owner_keys}

    def free(self, now: datetime) -> Self:
        """Filter to the channels that may send now and that no host has claimed."""
        return self.filter(
            Q(rests_until=None) | Q(rests_until__lte=now),
            Q(claimed_until=None) | Q(claimed_until__lte=now),
            enabled=True,
            halted=False,
        )

    def with_work(self) -> Self:
        unwritten = Delivery.objects.filter(channel=OuterRef("pk"), message=None)
        unsent = Message.objects.filter(channel=OuterRef("pk"), state=Message.State.WAITING)
        return self.filter(Exists(unwritten) | Exists(unsent))


class Channel(models.Model):
    """A chat group, a mailbox or a program that is told of events."""

    class Service(models.TextChoices):
        WECOM = "wecom", _("WeCom")
        DINGTALK = "dingtalk", _("DingTalk")
        FEISHU = "feishu", _("Feishu / Lark")
        WEBHOOK = "webhook", _("Webhook")
        APPRISE = "apprise", _("E-mail, Telegram, Slack and others (Apprise)")

    SETTINGS = ["name", "service", "url", "secret", "keyword", "language", "muted_events", "owners", "enabled"]

    name = models.CharField(_("name"), max_length=100, unique=True)
    service = models.CharField(_("service"), max_length=20, choices=Service)
    url = EncryptedField(_("address"), help_text=_("The robot's webhook address, or an Apprise URL."))
    secret = EncryptedField(
        _("signing secret"), blank=True, help_text=_("For a DingTalk or Feishu robot that has one, or a webhook.")
    )
    keyword = models.CharField(
        _("keyword"), max_length=50, blank=True, help_text=_("Put in every message, for a robot that requires one.")
    )
    language = models.CharField(_("language"), max_length=10, choices=languages, default="en")
    # What it does not want, so that an event added by a later release reaches it.
    muted_events = models.JSONField(_("muted events"), default=list, blank=True)
    owners = models.JSONField(_("owners"), default=list, blank=True)
    enabled = models.BooleanField(_("enabled"), default=True)

    halted = models.BooleanField(default=False, editable=False)
    failures = models.PositiveIntegerField(default=0, editable=False)
    error = PhraseField(_("last error"))
    rests_until = models.DateTimeField(null=True, editable=False)
    claimed_until = models.DateTimeField(null=True, editable=False)

    objects = ChannelQuerySet.as_manager()

    class Meta:
        verbose_name = _("alert channel")
        verbose_name_plural = _("alert channels")
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    def clean(self) -> None:
        if self.service not in SENDERS or not self.url:
            return
        try:
            self.sender.check(self.url.reveal())
        except UserError as problem:
            raise ValidationError({"url": str(problem)}) from None
        if self.secret and not self.sender.signs:
            raise ValidationError({"secret": _("This service has no signing secret.")})
        # Each channel keeps within a webhook's rate limit on its own; two together would not.
        for other in Channel.objects.exclude(pk=self.pk):
            with suppress(UserError):  # Its encryption key may be lost.
                if other.url.reveal() == self.url.reveal():
                    duplicate = _("The channel %(name)s already has this address.")
                    raise ValidationError({"url": duplicate % {"name": other}})

    @cached_property
    def owner_keys(self) -> set[str]:
        return set(map(match_key, self.owners))

    def wants(self, notice: Notice) -> bool:
        if notice.event in self.muted_events:
            return False
        return match_key(notice.owner) in self.owner_keys if self.owners else not notice.only_for_owner

    @property
    def sender(self) -> Sender:
        return SENDERS[self.service]

    @property
    def destination(self) -> Destination:
        try:
            return Destination(self.url.reveal(), self.secret.reveal())
        except UserError as problem:
            raise Refused(problem.phrase) from problem

    @property
    def state(self) -> "ChannelState":
        if not self.enabled:
            return ChannelState.OFF
        if self.halted:
            return ChannelState.HALTED
        if self.failures:
            return ChannelState.RETRYING
        return ChannelState.TEST_FAILED if self.error else ChannelState.READY

    def waiting(self) -> int:
        """Count the alerts that have yet to be sent to it."""
        return self.deliveries.filter(Q(message=None) | Q(message__state=Message.State.WAITING)).count()


class ChannelState(models.TextChoices):
    READY = "ready", _("Ready")
    RETRYING = "retrying", _("Trying again")
    HALTED = "halted", _("Needs attention")
    TEST_FAILED = "test_failed", _("Test failed")
    OFF = "off", _("Off")


class Message(models.Model):
    """One text for one channel, and a row of the delivery log. It is stored so that every attempt sends the same."""

    class State(models.TextChoices):
        WAITING = "waiting", _("Waiting")
        SENT = "sent", _("Sent")
        FAILED = "failed", _("Failed")

    class Purpose(models.TextChoices):
        ALERTS = "alerts", _("Alerts")
        REPLACEMENT = "replacement", _("In place of a refused message")
        TEST = "test", _("Test")

    uid = models.UUIDField(default=uuid.uuid4, editable=False)
    channel = models.ForeignKey(Channel, models.CASCADE, "messages", verbose_name=_("channel"))
    purpose = models.CharField(_("purpose"), max_length=20, choices=Purpose, default=Purpose.ALERTS)
    severity = models.CharField(_("severity"), max_length=10, choices=Severity, default=Severity.INFO)
    text = models.TextField(_("text"))
    state = models.CharField(_("state"), max_length=10, choices=State, default=State.WAITING)
    attempts = models.PositiveIntegerField(_("attempts"), default=0)
    error = PhraseField(_("last error"))
    created_at = models.DateTimeField(_("written"))
    tried_at = models.DateTimeField(_("last attempt"), null=True, blank=True)

    class Meta:
        verbose_name = _("delivery")
        verbose_name_plural = _("delivery log")
        default_permissions = ["view"]
        indexes = [models.Index(fields=["channel", "state"]), models.Index(fields=["channel", "created_at"])]
        constraints = [
            models.CheckConstraint(name="message_state", condition=Q(state__in=["waiting", "sent", "failed"]))
        ]

    def __str__(self) -> str:
        return self.text.partition("\n")[0]


class Delivery(models.Model):
    """One alert for one channel. It points at the last part of its digest: once that is sent, all parts are."""

    channel = models.ForeignKey(Channel, models.CASCADE, "deliveries")
    notice = models.ForeignKey(Notice, models.CASCADE, "deliveries")
    message = models.ForeignKey(Message, models.SET_NULL, "deliveries", null=True)

    class Meta:
        default_permissions = ()
        constraints = [models.UniqueConstraint(fields=["channel", "notice"], name="one_delivery_per_channel")]
        indexes = [models.Index(fields=["channel", "message"])]

    def __str__(self) -> str:
        return f"{self.notice_id} → {self.channel_id}"
