"""Find which jobs and accounts a report for some owners has to read."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator

from accounts.models import Account
from jobs.models import AccountListUse, Job
from jobs.progress.tallies import MOST_NAMED
from notify.owners import match_key


def jobs_and_accounts(jobs: Iterable[Job], owner_keys: Collection[str]) -> Iterator[tuple[Job, set[str] | None]]:
    """Yield each job in which these owners ever had an account, with what to give its boards as `only`.

    Those boards may still have other owners' rows. With no owners, every job is read whole.
    """
    if not owner_keys:
        yield from ((job, None) for job in jobs)
        return
    by_job = _accounts_by_job(owner_keys)
    for job in jobs:
        if accounts := by_job.get(job.pk):
            # Whether an account's items share a row depends on the size of the whole list.
            has_items = any(block.has_items for block in job.spec.blocks)
            yield job, None if has_items or len(accounts) > MOST_NAMED else accounts


def _accounts_by_job(owner_keys: Collection[str]) -> dict[int, set[str]]:
    spellings = Account.objects.order_by().values_list("owner", flat=True).distinct()
    owned = Account.objects.filter(owner__in=[owner for owner in spellings if match_key(owner) in owner_keys])
    by_list, by_job = defaultdict[int, set[str]](set), defaultdict[int, set[str]](set)
    for list_id, identity in owned.values_list("account_list", "identity"):
        by_list[list_id].add(identity)
    for job_id, list_id in AccountListUse.objects.values_list("job", "account_list"):
        by_job[job_id] |= by_list[list_id]
    return by_job
