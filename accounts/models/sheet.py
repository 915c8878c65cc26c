"""Define what account lists and work lists have in common: rows with further columns, kept after their removal."""

import secrets
from collections.abc import Iterable
from datetime import datetime
from typing import Any, ClassVar, Self, TypeVar

from django.db import models
from django.utils.translation import gettext_lazy as _

from core.tabular.table_reader import fold

R = TypeVar("R", bound="BaseRow")


class RowQuerySet(models.QuerySet[R]):
    def current(self) -> Self:
        # Given a plain True, Django writes only the column's name, and SQLite reads a whole list to find one row.
        return self.filter(present=models.Value(True))

    def as_of(self, moment: datetime) -> Self:
        return self.filter(models.Q(removed_at=None) | models.Q(removed_at__gt=moment), added_at__lte=moment)


class BaseSheet(models.Model):
    # The heading of the column that tells its rows apart.
    key_column: ClassVar[str]
    # The dotted path of its `SheetResource`.
    resource_path: ClassVar[str]
    add_permission: ClassVar[str]
    change_permission: ClassVar[str]

    name = models.CharField(_("name"), max_length=120, unique=True, null=True, blank=True)
    # The further columns, in their order.
    columns = models.JSONField(default=list, editable=False)
    # Another random number after each change of its rows, by which a long import sees that it has to compare again.
    version = models.PositiveIntegerField(default=0, editable=False)

    class Meta:
        abstract = True

    @property
    def all_columns(self) -> list[str]:
        """The further columns, with any secret ones."""
        return list(self.columns)

    def find_column(self, heading: str) -> str | None:
        """Find a further column by a variable's spelling of its heading."""
        return find_cell({column: column for column in self.all_columns}, heading) or None

    def current_rows(self) -> RowQuerySet[Any]:
        """Return the rows in their order. An unsaved sheet has none."""
        raise NotImplementedError

    def lock(self) -> None:
        """Lock the sheet's row and read it again. Whatever changes its rows does this, and then `mark_changed`."""
        self.refresh_from_db(from_queryset=type(self)._base_manager.select_for_update())

    def mark_changed(self) -> None:
        self.version = secrets.randbits(31)
        self.save()


class BaseRow(models.Model):
    """A row of a sheet. A removed one is kept, so that the board of a past period still knows whom it expected."""

    # The names of the field that is unique within a sheet, and of the foreign key to the sheet.
    key_field: ClassVar[str]
    sheet_field: ClassVar[str]

    name = models.CharField(_("display name"), max_length=200, blank=True)
    values = models.JSONField(_("further columns"), default=dict, blank=True)
    added_at = models.DateTimeField(_("added"))
    removed_at = models.DateTimeField(null=True, blank=True)
    # True or NULL, which a unique index ignores on both databases.
    present = models.BooleanField(null=True, default=True)

    class Meta:
        abstract = True

    def __str__(self) -> str:
        return str(getattr(self, self.key_field))

    @classmethod
    def with_keys(cls, keys: Iterable[str]) -> models.Q:
        return models.Q(**{f"{cls.key_field}__in": keys})

    def mark_removed(self, now: datetime) -> None:
        self.present, self.removed_at = None, now

    @property
    def shown_values(self) -> dict[str, str]:
        """The further cells, as a page or an export may show them."""
        return dict(self.values)

    @property
    def further(self) -> str:
        return " · ".join(f"{column}: {cell}" for column, cell in self.shown_values.items())

    def shown_cell(self, column: str) -> str:
        return str(self.values.get(column, ""))

    def own_cells(self) -> dict[str, str]:
        return {"identity": str(self), "item": str(self), "name": self.name}

    def cell(self, column: str) -> str:
        return find_cell(self.own_cells() | self.values, column)


def find_cell(cells: dict[str, str], column: str) -> str:
    """Look up a cell by a variable's spelling of the heading: `first_name` finds "First Name"."""
    folded = {fold(heading): cell for heading, cell in cells.items() if fold(heading)}
    return str(cells.get(column) or folded.get(fold(column), ""))
