"""Read a table as people really save it: CSV, Excel or pasted text."""

import csv
import datetime as dt
import io
import re
import unicodedata
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import chain, islice, pairwise
from typing import TYPE_CHECKING, Any

from core.decoding import decode_table
from core.phrases import Phrase, UserError, phrase
from core.tabular import heuristics
from core.text import visible_text

if TYPE_CHECKING:
    from python_calamine import CalamineSheet

MAX_BYTES = 50 * 1024**2
MAX_UNPACKED_BYTES = 500 * 1024**2
MAX_ROWS = 500_000
MAX_COLUMNS = 200
# Between a sheet's first and last cell, empty ones included: calamine holds them all in memory.
MAX_SHEET_AREA = 30_000_000
HEADER_WITHIN = 20
# The rows by which a caller may judge what a column holds.
SAMPLE_ROWS = 1000
_WARNED_OF = 10
LONGEST_LINE = 1024**2
# Empty ones included: a spreadsheet may write a million of those.
MAX_LINES = 2_000_000

# A cell that a spreadsheet would take for a formula, with the apostrophes that `table_writer` puts before it.
FORMULA = re.compile(r"'*\s*[=+\-@＝＋－＠]")

_SEPARATORS = "\t,;，"
_ZIP, _OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_ROUNDED = re.compile(r"\d(?:[.,]\d+)?E\+\d\d", re.IGNORECASE)
# As pandas writes whole numbers in a column that has gaps. A short one may be a name, such as “2.0”.
_WITH_POINT = re.compile(r"\d{5,}\.0+")
# Round a table that was copied from a chat.
_FENCE = re.compile(r"```\w*")
# Excel's own way to name the separator, on a line above the table.
_SEPARATOR_LINE = re.compile(r'\A"?sep=."?[\r\n]', re.IGNORECASE)
_FORMULA_ERROR = re.compile(r"#(?:N/A|NAME\?|(?:REF|VALUE|DIV/0|NUM|NULL)!)")
_THOUSANDS = re.compile(r"[1-9]\d{0,2}(?:,\d{3})+")
_DIMENSION = re.compile(rb'<dimension ref="[A-Z]+\d+:([A-Z]+)(\d+)"')
_EXACT_BELOW = 10**15
# How programs keep Excel from taking digits for a number: ="007" in any column, and '007 or `007 in one of ids.
_TEXT_FORMULA = re.compile(r'^="([^"]*)"\s*$')
_MARKED_DIGITS = re.compile(r"['`]\d+")

_Line = tuple[int, Sequence[Any]]


class BadTable(UserError):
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
    """Rows to iterate once, numbered as in the spreadsheet. `warnings` is complete after the last."""

    def __init__(self, header: Sequence[Any], lines: Iterable[_Line], columns: Sequence[Column], lenient: bool) -> None:
        self.warnings: list[Phrase] = []
        self._lines, self._lenient = lines, lenient
        # For a caller that reports rows of totals itself.
        self.keeps_totals = False
        self._numeric_ids: set[str] = set()
        known = by_alias(columns)
        self._places: dict[str, int] = {}
        for place, heading in enumerate(map(text_of, header)):
            key = known.get(fold(heading), heading)
            if key in self._places and (heading == key or fold(heading) == fold(text_of(header[self._places[key]]))):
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
        self._header, self._width = list(header), len(header)

    def __iter__(self) -> Iterator[Row]:
        for count, (number, raw) in enumerate(self._lines if self.keeps_totals else self._data_lines()):
            if count >= MAX_ROWS:
                raise BadTable(phrase("The table has more than %(limit)s rows. Divide it.", limit=MAX_ROWS))
            cells = {key: text_of(raw[place]) if place < len(raw) else "" for key, place in self._places.items()}
            for key in self._ids:
                if "." in cells[key] and _WITH_POINT.fullmatch(cells[key]):
                    cells[key] = cells[key].partition(".")[0]
                elif _MARKED_DIGITS.fullmatch(cells[key]):
                    cells[key] = cells[key][1:]
            fault = self._fault(number, raw, cells)
            if fault and not self._lenient:
                raise BadTable(fault)
            yield Row(number, cells, fault)

    def _data_lines(self) -> Iterator[_Line]:
        """Yield the lines that are neither totals nor the header again, and warn of the first few that are."""
        first_row = 0
        for (number, raw), following in pairwise(chain(self._lines, [(0, ())])):
            first_row = first_row or number
            if len(raw) == 1 < self._width and heuristics.is_id(text_of(raw[0])):
                raw = heuristics.COMMA.split(text_of(raw[0]))
            if raw != self._header and not heuristics.is_total(map(text_of, raw), is_last=not following[0]):
                yield number, raw.filled(first_row) if isinstance(raw, _MergedRow) else raw
            elif len(self.warnings) < _WARNED_OF:
                self.warnings.append(heuristics.skipped_row_warning(number, map(text_of, raw)))

    def _fault(self, number: int, raw: Sequence[Any], cells: dict[str, str]) -> Phrase | None:
        if any(map(text_of, raw[self._width :])):
            return phrase(
                "Row %(row)s has more cells than there are headings. Give each column a heading, and put quotes "
                "round a value that has a comma.",
                row=number,
            )
        for key in self._ids:
            if not cells[key]:
                continue
            if _FORMULA_ERROR.fullmatch(cells[key]):
                return phrase(
                    "Row %(row)s: %(value)s in the column %(key)s is a formula's error. Enter the value.",
                    row=number,
                    value=cells[key],
                    key=key,
                )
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
            elif key not in self._numeric_ids and _THOUSANDS.fullmatch(cells[key]):
                self._numeric_ids.add(key)
                warning = phrase(
                    "Row %(row)s: %(value)s is kept with its commas. If a spreadsheet put them in, format the column "
                    "%(key)s as text.",
                    row=number,
                    value=cells[key],
                    key=key,
                )
                self.warnings.append(warning)
        return None


