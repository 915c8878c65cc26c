"""Store device tasks. The table is their queue."""

from django.db import models
from django.utils.translation import gettext_lazy as _

from core import clock
from core.models import Worker
from core.phrases import Phrase, PhraseField, phrase
from core.worker.work_items import WorkItemQuerySet
from devices.models.device import Device


class Status(models.TextChoices):
    WAITING = "waiting", _("Waiting")
    RUNNING = "running", _("Running")
    DONE = "done", _("Done")
    FAILED = "failed", _("Failed")


class DeviceTaskQuerySet(WorkItemQuerySet["DeviceTask"]):
    queued_status = Status.WAITING

    def end(self, status: Status, message: Phrase, **fields: object) -> int:
        # The arguments may be something typed into a phone.
        return self.finish(status, message=message, arguments={}, finished_at=clock.now(), **fields)

    def end_abandoned(self) -> None:
        """Fail the tasks that nobody claimed in time, and those whose worker is lost. Neither is ever tried again."""
        late = self.queued().filter(start_by__lte=clock.now())
        if late.exists():
            late.end(Status.FAILED, phrase("It could not start in time: the phone was busy, or its host is away."))
        if lost := list(self.orphaned().values_list("pk", flat=True)):
            self.filter(pk__in=lost).end(
                Status.FAILED, phrase("Its worker died or stopped answering, so it may or may not have happened.")
            )


class DeviceTask(models.Model):
    """An operation that a host has been asked to do, and its answer."""

    Status = Status

    operation = models.CharField(max_length=60)
    arguments = models.JSONField(default=dict)
    host = models.CharField(_("host"), max_length=100, blank=True)
    device = models.ForeignKey(Device, models.CASCADE, null=True, related_name="+")
    subject = models.CharField(max_length=200, help_text="The phone or address, as the asker knows it.")
    batch = models.UUIDField(null=True, db_index=True)
    asked_by = models.CharField(max_length=200)
    route = models.CharField(max_length=16)
    asked_at = models.DateTimeField()
    start_by = models.DateTimeField()

    status = models.CharField(_("status"), max_length=8, choices=Status.choices, default=Status.WAITING, db_index=True)
    worker = models.ForeignKey(Worker, models.SET_NULL, null=True, related_name="+")
    finished_at = models.DateTimeField(null=True)
    message = PhraseField(_("result"))
    result = models.JSONField(null=True)
    content = models.BinaryField(null=True)

    objects = DeviceTaskQuerySet.as_manager()

    class Meta:
        default_permissions = ()
        constraints = [models.CheckConstraint(name="errand_status", condition=models.Q(status__in=Status.values))]

    def __str__(self) -> str:
        return f"{self.operation} {self.subject}"

    @property
    def lease_holder(self) -> str:
        return f"task:{self.pk}"
