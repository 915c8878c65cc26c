"""Writing a table that a spreadsheet opens safely, and that `tables.read` gives back as it was."""

import csv
import datetime as dt
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any, Literal

from django.http import HttpResponse, HttpResponseBase, StreamingHttpResponse
from django.utils import timezone
from django.utils.http import content_disposition_header

from core.phrases import phrase
from core.tables import FORMULA, BadTable

MAX_XLSX_ROWS = 100_000
MAX_XLSX_CELL = 32_767
CSV_TYPE = "text/csv; charset=utf-8"
XLSX_TYPE = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"

Kind = Literal["csv", "xlsx"]
Rows = Iterable[Sequence[Any]]

_ROWS_PER_CHUNK = 500
# What XML can't hold is spelled _x001B_, and so text that looks like that has its own underscore spelled out.
_NOT_XML = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4})")


def csv_chunks(header: Sequence[Any], rows: Rows) -> Iterator[bytes]:
    """UTF-8 with the BOM that Excel needs. Text that would be a formula gets an apostrophe before it."""
    # A streamed response is read after the request's language and time zone have been put away.
    zone, lines = timezone.get_current_timezone(), chain([[*map(str, header)]], rows)

    def chunks() -> Iterator[bytes]:
        yield "\ufeff".encode()
        while batch := list(islice(lines, _ROWS_PER_CHUNK)):
            buffer = io.StringIO()
            csv.writer(buffer).writerows([_defused(_plain(value, zone)) for value in row] for row in batch)
            yield buffer.getvalue().encode(errors="replace")

    return chunks()


def xlsx(header: Sequence[Any], rows: Rows) -> bytes:
    """Text goes into text cells, so an id keeps its digits and zeros, and nothing is a formula."""
    from openpyxl import Workbook  # Slow to import, and seldom needed.
    from openpyxl.cell import WriteOnlyCell

    rows = list(islice(rows, MAX_XLSX_ROWS + 1))
    if len(rows) > MAX_XLSX_ROWS:
        raise BadTable(phrase("Excel exports hold up to %(limit)s rows. Choose CSV, or filter.", limit=MAX_XLSX_ROWS))
    book, zone = Workbook(write_only=True), timezone.get_current_timezone()
    sheet = book.create_sheet("Sheet1")
    sheet.freeze_panes = "A2"

    def cell(value: Any) -> Any:
        if not isinstance(value, str):
            return value
        text = _defused(value) if value.startswith("'") else value
        made = WriteOnlyCell(sheet, _NOT_XML.sub(lambda found: f"_x{ord(found[0]):04X}_", text)[:MAX_XLSX_CELL])
        made.data_type, made.number_format = "s", "@"
        return made

    for row in chain([header], rows):
        sheet.append([cell(_plain(value, zone)) for value in row])
    content = io.BytesIO()
    book.save(content)
    return content.getvalue()


def download(name: str, header: Sequence[Any], rows: Rows, kind: Kind = "csv") -> HttpResponseBase:
    """A response that saves as `name` plus the extension. CSV is streamed, so pass an iterator."""
    response: HttpResponseBase
    if kind == "xlsx":
        response = HttpResponse(xlsx(header, rows), content_type=XLSX_TYPE)
    else:
        response = StreamingHttpResponse(csv_chunks(header, rows), content_type=CSV_TYPE)
    filename = re.sub(r'[\x00-\x1f\\/:*?"<>|]', "_", name) + (".xlsx" if kind == "xlsx" else ".csv")
    response["Content-Disposition"] = content_disposition_header(True, filename) or "attachment"
    return response


def _plain(value: Any, zone: dt.tzinfo) -> str | int | float:
    if isinstance(value, dt.datetime):
        return f"{value.astimezone(zone) if value.tzinfo else value:%Y-%m-%d %H:%M:%S}"
    if isinstance(value, int | float) and abs(value) < 10**15:
        return value
    return "" if value is None else str(value)


def _defused(value: Any) -> Any:
    return f"'{value}" if isinstance(value, str) and FORMULA.match(value) else value
