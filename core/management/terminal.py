"""Read secrets from a terminal, and format text for it. What a phone or a file supplied must not move the cursor."""

import getpass
import re
import sys
from collections.abc import Sequence

from rich.cells import cell_len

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
    cells = [[strip_control_characters(cell).replace("\n", r"\n").replace("\t", r"\t") for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    return "\n".join(
        "  ".join(cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)).rstrip()
        for row in cells
    )
