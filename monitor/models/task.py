"""Store monitor tasks, their targets and their runs."""

from datetime import datetime
from typing import Self

from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.urls import reverse
from django.utils.translation import gettext_lazy as _

from core import clock
from core.phrases import NotFound, Phrase, PhraseField, phrase
from core.worker.work_items import WorkItemQuerySet
from jobs.models import Job

KEY_LENGTH = 128


class Mode(models.TextChoices):
    CREATOR = "creator", _("Creators")
    POST = "post", _("Posts")


class Source(models.TextChoices):
    FILES = "files", _("Files or the API")
    JOB = "job", _("A job on phones")
    COLLECTOR = "collector", _("The collector command")


class Period(models.TextChoices):
    DAILY = "daily", _("Daily")
    WEEKLY = "weekly", _("Weekly")


class TaskQuerySet(models.QuerySet["Task"]):
    def get_by_name(self, name: str) -> "Task":
        if task := self.filter(name=name.strip()).first():
            return task
        known = ", ".join(self.values_list("name", flat=True)[:20]) or "—"
        raise NotFound(phrase("There is no monitor task “%(name)s”. Tasks: %(known)s.", name=name, known=known))

    def lock(self, task_id: int) -> "Task":
        """Lock a task's row. Whatever writes its runs or content holds it, so that each sees what the last one did."""
        if task := self.select_for_update().filter(pk=task_id).first():
            return task
        raise NotFound(phrase("The monitor task has been deleted."))


class Task(models.Model):
    name = models.CharField(_("name"), max_length=120, unique=True)
    platform = models.CharField(
        _("platform"),
        max_length=32,
        help_text=_("xhs (Xiaohongshu), dy (Douyin), wb (Weibo), bili, ks, tieba, zhihu, or a name of your own."),
    )
    mode = models.CharField(_("targets are"), max_length=8, choices=Mode, default=Mode.CREATOR)
    enabled = models.BooleanField(_("enabled"), default=True)
    source = models.CharField(_("collected by"), max_length=10, choices=Source, default=Source.FILES)
    job = models.ForeignKey(Job, models.PROTECT, null=True, blank=True, related_name="+", verbose_name=_("job"))
    # As in a job file.
    schedule = models.JSONField(_("schedule"), default=dict, blank=True)
    # Not "window": in the form, unfold would let that name hide the browser's own.
    window_size = models.PositiveIntegerField(
        _("posts for each creator"),
        default=20,
        validators=[MinValueValidator(1), MaxValueValidator(200)],
        help_text=_("This many are collected and shown. Older ones are kept."),
    )
    comment_limit = models.PositiveIntegerField(
        _("comments for each post"), default=50, validators=[MaxValueValidator(1000)], help_text=_("0 collects none.")
    )
    timeout = models.PositiveIntegerField(
        _("timeout, in seconds"), default=1800, validators=[MinValueValidator(1), MaxValueValidator(86400)]
    )
    notify_new_posts = models.BooleanField(_("tell of new posts"), default=False)
    notify_changes = models.BooleanField(_("tell of new comments and growth"), default=False)
    notify_failures = models.BooleanField(_("tell of failures"), default=True)
    report = models.CharField(_("send a report"), max_length=8, choices=Period, blank=True)

    next_run_at = models.DateTimeField(_("next run"), null=True, editable=False)
    next_report_at = models.DateTimeField(null=True, editable=False)
    # When the task counts as having gone quiet, unless something new comes first.
    quiet_at = models.DateTimeField(null=True, editable=False)
    has_baseline = models.BooleanField(default=False, editable=False)
    # The latest time at which anything that the task holds was observed.
    observed_to = models.DateTimeField(_("latest data"), null=True, editable=False)
    # The counts that its source has stopped delivering, as `ingest.blindness` names them.
    blind_to = models.JSONField(default=list, editable=False)

    objects = TaskQuerySet.as_manager()

    class Meta:
        verbose_name = _("monitor task")
        verbose_name_plural = _("monitor tasks")
        ordering = ["name"]
        permissions = [("run_task", _("Can run monitor tasks"))]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("admin:monitor_task_posts", args=[self.pk])

    def slot_after(self, moment: datetime) -> datetime | None:
        from jobs.spec.schedule import Schedule  # Slow to import, and most commands never need it.

        return Schedule.model_validate(self.schedule).next_after(moment, clock.zone()) if self.schedule else None


