"""The daily clean-up of what runs leave behind."""

from datetime import timedelta

from core import clock
from core.worker.retention import delete_in_batches, in_batches
from dedup import tasks as ledger
from dedup.models import LedgerEntry, State
from jobs.models import Exemption, Job, Run, ScheduleSlot, StepRecord
from jobs.preferences import RUN_DAYS, STEP_LOG_DAYS
from jobs.runner import artifacts


def purge_logs() -> None:
    now = clock.now()
    cutoff = now - timedelta(days=STEP_LOG_DAYS.get())
    delete_in_batches(StepRecord.objects.filter(started_at__lt=cutoff))
    # A person may still need the picture to settle a doubt.
    doubted = LedgerEntry.objects.filter(state=State.IN_DOUBT).exclude(run_id=None).values_list("run_id", flat=True)
    artifacts.purge(before=cutoff, keep_runs=set(doubted))
    pictured = Run.objects.filter(finished_at__lt=cutoff).exclude(screenshot="", hierarchy="").exclude(pk__in=doubted)
    for runs in in_batches(pictured):
        runs.update(screenshot="", hierarchy="")

    cutoff = now - timedelta(days=RUN_DAYS.get())
    # A job with no block is done on a phone by its successful run, which must outlast the period.
    lasting = [job.pk for job in Job.objects.all() if job.period(now).start < cutoff]
    delete_in_batches(Run.objects.filter(finished_at__lt=cutoff).exclude(job__in=lasting, finished_pass=True))
    delete_in_batches(ScheduleSlot.objects.filter(due_at__lt=cutoff))
    delete_in_batches(Exemption.objects.filter(until__lt=cutoff))


def purge_ledger() -> None:
    ledger.purge({job.key: job.period() for job in Job.objects.all()})
