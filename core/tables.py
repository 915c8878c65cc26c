"""Reading a table as people really save it: CSV, Excel or pasted text. `tables_out` writes them."""

import csv
import datetime as dt
import io
import re
import unicodedata
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import chain, islice
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from core.decoding import Ambiguous, decode
from core.phrases import Phrase, Problem, phrase

MAX_BYTES = 50 * 1024**2
MAX_UNPACKED_BYTES = 500 * 1024**2
MAX_ROWS = 500_000
MAX_COLUMNS = 200
# Between a sheet's first and last cell, empty ones included: calamine holds them all in memory.
MAX_SHEET_AREA = 30_000_000
HEADER_WITHIN = 20
LONGEST_LINE = 1024**2
# Empty ones included: a spreadsheet may write a million of those.
MAX_LINES = 2_000_000

# A cell that a spreadsheet would take for a formula, with the apostrophes that `tables_out` puts before it.
FORMULA = re.compile(r"'*\s*[=+\-@＝＋－＠]")

_SEPARATORS = "\t,;"
_ZIP, _OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_ROUNDED = re.compile(r"\d(?:[.,]\d+)?E\+\d\d", re.IGNORECASE)
# As pandas writes whole numbers in a column that has gaps. A short one may be a name, such as “2.0”.
_WITH_POINT = re.compile(r"\d{5,}\.0+")
# Round a table that was copied from a chat.
_FENCE = re.compile(r"```\w*")
_DIMENSION = re.compile(rb'<dimension ref="[A-Z]+\d+:([A-Z]+)(\d+)"')
_EXACT_BELOW = 10**15

_Line = tuple[int, Sequence[Any]]


class BadTable(Problem):
    pass


@dataclass(frozen=True)
class Column:
    """A column that the caller knows. Its key is an alias too; case, spaces and punctuation don't matter."""

    key: str
    aliases: Sequence[str] = ()
    required: bool = False
    # A cell that a spreadsheet has rounded is refused, and one that may have lost leading zeros is warned of.
    is_id: bool = False


@dataclass(frozen=True)
class Row:
    number: int
    # Trimmed text for each of the table's `keys`. Dates are ISO 8601, and whole numbers have no ".0".
    cells: dict[str, str]
    # Why the row can't be trusted. Only a `lenient` table yields such rows.
    fault: Phrase | None = None

    def __getitem__(self, key: str) -> str:
        return self.cells.get(key, "")


class Table:
    """Iterate it once. Rows are numbered as in the spreadsheet, and `warnings` is complete after the last."""

    def __init__(self, header: Sequence[Any], lines: Iterable[_Line], columns: Sequence[Column], lenient: bool) -> None:
        self.warnings: list[Phrase] = []
        self._lines, self._lenient = lines, lenient
        self._numeric_ids: set[str] = set()
        known = _by_alias(columns)
        self._places: dict[str, int] = {}
        for place, heading in enumerate(map(_text, header)):
            key = known.get(fold(heading), heading)
            if key in self._places and (heading == key or fold(heading) == fold(_text(header[self._places[key]]))):
                raise BadTable(phrase("Two columns are called “%(name)s”. Rename or remove one.", name=heading))
            if key in self._places:
                self.warnings.append(
                    phrase("“%(name)s” is not used as %(key)s, because an earlier column is.", name=heading, key=key)
                )
                key = heading
            if key:
                self._places[key] = place
        if len(self._places) > MAX_COLUMNS:
            raise BadTable(phrase("The table has more than %(limit)s columns.", limit=MAX_COLUMNS))
        # A known column's key, or else the heading as it was typed.
        self.keys = list(self._places)
        self._ids = [column.key for column in columns if column.is_id and column.key in self._places]
        self._width = len(header)

    def __iter__(self) -> Iterator[Row]:
        for count, (number, raw) in enumerate(self._lines):
            if count >= MAX_ROWS:
                raise BadTable(phrase("The table has more than %(limit)s rows. Divide it.", limit=MAX_ROWS))
            cells = {key: _text(raw[place]) if place < len(raw) else "" for key, place in self._places.items()}
            for key in self._ids:
                if "." in cells[key] and _WITH_POINT.fullmatch(cells[key]):
                    cells[key] = cells[key].partition(".")[0]
            fault = self._fault(number, raw, cells)
            if fault and not self._lenient:
                raise BadTable(fault)
            yield Row(number, cells, fault)

    def _fault(self, number: int, raw: Sequence[Any], cells: dict[str, str]) -> Phrase | None:
        if any(map(_text, raw[self._width :])):
            return phrase(
                "Row %(row)s has more cells than there are headings. Give each column a heading, and put quotes "
                "round a value that has a comma.",
                row=number,
            )
        for key in self._ids:
            if not cells[key]:
                continue
            value = raw[self._places[key]]
            numeric = isinstance(value, int | float)
            if abs(value) >= _EXACT_BELOW if numeric else _ROUNDED.fullmatch(cells[key]):
                return phrase(
                    "Row %(row)s: %(value)s in the column %(key)s was saved as a number, and has lost digits. Format "
                    "the column as text, and enter the values again.",
                    row=number,
                    value=cells[key],
                    key=key,
                )
            if numeric and key not in self._numeric_ids:
                self._numeric_ids.add(key)
                warning = phrase(
                    "The column %(key)s has cells saved as numbers, first in row %(row)s. If any should begin with 0, "
                    "format the column as text, and enter them again.",
                    key=key,
                    row=number,
                )
                self.warnings.append(warning)
        return None


