"""Take and release leases, so that one holder at a time drives a phone."""

from typing import Self

from django.db import models
from django.utils.translation import gettext_lazy as _

from core import clock
from core.db import bulk
from core.models import Worker
from core.phrases import Phrase, PhraseField
from devices.models.device import Device


class LeaseQuerySet(models.QuerySet["Lease"]):
    def of_runs(self) -> Self:
        """Exclude the leases of device tasks, which people start by hand."""
        return self.exclude(holder__startswith="task:")


class LeaseManager(models.Manager["Lease"]):
    def take(self, device_id: int, *, holder: str, worker: Worker, purpose: Phrase) -> bool:
        """Take a phone if nobody has it. The primary key decides."""
        row = {"device": device_id, "holder": holder, "worker": worker.pk, "purpose": purpose, "taken_at": clock.now()}
        return bool(bulk.insert(Lease, list(row), [list(row.values())], skip_existing=True))

    def release(self, device_id: int, *, holder: str) -> None:
        """Free a phone, but only for its holder: a late clean-up must not take it from the next one."""
        self.filter(device=device_id, holder=holder).delete()

    def free_those_of_lost_workers(self) -> None:
        # Read first: this runs all day, and a DELETE would take SQLite's write lock for nothing.
        for device_id, holder in self.filter(worker__lost_at__isnull=False).values_list("device", "holder"):
            self.release(device_id, holder=holder)


class Lease(models.Model):
    """The right to touch a phone. There is at most one for each."""

    device = models.OneToOneField(Device, models.CASCADE, primary_key=True)
    holder = models.CharField(max_length=64)
    worker = models.ForeignKey(Worker, models.CASCADE)
    purpose = PhraseField(_("purpose"))
    taken_at = models.DateTimeField(_("since"))

    objects = LeaseManager.from_queryset(LeaseQuerySet)()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return str(self.purpose)
