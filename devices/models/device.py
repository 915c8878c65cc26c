from typing import Self

from django.db import models
from django.utils.translation import gettext_lazy as _

from core.models import Worker
from core.phrases import NotFound, phrase


class Group(models.Model):
    name = models.CharField(_("name"), max_length=80, unique=True)
    description = models.TextField(_("description"), blank=True)

    class Meta:
        verbose_name = _("phone group")
        verbose_name_plural = _("phone groups")
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name


class DeviceQuerySet(models.QuerySet["Device"]):
    def free_for(self, worker: Worker) -> Self:
        """The phones on which this worker may start something now."""
        return self.filter(lease=None)

    def named(self, reference: str) -> "Device":
        """The phone that a person means by a name, an address or a fingerprint."""
        for field in ("name", "serial", "fingerprint"):
            if device := self.filter(**{field: reference.strip()}).first():
                return device
        raise NotFound(phrase("No phone has the name or address “%(name)s”.", name=reference))


class Device(models.Model):
    # Blank names and fingerprints are NULL: that is the one way to exempt them from a unique index on both databases.
    name = models.CharField(_("name"), max_length=80, unique=True, null=True, blank=True)
    serial = models.CharField(_("address"), max_length=200, unique=True, help_text=_("A USB serial, or IP:port."))
    model = models.CharField(_("model"), max_length=120, blank=True)
    fingerprint = models.CharField(_("fingerprint"), max_length=120, unique=True, null=True, blank=True)
    android_id = models.CharField(_("Android ID"), max_length=64, blank=True)
    enabled = models.BooleanField(_("enabled"), default=True, help_text=_("Jobs leave a disabled phone alone."))
    note = models.TextField(_("note"), blank=True)
    groups = models.ManyToManyField(Group, verbose_name=_("groups"), related_name="devices", blank=True)
    created_at = models.DateTimeField(_("added"), auto_now_add=True)

    objects = DeviceQuerySet.as_manager()

    class Meta:
        verbose_name = _("phone")
        verbose_name_plural = _("phones")
        ordering = ["pk"]

    def __str__(self) -> str:
        return self.name or self.serial
