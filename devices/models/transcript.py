"""Store the transcript of each phone's last self-test."""

from django.db import models

from devices.models.device import Device


class Transcript(models.Model):
    """The redacted calls and replies of a phone's last self-test: too long for the row that every run reads."""

    device = models.OneToOneField(Device, models.CASCADE, primary_key=True, related_name="+")
    text = models.TextField()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"transcript {self.device_id}"
