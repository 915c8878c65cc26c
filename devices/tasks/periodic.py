"""Declare when device tasks, screen pictures, state history and discovered phones expire."""

from datetime import timedelta

from django.db.models import F
from django.utils.translation import gettext_noop as _

from core.worker import periodic, retention
from devices.models import Candidate, DeviceTask, StateChange
from devices.wall import frames


def purge_device_tasks() -> None:
    retention.delete_in_batches(DeviceTask.objects.filter(start_by__lt=retention.cutoff(timedelta(days=1))))


# These hold pictures of screens, which must not wait for the daily purge.
periodic.register(purge_device_tasks, _("Delete old phone tasks"), cron="41 * * * *", light=True)
periodic.register(frames.purge, _("Delete old screen pictures"), cron="* * * * *", light=True)

# Each phone keeps its last change however old, because that says what it has been since.
retention.expire(StateChange.objects.exclude(at=F("device__state_since")), "at", after=timedelta(days=30))
retention.expire(Candidate.objects.filter(ignored=False), "last_seen_at", after=timedelta(days=7))
