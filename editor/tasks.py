"""Declare when trials and recorded steps expire."""

from datetime import timedelta

from core.worker import retention
from editor.models import RECORDED_STEPS_KEPT_FOR, RecordedStep, Trial
from jobs.models.run import UNFINISHED

# The assistant's go with their conversation.
retention.expire(RecordedStep.objects.from_editor(), "at", after=RECORDED_STEPS_KEPT_FOR)
retention.expire(Trial.objects.exclude(status__in=UNFINISHED), "asked_at", after=timedelta(days=7))
