"""Pause a job when one step misses on many phones, as after an update of its app, and resume it."""

from datetime import timedelta

from django.db import transaction

from core import clock
from core.access import audit
from core.phrases import Phrase, phrase
from jobs import notifications
from jobs.models import Job, Run
from jobs.models.run import Status
from jobs.preferences import PAUSE_AFTER_PHONES

LOOK_BACK = timedelta(hours=6)


def pause_if_broken(job: Job, run: Run) -> None:
    """Pause the job if the step that failed `run` has missed on most phones. The job must be locked."""
    needed = PAUSE_AFTER_PHONES.get()
    if not (needed and run.step_looks_broken and run.revision_id == job.revision_id) or job.paused_because:
        return
    since = max(filter(None, [clock.now() - LOOK_BACK, job.resumed_at]))
    recent = job.runs.filter(revision=run.revision_id, queued_at__gte=since)
    latest = recent.filter(reached_phone=True, status__in=[Status.SUCCESS, Status.FAILED]).latest_by_device()
    broken = sum(last.step_looks_broken and last.failed_step == run.failed_step for last in latest.values())
    # Failures are quick and successes slow, so phones that are still at work count as having tried. So do those
    # that finished earlier in the period, or going after a few signed-out phones in the evening would pause the job.
    in_period = job.runs.filter(queued_at__gte=min(since, job.period().start), device__in=job.targets())
    tried = in_period.attempts().values("device").distinct().count()
    if broken < needed or broken * 2 <= tried:
        return
    job.paused_because = phrase(
        "Step %(path)s missed on %(count)s phones. The app may have changed. Mend the job, or resume it. %(reason)s",
        path=run.failed_step,
        count=broken,
        reason=run.reason,
    )
    job.save(update_fields=["paused_because"])
    job.publish_change()
    job.runs.cancel_queued(phrase("The job paused itself."))
    text = phrase("%(job)s has paused. %(reason)s", job=job, reason=job.paused_because)
    notifications.JOB_PAUSED.open(job.key, text, link=run.get_absolute_url(), picture=run.screenshot.name or "")
    notifications.JOB_PAUSED_EVENT.emit(str(run.pk), text, link=job.get_absolute_url())


@transaction.atomic
def resume(job: Job) -> bool:
    if not Job.objects.filter(pk=job.pk).exclude(paused_because="").update(paused_because="", resumed_at=clock.now()):
        return False
    job.paused_because = Phrase()
    job.publish_change()
    notifications.JOB_PAUSED.close(job.key)
    audit.record(phrase("Resumed a job"), job)
    return True
