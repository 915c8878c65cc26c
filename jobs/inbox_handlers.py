"""Carry out the choices on inbox items about jobs."""

from jobs import notifications
from jobs.models import Job
from jobs.progress import clock_jumps, decisions
from jobs.publishing import stalls
from jobs.scheduling import pausing
from notify.models import InboxItem


@notifications.JOB_PAUSED.handles("resume")
def resume(item: InboxItem) -> None:
    pausing.resume(Job.objects.get(key=item.cause))


@notifications.MANY_IN_DOUBT.handles("confirm", "forget")
def settle_together(item: InboxItem) -> None:
    decisions.settle_doubts(Job.objects.get(key=item.cause), happened=item.choice == "confirm", only_blanket=True)


@notifications.CLOCK_JUMPED.handles("redate")
def redate(item: InboxItem) -> None:
    clock_jumps.redate(Job.objects.get(key=item.cause))


@notifications.NO_SCHEDULE.handles("accept")
def accept_no_schedule(item: InboxItem) -> None:
    stalls.accept_no_schedule(Job.objects.get(key=item.cause))
