"""Store each phone's latest picture for the wall."""

from django.db import models

from core.phrases import PhraseField
from devices.models.device import Device


class Frame(models.Model):
    """A phone's latest picture on the wall. Viewers say that they want it, and the phone's host keeps it fresh."""

    device = models.OneToOneField(Device, models.CASCADE, primary_key=True, related_name="+")
    wanted_until = models.DateTimeField(null=True, db_index=True)
    large_until = models.DateTimeField(null=True)

    # Of the picture, so that one which has not changed is neither stored nor sent again.
    digest = models.CharField(max_length=16, blank=True)
    problem = PhraseField()
    activity = PhraseField()
    picture = models.BinaryField(null=True)

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"frame {self.device_id}"
