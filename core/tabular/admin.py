"""Add export and import pages to a ModelAdmin."""

from typing import Any

from django.contrib.admin.options import IncorrectLookupParameters
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponseBase
from django.urls import URLPattern

from core.admin import panel
from core.phrases import UserError, phrase


class ExportAdmin(panel.ModelAdmin):
    """An admin whose `export/` page downloads what the changelist shows. `panel/export.html` has the buttons."""

    resource_class: type[Any]

    def extra_urls(self) -> list[URLPattern]:
        permission = f"{self.opts.app_label}.view_{self.opts.model_name}"
        return [*super().extra_urls(), self.route("export/", self.export, permission, methods=["GET"])]

    def get_export_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        """Return the rows of every page of the changelist, as filtered and searched."""
        return self.get_changelist_instance(request).queryset

    def export(self, request: HttpRequest) -> HttpResponseBase:
        # The changelist would take the format for a filter.
        request.GET = query = request.GET.copy()  # type: ignore[assignment]
        as_csv = query.pop("csv", None) is not None
        try:
            queryset = self.get_export_queryset(request)
        except IncorrectLookupParameters:
            raise UserError(phrase("The filters could not be read. Set them again.")) from None
        return self.resource_class().download(queryset, str(self.opts.verbose_name_plural), as_csv=as_csv)
