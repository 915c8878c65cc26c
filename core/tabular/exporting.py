"""Export querysets through django-import-export resources, row by row."""

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from django.db.models import Q, QuerySet
from django.http import HttpResponseBase
from import_export.fields import Field
from import_export.resources import Resource
from import_export.widgets import Widget

from core.db import newest_rows
from core.tabular import table_writer

BATCH = 2000


class _TypedWidget(Widget):
    def __init__(self, choices: Iterable[tuple[str, Any]]) -> None:
        self.labels = dict(choices)

    def render(self, value: Any, obj: Any = None, **kwargs: Any) -> Any:
        return self.labels.get(value, value) if self.labels else value


class ExportField(Field):
    """A column that shows a choice by its label. Any other value keeps its type, so a number is one in Excel."""

    def __init__(self, attribute: str, column_name: Any = None, choices: Iterable[tuple[str, Any]] = ()) -> None:
        super().__init__(attribute, column_name, _TypedWidget(choices), readonly=True)


class ExportResource(Resource):
    """A resource that exports millions of rows in flat memory. The library's `export` holds them all in a dataset."""

    # An indexed time that is never NULL. Without one, rows come in the order of their ids.
    newest_first_by = ""

    def stream(self, queryset: Iterable[Any]) -> tuple[list[str], Iterator[list[Any]]]:
        """Return the header and an iterator of rows, through the same hooks as `export`."""
        self.before_export(queryset)
        for widget in (field.widget for field in self.fields.values() if isinstance(field.widget, _TypedWidget)):
            widget.labels = {value: str(label) for value, label in widget.labels.items()}  # Not once for each cell.
        # `export_resource` would look up the fields and their dehydrate methods again for every row.
        cells = [
            field.export if field.attribute else partial(self.export_field, field) for field in self.get_export_fields()
        ]
        instances = self.iter_queryset(self.filter_export(queryset))
        return self.get_export_headers(), ([cell(instance) for cell in cells] for instance in instances)

    def download(self, queryset: QuerySet[Any], name: str, *, as_csv: bool = False) -> HttpResponseBase:
        """Return the export as an attachment: Excel, unless CSV is asked for or the rows are too many."""
        return table_writer.download(name, *self.stream(queryset), table_writer.kind_for(queryset, as_csv=as_csv))

    def save(self, queryset: QuerySet[Any], path: Path) -> None:
        table_writer.save(path, *self.stream(queryset))

    def iter_queryset(self, queryset: Iterable[Any]) -> Iterator[Any]:
        """Read a queryset in batches, by keyset. MySQL's driver would hold all of one query's result in memory."""
        if not isinstance(queryset, QuerySet):
            yield from queryset
            return
        time = self.newest_first_by
        ordered = rest = queryset.order_by(f"-{time}", "-pk") if time else queryset.order_by("pk")
        while batch := newest_rows.fetch(rest, time, BATCH) if time else list(rest[:BATCH]):
            yield from batch
            last = batch[-1]
            if time:
                at = getattr(last, time)
                rest = ordered.filter(Q(**{f"{time}__lt": at}) | Q(pk__lt=last.pk), **{f"{time}__lte": at})
            else:
                rest = ordered.filter(pk__gt=last.pk)
