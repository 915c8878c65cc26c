from argparse import Namespace
from pathlib import Path

from django.core.management.base import CommandError
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from core.management import base
from jobs.models import DailySummary
from jobs.reports import summaries
from jobs.reports.resources import DayReport, MonthReport, Report
from notify import owners
from notify.models import Channel


class Command(base.Command):
    def declare(self) -> None:
        day, month = self.verb("day", self.day), self.verb("month", self.month)
        schedule = self.verb("schedule", self.schedule)
        day.add_argument("--date", default="", metavar="2030-01-31", help=_("default: today"))
        month.add_argument("--month", default="", metavar="2030-01", help=_("default: this month"))
        for parser in (day, month):
            parser.add_argument("file", type=Path, metavar="FILE", help=_("Excel, or CSV if it ends in .csv"))
            parser.add_argument("--job", default="", metavar="NAME")
        for parser in (day, month, schedule):
            parser.add_argument("--owner", default="", metavar="OWNER")
        schedule.add_argument("channel", metavar="CHANNEL")
        schedule.add_argument("time", metavar="HH:MM")
        self.verb("summaries", self.list_summaries)
        self.verb("unschedule", self.unschedule).add_argument("id", type=base.positive, metavar="ID")

    @base.described(gettext_lazy("Save each job's accounts with their status on a day."))
    def day(self, options: Namespace) -> None:
        self._save(DayReport(options.date, options.job, options.owner), options)

    @base.described(gettext_lazy("Save a month's accounts by days, with totals."))
    def month(self, options: Namespace) -> None:
        self._save(MonthReport(options.month, options.job, options.owner), options)

    @base.described(gettext_lazy("Send a summary to a channel each day."))
    def schedule(self, options: Namespace) -> None:
        summary = summaries.add(Channel.objects.get_by_name(options.channel), options.time, options.owner)
        self._warn_of_unknown(options.owner)
        self.report(summaries.describe(summary), _("Saved %(name)s.") % {"name": summary})

    @base.described(gettext_lazy("List the daily summaries."))
    def list_summaries(self, options: Namespace) -> None:
        rows = map(summaries.describe, DailySummary.objects.select_related("channel"))
        self.table(rows, "id", "channel", "time", "owner", empty=_("There are no daily summaries."))

    @base.described(gettext_lazy("Stop sending a daily summary."))
    def unschedule(self, options: Namespace) -> None:
        if not (summary := DailySummary.objects.filter(pk=options.id).first()):
            raise CommandError(_("There is no daily summary %(id)s.") % {"id": options.id})
        summaries.remove(summary)
        self.report({"removed": True}, _("Removed %(channel)s.") % {"channel": summary})

    def _save(self, report: Report, options: Namespace) -> None:
        report.save_as(options.file)
        self._warn_of_unknown(options.owner)
        self.report({"file": str(options.file)}, _("Saved %(name)s.") % {"name": options.file})

    def _warn_of_unknown(self, owner: str) -> None:
        self.warn(filter(None, [owners.unknown_warning([owner] if owner else [])]))
