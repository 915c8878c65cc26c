from datetime import timedelta

from core import clock
from core.retention import delete_in_batches
from dedup.models import LedgerEntry, State
from dedup.preferences import KEEP_DAYS


def purge(keep_jobs: list[str]) -> int:
    """Delete old entries. `keep_jobs` are the keys of jobs that are now once-ever, for which every entry counts."""
    cutoff = clock.now() - timedelta(days=KEEP_DAYS.get())
    old = LedgerEntry.objects.filter(period_end__lt=cutoff, counts_at__lt=cutoff, state__in=[State.OPEN, State.DONE])
    return delete_in_batches(old.exclude(job_key__in=keep_jobs))
