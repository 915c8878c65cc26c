"""Store the append-only audit log."""

from typing import Any, NoReturn

from django.db import models
from django.utils.translation import gettext_lazy as _

from core.phrases import PhraseField


class Route(models.TextChoices):
    PANEL = "panel", _("Panel")
    COMMAND = "command", _("Command")
    API = "api", _("API")
    SYSTEM = "system", _("System")


def _refuse() -> NoReturn:
    raise TypeError("The audit log is append-only.")


class AuditQuerySet(models.QuerySet["AuditEntry"]):
    def update(self, **kwargs: Any) -> NoReturn:
        _refuse()

    def delete(self) -> NoReturn:
        _refuse()


class AuditEntry(models.Model):
    """One line of the audit log. It holds names and no foreign keys, so that it outlives the user and the record."""

    at = models.DateTimeField(_("time"), db_index=True)
    actor = models.CharField(_("who"), max_length=200)
    route = models.CharField(_("through"), max_length=10, choices=Route)
    action = PhraseField(_("action"))
    target_type = models.CharField(max_length=100, blank=True)
    target_id = models.CharField(max_length=64, blank=True)
    target = models.CharField(_("record"), max_length=300, blank=True)
    before = models.JSONField(_("before"), null=True, blank=True)
    after = models.JSONField(_("after"), null=True, blank=True)

    objects = AuditQuerySet.as_manager()

    class Meta:
        default_permissions = ["view"]
        indexes = [models.Index(fields=["target_type", "target_id"], name="audit_target")]
        verbose_name = _("audit entry")
        verbose_name_plural = _("audit entries")

    def __str__(self) -> str:
        return f"{self.action} · {self.target}" if self.target else str(self.action)

    def save(self, **kwargs: Any) -> None:
        if self.pk is not None:
            _refuse()
        super().save(**kwargs)

    def delete(self, *args: Any, **kwargs: Any) -> NoReturn:
        _refuse()