@dataclass
class Grid:
    """A sheet, or text divided into cells, before its columns have names."""

    sample: list[_Line]
    rest: Iterator[_Line]
    # The place in `sample` of the row that names the most known columns, among them every required one.
    header_at: int | None
    warnings: list[Phrase] = field(default_factory=list)

    def table(self, header: Sequence[Any], start: int, columns: Sequence[Column], *, lenient: bool = False) -> Table:
        """Read the rows from place `start` on, under `header`."""
        table = Table(header, chain(self.sample[start:], self.rest), columns, lenient)
        table.warnings += self.warnings
        return table


def read(content: bytes | str, columns: Sequence[Column], *, lenient: bool = False) -> Table:
    """Read a file's bytes or pasted text, whose format is told from the content.

    Raises `BadTable`, also while iterating.
    """
    return _under_header(read_grid(content, columns), columns, lenient)


def read_grid(content: bytes | str, columns: Sequence[Column]) -> Grid:
    """Pick the sheet or the separator, for a caller that can do without a header."""
    return _best(content, _readings(content), columns)


def read_each(content: bytes, columns: Sequence[Column]) -> list[Table]:
    """Read a lenient table, with its totals, from each sheet that has a header. Raises `BadTable` if none has."""
    readings = _readings(content)
    found, refusal = [], BadTable(phrase("The table is empty."))
    for group in [[sheet] for sheet in readings] if _is_workbook(content) else [readings]:
        try:
            found.append(_under_header(_best(content, group, columns), columns, lenient=True))
            found[-1].keeps_totals = True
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


def _best(content: bytes | str, readings: list[Iterator[_Line]], columns: Sequence[Column]) -> Grid:
    is_workbook = _is_workbook(content)
    tops = [(top, rest) for rest in readings if (top := list(islice(rest, HEADER_WITHIN)))]
    if not tops:
        raise BadTable(phrase("The table is empty."))

    known, required = by_alias(columns), {column.key for column in columns if column.required}
    headers = [
        (len(found), -at, len(cells), -reading)
        for reading, (top, _rest) in enumerate(tops)
        for at, (_number, cells) in enumerate(top)
        if (found := {known[name] for cell in cells if (name := fold(text_of(cell))) in known}) and found >= required
    ]
    if headers:
        _found, at, _width, reading = max(headers)
        header_at, chosen = -at, -reading
    else:
        header_at, texts = None, [[[*map(text_of, cells)] for _number, cells in top] for top, _rest in tops]
        chosen = (
            heuristics.likeliest_sheet(texts) if is_workbook else heuristics.likeliest_splitting(texts, _SEPARATORS)
        )
    top, rest = tops[chosen]
    grid = Grid([*top, *islice(rest, SAMPLE_ROWS)], rest, header_at)
    if is_workbook and len(tops) > 1:
        grid.warnings.append(phrase("The workbook has several sheets, and only one was read."))
    return grid


