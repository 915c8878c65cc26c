"""Find between which dates a past period's ledger entries lie, for a report that reads many periods."""

from collections.abc import Collection
from datetime import datetime

from django.db.models import Max, Min, Q

from dedup.periods import Period
from jobs.models import Job


class LedgerDates:
    """The dates of a job's entries from `since` on, read once.

    An entry can be dated long after its period, so a board on its own reads from that period up to today.
    """

    def __init__(self, job: Job, since: datetime) -> None:
        self._since = since
        by_label = job.ledger.filter(counts_at__gte=since).values_list("period")
        self._periods = list(by_label.annotate(Min("claimed_at"), Min("counts_at"), Max("counts_at")))

    def bounds(self, spans: Collection[Period]) -> Q:
        """Return a range of `counts_at` that leaves out no entry which counts in one of the spans."""
        if any(span.end is None or span.earliest_entry < self._since for span in spans):
            return Q()
        end, labels = max(span.end for span in spans if span.end), {span.label for span in spans}
        firsts = [first for label, _claimed, first, _last in self._periods if label in labels]
        lasts = [last for label, claimed, _first, last in self._periods if label in labels or claimed < end]
        return Q(counts_at__range=(min([*firsts, *(span.start for span in spans)]), max([end, *lasts])))
