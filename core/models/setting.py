"""Store the settings that differ from their defaults."""

from django.db import models
from django.utils.translation import gettext_lazy as _

from core.encrypted import EncryptedField


class Setting(models.Model):
    """The value of a `Preference` that differs from its default."""

    name = models.CharField(_("name"), max_length=100, unique=True)
    value = models.JSONField(null=True, blank=True)
    secret = EncryptedField(blank=True)

    class Meta:
        default_permissions = ["view", "change"]
        verbose_name = _("setting")
        verbose_name_plural = _("settings")

    def __str__(self) -> str:
        return self.name
