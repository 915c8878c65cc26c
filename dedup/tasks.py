from collections.abc import Mapping
from datetime import timedelta

from core import clock
from core.worker.retention import delete_in_batches
from dedup.models import LedgerEntry, State
from dedup.periods import Period
from dedup.preferences import KEEP_DAYS


def purge(periods: Mapping[str, Period]) -> int:
    """Delete old entries, but none of a job whose current period, in `periods` by key, reaches back as far."""
    cutoff = clock.now() - timedelta(days=KEEP_DAYS.get())
    old = LedgerEntry.objects.filter(period_end__lt=cutoff, counts_at__lt=cutoff, state__in=[State.OPEN, State.DONE])
    return delete_in_batches(old.exclude(job_key__in=[key for key, period in periods.items() if period.start < cutoff]))
