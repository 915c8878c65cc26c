"""Write a table that a spreadsheet opens safely, and that `table_reader.read` gives back as it was."""

import csv
import datetime as dt
import io
import os
import re
import shutil
import tempfile
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any, Literal

from django.db.models import QuerySet
from django.http import HttpResponse, HttpResponseBase, StreamingHttpResponse
from django.utils import timezone, translation
from django.utils.http import content_disposition_header

from core.phrases import UserError, phrase
from core.tabular import export_queue
from core.tabular.table_reader import FORMULA, BadTable

MAX_XLSX_ROWS = 100_000
SHEET_ROWS = 2**20
CSV_TYPE = "text/csv; charset=utf-8"
XLSX_TYPE = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"

Kind = Literal["csv", "xlsx"]
Rows = Iterable[Sequence[Any]]

_ROWS_PER_CHUNK = 500
_NUMBER = int | float
# A text cell is never a formula. But the reader takes an apostrophe off what looks like an escaped one.
_ESCAPED_IN_XLSX = re.compile(f"'{FORMULA.pattern}")
# Excel spells a control character as _x001B_, so text that looks like that needs its own underscore spelled out.
# XlsxWriter misses one where two spellings overlap. So it is given a mask for the underscores of these spellings.
_MASK = "\ufdd0"
_TO_MASK = re.compile(rf"_(?=x[0-9A-Fa-f]{{4}})|{_MASK}")


def csv_chunks(header: Sequence[Any], rows: Rows) -> Iterator[bytes]:
    """Encode rows as UTF-8 with the BOM that Excel needs. Text that would be a formula gets an apostrophe before it."""
    # A streamed response is read after the request's language and time zone have been put away.
    zone, language = timezone.get_current_timezone(), translation.get_language()
    lines = chain([[*map(str, header)]], rows)

    def chunk() -> bytes:
        buffer, batch = io.StringIO(), islice(lines, _ROWS_PER_CHUNK)
        with export_queue.turn, translation.override(language):
            csv.writer(buffer).writerows(_plain_row(row, zone, FORMULA) for row in batch)
        return buffer.getvalue().encode(errors="replace")

    return chain(["\ufeff".encode()], iter(chunk, b""))


def xlsx(header: Sequence[Any], rows: Rows) -> bytes:
    _write_xlsx(content := io.BytesIO(), header, rows, MAX_XLSX_ROWS)
    return content.getvalue()


def kind_for(rows: QuerySet[Any], *, as_csv: bool = False) -> Kind:
    """Choose Excel wherever a page can wait for it, because Excel rounds the long ids of a CSV file that it opens."""
    return "csv" if as_csv or rows.order_by()[MAX_XLSX_ROWS:].exists() else "xlsx"


def download(name: str, header: Sequence[Any], rows: Rows, kind: Kind = "xlsx") -> HttpResponseBase:
    """Return an attachment called `name` plus the extension. Rows are taken one by one, so pass an iterator."""
    response: HttpResponseBase
    export_queue.join()
    if kind == "xlsx":
        with export_queue.turn:
            response = HttpResponse(xlsx(header, rows), content_type=XLSX_TYPE)
    else:
        response = StreamingHttpResponse(csv_chunks(header, rows), content_type=CSV_TYPE)
    filename = re.sub(r'[\x00-\x1f\\/:*?"<>|]', "_", name) + (".xlsx" if kind == "xlsx" else ".csv")
    response["Content-Disposition"] = content_disposition_header(True, filename) or "attachment"
    return response


def refuse_too_many(path: Path, rows: QuerySet[Any]) -> None:
    """Refuse at once what `save` would refuse only after a million rows."""
    if not _is_csv(path) and rows.order_by()[SHEET_ROWS - 1 :].exists():
        raise _too_many(SHEET_ROWS - 1)


