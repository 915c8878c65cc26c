"""Work out what the columns of an imported sheet hold, above all which one has the accounts."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import takewhile, zip_longest

from core.phrases import Phrase, phrase
from core.tabular import table_reader
from core.tabular.heuristics import count_titles, has_digits, is_id, is_total, skipped_row_warning
from core.tabular.importing import Choices, UnclearColumn
from core.tabular.table_reader import Column, fold
from dedup.identities import canonical
from devices.models import Device

# Folded headings that are taken for the key column only where no other could be.
_LIKELY = {
    "identity": re.compile(
        r"(?:user|account|login|member|employee|staff|student)(?:name|id|no|number|s)?|identities|e?mail|mobile"
        r"|(?:mobile|phone)number|用户名?|登录名|邮箱|帐户|.{0,4}[账帐帳賬][号號]|(?:工|学|卡|会员|手机|员工编)号码?"
    ),
    "item": re.compile(r"items|.{0,10}(?:links?|urls?|链接)"),
}
_LIKE_A_HEADING = re.compile(r".*(?:[号號称码]|[a-z]{4}name|number|[\u4e00-\u9fff]id)")
_LIKE_A_VALUE = re.compile(r"\d|@|://")
_MOBILE_NUMBER = re.compile(r"[+(]*\d[\d ()*,-]{6,}(?:\.0+)?|\d\.\d+E\+\d+")
_MAX_CHOICES = 50
# Above a single column, more lines than this are accounts and no title.
_TITLE_ROWS = 1


def read(
    content: bytes | str,
    columns: Sequence[Column],
    *,
    picked: str,
    stored: Sequence[str],
    is_secret: Callable[[str], bool] = lambda heading: False,
) -> tuple[table_reader.Table, Choices]:
    """Read a table whose key column, the first of `columns`, is `picked` by heading or number, or else is clear.

    `stored` are the further columns of earlier imports. No message quotes a column whose heading `is_secret`.
    Raises `BadTable`.
    """
    key, *others = columns
    if fold(picked) and not picked.isdecimal():
        key = replace(key, aliases=[*key.aliases, picked])
    layout = _Layout(table_reader.read_grid(content, [*others, key]), columns, picked, is_secret)
    place, notes = (layout.find(picked), []) if picked else layout.guess(stored)
    table = layout.table(place)
    table.warnings[:0] = notes
    if not layout.header and (len(table.keys) > 1 or isinstance(content, bytes)):
        reason = phrase(
            "No header was found, so “%(first)s” begins the first row, and the columns are %(keys)s.",
            first=layout.cells[0][0][:60],
            keys=", ".join(table.keys),
        )
        table.warnings.append(reason)
    return table, layout.choices()


class _Layout:
    """The header of a grid, if it has one, and a sample of each column's cells."""

    def __init__(
        self, grid: table_reader.Grid, columns: Sequence[Column], picked: str, is_secret: Callable[[str], bool]
    ) -> None:
        self._is_secret = is_secret
        self._grid, (self._key, *self._others) = grid, columns
        self._known, self._likely = table_reader.by_alias(columns), _LIKELY[self._key.key]
        self._rows = rows = [[*map(table_reader.text_of, cells)] for _number, cells in grid.sample]
        at = self._find_header() if grid.header_at is None else grid.header_at
        # Below any title, which has one cell.
        first = next((at for at, row in enumerate(rows[: table_reader.HEADER_WITHIN]) if sum(map(bool, row)) > 1), 0)
        if at is None and not has_digits(rows[first]) and any(map(is_secret, rows[first][1:])):
            at = first  # Taken for a row, it would have the secrets below it stored as names.
        self._may_be_headless = at is None
        titles = count_titles(rows) if at is None else 0
        if at is None and not picked.isdecimal():
            if titles and not first:  # Above a single column it may as well be a heading, or an account.
                at = titles - 1
            elif _stands_out(rows[first], rows[first + 1 :]):
                at = first
        self.header, self._start = ([], 0) if at is None else (rows[at], at + 1)
        if at is None and titles and sum(map(bool, rows[titles])) > 1:
            self._start = titles
            grid.warnings += [skipped_row_warning(grid.sample[at][0], rows[at]) for at in range(titles)]
        self._first_row = rows[0 if self.header else self._start]
        data = [row for row in rows[self._start :] if not is_total(row, is_last=row is rows[-1])]
        self.cells = [*zip_longest(*data, fillvalue="")]
        self._places = range(len(self.header or self.cells) or 1)
        self.cells += [("",)] * (len(self._places) - len(self.cells))

    def _find_header(self) -> int | None:
        """Find a row that has a known or likely heading, though none that names the key column for certain."""
        top = takewhile(lambda row: not any(map(is_id, row[:1])), self._rows[: table_reader.HEADER_WITHIN])
        for at, row in enumerate(top):
            below = self._rows[at + 1 :]
            is_placed_like_one = not at or sum(map(bool, row)) > 1 or (at <= _TITLE_ROWS and _stands_out(row, below))
            if is_placed_like_one and self._has_heading(row) and not any(map(self._has_heading, below[:1])):
                return at
        return None

    def _has_heading(self, row: list[str]) -> bool:
        return not has_digits(row) and any(
            name in self._known or self._likely.fullmatch(name) for name in map(fold, row)
        )

    def choices(self) -> Choices:
        headed = [
            (self._value_for(place), phrase("%(heading)s: %(first)s…", heading=heading[:40] or "—", first=first[:40]))
            for place, heading in enumerate(self.header[:_MAX_CHOICES])
            if (first := self.cells[place][0]) or heading
            if (heading or not self._may_be_headless) and not self._is_secret(heading)
        ]
        return headed + [
            (str(number), phrase("Column %(number)s, with no header: %(first)s…", number=number, first=cell[:40]))
            for number, cell in enumerate(self._first_row[:_MAX_CHOICES] if self._may_be_headless else [], 1)
        ]

    def _value_for(self, place: int) -> str:
        heading = self.header[place] if self.header else ""
        return heading if fold(heading) and not heading.isdecimal() else str(place + 1)

    def find(self, picked: str) -> int:
        for place in self._places:
            if fold(picked) in (fold(self._value_for(place)), str(place + 1)):
                return place
        raise self._refusal(phrase("The table has no column “%(name)s”.", name=picked[:60]))

    def guess(self, stored: Sequence[str]) -> tuple[int, list[Phrase]]:
        """Return the key column's place, with a note if it could have been another."""
        if not self.header:
            place = next((place for place in self._places if any(self.cells[place])), 0)
            if self._counts_rows(place):
                raise self._unclear()
            return place, []
        headings = [*map(fold, self.header)]
        named = [place for place in self._places if self._known.get(headings[place]) == self._key.key]
        likely = [place for place in self._places if place not in named and self._likely.fullmatch(headings[place])]
        # “ID” is also what spreadsheets call their row numbers.
        if usable := [place for place in named if headings[place] != "id" or not self._has_small_numbers(place)]:
            place = usable[0]
        elif len(likely) == 1:
            place = likely[0]
        elif named and not likely and not self._counts_rows(named[0]):
            place = named[0]
        else:
            raise self._unclear()
        if place not in named[:1] and self.header[place] in stored:  # An earlier import went by another column.
            raise self._unclear()
        if named == [place] and not (likely and headings[place] == "id"):
            return place, []
        note = phrase(
            "“%(name)s” was taken as the column %(key)s. To take another, pick it in the preview, or give --column (in "
            "the API, column).",
            name=self.header[place],
            key=self._key.key,
        )
        return place, [note]

    def table(self, place: int) -> table_reader.Table:
        """Read the rows with the column at `place` as the key. Another that is headed like one is a further column."""
        key, others, header = self._key.key, self._others, list(self.header) or self._default_header(place)
        if self._is_secret(header[place]):
            raise self._refusal(phrase("“%(name)s” is a secret column, so it can't name the rows.", name=header[place]))
        if fold(header[place]) != key:
            header = [f"{heading} 2" if fold(heading) == key else heading for heading in header]
        if not fold(header[place]):
            header[place] = key
        for at, name in enumerate(map(fold, header)):
            if at != place and self._known.get(name) == "phone" and self._has_mobile_numbers(at):
                header[at] = "mobile" if name == "phone" else header[at]
                others = [replace(own, aliases=[a for a in own.aliases if fold(a) != name]) for own in others]
        # The key is last, so that it wins a heading that another column knows too.
        return self._grid.table(header, self._start, [*others, replace(self._key, aliases=[header[place]])])

    def _default_header(self, place: int) -> list[str]:
        """Name the columns in their usual order, leaving out empty ones and row numbers before the key."""
        names = [column.key for column in self._others]
        before = [
            names.pop(0) if names and any(self.cells[at]) and not self._counts_rows(at) else "" for at in range(place)
        ]
        return [*before, self._key.key, *names][: len(self._places)]

    def _has_small_numbers(self, place: int) -> bool:
        cells = [*filter(None, self.cells[place])]
        largest = max(99, 2 * len(cells))
        return bool(cells) and all(re.fullmatch(r"0|[1-9]\d{0,4}", cell) and int(cell) <= largest for cell in cells)

    def _counts_rows(self, place: int) -> bool:
        """Tell a column of 1, 2, 3… that stands beside others."""
        cells = [canonical(cell).rstrip(".") for cell in self.cells[place]]
        is_counting = any(cells == [str(start + n) for n in range(len(cells))] for start in (0, 1))
        return is_counting and len(cells) > 1 and sum(map(any, self.cells)) > 1

    def _has_mobile_numbers(self, place: int) -> bool:
        """Tell people's numbers from devices, which may be named after their SIM cards."""
        cells = {*filter(None, self.cells[place])}
        numbers = [cell for cell in cells if _MOBILE_NUMBER.fullmatch(canonical(cell))]
        if not numbers or 2 * len(numbers) < len(cells):
            return False
        return cells.isdisjoint(name for names in Device.objects.values_list("name", "serial") for name in names)

    def _unclear(self) -> UnclearColumn:
        if self._key.key == "identity":
            return self._refusal(phrase("It is unclear which column has the accounts."))
        return self._refusal(phrase("It is unclear which column has the items."))

    def _refusal(self, cause: Phrase) -> UnclearColumn:
        return UnclearColumn(cause, self.choices(), may_be_headless=self._may_be_headless)


def _stands_out(row: list[str], below: list[list[str]]) -> bool:
    """Tell whether a row reads like headings that are not known: words above numbers, or a word such as 微信号."""
    if not below or _LIKE_A_VALUE.search("".join(row)):
        return False
    for heading, *column in zip_longest(row, *below, fillvalue=""):
        if heading and (cells := [cell for cell in column if cell and not is_total([cell], is_last=True)]):
            if 2 * sum(bool(_LIKE_A_VALUE.search(cell)) for cell in cells) > len(cells):
                return True
            if [text for text in (heading, *cells) if _LIKE_A_HEADING.fullmatch(fold(text))] == [heading]:
                return True
    return False
