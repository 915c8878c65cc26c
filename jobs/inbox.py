"""The kinds of inbox item about jobs. Handlers import their verbs late, because those open and close the items."""

from django.utils.translation import gettext_lazy as _

from jobs.models import Job
from notify.inbox import Choice, Kind
from notify.models import InboxItem


def _job(item: InboxItem) -> Job:
    return Job.objects.get(key=item.cause)


def _resume(item: InboxItem) -> None:
    from jobs.scheduling.pausing import resume

    resume(_job(item))


def _settle_together(item: InboxItem) -> None:
    from jobs.progress.decisions import settle_doubts

    settle_doubts(_job(item), happened=item.choice == "confirm", only_blanket=True)


def _redate(item: InboxItem) -> None:
    from jobs.progress.clock_jumps import redate

    redate(_job(item))


def _accept_no_schedule(item: InboxItem) -> None:
    from jobs.publishing.stalls import accept_no_schedule

    accept_no_schedule(_job(item))


JOB_PAUSED = Kind(
    "job_paused",
    label=_("A job paused itself"),
    priority=10,
    permission="jobs.run_job",
    view_permission="jobs.view_job",
    choices=[Choice("resume", _("Resume"), _resume)],
)
MANY_IN_DOUBT = Kind(
    "many_in_doubt",
    label=_("In doubt after an edit or a restore"),
    priority=0,
    permission="dedup.change_ledgerentry",
    view_permission="dedup.view_ledgerentry",
    choices=[
        Choice("confirm", _("They have all acted"), _settle_together),
        Choice("forget", _("None has acted: let them all act"), _settle_together),
    ],
)
CLOCK_JUMPED = Kind(
    "clock_jumped",
    label=_("The clock jumped"),
    priority=5,
    permission="dedup.change_ledgerentry",
    view_permission="jobs.view_job",
    choices=[Choice("redate", _("The clock is right now"), _redate)],
)
NO_PHONES = Kind(
    "job_without_phones",
    label=_("A job has no phones"),
    priority=10,
    permission="jobs.change_job",
    view_permission="jobs.view_job",
)
NO_SCHEDULE = Kind(
    "job_without_schedule",
    label=_("A job lost its schedule"),
    priority=10,
    permission="jobs.change_job",
    view_permission="jobs.view_job",
    choices=[Choice("accept", _("It is meant to be run by hand"), _accept_no_schedule)],
)
