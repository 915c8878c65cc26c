"""Store the change feed's events."""

from django.db import models
from django.urls import reverse
from django.utils.translation import gettext_lazy as _
from django.utils.translation import pgettext_lazy

from core.phrases import PhraseField
from monitor.models.task import KEY_LENGTH, Task, TaskRun
from notify.models import Severity


class Type(models.TextChoices):
    NEW_NOTE = "new_note", _("New post")
    NEW_COMMENT_POSTED = "new_comment_posted", _("New comment")
    NEW_COMMENT_SEEN = "new_comment_seen", _("Comment seen for the first time")
    METRIC_DELTA = "metric_delta", _("A count changed")
    RUN_FAILED = "run_failed", _("A monitor run failed")
    SUSPECTED_AUTH_FAILURE = "suspected_auth_failure", _("A monitor may be signed out")
    NO_DATA_FOUND = "no_data_found", _("A monitor got no data")
    COUNTS_UNREADABLE = "counts_unreadable", _("A monitor can't read its counts")


class Event(models.Model):
    task = models.ForeignKey(Task, models.CASCADE, related_name="events", verbose_name=_("monitor task"))
    run = models.ForeignKey(
        TaskRun, models.DO_NOTHING, null=True, blank=True, related_name="+", db_index=False, db_constraint=False
    )
    type = models.CharField(_("type"), max_length=32, choices=Type)
    severity = models.CharField(_("severity"), max_length=10, choices=Severity)
    post_key = models.CharField(max_length=KEY_LENGTH, blank=True)
    text = PhraseField(_("text"))
    data = models.JSONField(default=dict, blank=True)
    created_at = models.DateTimeField(_("time"))
    is_read = models.BooleanField(_("read"), default=False)

    class Meta:
        verbose_name = pgettext_lazy("monitor", "change")
        verbose_name_plural = pgettext_lazy("monitor", "changes")
        default_permissions = ("view", "change")
        indexes = [models.Index(fields=["is_read", "task"])]

    def __str__(self) -> str:
        return str(self.text)

    def get_absolute_url(self) -> str:
        if self.post_key:
            return reverse("admin:monitor_task_find", args=[self.task_id], query={"post": self.post_key})
        return reverse("admin:monitor_task_runs", args=[self.task_id])
