"""Define trials, and the steps that were recorded while a job was built."""

import secrets
from datetime import timedelta
from typing import TYPE_CHECKING, Any, Self

from django.db import models
from django.utils.functional import cached_property
from django.utils.translation import gettext_lazy as _

from core.models import Worker
from core.phrases import Phrase, PhraseField
from core.worker.work_items import WorkItemQuerySet
from devices.models import Device, DeviceTask
from devices.models.device_task import DeviceTaskQuerySet
from jobs.models import Action, Job
from jobs.models.run import UNFINISHED, Status

if TYPE_CHECKING:
    from devices.screen.dump import Screen

# What a person needs to read a phone's screen in the editor, or to try steps.
PERMISSION = "jobs.change_job"
# Longer than a month, which is the longest period that ends.
RECORDED_STEPS_KEPT_FOR = timedelta(days=32)


def random_trial_id() -> int:
    # Not counted up: the ledger keeps these numbers, and outlives the trials. JavaScript holds 53 bits.
    return secrets.randbits(52) + 1


class RehearsalResult(models.TextChoices):
    WOULD_SEND = "would_send", _("Would act")
    ALREADY_DONE = "already_done", _("The app shows it done")
    NOT_REACHED = "not_reached", _("Commit step not reached")
    SKIPPED = "skipped", _("Skipped")
    FAILED = "failed", _("Failed")


class TrialQuerySet(WorkItemQuerySet["Trial"]):
    pass


class Trial(models.Model):
    """A test of some steps on one phone.

    The ledger names it in `trial_id`. It is not a `Run`, so no board, retry, alert or statistic sees it.
    """

    id = models.BigIntegerField(primary_key=True, default=random_trial_id)
    device = models.ForeignKey(Device, models.CASCADE, related_name="+")
    job_key = models.CharField(max_length=120, blank=True)
    asked_by = models.CharField(max_length=200)
    asked_at = models.DateTimeField()
    # The queue entry that takes it to the phone's host. That is purged sooner than the trial.
    device_task_id = models.BigIntegerField(null=True)
    worker = models.ForeignKey(Worker, models.SET_NULL, null=True, related_name="+")

    status = models.CharField(max_length=12, choices=Status.choices, default=Status.QUEUED, db_index=True)
    reason = PhraseField()
    stop_requested = models.BooleanField(default=False)
    # The current step or, in the end, the one that failed.
    path = models.CharField(max_length=120, blank=True)
    rows = models.JSONField(default=list)
    variables = models.JSONField(default=dict)
    # What a rehearsal found at each block, for each account. None for any other trial.
    rehearsed = models.JSONField(null=True)

    objects = TrialQuerySet.as_manager()

    class Meta:
        default_permissions = ()
        constraints = [models.CheckConstraint(name="editor_trial_status", condition=models.Q(status__in=Status.values))]

    def __str__(self) -> str:
        return f"trial {self.pk}"

    @property
    def is_finished(self) -> bool:
        return self.status not in UNFINISHED

    @property
    def device_task(self) -> DeviceTaskQuerySet:
        return DeviceTask.objects.filter(pk=self.device_task_id or 0)

    def to_data(self) -> dict[str, Any]:
        """Serialize the trial, in the reader's language."""
        return {
            "id": self.pk,
            "status": self.status,
            "finished": self.is_finished,
            "reason": str(self.reason),
            "path": self.path,
            "steps": [row | {"detail": str(Phrase.from_data(row["detail"]))} for row in self.rows],
            "variables": self.variables,
            "rehearsed": [row | {"detail": str(Phrase.from_data(row["detail"]))} for row in self.rehearsed or []],
        }


class StepOutcome(models.TextChoices):
    DONE = "done"
    NOT_SENT = "not_sent"
    UNKNOWN = "unknown"


class RecordedStepQuerySet(models.QuerySet["RecordedStep"]):
    def sent(self) -> Self:
        return self.exclude(outcome=StepOutcome.NOT_SENT).select_related("device")

    def from_editor(self) -> Self:
        return self.filter(number=None)

    def from_assistant(self) -> Self:
        return self.exclude(number=None)


class RecordedStep(models.Model):
    """A step that a person or the assistant performed on a phone while building a job.

    It is written before it is sent, so a crash leaves its outcome unknown.
    """

    # Names one opening of the editor, or one conversation. Nothing else ties a step to a job that is not saved yet.
    session = models.CharField(max_length=120)
    device = models.ForeignKey(Device, models.CASCADE, related_name="+")
    at = models.DateTimeField()
    # As a job file has it, in JSON.
    step = models.TextField()
    outcome = models.CharField(max_length=8, choices=StepOutcome.choices, default=StepOutcome.UNKNOWN)
    # Whoever performed it said that it must happen once.
    commit = models.BooleanField(default=False)
    # The trial that sent it, or 0 if that is not known.
    trial_id = models.BigIntegerField(default=0)
    hierarchy_before = models.TextField()
    hierarchy_after = models.TextField(blank=True)

    # Set only by the editor. A step of a custom action counts for every job that calls the action.
    job = models.ForeignKey(Job, models.CASCADE, null=True, related_name="+")
    action = models.ForeignKey(Action, models.CASCADE, null=True, related_name="+")
    # The key of the job whose ledger has it.
    entered_for = models.CharField(max_length=120, blank=True)

    # Set only by the assistant: the step's number in its conversation, and where the screen shows who acts.
    number = models.PositiveIntegerField(null=True)
    identity = models.JSONField(null=True)

    objects = RecordedStepQuerySet.as_manager()

    class Meta:
        ordering = ["pk"]
        default_permissions = ()
        constraints = [models.UniqueConstraint(fields=["session", "number"], name="recorded_step_number")]

    def __str__(self) -> str:
        return f"{self.number}. {self.step}" if self.number else self.step

    @cached_property
    def before(self) -> "Screen":
        return parse_screen(self.hierarchy_before)

    @cached_property
    def after(self) -> "Screen":
        return parse_screen(self.hierarchy_after)


def parse_screen(hierarchy: str) -> "Screen":
    from devices.screen.dump import Screen  # It loads lxml, which would slow the start of every command.

    return Screen.parse(hierarchy or "<hierarchy/>")
