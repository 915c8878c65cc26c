"""Store hosts, and tell from their workers' heartbeats which are running."""

from datetime import timedelta
from typing import Any

from django.db import models
from django.utils.translation import gettext_lazy as _

from core import clock
from core.models import Worker
from core.models.worker import SILENCE_LIMIT
from core.phrases import Phrase, PhraseField, phrase


def heard_hosts(within: timedelta = SILENCE_LIMIT) -> models.QuerySet[Worker, Any]:
    """List the names of the running hosts. One whose worker is only being replaced still counts."""
    return Worker.objects.filter(heartbeat_at__gte=clock.now() - within).values_list("host", flat=True)


def working_hosts(within: timedelta = SILENCE_LIMIT) -> models.QuerySet[Worker, Any]:
    """Return the hosts whose phones a worker must leave alone: those heard, and those not yet given up.

    Just after a stall of the database, no host has been heard.
    """
    kept = models.Q(heartbeat_at__gte=clock.now() - within) | models.Q(lost_at=None)
    return Worker.objects.filter(kept).values_list("host", flat=True)


def not_running(host: str) -> Phrase:
    return phrase("The host %(host)s is not running. Start “autocontrol serve” on it.", host=host)


class Host(models.Model):
    """A computer that has run `serve`. Its heartbeat is that of its workers."""

    name = models.CharField(_("name"), max_length=100, unique=True)
    system = models.CharField(_("system"), max_length=200, blank=True)
    adb_trouble = PhraseField(_("trouble with adb"))
    has_scrcpy = models.BooleanField(db_default=False, editable=False)
    scanned_at = models.DateTimeField(_("last scan"), null=True, blank=True)

    class Meta:
        verbose_name = _("host")
        verbose_name_plural = _("hosts")
        ordering = ["name"]
        default_permissions = ("view", "delete")

    def __str__(self) -> str:
        return self.name
