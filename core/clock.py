"""Read the time and the time zone from the database, so that every host has the same."""

import time
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from zoneinfo import ZoneInfo

from django.db import connection
from django.utils import timezone

from core.models import Deployment

TRUSTED_FOR_SECONDS = 5


def now() -> datetime:
    """Return the time that periods, schedules and heartbeats go by."""
    if connection.vendor == "sqlite":  # It runs inside this process, so it has this clock.
        return timezone.now()
    return timezone.now() + _server_offset(_tick())


def zone() -> ZoneInfo:
    """Return the site's time zone."""
    return _stored_zone(_tick())


def forget() -> None:
    """Clear the cached time zone, in the process that has just changed it."""
    _stored_zone.cache_clear()


def _tick() -> int:
    # By the wall clock, so that a reading also lapses when the machine sleeps or its clock is set.
    return int(time.time()) // TRUSTED_FOR_SECONDS


@lru_cache(maxsize=1)
def _server_offset(_tick: int) -> timedelta:
    with connection.cursor() as cursor:
        cursor.execute("SELECT UTC_TIMESTAMP(6)")
        server_time: datetime = cursor.fetchone()[0]
    return server_time.replace(tzinfo=UTC) - timezone.now()


@lru_cache(maxsize=1)
def _stored_zone(_tick: int) -> ZoneInfo:
    return ZoneInfo(Deployment.objects.current().time_zone)
