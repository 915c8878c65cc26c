"""Define a run, with its statuses and their transitions."""

from collections.abc import Container, Sequence
from datetime import datetime
from typing import Self

from django.db import models, transaction
from django.urls import reverse
from django.utils.translation import gettext_lazy as _

from core import changes, clock
from core.db import bulk
from core.encrypted import EncryptedField
from core.models import Worker
from core.phrases import Phrase, PhraseField, phrase
from core.secrets.scrubbing import MASK
from core.secrets.vault import scrub
from core.worker.work_items import WorkItemQuerySet
from devices.models import Device
from jobs.models.job import Job, Revision


class Status(models.TextChoices):
    QUEUED = "queued", _("Queued")
    RUNNING = "running", _("Running")
    SUCCESS = "success", _("Succeeded")
    FAILED = "failed", _("Failed")
    STOPPED = "stopped", _("Stopped")
    INTERRUPTED = "interrupted", _("Interrupted")
    EXPIRED = "expired", _("Expired")


UNFINISHED = (Status.QUEUED, Status.RUNNING)


class Trigger(models.TextChoices):
    MANUAL = "manual", _("By hand")
    SCHEDULE = "schedule", _("Schedule")
    UNTIL_DONE = "until_done", _("Until done")
    RETRY = "retry", _("Retry")
    RECOVERY = "recovery", _("After an interruption")
    HANDOVER = "handover", _("For another phone")
    RESUME = "resume", _("After a pause")


class RunQuerySet(WorkItemQuerySet["Run"]):
    def unfinished(self) -> Self:
        # Given a plain True, Django writes only the column's name, for which SQLite uses no index.
        return self.filter(unfinished=models.Value(True))

    def attempts(self) -> Self:
        """Filter to the runs that reached their phone: one that comes back at noon must still get its turn."""
        return self.exclude(started_at=None).exclude(reached_phone=False)

    def among(self, runs: Sequence["Run"], status: str) -> Self:
        """Filter to those of `runs` that still have this status."""
        # Asked for the status itself, SQLite may take its index in place of the ids, and read the whole queue.
        others = [other for other in Status.values if other != status]
        return self.filter(pk__in=[run.pk for run in runs]).exclude(status__in=others)

    @transaction.atomic(savepoint=False)
    def transition(self, runs: Sequence["Run"], old: str, new: str, **fields: object) -> list["Run"]:
        """Change those of `runs` that still have the `old` status, tell the feed, and return them."""
        if new not in UNFINISHED:
            fields |= {"finished_at": clock.now(), "unfinished": None}
        # Locked first, because an UPDATE tells how many rows it changed, and not which.
        ids = set(self.among(runs, old).select_for_update().values_list("pk", flat=True))
        if changed := [run for run in runs if run.pk in ids]:
            self.among(changed, old).update(status=new, **fields)
            changes.publish_all("run", {run.pk: _change_data(run.job_id, run.device_id, new) for run in changed})
        return changed

    @transaction.atomic(savepoint=False)
    def end(self, status: Status, reason: Phrase) -> int:
        ending, count = list(self.select_for_update().only("job", "device", "status")), 0
        for old in {run.status for run in ending}:
            runs = [run for run in ending if run.status == old]
            for some in bulk.batched(runs):
                count += len(Run.objects.transition(some, old, status, reason=reason))
        return count

    def publish(self) -> None:
        """Write to the change feed. Call it in the transaction that changed these runs."""
        rows = self.values_list("pk", "job", "device", "status")
        changes.publish_all("run", {pk: _change_data(job, device, status) for pk, job, device, status in rows})

    def cancel_queued(self, reason: Phrase) -> int:
        # A worker may start a run at any moment, so the status check belongs in the WHERE clause.
        return self.queued().end(Status.STOPPED, reason)

    def ready(self, now: datetime) -> Self:
        return self.filter(not_before__lte=now).exclude(expires_at__lte=now)

    def late(self, now: datetime) -> Self:
        return self.queued().filter(expires_at__lte=now)

    def expire(self, now: datetime) -> int:
        return self.late(now).end(Status.EXPIRED, phrase("Its time passed before it could start."))

    def latest_by_device(self, except_on: Container[int] = ()) -> dict[int, "Run"]:
        latest = self.order_by().values_list("device").annotate(models.Max("pk"))
        ids = [pk for device_id, pk in latest if device_id not in except_on]
        return {run.device_id: run for run in Run.objects.in_bulk(ids).values()}


