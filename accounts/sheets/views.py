"""Paste, import and export the rows of a sheet in the panel. Each admin finds the sheet, and calls these."""

import re
from typing import Any

from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect
from django.utils.text import capfirst
from django.views.decorators.debug import sensitive_variables

from accounts.models.sheet import BaseSheet
from accounts.sheets import editing
from accounts.sheets.resource import SheetResource
from core.admin import panel
from core.secrets import sealing
from core.tabular import table_reader, table_writer
from core.tabular.admin import import_page, try_import

MOST_EDITED = 100


@sensitive_variables()
def paste(request: HttpRequest, sheet: BaseSheet, success_url: str) -> HttpResponse:
    """Preview or import pasted rows. Rows with secrets are not shown again, and travel with the form encrypted."""
    resource, text = _resource(request, sheet), request.POST.get("text", "")
    shown: dict[str, Any] | None = {}
    if request.method == "POST":
        if not text and (sealed := request.POST.get("sealed")):
            text = sealing.unseal(sealed.encode(), request.path).decode()
        if not (shown := try_import(request, resource, text, preview="save" not in request.POST)):
            return redirect(success_url)
        if _heads_secrets(text, resource):
            shown["sealed"], text = sealing.seal(text.encode(), request.path).decode(), ""
    elif keys := request.GET.getlist("key"):
        rows = sheet.current_rows()
        chosen = rows.filter(rows.model.with_keys(keys[:MOST_EDITED]))
        text = b"".join(table_writer.csv_chunks(*resource.stream(chosen))).decode("utf-8-sig")
    title = capfirst(str(sheet))
    return panel.page(request, "accounts/paste.html", title, resource=resource, text=text, **(shown or {}))


def upload(request: HttpRequest, sheet: BaseSheet, success_url: str) -> HttpResponse:
    return import_page(request, _resource(request, sheet), capfirst(str(sheet)), success_url)


def export(request: HttpRequest, sheet: BaseSheet, rows: QuerySet[Any]) -> HttpResponseBase:
    return editing.resource_for(sheet).download(rows, str(sheet), as_csv="csv" in request.GET)


def _resource(request: HttpRequest, sheet: BaseSheet) -> SheetResource:
    return editing.resource_for(sheet, column=request.POST.get("column", ""), replace="replace" in request.POST)


def _heads_secrets(text: str, resource: SheetResource) -> bool:
    """Look for a secret heading without reading the table, which may be what was refused."""
    top = "\n".join([*filter(str.strip, text[:100_000].splitlines())][: table_reader.HEADER_WITHIN])
    return any(resource.is_secret(cell[:200]) for cell in re.split(r"[\t\n,;，]", top))
