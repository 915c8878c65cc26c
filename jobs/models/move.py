from datetime import timedelta
from functools import cached_property
from typing import TYPE_CHECKING

from django.db import models

from devices.models import Device
from jobs.models.action import Action
from jobs.models.job import Job

if TYPE_CHECKING:
    from devices.screen.dump import Screen

# Longer than a month, which is the longest period that ends.
MOVES_KEPT_FOR = timedelta(days=32)


class Outcome(models.TextChoices):
    DONE = "done"
    NOT_SENT = "not_sent"
    UNKNOWN = "unknown"


class BaseMove(models.Model):
    """A step performed while a job was being built. It is written before it is sent, so a crash leaves it unknown."""

    device = models.ForeignKey(Device, models.CASCADE, related_name="+")
    at = models.DateTimeField()
    # As a job file has it, in JSON.
    step = models.TextField()
    outcome = models.CharField(max_length=8, choices=Outcome.choices, default=Outcome.UNKNOWN)
    # Whoever made it said that it must happen once.
    commit = models.BooleanField(default=False)
    # What the ledger knows its try by.
    run_id = models.BigIntegerField(default=0)
    hierarchy_before = models.TextField()
    hierarchy_after = models.TextField(blank=True)

    class Meta:
        abstract = True

    def __str__(self) -> str:
        return self.step

    @cached_property
    def before(self) -> "Screen":
        return parsed(self.hierarchy_before)

    @cached_property
    def after(self) -> "Screen":
        return parsed(self.hierarchy_after)


class EditorMove(BaseMove):
    """One that a person recorded or tried in the editor."""

    job = models.ForeignKey(Job, models.CASCADE, null=True, related_name="+")
    # Made in a custom action's editor, it counts for every job that calls the action.
    action = models.ForeignKey(Action, models.CASCADE, null=True, related_name="+")
    # Names one opening of the editor, which is all that ties a move to what is not saved yet.
    sitting = models.CharField(max_length=32, db_index=True)
    # The key of the job whose ledger has it.
    entered_for = models.CharField(max_length=120, blank=True)

    class Meta:
        ordering = ["pk"]
        default_permissions = ()


def parsed(hierarchy: str) -> "Screen":
    from devices.screen.dump import Screen

    return Screen.parse(hierarchy or "<hierarchy/>")
