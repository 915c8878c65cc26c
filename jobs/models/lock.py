"""Store which secret holds each phone's unlock PIN."""

from django.core.exceptions import ValidationError
from django.db import models
from django.utils.translation import gettext_lazy as _

from core.models import Secret
from devices.models import Device


def names_a_secret(name: str) -> None:
    if not Secret.objects.filter(name__iexact=name).exists():
        raise ValidationError(_("No secret has this name. Add the PIN under Secrets first, and give its name here."))


class ScreenLock(models.Model):
    device = models.OneToOneField(Device, models.CASCADE, related_name="screen_lock", verbose_name=_("phone"))
    secret_name = models.CharField(
        _("secret with the PIN"),
        max_length=100,
        blank=True,
        validators=[names_a_secret],
        help_text=_("The secret's name, not the PIN. If this is empty, the one in Settings is used."),
    )
    # Which secret, and which saving of it, was typed without unlocking the phone.
    failed_pin = models.CharField(max_length=130, blank=True, editable=False)

    class Meta:
        verbose_name = _("unlock PIN")
        verbose_name_plural = _("unlock PINs")

    def __str__(self) -> str:
        return str(self.device)