def _under_header(grid: Grid, columns: Sequence[Column], lenient: bool) -> Table:
    if grid.header_at is None:
        wanted = [column for column in columns if column.required] or columns
        raise BadTable(
            phrase(
                "No header was found in the first %(rows)s rows. It needs these columns: %(names)s.",
                rows=HEADER_WITHIN,
                names="; ".join(" / ".join([column.key, *column.aliases[:4]]) for column in wanted),
            )
        )
    return grid.table(grid.sample[grid.header_at][1], grid.header_at + 1, columns, lenient=lenient)


def fold(heading: str) -> str:
    """Normalise a heading: drop its case, spaces and punctuation."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", heading).casefold())


def by_alias(columns: Sequence[Column]) -> dict[str, str]:
    return {fold(alias): column.key for column in columns for alias in (column.key, *column.aliases)}


def _splittings(content: bytes | str) -> list[Iterator[_Line]]:
    text = decode_table(content) if isinstance(content, bytes) else content
    if text is None or "\0" in text:
        raise BadTable(phrase("The file is neither text nor an Excel workbook. Save it as CSV UTF-8 or as .xlsx."))
    text = _SEPARATOR_LINE.sub("", text.removeprefix("\ufeff"))
    return [_split(text, separator) for separator in _SEPARATORS]


def _split(text: str, separator: str) -> Iterator[_Line]:
    ended, has_formulas = False, '="' in text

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
            elif not _is_blank(cells) and not _FENCE.fullmatch(cells[0]):
                yield number, [_TEXT_FORMULA.sub(r"\1", cell) for cell in cells] if has_formulas else cells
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
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    try:
        if content.startswith(_ZIP):
            _refuse_huge(zipfile.ZipFile(io.BytesIO(content)))
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        sheets = [
            book.get_sheet_by_name(sheet.name, load_merged_cells=True)
            for sheet in book.sheets_metadata
            if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
        ]
    except (CalamineError, zipfile.BadZipFile, zlib.error, RuntimeError, ValueError, EOFError, OSError) as error:
        reason = phrase("The workbook can't be opened (%(cause)s). Save it again, with no password.", cause=error)
        raise BadTable(reason) from error
    return [_sheet_lines(sheet, sheet.start[1]) for sheet in sheets if sheet.start is not None]


class _MergedRow(list[Any]):
    """A row that lies under cells which are merged downwards, as one owner's is across their accounts."""

    def __init__(self, cells: Sequence[Any], above: dict[int, tuple[int, Any]]) -> None:
        super().__init__(cells)
        # By place, the number of the row where the merged cell begins, and its value.
        self._above = above

    def filled(self, first_row: int) -> list[Any]:
        """Give it the values of the merged cells that begin in `first_row` or later, and so are no headings."""
        values = {place: value for place, (top, value) in self._above.items() if top >= first_row}
        return [values.get(place, cell) for place, cell in enumerate(self)]


def _sheet_lines(sheet: "CalamineSheet", first_column: int) -> Iterator[_Line]:
    last_rows: defaultdict[int, dict[int, int]] = defaultdict(dict)
    for (top, column), (bottom, _right) in sheet.merged_cell_ranges:
        if 0 <= column - first_column < sheet.width:
            last_rows[top + 1][column - first_column] = bottom + 1
    above: dict[int, tuple[int, Any]] = {}
    for number, cells in enumerate(sheet.iter_rows(), 1):
        if last_rows:
            above = {place: (top, value) for place, (top, value) in above.items() if last_rows[top][place] >= number}
        if not _is_blank(cells):
            yield number, _MergedRow(cells, above) if above else cells
            if number in last_rows:
                above = above | {place: (number, cells[place]) for place in last_rows[number]}


def _refuse_huge(archive: zipfile.ZipFile) -> None:
    if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
        raise BadTable(phrase("The workbook unpacks to more than %(size)s MB.", size=MAX_UNPACKED_BYTES // 1024**2))
    for name in archive.namelist():
        if name.startswith("xl/worksheets/") and (corner := _DIMENSION.search(archive.open(name).read(4096))):
            width = sum((letter - 64) * 26**power for power, letter in enumerate(reversed(corner[1])))
            if width * int(corner[2]) > MAX_SHEET_AREA:
                cell = (corner[1] + corner[2]).decode()
                raise BadTable(phrase("A sheet reaches as far as %(cell)s. Copy the table to a new one.", cell=cell))


def _is_blank(cells: Sequence[Any]) -> bool:
    return not any(visible_text(text_of(cell)).strip() for cell in cells)


def text_of(value: Any) -> str:
    """Turn a cell into trimmed text."""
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
