"""The Import and Export buttons of the lists of phones and groups."""

from collections.abc import Callable
from typing import Any

from django.contrib import messages
from django.contrib.admin.options import IncorrectLookupParameters
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import redirect
from django.urls import URLPattern
from django.utils.translation import gettext as _

from core.admin import panel
from core.phrases import UserError, phrase
from core.tabular import formats, table_writer
from devices import tables


class WithTables(panel.ModelAdmin):
    lines_of: Callable[[Any], tables.Lines]
    put: Callable[..., tables.Changes]

    def extra_urls(self) -> list[URLPattern]:
        return [
            self.route("export/", self.export, f"devices.view_{self.opts.model_name}", methods=["GET"]),
            self.route("import/", self.upload, f"devices.change_{self.opts.model_name}"),
        ]

    def export(self, request: HttpRequest) -> HttpResponseBase:
        # The list would take the format for a filter.
        request.GET = query = request.GET.copy()  # type: ignore[assignment]
        as_csv = query.pop("csv", None) is not None
        try:
            rows = self.get_changelist_instance(request).queryset
        except IncorrectLookupParameters:
            raise UserError(phrase("The filters could not be read. Set them again.")) from None
        kind = table_writer.kind_for(rows, as_csv=as_csv)
        return table_writer.download(str(self.opts.verbose_name_plural), *self.lines_of(rows), kind)

    def upload(self, request: HttpRequest) -> HttpResponseBase:
        outcome = formats.Upload(self.model, self.put).answer(request)
        if not outcome.get("saved"):
            title = _("Import %(what)s") % {"what": self.opts.verbose_name_plural}
            return panel.page(request, "devices/import.html", title, kind=self.opts.model_name, **outcome)
        messages.success(request, str(outcome["changes"].summary))
        return redirect(f"admin:devices_{self.opts.model_name}_changelist")
