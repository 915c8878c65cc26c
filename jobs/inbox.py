from django.utils.translation import gettext_lazy as _

from jobs.models import Job
from notify.inbox import Choice, Kind
from notify.models import InboxItem


def _resume(item: InboxItem) -> None:
    from jobs.pausing import resume  # It closes items of the kind below.

    resume(Job.objects.get(key=item.cause))


JOB_PAUSED = Kind(
    "job_paused",
    label=_("A job paused itself"),
    priority=10,
    permission="jobs.run_job",
    view_permission="jobs.view_job",
    choices=[Choice("resume", _("Resume"), _resume)],
)
