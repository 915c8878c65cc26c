"""Read a command's options for a board, and lay the board out as text."""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence

from django.core.exceptions import ValidationError
from django.core.management.base import CommandError
from django.utils import timezone
from django.utils.translation import gettext as _

from core import clock
from core.management.headings import HEADINGS
from dedup.models import Evidence
from jobs.models import Job
from jobs.progress import blanket_doubts, reports
from jobs.progress.board import Board
from jobs.progress.chores import Chore
from jobs.progress.filters import BoardFilter
from jobs.progress.rows import Cell, DetailedRow, ProgressStatus


def add_filters(parser: ArgumentParser) -> None:
    parser.add_argument("--at", metavar="TIME", help=_("as 2030-01-31 or 2030-01-31T09:00, in the site's zone"))
    parser.add_argument("--status", default="", choices=ProgressStatus.values)
    parser.add_argument("--chore", default="", metavar="NAME", help=_("only this chore"))
    parser.add_argument("--owner", default="", metavar="NAME")
    parser.add_argument("--where", default="", metavar="COLUMN=TEXT", help=_("by a further column of the list"))
    parser.add_argument("--search", default="", metavar="TEXT", help=_("part of an account, a name or a phone"))
    parser.add_argument("--unconfirmed", action="store_true", help=_("only those done with no confirmation"))


def board_and_filter(job: Job, options: Namespace) -> tuple[Board, BoardFilter]:
    from core.admin.changelist import TimeField  # The admin would slow the start of every other verb.

    column, _sign, value = options.where.partition("=")
    if options.where and not (column and value):
        raise CommandError(_("Write --where as COLUMN=TEXT."))
    try:
        with timezone.override(clock.zone()):
            at = TimeField(required=False).clean(options.at)
            if at and "T" not in options.at and ":" not in options.at:
                at = at.replace(hour=job.starts_at.hour, minute=job.starts_at.minute)  # A date means the app's day.
    except ValidationError as error:
        raise CommandError(f"--at: {error.messages[0]}") from error
    wanted = BoardFilter(
        options.status, options.chore, options.owner, column.strip(), value, options.search, options.unconfirmed
    )
    return Board(job, at), wanted


def grid(rows: Sequence[DetailedRow], chores: Sequence[Chore]) -> list[list[str]]:
    """Lay out a heading and a line for each account, leaving out the columns that are empty."""
    headings = [str(HEADINGS[name]) for name in ("account", "name", "owner", "phone")]
    headings += [*(chore.name or str(HEADINGS["state"]) for chore in chores), str(HEADINGS["why"])]
    lines = [
        [
            row.name,
            row.display_name,
            row.owner,
            row.phone,
            *(_text_of(row.cells.get(chore.name)) for chore in chores),
            row.why,
        ]
        for row in rows
    ]
    used = [column for column in range(len(headings)) if any(line[column] for line in lines)]
    return [[line[column] for column in used] for line in (headings, *lines)]


def _text_of(cell: Cell | None) -> str:
    if not cell:
        return ""
    parts = [str(cell.status.label)]
    if cell.times > 1:
        parts.append(f"{cell.done}/{cell.times}")
    if cell.when:
        parts.append(f"{cell.when.astimezone(clock.zone()):%m-%d %H:%M}")
    notes = [str(cell.evidence.label)] if cell.evidence and cell.evidence != Evidence.CONFIRMED else []
    if cell.due_at:
        notes.append(_("Due again: %(time)s") % {"time": f"{cell.due_at.astimezone(clock.zone()):%m-%d %H:%M}"})
    return " ".join([*parts, *(f"({note})" for note in notes)])


def headline(board: Board) -> str:
    counts = _("%(period)s: %(done)s done, %(working)s working, %(in_doubt)s in doubt, %(missing)s missing.")
    lines = [counts % (board.counts | {"period": board.period.label})]
    if board.is_day_off:
        lines.append(_("It is a day off, so nobody is missing."))
    elif board.complete:
        lines.append(_("The job is complete."))
    elif waiting_for := ", ".join(str(phone.device) for phone in board.phones_without_pass):
        lines.append(_("Phones that have not finished: %(phones)s.") % {"phones": waiting_for})
        if board.counts["done"] == board.expected_count and all(
            p.last_run and not p.last_run.unfinished for p in board.phones_without_pass
        ):
            lines.append(_("If they have no account left that must act, let them off with “job excuse NAME PHONE”."))
    notes = [reports.unconfirmed(board), *board.unseen, *board.held_back.values(), *board.warnings]
    notes += [blanket.reason for blanket in blanket_doubts.unresolved(board.job)]
    lines += dict.fromkeys(str(note) for note in notes if note)
    if board.job.paused_because:
        lines.append(_("The job has paused. %(reason)s") % {"reason": board.job.paused_because})
    return "\n".join(lines)
