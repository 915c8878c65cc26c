"""Store the phones that a scan has found."""

from django.db import models
from django.utils.translation import gettext_lazy as _

from core.phrases import PhraseField
from devices.models.device import Device


class Source(models.TextChoices):
    USB = "usb", _("USB")
    SCAN = "scan", _("Network scan")
    MDNS = "mdns", _("mDNS")
    ADB = "adb", _("Connected in adb")


class Candidate(models.Model):
    """A phone that a host has found at an address, waiting to be accepted or ignored."""

    host = models.CharField(_("host"), max_length=100)
    serial = models.CharField(_("address"), max_length=200)
    source = models.CharField(_("found by"), max_length=8, choices=Source.choices)
    model = models.CharField(_("model"), max_length=120, blank=True)
    fingerprint = models.CharField(_("fingerprint"), max_length=120, blank=True)
    android_id = models.CharField(_("Android ID"), max_length=64, blank=True)
    boot_id = models.CharField(max_length=40, blank=True)
    known_as = models.ForeignKey(
        Device, models.CASCADE, null=True, blank=True, related_name="+", verbose_name=_("this is")
    )
    to_do = PhraseField(_("what to do"))
    ignored = models.BooleanField(_("ignored"), default=False)
    first_seen_at = models.DateTimeField(_("first seen"))
    last_seen_at = models.DateTimeField(_("last seen"))

    class Meta:
        verbose_name = _("found phone")
        verbose_name_plural = _("found phones")
        ordering = ["pk"]
        default_permissions = ("view",)
        constraints = [models.UniqueConstraint(fields=["host", "serial"], name="one_candidate_per_address")]

    def __str__(self) -> str:
        return self.serial
