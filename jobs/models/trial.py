import secrets
from typing import Any

from django.db import models

from core.models import Worker
from core.phrases import Phrase, PhraseField
from devices.models import Device
from jobs.models.run import Status


def _unused_id() -> int:
    # Not counted up: the ledger keeps these numbers, and outlives the tries. JavaScript holds 53 bits.
    return secrets.randbits(52) + 1


class Trial(models.Model):
    """One try of some steps. It is no `Run`, so no board, retry, alert or statistic ever sees it."""

    id = models.BigIntegerField(primary_key=True, default=_unused_id)
    device = models.ForeignKey(Device, models.CASCADE, related_name="+")
    job_key = models.CharField(max_length=120, blank=True)
    asked_by = models.CharField(max_length=200)
    asked_at = models.DateTimeField()
    device_task_id = models.BigIntegerField(null=True)
    worker = models.ForeignKey(Worker, models.SET_NULL, null=True, related_name="+")

    status = models.CharField(max_length=12, choices=Status.choices, default=Status.QUEUED, db_index=True)
    reason = PhraseField()
    stop_requested = models.BooleanField(default=False)
    # The step that it is at or, in the end, the one that failed.
    path = models.CharField(max_length=120, blank=True)
    rows = models.JSONField(default=list)
    variables = models.JSONField(default=dict)

    class Meta:
        default_permissions = ()
        constraints = [models.CheckConstraint(name="trial_status", condition=models.Q(status__in=Status.values))]

    def __str__(self) -> str:
        return f"try {self.pk}"

    @property
    def run_id(self) -> int:
        """What the ledger knows it by."""
        return -self.pk

    @property
    def is_finished(self) -> bool:
        return self.status not in (Status.QUEUED, Status.RUNNING)

    def to_data(self) -> dict[str, Any]:
        """In the reader's language."""
        return {
            "id": self.pk,
            "status": self.status,
            "finished": self.is_finished,
            "reason": str(self.reason),
            "path": self.path,
            "steps": [row | {"detail": str(Phrase.from_data(row["detail"]))} for row in self.rows],
            "variables": self.variables,
        }
