"""Store the identities that phones have seen, and those that are excused or retired."""

from datetime import datetime
from typing import Self

from django.db import models
from django.utils.translation import gettext_lazy as _

from dedup import identities
from devices.models import Device
from jobs.models.job import Job


class SeenIdentityQuerySet(models.QuerySet["SeenIdentity"]):
    def waiting(self) -> Self:
        # Given a plain True, Django writes only the column's name, for which SQLite uses no index.
        return self.filter(waiting=models.Value(True))


class SeenIdentity(models.Model):
    """An identity that a phone has shown. From these the board knows whom to expect, and where to look for them."""

    job = models.ForeignKey(Job, models.CASCADE, related_name="seen_identities")
    block = models.CharField(max_length=100, blank=True)
    identity = models.CharField(max_length=identities.MAX_LENGTH)
    device = models.ForeignKey(Device, models.CASCADE, related_name="+")
    first_seen_at = models.DateTimeField()
    # The phone skipped the identity because another one held it, and is queued if that one lets go.
    waiting = models.BooleanField(default=False)

    objects = SeenIdentityQuerySet.as_manager()

    class Meta:
        default_permissions = ()
        indexes = [models.Index(fields=["job", "waiting"])]
        constraints = [models.UniqueConstraint(fields=["job", "identity", "block", "device"], name="sighting_once")]

    def __str__(self) -> str:
        return self.identity


class ExemptionQuerySet(models.QuerySet["Exemption"]):
    def in_force(self, moment: datetime) -> Self:
        return self.filter(models.Q(until=None) | models.Q(until__gt=moment), since__lte=moment)


class Exemption(models.Model):
    """An identity that neither acts nor counts as missing: excused for one period, or retired."""

    job = models.ForeignKey(Job, models.CASCADE, related_name="exemptions")
    identity = models.CharField(_("identity"), max_length=identities.MAX_LENGTH)
    since = models.DateTimeField()
    until = models.DateTimeField(null=True, blank=True)
    by = models.CharField(max_length=200)

    objects = ExemptionQuerySet.as_manager()

    class Meta:
        default_permissions = ()
        indexes = [models.Index(fields=["job", "identity"])]

    def __str__(self) -> str:
        return self.identity
