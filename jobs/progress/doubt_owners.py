"""Find the owner who should hear of a doubt in the ledger."""

from dedup import identities
from dedup.models import LedgerEntry
from jobs.models import Job
from jobs.sheets import job_accounts


def owner_of(entry: LedgerEntry) -> str:
    """Return the owner of the entry's account in its job's list, or "" if there is none."""
    job_id = Job.objects.filter(key=entry.job_key).values_list("pk", flat=True).first()
    spellings = {entry.identity, identities.first_part(entry.identity)}
    return job_accounts.accounts_of(job_id).filter(identity__in=spellings).values_list("owner", flat=True).first() or ""
