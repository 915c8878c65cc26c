from typing import Self

from django.db import IntegrityError, models, transaction
from django.utils.translation import gettext_lazy as _

from core import clock
from core.models import Worker
from core.phrases import Phrase, PhraseField
from devices.models.device import Device


class LeaseQuerySet(models.QuerySet["Lease"]):
    def of_runs(self) -> Self:
        """All but the errands', which are what people ask for by hand."""
        return self.exclude(holder__startswith="errand:")

    def take(self, device_id: int, *, holder: str, worker: Worker, purpose: Phrase) -> bool:
        """Take a phone if nobody has it. The primary key decides."""
        try:
            with transaction.atomic():
                self.create(device_id=device_id, holder=holder, worker=worker, purpose=purpose, taken_at=clock.now())
        except IntegrityError:
            return False
        return True

    def release(self, device_id: int, *, holder: str) -> None:
        """Only the holder frees a phone: a late clean-up must not take it from the next one."""
        self.filter(device_id=device_id, holder=holder).delete()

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

    objects = LeaseQuerySet.as_manager()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return str(self.purpose)
