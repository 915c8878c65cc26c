"""Text on its way to a terminal, where what a phone or a file supplied must not move the cursor."""

import re
from collections.abc import Sequence

from rich.cells import cell_len

# Control characters except tab and newline, and the marks that reverse the direction of what follows.
CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def harmless(text: str) -> str:
    return CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text)


def aligned(rows: Sequence[Sequence[str]]) -> str:
    """A line per row, in columns that stay straight with Chinese and emoji."""
    cells = [[harmless(cell).replace("\n", r"\n").replace("\t", r"\t") for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    return "\n".join(
        "  ".join(cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)).rstrip()
        for row in cells
    )
