"""Store subscriptions, and what each phone was seen to have."""

from typing import TypeAlias

from django.core.exceptions import ValidationError
from django.db import models
from django.utils.translation import gettext_lazy as _

from core.phrases import PhraseField
from devices.models import Device, Group
from library.models.asset import App, Asset, MediaSet


class Subscription(models.Model):
    class Rule(models.TextChoices):
        HAVE = "have", _("Must have it")
        LACK = "lack", _("Must not have it")

    group = models.ForeignKey(
        Group, models.CASCADE, verbose_name=_("phone group"), null=True, blank=True, help_text=_("Empty: all phones.")
    )
    rule = models.CharField(_("rule"), max_length=4, choices=Rule, default=Rule.HAVE)
    app = models.ForeignKey(App, models.CASCADE, verbose_name=_("app"), null=True, blank=True)
    pinned = models.ForeignKey(
        Asset,
        models.RESTRICT,
        verbose_name=_("pinned version"),
        null=True,
        blank=True,
        limit_choices_to={"app__isnull": False, "held": False},
        help_text=_("Empty: the latest. Each phone gets this version's file for its own processor."),
    )
    media_set = models.ForeignKey(MediaSet, models.CASCADE, verbose_name=_("media set"), null=True, blank=True)

    class Meta:
        verbose_name = _("subscription")
        verbose_name_plural = _("subscriptions")

    def __str__(self) -> str:
        group = self.group or _("All phones")
        return f"{group}: {self.pinned or self.app or self.media_set}"

    def clean(self) -> None:
        if bool(self.app_id) == bool(self.media_set_id):
            raise ValidationError(_("Choose either an app or a media set."))
        if self.pinned and self.pinned.app_id != self.app_id:
            raise ValidationError(_("The pinned version is of another app."))
        if self.rule == self.Rule.LACK and (self.pinned or self.media_set_id):
            raise ValidationError(_("“Must not have it” takes an app, and no version."))


class Inventory(models.Model):
    """The scan's progress on one phone, which lets a scan go on after a restart."""

    device = models.OneToOneField(Device, models.CASCADE, primary_key=True, related_name="inventory")
    traits = models.JSONField(default=dict)
    scanned_at = models.DateTimeField(null=True)
    due_at = models.DateTimeField(null=True)

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return str(self.device)


class SlotState(models.TextChoices):
    OK = "ok", _("As it should be")
    UNMANAGED = "unmanaged", _("No subscription")
    UNKNOWN = "unknown", _("Unknown")
    SUSPECTED = "in_doubt", _("May be missing")
    MISSING = "missing", _("Not on the phone")
    DIFFERENT = "different", _("Another version")
    UNWANTED = "unwanted", _("Should not be there")
    BLOCKED = "blocked", _("Can't be met")
    FAILED = "failed", _("Stopped")


class Slot(models.Model):
    """One item on one phone: what was seen there, and how that compares with what should be."""

    class Seen(models.TextChoices):
        UNKNOWN = "unknown"
        PRESENT = "present"
        SUSPECTED = "suspected"
        ABSENT = "absent"

    State: TypeAlias = SlotState

    device = models.ForeignKey(Device, models.CASCADE, "slots")
    # A package name, or the id of a picture or a video.
    item = models.CharField(max_length=255)
    seen = models.CharField(max_length=10, choices=Seen, default=Seen.UNKNOWN)
    version_code = models.BigIntegerField(null=True)
    seen_at = models.DateTimeField(null=True)
    state = models.CharField(max_length=10, choices=State, default=State.UNMANAGED)
    reason = PhraseField()

    class Meta:
        verbose_name = _("app status")
        verbose_name_plural = _("app status")
        default_permissions = ("view",)
        constraints = [
            models.UniqueConstraint(fields=["device", "item"], name="one_slot_for_a_phone_and_item"),
            models.CheckConstraint(name="slot_state", condition=models.Q(state__in=SlotState.values)),
        ]

    def __str__(self) -> str:
        return f"{self.device}: {self.item}"


DRIFT = (Slot.State.MISSING, Slot.State.DIFFERENT, Slot.State.UNWANTED)
