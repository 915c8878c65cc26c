from django.db import models
from django.utils.translation import gettext_lazy as _

from core.phrases import PhraseField


class Result(models.TextChoices):
    OK = "ok", _("OK")
    MISS = "miss", _("Missed")
    ERROR = "error", _("Error")
    UNKNOWN = "unknown", _("Outcome unknown")
    SKIP = "skip", _("Skipped")
    CAP = "cap", _("Log is full")


class StepRecord(models.Model):
    """One executed step. Names are as they were then, and there are no foreign keys to slow writing or purging."""

    Result = Result

    run_id = models.BigIntegerField(_("run"))
    job_id = models.BigIntegerField()
    job_name = models.CharField(_("job"), max_length=120)
    device_id = models.BigIntegerField()
    device_name = models.CharField(_("phone"), max_length=200)
    # The order in which steps began. A step that holds others is written after them.
    position = models.PositiveBigIntegerField()
    path = models.CharField(_("step"), max_length=120)
    label = models.CharField(_("label"), max_length=120, blank=True)
    type = models.CharField(_("type"), max_length=40)
    selector = models.CharField(_("selector"), max_length=300, blank=True)
    result = models.CharField(_("result"), max_length=8, choices=Result.choices)
    detail = PhraseField(_("detail"))
    duration_ms = models.PositiveBigIntegerField(_("duration (ms)"))
    started_at = models.DateTimeField(_("time"))

    class Meta:
        verbose_name = _("step")
        verbose_name_plural = _("step log")
        default_permissions = ("view",)
        indexes = [
            models.Index(fields=["run_id"]),
            models.Index(fields=["job_id"]),
            models.Index(fields=["device_id"]),
            models.Index(fields=["result"]),
            models.Index(fields=["started_at"]),
        ]
        constraints = [models.CheckConstraint(name="step_result", condition=models.Q(result__in=Result.values))]

    def __str__(self) -> str:
        return f"{self.path} {self.type}"
