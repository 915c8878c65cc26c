"""Start the jobs that have `after`, on each phone that the other job is through with.

It is decided from stored runs with the job's row locked, so asking again, or on another host, starts nothing twice.
"""

from datetime import datetime

from django.db import transaction

from backup import maintenance
from core import clock
from core.worker import timers
from jobs.models import Job, ScheduleState
from jobs.models.run import Status, Trigger
from jobs.progress.board import Board
from jobs.scheduling import queueing, schedule_state
from jobs.scheduling.timetable import Timetable


def start_followers(*jobs: Job) -> None:
    """Start what waited for these jobs, once the transaction is over. After a crash, `review_jobs` makes up for it."""
    if ids := list(ScheduleState.objects.filter(after__in=jobs).values_list("job", flat=True)):
        followers = list(Job.objects.filter(pk__in=ids))
        transaction.on_commit(lambda: timers.for_each(followers, _lock_and_start))


@transaction.atomic
def _lock_and_start(job: Job) -> None:
    start_if_due(Job.objects.lock(job.pk))


def start_if_due(job: Job) -> None:
    """Start a job on the phones that are ready for it, once for each in a period. The job must be locked."""
    now, timetable = clock.now(), Timetable.of(job)
    period = job.period(now)
    if not (timetable.followed and job.enabled) or job.paused_because or maintenance.restore_hold():
        return
    if timetable.is_day_off(now, period) or (job.deadline_at and job.deadline_at <= now):
        return  # A deadline that has come is reported first, since a start sets a new one.
    if timetable.follows_since > (period.end or clock.now()):  # The clock has been set back.
        schedule_state.follow_from(job, now)
    board, since = Board(job), max(period.start, timetable.follows_since)
    has_started = job.slots.filter(due_at__gte=period.start, fired=True).exists()
    waiting = board.target_ids - set(board.runs.filter(trigger=Trigger.SCHEDULE).values_list("device", flat=True))
    # A phone that is still at work on this job gets its turn later.
    waiting -= set(job.runs.unfinished().values_list("device", flat=True))
    if not waiting or (has_started and board.roster_is_done):
        return
    if ready := _through_with(Board(timetable.followed), waiting, since):
        job.slots.get_or_create(due_at=now, defaults={"fired": True})
        queueing.start(job, set() if board.roster_is_done else ready, Trigger.SCHEDULE)
        if board.roster_is_done:  # No run of it will end, and so set off the next.
            start_followers(job)


def _through_with(other: Board, phones: set[int], since: datetime) -> set[int]:
    """Return those of the phones on which the other job has ended since that time, and will try nothing more."""
    job = other.job
    busy = set(job.runs.unfinished().values_list("device", flat=True))
    # A run of an earlier period that ended only after midnight is not today's.
    recent = job.runs.filter(queued_at__gte=min(since, other.period.start), finished_at__gte=since)
    ended = recent.latest_by_device()
    if not (ended or job.slots.filter(due_at__gte=since, fired=True).exists()):
        return set()
    # Whoever stops a job does not expect that to start another.
    held = busy | {pk for pk, run in ended.items() if run.status == Status.STOPPED}
    if job.next_rerun_at or job.paused_because:
        given_up = set() if job.paused_because else queueing.out_of_attempts(job)
        given_up |= {pk for pk, run in ended.items() if run.queued_at < other.period.start}
        held |= other.phones_with_work() - given_up
    through = ended.keys() - held
    # The phones that it had no reason to run on wait for the whole of it.
    if not held and (other.target_ids <= through or other.all_done):
        return phones
    return phones & through
