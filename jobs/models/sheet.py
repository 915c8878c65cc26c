"""Store work lists and their items."""

from typing import Any

from django.db import models
from django.urls import reverse
from django.utils.translation import gettext_lazy as _

from accounts.models.sheet import BaseRow, BaseSheet, RowQuerySet
from core.phrases import NotFound, phrase
from dedup import identities
from jobs.models.job import Job


class SheetQuerySet(models.QuerySet["Sheet"]):
    def work_list(self, name: str) -> "Sheet":
        if found := self.filter(name=name.strip()).first():
            return found
        known = ", ".join(map(str, self.order_by("name")[:20])) or "—"
        raise NotFound(phrase("There is no work list named “%(name)s”. Lists: %(known)s.", name=name, known=known))

    def with_size(self) -> Any:
        return self.annotate(size=models.Count("rows", filter=models.Q(rows__present=True)))


class Sheet(BaseSheet):
    """A named work list. It is data beside the jobs, and not part of their revisions."""

    key_column, resource_path = "item", "jobs.resources.WorkListResource"
    add_permission, change_permission = "jobs.add_sheet", "jobs.change_sheet"

    used_by = models.ManyToManyField(Job, related_name="work_lists", editable=False)

    objects = SheetQuerySet.as_manager()

    class Meta:
        verbose_name = _("work list")
        verbose_name_plural = _("work lists")

    def __str__(self) -> str:
        return self.name or ""

    def get_absolute_url(self) -> str:
        return reverse("admin:jobs_sheet_rows", kwargs={"sheet_id": self.pk})

    def current_rows(self) -> "SheetRowQuerySet":
        return SheetRow.objects.current().filter(sheet=self.pk or 0).order_by("pk")


class SheetRowQuerySet(RowQuerySet["SheetRow"]):
    pass


class SheetRow(BaseRow):
    key_field, sheet_field = "key", "sheet"

    sheet = models.ForeignKey(Sheet, models.CASCADE, related_name="rows", verbose_name=_("work list"))
    key = models.CharField(_("item"), max_length=identities.MAX_LENGTH)

    objects = SheetRowQuerySet.as_manager()

    class Meta:
        verbose_name = _("row")
        verbose_name_plural = _("rows")
        default_permissions = ()
        constraints = [models.UniqueConstraint(fields=["sheet", "present", "key"], name="sheet_row_once")]
