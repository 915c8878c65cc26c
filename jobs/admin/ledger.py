"""Add the job and phone filters to the ledger's admin, which is in `dedup.admin`."""

from functools import cached_property

from dedup import corrections
from dedup.admin import extra_filters
from jobs.admin.filters import JobFilter, PhoneFilter
from jobs.models import Job
from jobs.progress import decisions


class LedgerJobFilter(JobFilter):
    """The job filter, with the button that clears the chosen job's period."""

    lookup = "job_key"
    job_field = "key"
    summary_template = "jobs/clear_period.html"

    @cached_property
    def job(self) -> Job | None:
        return Job.objects.filter(key=self.value()).first() if self.value() else None

    def version(self) -> str | None:
        return corrections.version_of_all(decisions.current_entries(self.job)) if self.job else None


extra_filters.extend([LedgerJobFilter, PhoneFilter])
