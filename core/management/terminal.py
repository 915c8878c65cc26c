"""Read secrets from a terminal, and format text for it. What a phone or a file supplied must not move the cursor."""

import getpass
import re
import sys
from collections.abc import Iterator, Sequence

from core.phrases import UserError, phrase

# Control characters except tab and newline, and the marks that reverse the direction of what follows.
CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def strip_control_characters(text: str) -> str:
    return CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text)


def ask_secret(prompt: str, *, characters: int | None = None) -> str:
    """Ask without an echo. From a pipe, read one line, or else up to so many `characters`."""
    if sys.stdin.isatty():
        return getpass.getpass(prompt)
    try:
        return (sys.stdin.read(characters) if characters else sys.stdin.readline()).rstrip("\r\n")
    except UnicodeDecodeError:
        raise UserError(phrase("The piped text is not UTF-8. Send it as UTF-8, or type it when asked.")) from None


def aligned(rows: Sequence[Sequence[str]]) -> str:
    """Format a line for each row, in columns that stay straight with Chinese and emoji."""
    *columns, last = zip(*rows, strict=True)
    lines = zip(*map(_padded, columns), map(_on_one_line, last), strict=True)
    return "\n".join("  ".join(line).rstrip() for line in lines)


def _padded(column: Sequence[str]) -> Iterator[str]:
    """Pad a column's cells to one width. Most of a long table's texts repeat, so each is measured once."""
    from rich.cells import cell_len

    shown = {cell: _on_one_line(cell) for cell in set(column)}
    widths = {cell: cell_len(text) for cell, text in shown.items()}
    widest = max(widths.values())
    padded = {cell: text + " " * (widest - widths[cell]) for cell, text in shown.items()}
    return map(padded.__getitem__, column)


def _on_one_line(cell: str) -> str:
    return cell if cell.isprintable() else strip_control_characters(cell).replace("\n", r"\n").replace("\t", r"\t")
