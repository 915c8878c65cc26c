import re
from argparse import Namespace

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from core.management import base
from jobs.calendars import describing, editing
from jobs.models import Calendar


class Command(base.Command):
    def declare(self) -> None:
        self.verb("list", self.list_calendars)
        verbs = {"show": self.show, "add": self.add, "set": self.change, "dates": self.dates}
        verbs |= {"checked": self.checked, "delete": self.delete}
        parsers = {name: self.verb(name, action) for name, action in verbs.items()}
        for parser in parsers.values():
            parser.add_argument("calendar", metavar="CALENDAR")
        parsers["show"].add_argument("--year", type=base.positive)
        for parser in (parsers["add"], parsers["set"]):
            parser.add_argument("--weekdays", type=re.compile(r"[^\s,，、]+").findall, metavar="mon,tue,…")
            parser.add_argument("--country", metavar="CN", help=_("whose public holidays; an empty value for none"))
        parsers["set"].add_argument("--name", help=_("a new name"))
        parsers["dates"].add_argument("kind", choices=list(editing.WORKED))
        parsers["dates"].add_argument("dates", nargs="+", metavar="DATE", help="2030-10-01, 2030-10-01..2030-10-07")
        parsers["checked"].add_argument("year", type=base.positive, metavar="YEAR")

    @base.described(gettext_lazy("List the calendars, and the jobs that use each."))
    def list_calendars(self, options: Namespace) -> None:
        rows = [describing.calendar_data(calendar) for calendar in Calendar.objects.all()]
        self.warn(row["warning"] for row in rows if row["warning"])
        self.table(rows, "name", "weekdays", "country", "jobs", empty=_("No calendars yet."))

    @base.described(gettext_lazy("Show a year's holidays, make-up workdays and dates set by hand."))
    def show(self, options: Namespace) -> None:
        data = describing.year_data(Calendar.objects.get_by_name(options.calendar), options.year)
        self.warn(filter(None, [data["warning"]]))
        if self.as_json:
            return self.report(data, "")
        by_hand = {"holiday": _("Set by hand")}
        days = (day | {"kind": day["kind"].label} | (by_hand if day["by_hand"] else {}) for day in data["days"])
        return self.table(days, "date", "kind", "holiday", empty=_("Every day of that year goes by its weekday."))

    @base.described(gettext_lazy("Add a calendar. It works from Monday to Friday unless you say otherwise."))
    def add(self, options: Namespace) -> None:
        self._saved(editing.add(options.calendar, weekdays=options.weekdays, country=options.country))

    @base.described(gettext_lazy("Change a calendar's name, working weekdays or public holidays."))
    def change(self, options: Namespace) -> None:
        calendar = Calendar.objects.get_by_name(options.calendar)
        self._saved(editing.change(calendar, name=options.name, weekdays=options.weekdays, country=options.country))

    @base.described(gettext_lazy("Make dates days off, workdays, or as usual again."))
    def dates(self, options: Namespace) -> None:
        count = editing.set_dates(Calendar.objects.get_by_name(options.calendar), " ".join(options.dates), options.kind)
        self.report({"days": count}, _("Days set: %(count)d.") % {"count": count})

    @base.described(gettext_lazy("Say that a year's dates are right, which ends the warning about it."))
    def checked(self, options: Namespace) -> None:
        self._saved(editing.mark_checked(Calendar.objects.get_by_name(options.calendar), options.year))

    @base.described(gettext_lazy("Delete a calendar that no job uses."))
    def delete(self, options: Namespace) -> None:
        editing.delete(Calendar.objects.get_by_name(options.calendar))
        self.report({"deleted": options.calendar}, _("The calendar was deleted."))

    def _saved(self, calendar: Calendar) -> None:
        data = describing.calendar_data(calendar)
        self.warn(filter(None, [data["warning"]]))
        self.report(data, _("The calendar was saved."))
