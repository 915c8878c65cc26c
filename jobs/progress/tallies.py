"""Say how often a job's accounts have acted in each block, and who is due, for many accounts at once."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Any

from django.db.models import Q

from core import clock
from dedup.models import LedgerQuerySet, counting_in
from dedup.tally import Tally
from jobs.models import Job
from jobs.progress.ledger_dates import LedgerDates

# With more identities than this, it is quicker to read the whole block.
MOST_NAMED = 500


class Tallies:
    """The tallies of a job's blocks, by their ledger names. A block is read with one query, when first asked for.

    `columns` are further fields for each tally's `entries`. With `dates`, a past period's are found sooner.
    """

    def __init__(
        self,
        job: Job,
        identities: Collection[str] | None = None,
        moment: datetime | None = None,
        columns: Sequence[str] = (),
        dates: LedgerDates | None = None,
    ) -> None:
        self._job, self._identities, self._columns, self._dates = job, identities, columns, dates
        self._now = moment or clock.now()
        self._blocks: dict[str, dict[str, Tally]] = {}

    def of(self, block: str, identity: str) -> Tally:
        return self.of_block(block).get(identity) or Tally(self._job.period_of(block, self._now), self._now)

    def of_block(self, block: str) -> dict[str, Tally]:
        """Map the identities that have entries to their tallies. Any other identity is due."""
        if block not in self._blocks:
            period = self._job.period_of(block, self._now)
            for_cooldown = ("period", "counts_at", "acted_at") if period.cooldown else ()
            columns = dict.fromkeys(("identity", "state", *for_cooldown, *self._columns))
            rows: defaultdict[str, list[Any]] = defaultdict(list)
            for row in self._entries(block).values_list(*columns, named=True):
                rows[row.identity].append(row)
            self._blocks[block] = {identity: Tally(period, self._now, own) for identity, own in rows.items()}
        return self._blocks[block]

    def _entries(self, block: str) -> LedgerQuerySet:
        period = self._job.period_of(block, self._now)
        spans = [period.window(self._now)]
        counting = counting_in(spans[0])
        if period.cooldown and self._now < self._job.period().start:
            counting &= Q(claimed_at__lte=self._now)
        elif period.cooldown:  # Turns whose cooldown has passed are still taken.
            counting |= counting_in(period)
            spans.append(period)
        entries = self._job.ledger.filter(self._dates.bounds(spans) if self._dates else Q(), counting, block=block)
        if self._identities is not None and len(self._identities) <= MOST_NAMED:
            entries = entries.filter(identity__in=self._identities)
        return entries


def next_due_at(job: Job) -> datetime | None:
    """Find the next moment at which a block's own period begins, or somebody's cooldown ends."""
    now, moments = clock.now(), []
    tallies = Tallies(job, moment=now)
    for block in job.block_rules.keys() & job.published.ledger_names.values() if job.block_rules else ():
        period = job.period_of(block, now)
        if period.cooldown:
            moments += [tally.due_at for tally in tallies.of_block(block).values()]
        elif period.end != job.period(now).end:
            moments.append(period.end)
    return min(filter(None, moments), default=None)
