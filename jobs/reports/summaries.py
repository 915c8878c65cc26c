"""Set up daily summaries, and send each when its time has come."""

from datetime import datetime, time, timedelta
from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction
from django.urls import reverse

from core import clock
from core.access import audit
from core.phrases import Phrase, UserError, joined, phrase, verbatim
from core.worker import timers
from dedup.periods import instant, wall_time
from jobs.models import DailySummary, Job
from jobs.notifications import DAILY_SUMMARY_EVENT
from jobs.progress import reports
from jobs.progress.board import Board
from jobs.progress.rows import EXPECTED, OUTSTANDING, ProgressStatus
from jobs.reports.owned_accounts import jobs_and_accounts
from notify import owners
from notify.models import Channel

MOST_JOBS = 200


def add(channel: Channel, at: time | str, owner: str = "") -> DailySummary:
    summary = DailySummary(channel=channel, time=at, owner=owner)
    save(summary)
    return summary


@transaction.atomic
def save(summary: DailySummary) -> None:
    """Store it. A time that has passed today is first used tomorrow."""
    summary.owner, summary.handled_until = summary.owner.strip(), clock.now()
    try:
        summary.full_clean()
    except ValidationError as error:
        raise UserError(verbatim(" ".join(error.messages))) from None
    if summary.owner and summary.channel.owners and owners.match_key(summary.owner) not in summary.channel.owner_keys:
        raise UserError(phrase("%(channel)s is only for other owners.", channel=summary.channel))
    action = phrase("Changed") if summary.pk else phrase("Added")
    summary.save()
    audit.record(action, summary, after=audit.snapshot(summary))


@transaction.atomic
def remove(summary: DailySummary) -> None:
    audit.record(phrase("Deleted"), summary, before=audit.snapshot(summary))
    summary.delete()


def describe(summary: DailySummary) -> dict[str, Any]:
    return {"id": summary.pk, "channel": summary.channel.name, "time": f"{summary.time:%H:%M}", "owner": summary.owner}


def send_due() -> None:
    """Send the summaries whose time has come. One that was missed while nothing ran goes late, for its own day."""
    timers.for_each(DailySummary.objects.select_related("channel"), _send_if_due)


def send_now(summary: DailySummary) -> None:
    now = clock.now()
    if not summary.channel.enabled:
        raise UserError(phrase("%(channel)s is switched off.", channel=summary.channel))
    with transaction.atomic():
        audit.record(phrase("Sent a summary"), summary)
        _send(summary, now, compose(summary, now) or phrase("No account is due today."))


def compose(summary: DailySummary, moment: datetime) -> Phrase:
    """Write a heading and a line for each job. It is empty if nobody is due, as on a day off."""
    wanted = {owners.match_key(summary.owner)} if summary.owner else summary.channel.owner_keys
    if summary.channel.owners and not wanted <= summary.channel.owner_keys:
        return Phrase()  # The channel has been given to other owners since.
    jobs = jobs_and_accounts(Job.objects.in_use().select_related("revision").order_by("name"), wanted)
    lines = [line for job, only in jobs if (line := _job_line(Board(job, moment, only=only), wanted))]
    if not lines:
        return Phrase()
    if (more := len(lines) - MOST_JOBS) > 0:
        lines[MOST_JOBS:] = [phrase("Further jobs: %(count)s.", count=more)]
    heading = verbatim(f"{wall_time(moment, clock.zone()):%Y-%m-%d} {summary.owner}".strip())
    numbered = {str(number): line for number, line in enumerate([heading, *lines])}
    return Phrase("\n".join(f"%({number})s" for number in numbered), dict(numbered))


def _job_line(board: Board, owner_keys: set[str]) -> Phrase:
    rows = [row for row in board.rows if row.status in EXPECTED]
    rows = [row for row in rows if owners.match_key(row.owner) in owner_keys] if owner_keys else rows
    # A phone that has not finished may hold accounts that nobody has seen yet.
    has_unknown = not owner_keys and not board.complete
    if not rows and not has_unknown:
        return Phrase()
    done = sum(row.status == ProgressStatus.DONE for row in rows)
    count = phrase("%(job)s: %(done)s of %(expected)s done.", job=board.job, done=done, expected=len(rows))
    if has_unknown:
        return joined([count, reports.describe_outstanding(board), reports.unconfirmed(board)])
    left = [row for row in rows if row.status in OUTSTANDING]
    return joined([count, reports.describe_rows(left) if left else Phrase(), reports.unconfirmed(board, among=rows)])


def _send_if_due(summary: DailySummary) -> None:
    now, zone = clock.now(), clock.zone()
    today = datetime.combine(wall_time(now, zone).date(), summary.time)
    due = instant(today if instant(today, zone) <= now else today - timedelta(days=1), zone)
    unchanged = DailySummary.objects.filter(pk=summary.pk, handled_until=summary.handled_until)
    if summary.handled_until > now + timedelta(days=1):  # The clock was ahead, and must not silence it until then.
        unchanged.update(handled_until=now)
    elif summary.handled_until < due:
        text = compose(summary, due)  # Before the transaction, since many boards take a while.
        with transaction.atomic():
            # Every host comes here. The one whose UPDATE matches sends it.
            if unchanged.update(handled_until=due) and text and summary.channel.enabled:
                _send(summary, due, text)


def _send(summary: DailySummary, moment: datetime, text: Phrase) -> None:
    DAILY_SUMMARY_EVENT.send_to(summary.channel, f"{summary.pk}:{moment.isoformat()}", text, reverse("admin:index"))
