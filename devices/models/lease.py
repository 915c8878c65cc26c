"""Take and release leases, so that one holder at a time drives a phone."""

from collections.abc import Mapping
from typing import Self

from django.db import models
from django.db.models import F
from django.dispatch import Signal
from django.utils.translation import gettext_lazy as _

from core import clock
from core.db import bulk
from core.models import Worker
from core.phrases import Phrase, PhraseField
from devices.models.device import Device

# Sent with `device_id`, in the transaction in which a device task borrows a lent phone.
phone_borrowed = Signal()


class LeaseQuerySet(models.QuerySet["Lease"]):
    def of_runs(self) -> Self:
        """Exclude the leases of device tasks, which people start by hand, and those that runs have lent to people."""
        return self.exclude(holder__startswith="task:").filter(is_lent=False)


class LeaseManager(models.Manager["Lease"]):
    def take(self, device_id: int, *, holder: str, worker: Worker, purpose: Phrase) -> bool:
        """Take a phone if nobody has it: the primary key decides. A device task may also borrow one that is lent."""
        if self._insert({device_id: (holder, purpose)}, worker):
            return True
        lent = self.filter(device=device_id, worker=worker, is_lent=True, borrower="")
        if is_borrowed := holder.startswith("task:") and bool(lent.update(borrower=holder)):
            phone_borrowed.send(Lease, device_id=device_id)
        return is_borrowed

    def take_all(self, wanted: Mapping[int, tuple[str, Phrase]], worker: Worker) -> set[int]:
        """Take each of these phones that nobody has, for its holder and purpose. Return those that were taken."""
        if self._insert(wanted, worker) == len(wanted):
            return set(wanted)
        held = self.filter(device__in=wanted, worker=worker).values_list("device", "holder")
        return {device_id for device_id, holder in held if holder == wanted[device_id][0]}

    def lend(self, device_id: int, *, holder: str, purpose: Phrase) -> None:
        """Let people's device tasks use a phone, one at a time, while its holder keeps every job off it."""
        self.filter(device=device_id, holder=holder).update(is_lent=True, purpose=purpose)

    def take_back(self, device_id: int, *, holder: str, purpose: Phrase) -> bool:
        """Lend the phone to no further task. Return False while one still has it."""
        own = self.filter(device=device_id, holder=holder)
        own.update(is_lent=False, purpose=purpose)
        return own.filter(borrower="").exists()

    def release(self, device_id: int, *, holder: str) -> None:
        """Free a phone, but only for its holder: a late clean-up must not take it from the next one."""
        lease = self.filter(device=device_id)
        if lease.filter(holder=holder, borrower="").delete()[0] or lease.filter(borrower=holder).update(borrower=""):
            return
        # Its borrower is still at work, and inherits it. If that one has just finished, nobody is left.
        if (
            not lease.filter(holder=holder)
            .exclude(borrower="")
            .update(holder=F("borrower"), borrower="", is_lent=False)
        ):
            lease.filter(holder=holder).delete()

    def release_all(self, holders: Mapping[int, str]) -> None:
        """Free several phones, each for its holder. A holder has one phone."""
        plain = self.filter(device__in=holders, holder__in=holders.values(), borrower="")
        if holders and plain.delete()[0] < len(holders):
            for device_id, holder in holders.items():
                self.release(device_id, holder=holder)

    def free_those_of_lost_workers(self) -> None:
        # Read first: this runs all day, and a DELETE would take SQLite's write lock for nothing.
        for device_id, holder in self.filter(worker__lost_at__isnull=False).values_list("device", "holder"):
            self.release(device_id, holder=holder)

    def _insert(self, wanted: Mapping[int, tuple[str, Phrase]], worker: Worker) -> int:
        now = clock.now()
        rows = [(device_id, *wanted[device_id], worker.pk, now) for device_id in sorted(wanted)]
        return bulk.insert(Lease, ("device", "holder", "purpose", "worker", "taken_at"), rows, skip_existing=True)


class Lease(models.Model):
    """The right to touch a phone. There is at most one for each."""

    device = models.OneToOneField(Device, models.CASCADE, primary_key=True)
    holder = models.CharField(max_length=64)
    worker = models.ForeignKey(Worker, models.CASCADE)
    purpose = PhraseField(_("purpose"))
    is_lent = models.BooleanField(db_default=False)
    # The device task that has the lent phone at this moment.
    borrower = models.CharField(max_length=64, blank=True, db_default="")
    taken_at = models.DateTimeField(_("since"))

    objects = LeaseManager.from_queryset(LeaseQuerySet)()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return str(self.purpose)
