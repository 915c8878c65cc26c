"""Define the tools that read calendars, and set their dates."""

from typing import Literal

from django.utils.translation import gettext_noop as _
from pydantic import Field

from assistant.models import Conversation
from assistant.safety import approvals
from assistant.tools.base import Result, Tool
from core.phrases import phrase
from jobs.calendars import dates, describing, editing
from jobs.models import Calendar


class ReadCalendars(Tool):
    """List the calendars that a schedule's `calendar` can name. With a name, give its holidays in a year."""

    tool_name, permissions, only_reads = "read_calendars", ("jobs.view_calendar",), True
    title = _("Read the calendars")

    calendar: str = Field("", max_length=120)
    year: int | None = None

    def run(self, conversation: Conversation) -> Result:
        if self.calendar:
            return Result.from_data(describing.year_data(Calendar.objects.get_by_name(self.calendar), self.year))
        return Result.from_data([describing.calendar_data(calendar) for calendar in Calendar.objects.all()])


class SetCalendarDates(Tool):
    """Make dates in a calendar days off, workdays, or as usual again. A person has to approve."""

    tool_name, permissions = "set_calendar_dates", ("jobs.change_calendar",)
    title = _("Set a calendar's dates")

    calendar: str = Field(max_length=120)
    dates: str = Field(max_length=2000, description="Such as: 2030-10-01..2030-10-07, 2030-12-25")
    kind: Literal["off", "workday", "usual"]

    def run(self, conversation: Conversation) -> Result:
        calendar, days = Calendar.objects.get_by_name(self.calendar), dates.parse_ranges(self.dates)
        subject = {"calendar": calendar.name, "dates": [*map(str, days)], "become": self.kind}
        approvals.require(conversation, [phrase("It changes the days on which jobs start.")], subject)
        return Result.from_data({"days": editing.set_dates(calendar, self.dates, self.kind)})