class Target(models.Model):
    task = models.ForeignKey(Task, models.CASCADE, related_name="targets")
    kind = models.CharField(_("kind"), max_length=8, choices=Mode, editable=False)
    key = models.CharField(_("id"), max_length=KEY_LENGTH, editable=False)
    # With the token that a Xiaohongshu share link carries.
    link = models.TextField(_("link"), blank=True, editable=False)
    raw = models.TextField(_("as pasted"), editable=False)
    label = models.CharField(_("label"), max_length=200, blank=True)
    enabled = models.BooleanField(_("enabled"), default=True)

    class Meta:
        verbose_name = _("target")
        verbose_name_plural = _("targets")
        default_permissions = ()
        constraints = [models.UniqueConstraint(fields=["task", "kind", "key"], name="monitor_target_once")]

    def __str__(self) -> str:
        return self.label or self.key


class Status(models.TextChoices):
    PENDING = "pending", _("Pending")
    RUNNING = "running", _("Running")
    SUCCESS = "success", _("Succeeded")
    PARTIAL = "partial", _("Partial")
    FAILED = "failed", _("Failed")
    TIMEOUT = "timeout", _("Timed out")
    INTERRUPTED = "interrupted", _("Interrupted")


class Trigger(models.TextChoices):
    SCHEDULED = "scheduled", _("Schedule")
    MANUAL = "manual", _("By hand")
    JOB = "job", _("A job")
    UPLOAD = "upload", _("Upload")
    COMMAND = "command", _("Command")
    PUSH = "push", _("API")


class TaskRunQuerySet(WorkItemQuerySet["TaskRun"]):
    queued_status = Status.PENDING

    def collecting(self) -> Self:
        """Filter to the unfinished runs that fetch their own data. A task has one at most."""
        return self.unfinished().exclude(source=Source.FILES)


class TaskRun(models.Model):
    task = models.ForeignKey(Task, models.CASCADE, related_name="runs", verbose_name=_("monitor task"))
    trigger = models.CharField(_("started by"), max_length=10, choices=Trigger)
    status = models.CharField(_("status"), max_length=12, choices=Status, default=Status.PENDING, db_index=True)
    reason = PhraseField(_("reason"))
    is_baseline = models.BooleanField(_("baseline"), default=False)
    # The task's settings at the time.
    source = models.CharField(_("collected by"), max_length=10, choices=Source, default=Source.FILES)
    job = models.ForeignKey(Job, models.PROTECT, null=True, blank=True, related_name="+", verbose_name=_("job"))
    mode = models.CharField(_("targets are"), max_length=8, choices=Mode)
    comment_limit = models.PositiveIntegerField(_("comments for each post"))

    queued_at = models.DateTimeField(_("queued"))
    started_at = models.DateTimeField(_("started"), null=True, blank=True)
    heard_at = models.DateTimeField(null=True, blank=True)
    finished_at = models.DateTimeField(_("finished"), null=True, blank=True)
    observed_to = models.DateTimeField(null=True, blank=True)
    exit_code = models.BigIntegerField(_("exit code"), null=True, blank=True)

    posts = models.PositiveIntegerField(_("posts read"), default=0)
    comments = models.PositiveIntegerField(_("comments read"), default=0)
    creators = models.PositiveIntegerField(_("profiles read"), default=0)
    new_posts = models.PositiveIntegerField(_("new posts"), default=0)
    new_comments = models.PositiveIntegerField(_("new comments"), default=0)
    new_snapshots = models.PositiveIntegerField(_("new snapshots"), default=0)
    alerts = models.PositiveIntegerField(default=0)
    fault_count = models.PositiveIntegerField(_("faults"), default=0)
    # The first of them, as `Phrase.to_data`.
    fault_data = models.JSONField(default=list, blank=True)
    # An `ingest.blindness.Tally`.
    tally = models.JSONField(default=dict, blank=True)

    objects = TaskRunQuerySet.as_manager()

    class Meta:
        verbose_name = _("monitor run")
        verbose_name_plural = _("monitor runs")
        constraints = [models.CheckConstraint(name="monitor_run_status", condition=models.Q(status__in=Status.values))]
        default_permissions = ()

    def __str__(self) -> str:
        return f"#{self.pk}"

    @property
    def faults(self) -> list[Phrase]:
        return [Phrase.from_data(data) for data in self.fault_data]

    @property
    def records(self) -> int:
        return self.posts + self.comments + self.creators

    @property
    def went_well(self) -> bool:
        return self.status in (Status.SUCCESS, Status.PARTIAL)
