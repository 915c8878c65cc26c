"""Give a job the periods of a new revision, so that whoever is done stays done."""

from collections.abc import Mapping
from datetime import datetime
from typing import TYPE_CHECKING

from core import clock
from dedup import claims
from dedup.periods import Period
from jobs.models import Job
from jobs.progress import blanket_doubts

if TYPE_CHECKING:
    from jobs.spec.job import JobSpec


def adopt(job: Job, spec: "JobSpec", ledger_names: Mapping[str, str]) -> None:
    """Store the periods of `spec` on the job, which must be locked, and carry its entries over to them."""
    now, rules = clock.now(), (job.rule, job.block_rules)
    before = {name: job.window_of(name, now) for name in ledger_names_of(job)}
    job.set_rules(spec, ledger_names)
    if (job.rule, job.block_rules) != rules:
        job.save(update_fields=Job.RULE_FIELDS)
        carry_over(job, before, now)


def carry_over(job: Job, before: Mapping[str, Period], now: datetime) -> None:
    """Keep what counted in each block's window `before` counting in the one that the block has `now`."""
    for block, old in before.items():
        if old != (new := job.window_of(block, now)):
            claims.carry_over(job.key, block, old, new)
            blanket_doubts.carry_over(job, block, old)


def ledger_names_of(job: Job) -> set[str]:
    """Collect the ledger names of every block that the job has ever had."""
    return {name for names in job.revisions.values_list("ledger_names", flat=True) for name in names.values()}
