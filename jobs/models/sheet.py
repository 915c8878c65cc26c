"""Store rosters and work lists, and their rows."""

from datetime import datetime
from typing import Any, Self

from django.db import models
from django.urls import reverse
from django.utils.translation import gettext_lazy as _

from core.phrases import NotFound, phrase
from core.tabular import table_reader
from dedup import identities
from devices.models import Device
from jobs.models.job import Job


class SheetQuerySet(models.QuerySet["Sheet"]):
    def work_list(self, name: str) -> "Sheet":
        if found := self.filter(name=name.strip()).first():
            return found
        known = ", ".join(map(str, self.filter(job=None).order_by("name")[:20])) or "—"
        raise NotFound(phrase("There is no work list named “%(name)s”. Lists: %(known)s.", name=name, known=known))

    def with_size(self) -> Any:
        return self.annotate(size=models.Count("rows", filter=models.Q(rows__present=True)))


class SheetManager(models.Manager["Sheet"]):
    def roster_in_force(self, job_id: int) -> "Sheet | None":
        return self.filter(job=job_id, in_force=True).first()


class Sheet(models.Model):
    """A job's roster, or a named work list. Either is data beside the job, and not part of its revisions."""

    job = models.OneToOneField(Job, models.CASCADE, null=True, blank=True, related_name="+", verbose_name=_("job"))
    name = models.CharField(_("name"), max_length=120, unique=True, null=True, blank=True)
    # A roster in force allows nobody else, even while it is empty: removing the last row must not let everyone act.
    in_force = models.BooleanField(default=False, editable=False)
    # The further columns, in their order.
    columns = models.JSONField(default=list, editable=False)
    # Another random number after each change of its rows, by which a long import sees that it has to compare again.
    version = models.PositiveIntegerField(default=0, editable=False)
    used_by = models.ManyToManyField(Job, related_name="work_lists", editable=False)

    objects = SheetManager.from_queryset(SheetQuerySet)()

    class Meta:
        verbose_name = _("roster or work list")
        verbose_name_plural = _("rosters and work lists")
        # Both may be empty: on MySQL, Django clears the job before it deletes the sheet.
        constraints = [
            models.CheckConstraint(name="sheet_roster_or_list", condition=models.Q(job=None) | models.Q(name=None))
        ]

    def __str__(self) -> str:
        return self.name or str(phrase("Roster of %(job)s", job=self.job))

    def get_absolute_url(self) -> str:
        return reverse(
            "admin:jobs_sheet_rows", kwargs={"job_id": self.job_id} if self.job_id else {"sheet_id": self.pk}
        )

    @property
    def is_roster(self) -> bool:
        return self.job_id is not None

    @property
    def key_column(self) -> str:
        return "identity" if self.is_roster else "item"

    def current_rows(self) -> "SheetRowQuerySet":
        """Return the rows in their order. An unsaved sheet has none."""
        return SheetRow.objects.current().filter(sheet=self.pk or 0).select_related("device").order_by("pk")


class SheetRowQuerySet(models.QuerySet["SheetRow"]):
    def current(self) -> Self:
        return self.filter(present=True)

    def as_of(self, moment: datetime) -> Self:
        return self.filter(models.Q(removed_at=None) | models.Q(removed_at__gt=moment), added_at__lte=moment)


class SheetRow(models.Model):
    """An account or item. A removed row is kept, so that the board of a past period still knows whom it expected."""

    sheet = models.ForeignKey(Sheet, models.CASCADE, related_name="rows", verbose_name=_("roster or work list"))
    key = models.CharField(_("identity or item"), max_length=identities.MAX_LENGTH)
    name = models.CharField(_("display name"), max_length=200, blank=True)
    device = models.ForeignKey(
        Device, models.SET_NULL, null=True, blank=True, related_name="+", verbose_name=_("phone")
    )
    values = models.JSONField(_("further columns"), default=dict, blank=True)
    # Only such rows go when the job's file no longer names them.
    from_file = models.BooleanField(_("from the job's file"), default=False)
    added_at = models.DateTimeField(_("added"))
    removed_at = models.DateTimeField(null=True, blank=True)
    # True or NULL, which a unique index ignores on both databases.
    present = models.BooleanField(null=True, default=True)

    objects = SheetRowQuerySet.as_manager()

    class Meta:
        verbose_name = _("row")
        verbose_name_plural = _("rows")
        default_permissions = ()
        constraints = [models.UniqueConstraint(fields=["sheet", "present", "key"], name="sheet_row_once")]

    def __str__(self) -> str:
        return self.key

    @property
    def further(self) -> str:
        return " · ".join(f"{column}: {cell}" for column, cell in self.values.items())

    def cell(self, column: str) -> str:
        """Look up a cell by a variable's spelling of the heading: `first_name` finds "First Name"."""
        own = {"identity": self.key, "item": self.key, "name": self.name}
        if self.device_id and column == "phone":
            return str(self.device)
        cells = own | self.values
        return str(
            cells.get(column) or {table_reader.fold(k): v for k, v in cells.items()}.get(table_reader.fold(column), "")
        )
