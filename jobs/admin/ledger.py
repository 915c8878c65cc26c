"""Add the job and phone filters to the ledger's admin, which is in `dedup.admin`."""

from django.utils.functional import cached_property

from dedup import corrections
from dedup.admin import extra_filters, is_counted_later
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

    def version(self) -> str:
        """Identify what the button would clear. It is empty, and the button off, until many entries are counted."""
        if not (job := self.job):
            return ""
        recent = job.ledger.filter(counts_at__gte=min(window.earliest_entry for window in job.windows()))
        if is_counted_later(self.request, recent):
            return ""
        return corrections.version_of_all(decisions.current_entries(job))


extra_filters.extend([LedgerJobFilter, PhoneFilter])
