"""Keep each job's `ScheduleState` in step with the job. Call these with the job locked."""

from datetime import datetime

from core import clock
from jobs.models import Job, Revision, ScheduleState
from jobs.scheduling.timetable import Timetable


def follow_revision(job: Job, previous: Revision | None) -> None:
    """Record the past days by the schedule that they had, and link the job to the one that it now follows."""
    timetable, last = Timetable.of(job), previous or job.published
    before = Timetable(last.spec.schedule, last.spec.dedup, last)
    if timetable.has_days_off or before.has_days_off:
        before.record_past_days()
    if not previous or timetable.schedule.after != before.schedule.after:
        ScheduleState.objects.filter(job=job).update(after=timetable.followed, follows_since=clock.now())


def follow_from(job: Job, moment: datetime) -> None:
    """Let only what the other job finishes after `moment` start this one."""
    if job.spec.schedule.after:
        ScheduleState.objects.filter(job=job).update(follows_since=moment)