def read(content: bytes | str, columns: Sequence[Column], *, headless: bool = False, lenient: bool = False) -> Table:
    """A file's bytes, or pasted text. The format is told from the content. Raises `BadTable`, also while iterating.

    The header is the row near the top that names the most `columns`, among them every required one. With `headless`,
    a table that has no such row is taken to hold `columns` in their order.
    """
    return _best(content, _readings(content), columns, headless, lenient)


def read_each(content: bytes, columns: Sequence[Column]) -> list[Table]:
    """A lenient table for each sheet that has a header. Raises `BadTable` if none has."""
    readings = _readings(content)
    found, refusal = [], BadTable(phrase("The table is empty."))
    for group in [[sheet] for sheet in readings] if _is_workbook(content) else [readings]:
        try:
            found.append(_best(content, group, columns, headless=False, lenient=True))
        except BadTable as error:
            refusal = error
    if not found:
        raise refusal
    return found


def _is_workbook(content: bytes | str) -> bool:
    return isinstance(content, bytes) and content.startswith((_ZIP, _OLD_EXCEL))


def _readings(content: bytes | str) -> list[Iterator[_Line]]:
    if len(content) > MAX_BYTES:
        raise BadTable(phrase("The table is larger than %(size)s MB. Divide it.", size=MAX_BYTES // 1024**2))
    return _sheets(content) if isinstance(content, bytes) and _is_workbook(content) else _splittings(content)


def _best(
    content: bytes | str, readings: list[Iterator[_Line]], columns: Sequence[Column], headless: bool, lenient: bool
) -> Table:
    is_workbook = _is_workbook(content)
    tops = [(top, rest) for rest in readings if (top := list(islice(rest, HEADER_WITHIN)))]
    if not tops:
        raise BadTable(phrase("The table is empty."))

    known, required = _by_alias(columns), {column.key for column in columns if column.required}
    headers = [
        (len(found), -at, len(cells), -reading)
        for reading, (top, _rest) in enumerate(tops)
        for at, (_number, cells) in enumerate(top)
        if (found := {known[name] for cell in cells if (name := fold(_text(cell))) in known}) and found >= required
    ]
    if headers:
        _found, at, _width, reading = max(headers)
        top, rest = tops[-reading]
        table = Table(top[-at][1], chain(top[1 - at :], rest), columns, lenient)
    elif headless:
        top, rest = tops[0] if is_workbook else max(tops, key=lambda pair: _narrowest(pair[0]))
        keys = [column.key for column in columns][: max(len(cells) for _number, cells in top)]
        table = Table(keys, chain(top, rest), columns, lenient)
        if len(keys) > 1 or isinstance(content, bytes):
            reason = phrase(
                "No header was found, so “%(first)s” begins the first row, and the columns are %(keys)s.",
                first=_text(top[0][1][0])[:60],
                keys=", ".join(keys),
            )
            table.warnings.append(reason)
    else:
        wanted = [column for column in columns if column.required] or columns
        raise BadTable(
            phrase(
                "No header was found in the first %(rows)s rows. It needs these columns: %(names)s.",
                rows=HEADER_WITHIN,
                names="; ".join(" / ".join([column.key, *column.aliases[:4]]) for column in wanted),
            )
        )
    if is_workbook and len(tops) > 1:
        table.warnings.append(phrase("The workbook has several sheets, and only one was read."))
    return table


def fold(heading: str) -> str:
    """A heading without what doesn't matter in it."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", heading).casefold())


def _by_alias(columns: Sequence[Column]) -> dict[str, str]:
    return {fold(alias): column.key for column in columns for alias in (column.key, *column.aliases)}


def _narrowest(lines: list[_Line]) -> int:
    # A tab is never part of a pasted value, so one is enough to show that it is the separator.
    return 0 if any("\t" in cell for _number, cells in lines for cell in cells) else min(len(c) for _n, c in lines)


def _splittings(content: bytes | str) -> list[Iterator[_Line]]:
    try:
        text = decode(content) if isinstance(content, bytes) else content
    except Ambiguous as problem:
        raise BadTable(problem.phrase) from None
    if text is None or "\0" in text:
        raise BadTable(phrase("The file is neither text nor an Excel workbook. Save it as CSV UTF-8 or as .xlsx."))
    return [_split(text.removeprefix("\ufeff"), separator) for separator in _SEPARATORS]


def _split(text: str, separator: str) -> Iterator[_Line]:
    ended = False

    def lines() -> Iterator[str]:
        nonlocal ended
        for count, line in enumerate(re.finditer(r"[^\r\n]+(?:\r\n?|\n)?|\r\n?|\n", text), 1):
            if count > MAX_LINES:
                raise BadTable(phrase("The table has more than %(limit)s rows. Divide it.", limit=MAX_ROWS))
            if line.end() - line.start() > LONGEST_LINE:
                reason = phrase("It is longer than %(limit)s characters.", limit=LONGEST_LINE)
                raise BadTable(phrase("Line %(line)s: %(why)s", line=count, why=reason))
            yield line[0]
        ended = True

    number = 0
    try:
        for number, cells in enumerate(csv.reader(lines(), delimiter=separator, skipinitialspace=True), 1):
            if ended:
                # The reader only asks for a line past the last while it is inside quotes.
                yield number, _Unreadable(phrase("Row %(row)s opens a quote that is never closed.", row=number))
            elif any(cell.strip() for cell in cells) and not _FENCE.fullmatch(cells[0]):
                yield number, cells
    except csv.Error:
        reason = phrase(
            "Row %(row)s has a cell of over %(limit)s characters, or opens a quote that is never closed.",
            row=number + 1,
            limit=csv.field_size_limit(),
        )
        yield number + 1, _Unreadable(reason)


class _Unreadable(list[str]):
    """A row that is a fault only if this separator proves to be the table's."""

    def __init__(self, reason: Phrase) -> None:
        self.reason = reason

    def __getitem__(self, place: Any) -> Any:
        raise BadTable(self.reason)


def _sheets(content: bytes) -> list[Iterator[_Line]]:
    try:
        if content.startswith(_ZIP):
            _refuse_huge(zipfile.ZipFile(io.BytesIO(content)))
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        sheets = [
            book.get_sheet_by_name(sheet.name, load_merged_cells=False)
            for sheet in book.sheets_metadata
            if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
        ]
    except (CalamineError, zipfile.BadZipFile, zlib.error, RuntimeError, ValueError, EOFError, OSError) as error:
        reason = phrase("The workbook can't be opened (%(cause)s). Save it again, with no password.", cause=error)
        raise BadTable(reason) from error
    return [
        ((number, cells) for number, cells in enumerate(sheet.iter_rows(), 1) if any(map(_text, cells)))
        for sheet in sheets
        if sheet.start is not None
    ]


def _refuse_huge(archive: zipfile.ZipFile) -> None:
    if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
        raise BadTable(phrase("The workbook unpacks to more than %(size)s MB.", size=MAX_UNPACKED_BYTES // 1024**2))
    for name in archive.namelist():
        if name.startswith("xl/worksheets/") and (corner := _DIMENSION.search(archive.open(name).read(4096))):
            width = sum((letter - 64) * 26**power for power, letter in enumerate(reversed(corner[1])))
            if width * int(corner[2]) > MAX_SHEET_AREA:
                cell = (corner[1] + corner[2]).decode()
                raise BadTable(phrase("A sheet reaches as far as %(cell)s. Copy the table to a new one.", cell=cell))


def _text(value: Any) -> str:
    if isinstance(value, str):
        text = value.strip()
        return text[1:] if text.startswith("'") and FORMULA.match(text) else text
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float):
        return f"{Decimal(f'{value:.15g}'):f}" if abs(value) < _EXACT_BELOW else f"{value:.0f}"
    if isinstance(value, dt.datetime):
        return value.isoformat(" ", "seconds")
    return str(value)
