"""Export querysets through django-import-export resources, row by row."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from django.db.models import Q, QuerySet
from django.http import HttpResponseBase
from import_export.fields import Field
from import_export.resources import Resource

from core.db import newest_rows
from core.tabular import table_writer

BATCH = 2000


class ExportField(Field):
    """A column that shows a choice by its label. Any other value keeps its type, so a number is one in Excel.

    `attribute` is one attribute or key. The library's paths and widgets would take most of a large export's time.
    """

    def __init__(self, attribute: str, column_name: Any = None, choices: Iterable[tuple[str, Any]] = ()) -> None:
        super().__init__(attribute, column_name, readonly=True)
        self.labels = dict(choices)

    def get_value(self, instance: Any) -> Any:
        return instance.get(self.attribute) if isinstance(instance, dict) else getattr(instance, self.attribute)

    def export(self, instance: Any, **kwargs: Any) -> Any:
        value = self.get_value(instance)
        return self.labels.get(value, value) if self.labels else value


class ExportResource(Resource):
    """A resource that exports millions of rows in flat memory. The library's `export` holds them all in a dataset."""

    # An indexed time that is never NULL. Without one, rows come in the order of their ids.
    newest_first_by = ""

    def stream(self, queryset: Iterable[Any]) -> tuple[list[str], Iterator[list[Any]]]:
        """Return the header and an iterator of rows, through the same hooks as `export`."""
        self.before_export(queryset)
        fields = self.get_export_fields()
        for field in (field for field in fields if isinstance(field, ExportField)):
            field.labels = {value: str(label) for value, label in field.labels.items()}  # Not once for each cell.
        # `export_resource` would look up the fields and their dehydrate methods again for every row.
        methods = {field: getattr(self, f"dehydrate_{name}", None) for name, field in self.fields.items()}
        cells = [methods.get(field) or field.export for field in fields]
        instances = self.iter_queryset(self.filter_export(queryset))
        return self.get_export_headers(), ([cell(instance) for cell in cells] for instance in instances)

    def download(self, queryset: QuerySet[Any], name: str, *, as_csv: bool = False) -> HttpResponseBase:
        """Return the export as an attachment: Excel, unless CSV is asked for or the rows are too many."""
        return table_writer.download(name, *self.stream(queryset), table_writer.kind_for(queryset, as_csv=as_csv))

    def save(self, queryset: QuerySet[Any], path: Path) -> None:
        table_writer.refuse_too_many(path, queryset)
        table_writer.save(path, *self.stream(queryset))

    def only_columns(self, queryset: QuerySet[Any], *further: str) -> QuerySet[Any, Any]:
        """Select the fields' columns as named rows, for `filter_export`. They are far quicker to build than models."""
        names = ["pk", self.newest_first_by or "pk", *(field.attribute for field in self.fields.values()), *further]
        return queryset.values_list(*dict.fromkeys(names), named=True)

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
