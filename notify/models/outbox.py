"""Define the outbox of alerts."""

from django.db import models
from django.utils.translation import gettext_lazy as _

from core.phrases import PhraseField


class Severity(models.TextChoices):
    INFO = "info", _("Information")
    WARNING = "warning", _("Warning")
    ERROR = "error", _("Error")


class Notice(models.Model):
    """An alert: one occurrence of an event, written in the transaction that caused it."""

    # Not unique: writers waiting on a unique index deadlock on MariaDB if the first rolls back. Routing drops copies.
    key = models.CharField(max_length=64, db_index=True, editable=False)
    event = models.CharField(_("event"), max_length=50)
    severity = models.CharField(_("severity"), max_length=10, choices=Severity)
    text = PhraseField(_("text"))
    link = models.TextField(_("link"), blank=True)
    # Whose account it concerns. Only such an alert reaches a channel that is limited to owners.
    owner = models.TextField(_("owner"), blank=True, default="")
    # It is the owner's share of another alert, which the channels with no owners get.
    only_for_owner = models.BooleanField(default=False, editable=False)
    created_at = models.DateTimeField(_("time"), db_index=True)
    routed = models.BooleanField(default=False, db_index=True, editable=False)

    class Meta:
        verbose_name = _("alert")
        verbose_name_plural = _("alerts")
        default_permissions = ["view"]

    def __str__(self) -> str:
        return str(self.text)