def save(path: Path, header: Sequence[Any], rows: Rows) -> None:
    """Write Excel, unless the name says CSV. The file is replaced only once the new one is whole."""
    partial = path.parent / f".{path.name}.{os.getpid()}.part"
    try:
        with partial.open("wb") as file:
            if _is_csv(path):
                file.writelines(csv_chunks(header, rows))
            else:
                _write_xlsx(file, header, rows, SHEET_ROWS - 1)
        partial.replace(path)
    except OSError as error:
        raise UserError(phrase("Can't write %(path)s: %(why)s.", path=path, why=error.strerror)) from error
    finally:
        with suppress(OSError):
            partial.unlink()


def _write_xlsx(file: IO[bytes], header: Sequence[Any], rows: Rows, limit: int) -> None:
    """Write a workbook. Text goes into text cells, so an id keeps its digits and zeros, and nothing is a formula."""
    from xlsxwriter import Workbook  # Slow to import, and seldom needed.
    from xlsxwriter.exceptions import FileCreateError

    zone, lines = timezone.get_current_timezone(), chain([header], rows)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        draft, has_masks = Path(folder, "draft.xlsx"), False
        book = Workbook(draft, {"constant_memory": True, "tmpdir": folder, "use_zip64": True})
        sheet, as_text = book.add_worksheet(), book.add_format({"num_format": "@"})
        sheet.freeze_panes(1, 0)
        # Of whole columns, so that what is typed into an empty cell later stays text too.
        sheet.set_column(0, len(header) - 1, 20, as_text)
        as_number = book.add_format({"num_format": "General"})
        for number, row in enumerate(islice(lines, limit + 1)):
            for column, value in enumerate(_plain_row(row, zone, _ESCAPED_IN_XLSX)):
                if not isinstance(value, str):
                    sheet.write(number, column, value, as_number)
                elif value:
                    if "_x" in value or _MASK in value:
                        value, masks = _TO_MASK.subn(_mask, value)
                        has_masks |= masks > 0
                    sheet.write_string(number, column, value, as_text)
        try:
            book.close()
        except FileCreateError as error:
            raise error.args[0] from None
        with draft.open("rb") as written:
            (_copy_unmasked if has_masks else shutil.copyfileobj)(written, file)
    if next(lines, None) is not None:
        raise _too_many(limit)


def _too_many(limit: int) -> BadTable:
    return BadTable(phrase("Excel exports hold up to %(limit)s rows. Choose CSV, or filter.", limit=limit))


def _is_csv(path: Path) -> bool:
    return path.suffix.lower() in {".csv", ".txt"}


def _mask(found: re.Match[str]) -> str:
    return f"{_MASK}x{ord(found[0]):04X}{_MASK}"


def _copy_unmasked(source: IO[bytes], target: IO[bytes]) -> None:
    """Copy a workbook, with an underscore in place of each mask."""
    with zipfile.ZipFile(source) as masked, zipfile.ZipFile(target, "w") as book:
        for member in masked.infolist():
            with io.TextIOWrapper(masked.open(member), "utf-8") as xml, book.open(member, "w") as part:
                while chunk := xml.read(2**20):
                    part.write(chunk.replace(_MASK, "_").encode())


def _plain_row(row: Sequence[Any], zone: dt.tzinfo, escaped: re.Pattern[str]) -> list[str | int | float]:
    """Convert each cell to a text or a number, and put an apostrophe before the texts that match `escaped`."""
    cells, matches = [value if type(value) is str else _plain(value, zone) for value in row], escaped.match
    return [f"'{cell}" if isinstance(cell, str) and matches(cell) else cell for cell in cells]


def _plain(value: Any, zone: dt.tzinfo) -> str | int | float:
    if value is None:
        return ""
    if isinstance(value, dt.datetime):
        return (value.astimezone(zone) if value.tzinfo else value).isoformat(" ", "seconds")[:19]
    if isinstance(value, _NUMBER) and abs(value) < 10**15:
        return value
    return str(value)
