"""django-import-export's formats and admin mixins, on our own reader and writer."""

from collections.abc import Sequence
from typing import Any

import tablib
from django.urls import URLPattern
from django.utils.translation import gettext
from import_export import admin as import_export
from import_export.formats.base_formats import Format
from unfold.contrib.import_export.forms import ExportForm, ImportForm

from core import tables, tables_out
from core.phrases import Phrase, Problem


class Dataset(tablib.Dataset):
    """With each row's number in the file, for error messages, and the reader's warnings."""

    numbers: list[int]
    warnings: list[Phrase]

    @classmethod
    def of(cls, table: tables.Table) -> "Dataset":
        rows = list(table)
        dataset = cls(*(tuple(row.cells.values()) for row in rows), headers=table.keys)
        dataset.numbers, dataset.warnings = [row.number for row in rows], table.warnings
        return dataset


class _Format(Format):
    def __init__(self, encoding: str | None = None) -> None:
        """The library passes an encoding. Ours comes from the file itself."""


class AnyTable(_Format):
    """Imports CSV and Excel alike, so nobody has to choose a format."""

    columns: Sequence[tables.Column] = ()
    headless = False

    def get_title(self) -> str:
        return gettext("CSV or Excel")

    def can_import(self) -> bool:
        return True

    def create_dataset(self, in_stream: bytes | str) -> Dataset:
        return Dataset.of(tables.read(in_stream, self.columns, headless=self.headless))


class CSV(_Format):
    def get_title(self) -> str:
        return "csv"

    get_extension = get_title

    def get_content_type(self) -> str:
        return tables_out.CSV_TYPE

    def can_export(self) -> bool:
        return True

    def export_data(self, dataset: tablib.Dataset, **kwargs: Any) -> bytes:
        return b"".join(tables_out.csv_chunks(dataset.headers, dataset))


class XLSX(_Format):
    def get_title(self) -> str:
        return "xlsx"

    get_extension = get_title

    def get_content_type(self) -> str:
        return tables_out.XLSX_TYPE

    def can_export(self) -> bool:
        return True

    def export_data(self, dataset: tablib.Dataset, **kwargs: Any) -> bytes:
        return tables_out.xlsx(dataset.headers, dataset)


def _declaring(urls: list[URLPattern], opts: Any, verb: str, *pages: str) -> list[URLPattern]:
    """Name the permission that the library checks, as `core.panel.guarded` does for our own views."""
    for url in urls:
        if url.name in {f"{opts.app_label}_{opts.model_name}_{page}" for page in pages}:
            url.callback.permission = f"{opts.app_label}.{verb}_{opts.model_name}"  # type: ignore[attr-defined]
    return urls


class ExportMixin(import_export.ExportMixin):
    """Put it before `core.panel.ModelAdmin`. Exporting needs the model's view permission."""

    export_form_class = ExportForm

    def get_urls(self) -> list[URLPattern]:
        return _declaring(super().get_urls(), self.opts, "view", "export")

    def get_export_formats(self) -> list[type[Format]]:
        return [XLSX, CSV]


class ImportMixin(import_export.ImportMixin):
    """Importing needs the model's change permission. The keys of `import_columns` are the resource's column names."""

    import_form_class = ImportForm
    import_columns: Sequence[tables.Column] = ()
    import_headless = False

    def get_urls(self) -> list[URLPattern]:
        return _declaring(super().get_urls(), self.opts, "change", "import", "process_import")

    def get_import_formats(self) -> list[type[Format]]:
        return [type("Table", (AnyTable,), {"columns": self.import_columns, "headless": self.import_headless})]

    def add_data_read_fail_error_to_form(self, form: Any, e: Exception) -> None:
        if not isinstance(e, Problem):
            raise e
        form.add_error("import_file", str(e))


class ImportExportMixin(ImportMixin, ExportMixin):
    import_export_change_list_template = "admin/import_export/change_list_import_export.html"
