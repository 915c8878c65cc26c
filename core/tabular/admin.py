"""Add export and import pages to a ModelAdmin."""

from typing import Any

from django import forms
from django.contrib import messages
from django.contrib.admin.options import IncorrectLookupParameters
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect
from django.urls import URLPattern
from django.utils.translation import gettext as _

from core.access.actors import Forbidden
from core.admin import held_uploads, panel
from core.phrases import UserError, phrase
from core.tabular.importing import Changes, ImportResource, UnclearColumn
from core.tabular.table_reader import MAX_BYTES

MAX_WARNINGS_SHOWN = 50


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
        return self.export_file(request, queryset, as_csv=as_csv)

    def export_file(self, request: HttpRequest, queryset: QuerySet[Any], *, as_csv: bool) -> HttpResponseBase:
        return self.resource_class().download(queryset, str(self.opts.verbose_name_plural), as_csv=as_csv)


class ImportExportAdmin(ExportAdmin):
    """An admin that also has an `import/` page. Its `resource_class` is an `ImportResource`."""

    def extra_urls(self) -> list[URLPattern]:
        permission = f"{self.opts.app_label}.change_{self.opts.model_name}"
        return [*super().extra_urls(), self.route("import/", self.upload, permission)]

    def upload(self, request: HttpRequest) -> HttpResponse:
        title = _("Import %(what)s") % {"what": self.opts.verbose_name_plural}
        changelist = f"admin:{self.opts.app_label}_{self.opts.model_name}_changelist"
        return import_page(request, self.resource_class(), title, changelist)


class _ConfirmForm(forms.Form):
    """The token of the upload, which waits between the preview and the import."""

    upload = forms.CharField(widget=forms.HiddenInput)


def import_page(request: HttpRequest, resource: ImportResource, title: str, success_url: str) -> HttpResponse:
    """Take a file and preview its changes. Once they are confirmed, import it and redirect."""

    def page(**shown: object) -> HttpResponse:
        return panel.page(request, "panel/import/page.html", title, resource=resource, **shown)

    if request.method != "POST":
        return page()
    signed = request.POST.get("upload")
    try:
        if signed:
            content = held_uploads.fetch(request, signed)
        else:
            content = forms.FileField().clean(request.FILES.get("import_file")).read(MAX_BYTES + 1)
    except UserError as problem:
        return page(problem=problem)
    except forms.ValidationError as error:
        return page(problem=" ".join(error.messages))

    shown = try_import(request, resource, content, preview=not signed or "preview" in request.POST)
    if shown and ("summary" in shown or "choices" in shown):
        return page(**shown, confirm=_ConfirmForm(initial={"upload": signed or held_uploads.hold(request, content)}))
    if signed:
        held_uploads.discard(request, signed)
    return page(**shown) if shown else redirect(success_url)


def try_import(
    request: HttpRequest, resource: ImportResource, content: bytes | str, *, preview: bool
) -> dict[str, Any] | None:
    """Return the context of `panel/import/preview.html`, or None once the rows are saved and messages say so."""
    try:
        changes = resource.import_file(content, preview=preview)
    except Forbidden:
        raise
    except UnclearColumn as problem:
        return {"problem": problem.cause, "choices": problem.choices}
    except UserError as problem:
        return {"problem": problem}
    warnings = changes.warnings[:MAX_WARNINGS_SHOWN]
    if preview:
        examples = _examples(resource, changes)
        return {
            "summary": changes.summary,
            "warnings": warnings,
            "examples": examples,
            "choices": changes.column_choices,
        }
    messages.success(request, str(changes.summary))
    for warning in warnings:
        messages.warning(request, str(warning))
    return None


def _examples(resource: ImportResource, changes: Changes) -> list[tuple[str, str, list[str]]]:
    kinds = [
        (_("Removed"), "bad", changes.removed),
        (_("Updated"), "warn", changes.updated),
        (_("Added"), "good", changes.added),
    ]
    return [
        (change, tone, resource.preview_cells(record))
        for change, tone, records in kinds
        for record in records[: resource.previewed_rows]
    ]
