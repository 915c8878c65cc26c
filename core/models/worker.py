"""Record each worker process and its heartbeat."""

from datetime import datetime, timedelta
from typing import Self

from django.db import models
from django.utils.translation import gettext_lazy as _

SILENCE_LIMIT = timedelta(seconds=15)


class WorkerQuerySet(models.QuerySet["Worker"]):
    def alive(self, now: datetime) -> Self:
        return self.filter(lost_at=None, heartbeat_at__gte=now - SILENCE_LIMIT)


class Worker(models.Model):
    """A process that runs a host's services. Each restart gets a new row.

    Lost means that its work may be taken over. Gone means more: it is known to be unable to touch a phone again.
    A paused process is lost without being gone.
    """

    host = models.CharField(_("host"), max_length=100)
    pid = models.PositiveIntegerField()
    process_created = models.FloatField(help_text="Tells the process from a later one with the same id.")
    started_at = models.DateTimeField(_("started"))
    heartbeat_at = models.DateTimeField(_("last heard"))
    lost_at = models.DateTimeField(null=True, blank=True)
    gone_at = models.DateTimeField(null=True, blank=True)

    objects = WorkerQuerySet.as_manager()

    def __str__(self) -> str:
        return f"{self.host}:{self.pid}"
