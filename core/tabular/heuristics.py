"""Detect ids, titles and totals by how they read, and from those the sheet or separator of a table with no header."""

import re
from collections.abc import Iterable
from itertools import takewhile

from core.phrases import Phrase, phrase
from core.text import visible_text

# What is followed by a name in “10011，张三”, and is not the start of a sentence.
_ID = re.compile(r"(?=.*\d)[\dA-Za-z_@.+*-]{3,}")
COMMA = re.compile("[,，]")
_AMOUNT = r"共? ?[-+¥￥$€]?\d[\d,.% ]*(?:[人个条项台名位元]|[a-z]+s)?"
_TOTAL = re.compile(
    r"(?:(?P<certain>[合总總小共] *[计計]|共(?= ?\d)|sub-?total|grand total)"
    r"|totals?|sum|(?:[账帐][号户])?总人?数|汇总)"
    rf"(?:[:：,，; ]+|(?<![a-z])|$)(?P<amount>{_AMOUNT})?",
    re.IGNORECASE,
)
_FOOTER = re.compile(
    r"(?:(?P<certain>(?:制表|填表|审核|审批|导出)(?:人|日期|时间)?|(?:prepared|approved) by)|备?注|说明|notes?) ?[:：]",
    re.IGNORECASE,
)
_DASHES = re.compile(r"[-—=]+")


def likeliest_sheet(tops: list[list[list[str]]]) -> int:
    """Choose the first sheet that lists ids, which a cover page does not."""
    return next((at for at, rows in enumerate(tops) if sum(any(map(is_id, row)) for row in rows) > 1), 0)


def likeliest_splitting(tops: list[list[list[str]]], separators: str) -> int:
    """Choose among the separators of a text with no known header. The first, by tabs, leaves other lines whole."""
    widths = []
    for separator, rows in zip(separators, tops, strict=False):
        # The header is the first row of several cells, none with a digit. A title above it may have fewer.
        header = next((at for at, row in enumerate(rows[:-1]) if len(row) > 1 and not has_digits(row)), None)
        rows = rows[count_titles(rows) if header is None else header :]
        if all(row and (is_id(row[0]) or is_total(row, is_last=True)) for row in rows[header is not None :]):
            widths.append(max(map(len, rows)))
        else:  # A Chinese comma that follows no id is part of a sentence.
            widths.append(0 if separator == "，" else min(map(len, rows)))
    # A tab is hardly ever part of a pasted value, so it is the separator unless another divides more rows.
    divided = [sum(len(row) > 1 for row in rows) for rows in tops]
    fitting = [at for at, width in enumerate(widths) if at and width > 1 and divided[at] > divided[0]]
    return max(fitting, key=lambda at: widths[at], default=0)


def count_titles(rows: list[list[str]]) -> int:
    """Count the lines of words above a list of ids that has no header."""
    count = len([*takewhile(_is_title, rows)])
    ids = [row for row in rows[count:] if not is_total(row, is_last=True)]
    return count if count < len(ids) and all(row and is_id(row[0]) for row in ids) else 0


def _is_title(cells: list[str]) -> bool:
    return bool(cells) and not any(cells[1:]) and any(map(str.isalpha, cells[0])) and not is_id(cells[0])


def skipped_row_warning(number: int, cells: Iterable[str]) -> Phrase:
    line = ", ".join(filter(None, cells))[:60]
    return phrase("Row %(row)s (%(line)s) reads like a total or a heading, and was passed over.", row=number, line=line)


def has_digits(cells: Iterable[str]) -> bool:
    return any(map(str.isdecimal, "".join(cells)))


def is_id(text: str) -> bool:
    """Tell whether a text, as far as its first comma, reads like an account's id."""
    return bool(_ID.fullmatch(visible_text(COMMA.split(text)[0]).strip()))


def is_total(cells: Iterable[str], *, is_last: bool) -> bool:
    """Tell a row of totals or of dashes, or a footer such as “Prepared by: Ann”.

    “Total” may be somebody's name, so it counts only in the last row, with only amounts beside it. “Note:” counts
    only there too, with nothing beside it.
    """
    filled = filter(None, cells)
    if footer := _FOOTER.match(first := visible_text(next(filled, ""))):
        return bool(footer["certain"] or (is_last and not any(filled)))
    if not (label := _TOTAL.fullmatch(first)):
        return bool(_DASHES.fullmatch(first)) and all(map(_DASHES.fullmatch, filled))
    amounts = [*filled, *filter(None, [label["amount"]])]
    return bool(label["certain"] or (is_last and amounts and all(re.fullmatch(_AMOUNT, cell) for cell in amounts)))
