"""End a trial, whether it finished or its worker died. The ledger is left as a run would leave it."""

from django.db import transaction

from core.phrases import Phrase, phrase
from dedup import claims
from dedup.models import LIVE, LedgerEntry
from editor.models import Trial
from editor.recording import adoption
from jobs.models import Job
from jobs.models.run import Status
from jobs.runner import finishing


@transaction.atomic
def end(trial: Trial, status: Status, reason: Phrase, *, sender_stopped: bool = True, **results: object) -> None:
    job = Job.objects.select_for_update().filter(key=trial.job_key).first()
    Trial.objects.filter(pk=trial.pk).finish(status, reason=reason, **results)
    live = LedgerEntry.objects.filter(trial_id=trial.pk, state__in=LIVE)
    claims.release_or_open_doubts(live, reason, "", sender_stopped=sender_stopped)
    if sender_stopped:
        claims.senders_stopped(trial_ids=[trial.pk])
    if job:
        adoption.enter(job, trial_id=trial.pk)
    # A real run may have skipped an identity because this trial held it.
    if job and job.enabled and not job.paused_because:
        finishing.hand_over(job)


def end_orphans() -> None:
    """End the trials whose task is over: it was refused, or it crashed, or its worker was lost."""
    for trial in Trial.objects.unfinished().select_related("worker"):
        task = trial.device_task.first()
        if task is None or task.finished_at:
            reason = task.message if task else phrase("Its worker died or stopped answering.")
            # It may have started since it was read, so only its worker's end shows that nothing more can be sent.
            stopped = bool(trial.worker and trial.worker.gone_at)
            end(trial, Status.INTERRUPTED if trial.worker else Status.FAILED, reason, sender_stopped=stopped)
    unsure = claims.doubts_that_may_still_be_sent().values("trial_id")
    if gone := [trial.pk for trial in Trial.objects.filter(pk__in=unsure, worker__gone_at__isnull=False)]:
        claims.senders_stopped(trial_ids=gone)
