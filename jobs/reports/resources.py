"""Export a day's accounts, and a month's accounts by days. Both are read from the boards, so they count as those do."""

import re
from calendar import monthrange
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from pathlib import Path
from typing import Any

from django.db.models import Exists, OuterRef, Q
from django.http import HttpResponseBase
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from core import clock
from core.phrases import UserError, phrase
from core.tabular import table_writer
from core.tabular.exporting import ExportField, ExportResource
from dedup.periods import instant
from jobs.calendars import dates
from jobs.models import Job, Run
from jobs.progress.board import Board
from jobs.progress.filters import BoardFilter
from jobs.progress.job_history import JobHistory
from jobs.progress.rows import EXPECTED, URGENCY, ProgressStatus, Row
from jobs.reports.owned_accounts import jobs_and_accounts
from jobs.scheduling.timetable import Timetable
from notify.owners import match_key

DAY, INSTANT = timedelta(days=1), timedelta(microseconds=1)
TOTALS = (ProgressStatus.DONE, ProgressStatus.MISSING, ProgressStatus.IN_DOUBT, ProgressStatus.EXCUSED)


@dataclass(slots=True)
class ReportRow:
    job: str
    account: str
    name: str = ""
    owner: str = ""
    phone: str = ""
    status: str = ""
    why: str = ""
    # The month's sheet: by day, and by what is totalled.
    cells: dict[Any, Any] = field(default_factory=dict)


class _CellField(ExportField):
    def __init__(self, key: object, heading: object) -> None:
        super().__init__("cells", heading, ProgressStatus.choices)
        self.key = key

    def get_value(self, instance: ReportRow) -> object:
        return instance.cells.get(self.key)


class Report(ExportResource):
    """The accounts of every job, or of one job or owner, from the day `first` to the day `last`."""

    job = ExportField("job", _("Job"))
    account = ExportField("account", _("Account"))
    name = ExportField("name", _("Name"))
    owner = ExportField("owner", _("Owner"))

    def __init__(self, title: str, first: date, last: date, job: str, owner: str) -> None:
        super().__init__()
        if first > dates.today():
            raise UserError(phrase("%(date)s has not come yet.", date=title))
        self.title, self.first, self.last, self.shown = title, first, last, BoardFilter(owner=owner)
        jobs = [Job.objects.get_by_name(job)] if job else _jobs_between(first, last)
        self.jobs = list(jobs_and_accounts(jobs, {match_key(owner)} - {""}))

    def rows(self) -> Iterator[ReportRow]:
        raise NotImplementedError

    def as_download(self, *, as_csv: bool = False) -> HttpResponseBase:
        rows = list(self.rows())
        kind: Any = "csv" if as_csv or len(rows) > table_writer.MAX_XLSX_ROWS else "xlsx"
        return table_writer.download(f"AutoControl {self.title}", *self.stream(rows), kind)

    def save_as(self, path: Path) -> None:
        table_writer.save(path, *self.stream(self.rows()))


class DayReport(Report):
    """A row for each account of each job, as the job's board had it at the end of that day, or has it now."""

    phone = ExportField("phone", _("Phone"))
    status = ExportField("status", _("Status"), ProgressStatus.choices)
    why = ExportField("why", _("Why"))

    def __init__(self, day: str = "", job: str = "", owner: str = "") -> None:
        days = dates.parse_days(day, dates.today().year) if day.strip() else [dates.today()]
        if len(days) > 1:
            raise UserError(phrase("Give one day."))
        super().__init__(days[0].isoformat(), days[0], days[0], job, owner)

    def rows(self) -> Iterator[ReportRow]:
        for job, only in self.jobs:
            moment = min(Timetable.of(job).start_of(self.first + DAY) - INSTANT, clock.now())
            for row in self.shown.detailed_rows(Board(job, moment, only=only)) if moment >= _created_at(job) else ():
                yield ReportRow(job.name, row.name, row.display_name, row.owner, row.phone, row.status, row.why)


class MonthReport(Report):
    """A row for each account of each job, with a column for each day, totals, and a last row of those who were done.

    A period stands under the day on which it ends, or under today. Of several in a day, the worst is shown.
    """

    def __init__(self, month: str = "", job: str = "", owner: str = "") -> None:
        first = _parse_month(month)
        super().__init__(f"{first:%Y-%m}", first, first.replace(day=monthrange(first.year, first.month)[1]), job, owner)
        columns: dict[object, object] = {day: str(day) for day in range(1, self.last.day + 1)}
        columns |= {"due": gettext("Days due")} | {status: status.label for status in TOTALS}
        self.fields |= {f"cell_{key}": _CellField(key, heading) for key, heading in columns.items()}

    def rows(self) -> Iterator[ReportRow]:
        totals: Counter[object] = Counter()
        for job, only in self.jobs:
            for row, days in self._statuses(job, only):
                counts = Counter(days.values())
                sums = {"due": sum(counts[status] for status in EXPECTED)} | {key: counts[key] for key in TOTALS}
                totals.update(sums)
                totals.update({day: int(status == ProgressStatus.DONE) for day, status in days.items()})
                yield ReportRow(job.name, row.name, row.display_name, row.owner, cells={**days, **sums})
        yield ReportRow(gettext("Total"), "", cells=totals)

    def _statuses(self, job: Job, only: set[str] | None) -> list[tuple[Row, dict[int, ProgressStatus]]]:
        timetable, now = Timetable.of(job), clock.now()
        end = min(timetable.start_of(self.last + DAY), job.archived_at or now + INSTANT)
        if not job.enabled:  # The days after its last run are not due.
            last_run = job.runs.order_by("queued_at").last()
            end = min(end, (job.period(last_run.queued_at).end or end) if last_run else _created_at(job))
        moment = max(timetable.start_of(self.first), _created_at(job))
        latest: dict[str, Row] = {}
        days: dict[str, dict[int, ProgressStatus]] = defaultdict(dict)
        history = JobHistory(job, moment, only)
        while moment < end:
            board = history.board(moment)
            if (day := timetable.day_of(board.as_of)) <= self.last:
                number = day.day
                for row in self.shown.matching_rows(board):
                    latest[row.identity], own = row, days[row.identity]
                    if number not in own or URGENCY[row.status] < URGENCY[own[number]]:
                        own[number] = row.status
            moment = board.period.end or end
        return [(latest[identity], days[identity]) for identity in sorted(latest)]


def _jobs_between(first: date, last: date) -> list[Job]:
    """List the jobs in use, and those that have been put away but ran in these days."""
    start, end = (instant(datetime.combine(day, datetime.min.time()), clock.zone()) for day in (first, last + DAY))
    ran = Exists(Run.objects.filter(job=OuterRef("pk"), queued_at__gte=start, queued_at__lt=end))
    in_use = Q(pk__in=Job.objects.in_use())
    return list(Job.objects.filter(in_use | ran).select_related("revision").order_by("name"))


def _created_at(job: Job) -> datetime:
    return job.revisions.only("job", "created_at").earliest("number").created_at


def _parse_month(text: str) -> date:
    if not text.strip():
        return dates.today().replace(day=1)
    found = re.fullmatch(r"\s*(\d{4})\s*[-/.年]?\s*(0?[1-9]|1[0-2])\s*月?\s*", text)
    if not found:
        raise UserError(phrase("Write a month as 2030-01."))
    return date(dates.valid_year(int(found[1])), int(found[2]), 1)
