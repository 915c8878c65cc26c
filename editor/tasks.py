"""Declare when trials and recorded steps expire."""

from datetime import timedelta

from core.worker import retention
from jobs.models import EditorMove, Trial
from jobs.models.move import MOVES_KEPT_FOR
from jobs.models.run import UNFINISHED

retention.expire(EditorMove.objects.all(), "at", after=MOVES_KEPT_FOR)
retention.expire(Trial.objects.exclude(status__in=UNFINISHED), "asked_at", after=timedelta(days=7))
