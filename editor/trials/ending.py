"""The end of a try, whether it came to one or its worker died. The ledger is left as a run would leave it."""

from django.db import transaction

from core.phrases import Phrase, phrase
from dedup import claims
from devices.models import DeviceTask
from editor.recording import adoption
from jobs.models import Job, Trial
from jobs.models.run import UNFINISHED, Status
from jobs.runner import finishing


@transaction.atomic
def end(trial: Trial, status: Status, reason: Phrase, *, sender_stopped: bool = True, **results: object) -> None:
    job = Job.objects.select_for_update().filter(key=trial.job_key).first()
    Trial.objects.filter(pk=trial.pk, status__in=UNFINISHED).update(status=status, reason=reason, **results)
    claims.abandon_run(trial.run_id, reason, sender_stopped=sender_stopped)
    if sender_stopped:
        claims.senders_stopped([trial.run_id])
    if job:
        adoption.enter(job, of_try=trial.run_id)
    # A real run may have skipped an identity because this try held it.
    if job and job.enabled and not job.paused_because:
        finishing.hand_over(job)


def end_orphans() -> None:
    """End the tries whose task is over: it was refused, or it crashed, or its worker was lost."""
    for trial in Trial.objects.filter(status__in=UNFINISHED).select_related("worker"):
        task = DeviceTask.objects.filter(pk=trial.device_task_id or 0).first()
        if task is None or task.finished_at:
            reason = task.message if task else phrase("Its worker died or stopped answering.")
            # It may have started since it was read, so only its worker's end shows that nothing more can be sent.
            stopped = bool(trial.worker and trial.worker.gone_at)
            end(trial, Status.INTERRUPTED if trial.worker else Status.FAILED, reason, sender_stopped=stopped)
    if unsure := [-run_id for run_id in claims.runs_that_may_still_send() if run_id < 0]:
        gone = Trial.objects.filter(pk__in=unsure, worker__gone_at__isnull=False)
        if run_ids := [trial.run_id for trial in gone]:
            claims.senders_stopped(run_ids)
