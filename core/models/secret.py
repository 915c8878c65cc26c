"""Store named secrets."""

from django.core.exceptions import ValidationError
from django.core.validators import MaxLengthValidator, MinLengthValidator, RegexValidator
from django.db import models
from django.utils.translation import gettext_lazy as _

from core.encrypted import LONGEST, EncryptedField
from core.secrets.scrubbing import SHORTEST


class Secret(models.Model):
    """A password, PIN or token that jobs refer to by name."""

    name = models.CharField(
        _("name"),
        max_length=100,
        unique=True,
        validators=[RegexValidator(r"\A[\w-]+\Z", _("A secret's name has only letters, digits, _ and -."))],
        help_text=_("What jobs call it."),
    )
    value = EncryptedField(_("value"), validators=[MinLengthValidator(SHORTEST), MaxLengthValidator(LONGEST)])
    note = models.CharField(_("note"), max_length=200, blank=True)
    changed_at = models.DateTimeField(_("changed"), auto_now=True)

    class Meta:
        ordering = ["name"]
        verbose_name = _("secret")
        verbose_name_plural = _("secrets")

    def __str__(self) -> str:
        return self.name

    def clean(self) -> None:
        if Secret.objects.filter(name__iexact=self.name).exclude(pk=self.pk).exists():
            raise ValidationError({"name": self.unique_error_message(Secret, ("name",))})
