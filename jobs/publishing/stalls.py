"""Ask before a job loses its phones or its schedule, and flag it afterwards: it would stop with nobody missing."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from django.db.models import Q

from core import clock
from core.phrases import Phrase, phrase
from devices.models import Device, Group
from jobs import notifications
from jobs.models import Job
from jobs.publishing import questions
from jobs.scheduling import timetable
from jobs.spec.errors import SpecError

if TYPE_CHECKING:
    from jobs.spec.job import JobSpec

NO_PHONES = phrase("This job has no enabled phone to run on. Add one, or change its target.")
NO_SCHEDULE = phrase("This job has lost its schedule, so it no longer starts by itself.")
NOTHING_TO_FOLLOW = phrase(
    "This job starts after one that is disabled or archived. Enable that, or change the schedule."
)


def warnings_of(job: Job, *, has_phones: bool | None = None) -> list[Phrase]:
    """Say why an enabled job will not do its work."""
    warnings = _causes(job, has_phones=has_phones)
    return [] if warnings and timetable.is_day_off(job, clock.now()) else warnings


def _causes(job: Job, *, has_phones: bool | None = None) -> list[Phrase]:
    if not job.enabled:
        return []
    has_phones = job.targets().exists() if has_phones is None else has_phones
    followed = timetable.Timetable.of(job).followed
    causes = [
        (NO_PHONES, not has_phones),
        (NO_SCHEDULE, job.lost_schedule),
        (NOTHING_TO_FOLLOW, bool(followed and not followed.enabled)),
    ]
    return [warning for warning, holds in causes if holds]


def follow_edit(job: Job, before: "JobSpec", *, had_phones: bool, is_roll_back: bool) -> list[SpecError]:
    """Ask about what a save has taken away. A script's own file says what it wants, so only a roll-back stops one."""
    lost = []
    if follow_schedule(job, before):
        lost.append(phrase("%(job)s loses its schedule, and will no longer start by itself.", job=job))
    if had_phones and not job.targets().exists():
        lost.append(phrase("%(job)s is left with no phone to run on.", job=job))
    for text in lost:
        questions.ask(questions.Question(text, stops_scripts=is_roll_back))
    review(job)
    return [SpecError(text) for text in lost]


def follow_schedule(job: Job, before: "JobSpec") -> bool:
    """Keep `Job.lost_schedule` up to date. True if the job has just lost it."""
    had, has = (
        bool(each.after or each.next_after(clock.now(), clock.zone())) for each in (before.schedule, job.spec.schedule)
    )
    if had or has:
        job.lost_schedule = not has
        job.save(update_fields=["lost_schedule"])
    return had and not has


def accept_no_schedule(job: Job) -> None:
    Job.objects.filter(pk=job.pk).update(lost_schedule=False)


def review(job: Job) -> None:
    """Open or close the job's inbox items, with an alert for each new one. None opens on a day off."""
    warnings = _causes(job)
    # A job for all phones that has never run is on a site that is still being set up.
    lost_phones = NO_PHONES in warnings and (not job.all_devices or job.runs.exists())
    for kind, warning, holds in (
        (notifications.NO_PHONES, NO_PHONES, lost_phones),
        (notifications.NO_SCHEDULE, NO_SCHEDULE, NO_SCHEDULE in warnings),
        (notifications.NOTHING_TO_FOLLOW, NOTHING_TO_FOLLOW, NOTHING_TO_FOLLOW in warnings),
    ):
        text, link = phrase("%(job)s: %(reason)s", job=job, reason=warning), job.get_absolute_url()
        if not holds:
            kind.close(job.key)
        elif not timetable.is_day_off(job, clock.now()) and kind.open(job.key, text, link=link):
            notifications.JOB_STALLED_EVENT.emit(f"{job.key}:{kind.name}:{clock.now().isoformat()}", text, link=link)


def left_without_phones(groups: Iterable[Group]) -> list[Job]:
    """List the jobs that have phones now, and would have none if these groups were deleted."""
    ids = [group.pk for group in groups]
    jobs = Job.objects.in_use().filter(all_devices=False, groups__in=ids).distinct()
    return [
        job
        for job in jobs
        if job.targets().exists()
        and not Device.objects.filter(Q(jobs=job) | Q(groups__in=job.groups.exclude(pk__in=ids)), enabled=True).exists()
    ]
