"""Schedule the step statistics, and declare when runs, their logs and ledger entries expire."""

from datetime import datetime

from django.utils.translation import gettext_noop as _

from core.worker import periodic, retention
from dedup.models import LedgerEntry, State
from dedup.preferences import KEEP_DAYS
from jobs.calendars import unknown_years
from jobs.models import Exemption, Job, Run, RunPicture, ScheduleSlot, SecretParameter, StepRecord
from jobs.preferences import PROOF_DAYS, RUN_DAYS, STEP_LOG_DAYS
from jobs.progress import proofs, statistics
from jobs.runner import artifacts

periodic.register(
    statistics.tally_steps, _("Count steps for the statistics"), cron="* * * * *", at_start=True, light=True
)
periodic.register(
    unknown_years.review, _("Warn of years that calendars lack"), cron="17 * * * *", at_start=True, light=True
)

retention.expire(StepRecord.objects.all(), "started_at", after=STEP_LOG_DAYS)
retention.expire(ScheduleSlot.objects.all(), "due_at", after=RUN_DAYS)
retention.expire(SecretParameter.objects.all(), "used_at", after=RUN_DAYS)
retention.expire(Exemption.objects.all(), "until", after=RUN_DAYS)


@retention.register
def purge_artifacts() -> None:
    """Delete old screenshots and hierarchies, except those that a person may still need to settle a doubt."""
    cutoff = retention.cutoff(STEP_LOG_DAYS)
    doubted = LedgerEntry.objects.filter(state=State.IN_DOUBT).exclude(run_id=None).values_list("run_id", flat=True)
    of_trials = LedgerEntry.objects.filter(state=State.IN_DOUBT).values_list("trial_id", flat=True)
    artifacts.purge(before=cutoff, keep_runs={*doubted, *of_trials})
    pictured = Run.objects.filter(finished_at__lt=cutoff).exclude(screenshot="", hierarchy="").exclude(pk__in=doubted)
    for runs in retention.in_batches(pictured):
        runs.update(screenshot="", hierarchy="")
    old = RunPicture.objects.filter(taken_at__lt=cutoff).exclude(kind=RunPicture.Kind.PROOF)
    retention.delete_in_batches(old.exclude(run_id__in=doubted))


@retention.register
def purge_proofs() -> None:
    """Delete old proofs, and those that a total size that was lowered has no room for."""
    cutoff = retention.cutoff(PROOF_DAYS)
    retention.delete_in_batches(RunPicture.objects.filter(kind=RunPicture.Kind.PROOF, taken_at__lt=cutoff))
    artifacts.purge(artifacts.PROOFS_FOLDER, before=cutoff, keep_runs=set())
    while dropped := proofs.drop_oldest():
        proofs.delete_files(dropped)


@retention.register
def purge_runs() -> None:
    """Delete old runs. A job with no block is done on a phone by its successful run, which must outlast the period."""
    cutoff = retention.cutoff(RUN_DAYS)
    old = Run.objects.filter(finished_at__lt=cutoff)
    retention.delete_in_batches(old.exclude(job__in=_jobs_with_period_before(cutoff), finished_pass=True))


@retention.register
def purge_ledger() -> None:
    """Delete old ledger entries, but none of a job with a period or a cooldown that reaches back as far."""
    cutoff = retention.cutoff(KEEP_DAYS)
    old = LedgerEntry.objects.filter(period_end__lt=cutoff, counts_at__lt=cutoff, state__in=[State.OPEN, State.DONE])
    needed = [job.key for job in Job.objects.all() if min(window.start for window in job.windows()) < cutoff]
    retention.delete_in_batches(old.exclude(job_key__in=needed))


def _jobs_with_period_before(cutoff: datetime) -> list[Job]:
    return [job for job in Job.objects.all() if job.period().start < cutoff]
