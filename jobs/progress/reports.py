"""Send a job's alerts: a final failure, completion, and who is missing."""

from collections import defaultdict
from datetime import datetime

from backup import maintenance
from core import clock
from core.phrases import Phrase, joined, phrase, verbatim
from jobs import notifications
from jobs.models import Job, Run
from jobs.progress.board import Board
from jobs.progress.rows import OUTSTANDING, URGENCY, ProgressStatus, Row
from jobs.scheduling import queueing
from notify.models import Channel
from notify.owners import match_key

MOST_NAMES = 200
MOST_CAUSES = 5


def report_final_failure(job: Job, run: Run) -> None:
    text = phrase("%(job)s failed on %(phone)s. %(reason)s", job=job, phone=run.device, reason=run.reason)
    # A job that runs every minute fails the same way every minute, and says so once a period.
    key = f"{job.key}:{job.period(run.queued_at).label}:{run.device_id}:{run.failed_step}"
    notifications.RUN_FAILED_EVENT.emit(key, text, link=run.get_absolute_url())


def report_if_complete(board: Board) -> None:
    job, key = board.job, f"{board.job.key}:{board.period.label}"
    if notifications.JOB_COMPLETE_EVENT.was_emitted(key) or not board.all_done:
        return
    if not any(chore.has_more_to_come for chore in board.chores):
        counts = board.counts
        text = phrase(
            "%(job)s is complete for %(period)s: %(done)s done, %(excused)s excused.",
            job=job,
            period=board.period.label,
            done=counts["done"],
            excused=counts["excused"],
        )
        notifications.JOB_COMPLETE_EVENT.emit(key, joined([text, unconfirmed(board)]), link=job.get_absolute_url())


def report_outcome(board: Board) -> None:
    """Report a job that has no run left: that it is complete or, if nothing more will be tried, who is missing."""
    report_if_complete(board)
    if _nothing_more_will_be_tried(board) and not board.complete:
        text = phrase("%(job)s: nothing more will be tried for %(period)s.", job=board.job, period=board.period.label)
        if not board.period.end:
            text = phrase("%(job)s has no run left.", job=board.job)
        _name_the_missing(board, board.job.deadline_at, text)


def report_deadline(board: Board, deadline: datetime) -> None:
    if board.complete:
        report_if_complete(board)
        return
    text = phrase("%(job)s is past its deadline for %(period)s.", job=board.job, period=board.period.label)
    _name_the_missing(board, deadline, text)


def describe_outstanding(board: Board) -> Phrase:
    missing, in_doubt, phones = map(_listed, _names_left(board))
    left = phrase(
        "Missing: %(missing)s. In doubt: %(in_doubt)s. Phones that have not finished: %(phones)s.",
        missing=missing,
        in_doubt=in_doubt,
        phones=phones,
    )
    has_not_started = _has_phone_that_never_ran(board)
    not_started = board.timetable.why_not_started() if has_not_started else Phrase()
    hold = maintenance.current_hold()
    return joined([left, hold.reason if hold else Phrase(), not_started, *board.unseen[:MOST_CAUSES], *board.warnings])


def describe_rows(rows: list[Row]) -> Phrase:
    missing, in_doubt = map(_listed, _missing_and_in_doubt(rows))
    return phrase("Missing: %(missing)s. In doubt: %(in_doubt)s.", missing=missing, in_doubt=in_doubt)


def unconfirmed(board: Board, among: list[Row] | None = None) -> Phrase:
    """Say how many of those who are done rest only on a tap that the phone took."""
    wanted = {row.identity for row in (board.unconfirmed if among is None else among)}
    if count := sum(row.identity in wanted for row in board.unconfirmed):
        return phrase("Done with no confirmation from the app: %(count)s.", count=count)
    return Phrase()


def _nothing_more_will_be_tried(board: Board) -> bool:
    job, end = board.job, board.period.end
    if not (board.is_current and job.enabled):
        return False
    if not job.deadline_at and queueing.deadline_after(job, clock.now()):
        return False  # The deadline has come, and has named them.
    if not job.paused_because:
        # A job that acts once ever always has another start ahead, so there each round is reported.
        if end and job.next_slot_at and job.next_slot_at < (job.deadline_at or end):
            return False
        if job.next_rerun_at and board.phones_with_work() - queueing.out_of_attempts(job):
            return False
    # Somebody who runs the phones one at a time is not told after each.
    return not end or not _has_phone_that_never_ran(board)


def _has_phone_that_never_ran(board: Board) -> bool:
    return bool(board.names_without_pass.keys() - board.last_runs.keys())


def _name_the_missing(board: Board, deadline: datetime | None, opening: Phrase) -> None:
    """Send it once for a deadline, and again only if the names have changed."""
    if board.is_day_off:
        return
    key = f"{board.job.key}:{deadline.isoformat() if deadline else ''}:{_names_left(board)}"
    notifications.DEADLINE_MISSED_EVENT.emit(
        key, joined([opening, describe_outstanding(board)]), link=board.job.get_absolute_url()
    )
    _tell_owners(board, deadline, opening)


def _tell_owners(board: Board, deadline: datetime | None, opening: Phrase) -> None:
    """Send each owner who has a channel the names of their own accounts, and of no other."""
    with_channel, by_owner = Channel.objects.owner_keys(), defaultdict(list)
    for row in board.rows if with_channel else ():
        if row.status in OUTSTANDING and (owner := match_key(row.owner)) in with_channel:
            by_owner[owner].append(row)
    for owner, rows in by_owner.items():
        missing, in_doubt = _missing_and_in_doubt(rows)
        left = describe_rows(rows)
        key = f"{board.job.key}:{deadline.isoformat() if deadline else board.period.label}:{owner}:{missing}:{in_doubt}"
        notifications.DEADLINE_MISSED_EVENT.emit(
            key, joined([opening, left]), board.job.get_absolute_url(), owner=rows[0].owner, only_for_owner=True
        )


def _names_left(board: Board) -> tuple[list[str], list[str], list[str]]:
    return *_missing_and_in_doubt(board.rows), [*board.names_without_pass.values()]


def _missing_and_in_doubt(rows: list[Row]) -> tuple[list[str], list[str]]:
    rows = sorted(rows, key=lambda row: (URGENCY[row.status], row.name))
    return (
        [row.label for row in rows if row.status in (ProgressStatus.MISSING, ProgressStatus.WORKING)],
        [row.label for row in rows if row.status == ProgressStatus.IN_DOUBT],
    )


def _listed(names: list[str]) -> Phrase:
    shown = ", ".join(names[:MOST_NAMES]) or "—"
    more = len(names) - MOST_NAMES
    return phrase("%(names)s and %(count)s more", names=shown, count=more) if more > 0 else verbatim(shown)
