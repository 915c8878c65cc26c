"""Define the step log and its daily totals."""

from django.db import models
from django.utils.translation import gettext_lazy as _

from core.phrases import PhraseField

# The type of the row that heads one account's turn in a visit. Its `selector` is the account.
ACCOUNT_TYPE = "account"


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
            # The viewer shows the newest first, whichever filters are set.
            models.Index(fields=["started_at"]),
            # The filter by step checks `path` in the index, without reading a row. Before the time, it would spread
            # each run's rows over as many pages of the index.
            models.Index(fields=["job_id", "started_at", "id", "path"]),
            models.Index(fields=["device_id", "started_at"]),
            models.Index(fields=["result", "started_at"]),
            models.Index(fields=["job_id", "result", "started_at", "id", "path"]),
            models.Index(fields=["device_id", "result", "started_at"]),
            models.Index(fields=["job_id", "device_id", "started_at", "id", "result", "path"]),
        ]
        constraints = [models.CheckConstraint(name="step_result", condition=models.Q(result__in=Result.values))]

    def __str__(self) -> str:
        return f"{self.path} {self.type}"


class StepTally(models.Model):
    """One step's totals for one day, so that the dashboard need not read the log."""

    day = models.DateField()
    job_id = models.BigIntegerField()
    path = models.CharField(max_length=120)
    tries = models.PositiveBigIntegerField(default=0)
    misses = models.PositiveBigIntegerField(default=0)
    # Of the tries that went well. A miss always takes its whole timeout.
    successes = models.PositiveBigIntegerField(default=0)
    success_ms = models.PositiveBigIntegerField(default=0)
    # The log is counted up to the highest of these.
    last_record_id = models.BigIntegerField(db_index=True)

    class Meta:
        default_permissions = ()
        constraints = [models.UniqueConstraint(fields=["job_id", "path", "day"], name="one_tally_a_day")]

    def __str__(self) -> str:
        return f"{self.day} {self.job_id} {self.path}"
