"""What a job tells people without being asked."""

from collections.abc import Iterable
from datetime import datetime

from core.phrases import Phrase, phrase
from jobs import events
from jobs.board import Board
from jobs.models import Job, Run


def failed_for_good(job: Job, run: Run) -> None:
    text = phrase("%(job)s failed on %(phone)s. %(reason)s", job=job, phone=run.device, reason=run.reason)
    # A job that runs every minute fails the same way every minute, and says so once a period.
    key = f"{job.key}:{job.period(run.queued_at).label}:{run.device_id}:{run.failed_step}"
    events.RUN_FAILED.emit(key, text, link=run.get_absolute_url())


def say_if_complete(board: Board) -> None:
    job, key = board.job, f"{board.job.key}:{board.period.label}"
    if not events.JOB_COMPLETE.has_had(key) and board.complete:
        counts = board.counts
        text = phrase(
            "%(job)s is complete for %(period)s: %(done)s done, %(excused)s excused.",
            job=job,
            period=board.period.label,
            done=counts["done"],
            excused=counts["excused"],
        )
        events.JOB_COMPLETE.emit(key, text, link=job.get_absolute_url())


def deadline_came(board: Board, deadline: datetime) -> None:
    if board.complete:
        say_if_complete(board)
        return
    job = board.job
    text = phrase(
        "%(job)s is past its deadline for %(period)s. %(left)s",
        job=job,
        period=board.period.label,
        left=what_is_left(board),
    )
    events.DEADLINE_MISSED.emit(f"{job.key}:{deadline.isoformat()}", text, link=job.get_absolute_url())


def what_is_left(board: Board) -> Phrase:
    names = board.summary()
    return phrase(
        "Missing: %(missing)s. In doubt: %(in_doubt)s. Phones that have not finished: %(phones)s.",
        missing=_listed(names["missing"] + names["working"]),
        in_doubt=_listed(names["in_doubt"]),
        phones=_listed(str(phone.device) for phone in board.phones_without_pass),
    )


def _listed(names: Iterable[str]) -> str:
    return ", ".join(names) or "—"
