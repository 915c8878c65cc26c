"""Store which row of an app's list led to which account."""

from django.db import models

from dedup import identities
from devices.models import Device
from jobs.models.job import Job


class AccountLabel(models.Model):
    """The label of the row that last led to an account, where that is a name or a mask. It saves a switch."""

    job = models.ForeignKey(Job, models.CASCADE, related_name="+")
    device = models.ForeignKey(Device, models.CASCADE, related_name="+")
    identity = models.CharField(max_length=identities.MAX_LENGTH)
    label = models.TextField()
    seen_at = models.DateTimeField()

    class Meta:
        default_permissions = ()
        constraints = [models.UniqueConstraint(fields=["job", "device", "identity"], name="one_label_an_account")]

    def __str__(self) -> str:
        return self.label