class Run(models.Model):
    """One attempt at one job on one phone."""

    Status = Status
    Trigger = Trigger

    job = models.ForeignKey(Job, models.PROTECT, related_name="runs", verbose_name=_("job"))
    revision = models.ForeignKey(Revision, models.PROTECT, related_name="+", verbose_name=_("revision"))
    device = models.ForeignKey(Device, models.PROTECT, related_name="runs", verbose_name=_("phone"))
    attempt = models.PositiveIntegerField(_("attempt"), default=1)
    trigger = models.CharField(_("started by"), max_length=12, choices=Trigger.choices)
    status = models.CharField(_("status"), max_length=12, choices=Status.choices, default=Status.QUEUED)
    reason = PhraseField(_("reason"))
    # True or NULL. A unique index ignores NULL on both databases, where a conditional one exists only on SQLite.
    unfinished = models.BooleanField(null=True, default=True)

    queued_at = models.DateTimeField(_("queued"))
    not_before = models.DateTimeField(_("not before"))
    expires_at = models.DateTimeField(_("expires"), null=True, blank=True)
    started_at = models.DateTimeField(_("started"), null=True, blank=True)
    finished_at = models.DateTimeField(_("finished"), null=True, blank=True)
    worker = models.ForeignKey(Worker, models.SET_NULL, null=True, blank=True, verbose_name=_("worker"))

    # The parameters that its start gave, by name: a text, or the id of a `SecretParameter`.
    parameters = models.JSONField(_("parameters"), default=dict, blank=True)
    # When somebody pressed "Run next". The latest to be pressed goes first on its phone.
    put_first_at = models.DateTimeField(null=True, blank=True)
    # Of the queued runs that want one phone, the one with the earliest gets it. See `pacing.queue_position`.
    queue_position = models.DateTimeField(null=True, blank=True)

    stop_requested = models.BooleanField(default=False)
    # The job was started while this run was being stopped, or was still at work on an earlier period.
    run_again = models.BooleanField(default=False)
    # Kept only for jobs with no block, which have nothing else to say whether a second run is safe.
    sent_input = models.BooleanField(default=False)
    # False if the phone never answered.
    reached_phone = models.BooleanField(null=True, blank=True)
    # It came to the end of the job, though some accounts may have failed on the way. The board has those.
    finished_pass = models.BooleanField(default=False)
    # Why it can't show that it saw every account, such as rows that read alike. With this, `finished_pass` is False.
    unseen = PhraseField(_("why accounts may be unseen"))
    failed_step = models.CharField(_("failed step"), max_length=120, blank=True)
    # The failed step missed, and nothing suggests that it works on this phone at all.
    step_looks_broken = models.BooleanField(default=False)
    dropped_rows = models.PositiveIntegerField(_("log rows dropped"), default=0)
    screenshot = models.FileField(_("screenshot"), blank=True)
    hierarchy = models.FileField(_("hierarchy"), blank=True)

    # Not a column. The editor sets it on the unsaved run, with no id and perhaps no saved job, that performs a trial.
    trial_id: int | None = None

    objects = RunQuerySet.as_manager()

    class Meta:
        verbose_name = _("run")
        verbose_name_plural = _("runs")
        default_permissions = ("view",)
        indexes = [
            models.Index(fields=["device", "status", "queue_position"]),
            models.Index(fields=["status", "expires_at"]),
            models.Index(fields=["job", "queued_at"]),
            models.Index(fields=["queued_at"]),
            # The columns after the time let the list check its other filters without reading a row.
            models.Index(fields=["device", "queued_at", "id", "status", "job"]),
            models.Index(fields=["status", "queued_at"]),
            # With the job first, MariaDB would take it for a job's latest run, and then sort all of that job's.
            models.Index(fields=["status", "job", "queued_at"]),
        ]
        constraints = [
            models.UniqueConstraint(fields=["unfinished", "job", "device"], name="one_unfinished_run"),
            models.CheckConstraint(name="run_status", condition=models.Q(status__in=Status.values)),
        ]

    def __str__(self) -> str:
        return f"#{self.pk}"

    def get_absolute_url(self) -> str:
        return reverse("admin:jobs_run_change", args=[self.pk])

    @property
    def duration_ms(self) -> float | None:
        if not (self.started_at and self.finished_at):
            return None
        return (self.finished_at - self.started_at).total_seconds() * 1000

    @property
    def shown_parameters(self) -> dict[str, str]:
        return {name: scrub(value) if isinstance(value, str) else MASK for name, value in self.parameters.items()}

    @property
    def lease_purpose(self) -> Phrase:
        return phrase("Running %(job)s", job=self.job)

    @property
    def lease_holder(self) -> str:
        return f"run:{self.pk}"


class SecretParameter(models.Model):
    """The value of a secret parameter, which the runs of one start share."""

    value = EncryptedField()
    used_at = models.DateTimeField()

    class Meta:
        verbose_name = _("secret parameter")
        default_permissions = ()

    def __str__(self) -> str:
        return f"#{self.pk}"


def _change_data(job_id: int, device_id: int, status: str) -> dict[str, object]:
    return {"job_id": job_id, "device_id": device_id, "status": status}
