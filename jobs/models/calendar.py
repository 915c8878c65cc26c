"""Store named calendars, and what a job's schedule has to remember."""

from datetime import date

from django.db import models
from django.urls import reverse
from django.utils.translation import gettext_lazy as _

from core.phrases import NotFound, phrase
from jobs.calendars import public_holidays
from jobs.models.job import Job

READY_MADE = "Workdays"


def monday_to_friday() -> list[int]:
    return [0, 1, 2, 3, 4]


class DayKind(models.TextChoices):
    WORKDAY = "workday", _("Workday")
    MAKE_UP = "make_up", _("Make-up workday")
    OFF = "off", _("Day off")


class CalendarQuerySet(models.QuerySet["Calendar"]):
    def get_by_name(self, reference: str) -> "Calendar":
        """Find a calendar by its name or its key. Raises `NotFound`, with the nearest name."""
        from jobs.spec.types import nearest  # It imports pydantic, which would slow every command.

        reference, calendars = reference.strip(), list(self)
        if found := next((each for each in calendars if each.is_called(reference)), None):
            return found
        names = [each.name for each in calendars]
        if near := nearest(reference, names):
            reason = phrase(
                "There is no calendar named “%(name)s”. Did you mean “%(near)s”?", name=reference, near=near
            )
        else:
            reason = phrase(
                "There is no calendar named “%(name)s”. Add it on the Calendars page, or use one of these: %(known)s.",
                name=reference,
                known=", ".join(names[:20]) or "—",
            )
        raise NotFound(reason)

    def ensure_one(self) -> None:
        """Give a site that has no calendar the ready-made one, from Monday to Friday."""
        if not self.exists():
            self.get_or_create(key=READY_MADE, name=READY_MADE)


class Calendar(models.Model):
    """Which days are worked. A date that a person has set comes first, then public holidays, then the weekday."""

    # Its first name. Revisions refer to it by this, so that renaming it changes no job.
    key = models.CharField(_("key"), max_length=120, unique=True)
    name = models.CharField(_("name"), max_length=120, unique=True)
    # Monday is 0.
    weekdays = models.JSONField(_("working weekdays"), default=monday_to_friday)
    country = models.CharField(_("public holidays"), max_length=2, blank=True)
    # ISO dates that people have set, each with whether it is worked.
    dates = models.JSONField(default=dict)
    # Years that the library does not know, for which a person has said that the dates are right.
    checked_years = models.JSONField(default=list)

    objects = CalendarQuerySet.as_manager()

    class Meta:
        verbose_name = _("calendar")
        verbose_name_plural = _("calendars")
        ordering = ["name"]

    def __str__(self) -> str:
        return str(_("Workdays")) if self.name == READY_MADE else self.name

    def get_absolute_url(self) -> str:
        return reverse("admin:jobs_calendar_change", args=[self.pk])

    def is_called(self, name: str) -> bool:
        return name.casefold() in (self.name.casefold(), self.key.casefold())

    def kind_of(self, day: date) -> DayKind:
        usually_worked = day.weekday() in self.weekdays
        worked = self.dates.get(day.isoformat())
        if worked is None and self.country:
            year = public_holidays.of_year(self.country, day.year)
            worked = day in year.make_up_workdays or (usually_worked and day not in year.names)
        if not (usually_worked if worked is None else worked):
            return DayKind.OFF
        return DayKind.WORKDAY if usually_worked else DayKind.MAKE_UP

    def knows(self, year: int) -> bool:
        """Tell whether the year's public holidays can be relied on."""
        return not self.country or year in self.checked_years or public_holidays.of_year(self.country, year).is_known

    @property
    def jobs(self) -> list[Job]:
        """The jobs that name it, archived ones too."""
        jobs = Job.objects.filter(revision__source__contains='"calendar"').select_related("revision")
        return [job for job in jobs if job.spec.schedule.calendar == self.key]


class ScheduleState(models.Model):
    """The job that a job follows, and which of its past days were off. Only a job that needs either has one."""

    job = models.OneToOneField(Job, models.CASCADE, related_name="+")
    after = models.ForeignKey(Job, models.SET_NULL, null=True, blank=True, related_name="+")
    # What the other job finished before this starts nothing, as a time of day that has passed does not.
    follows_since = models.DateTimeField(null=True, blank=True)
    # Days before this one go by the lists below, whatever has happened to the schedule or its calendar since.
    recorded_until = models.DateField()
    # ISO dates: the days off, and the other days for which the schedule had no start.
    days_off = models.JSONField(default=list)
    days_left_out = models.JSONField(default=list)

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return str(self.job)
