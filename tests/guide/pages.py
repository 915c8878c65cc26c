"""Read the guide's pages into the parts that both languages must share."""

import hashlib
import re
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path

from markdown_it import MarkdownIt

DOCS = Path(__file__).resolve().parents[2] / "docs"
BLOCKS = {"heading_open", "ordered_list_open", "bullet_list_open", "list_item_open", "tr_open", "fence"}


@dataclass
class Page:
    file: Path
    outline: list
    links: list
    images: list
    code: list
    # For each paragraph, step or cell, the panel's texts that it names in bold.
    bold: list

    @property
    def digest(self):
        """Identify the wording. Where links lead is compared directly, and line breaks don't matter."""
        words = re.sub(r"\]\(.*?\)", "]", self.file.read_text(encoding="utf-8")).split()
        return hashlib.sha256(" ".join(words).encode()).hexdigest()[:12]


def names(language):
    return sorted(file.stem for file in (DOCS / "guide" / language).glob("*.md"))


@cache
def read(language, name):
    file = DOCS / "guide" / language / f"{name}.md"
    blocks = MarkdownIt("commonmark").enable("table").parse(file.read_text(encoding="utf-8"))
    texts = [block.children for block in blocks if block.type == "inline"]
    inline = [token for text in texts for token in text]
    return Page(
        file,
        outline=[block.tag for block in blocks if block.type in BLOCKS],
        links=[token.attrs["href"] for token in inline if token.type == "link_open"],
        images=[token.attrs["src"] for token in inline if token.type == "image"],
        code=[token.content for token in [*inline, *blocks] if token.type in ("code_inline", "fence")],
        bold=[labels for text in texts if (labels := _bold_labels(text))],
    )


def _bold_labels(tokens):
    """List the bold texts, and each part of a path such as **Phones → Found phones**."""
    bold = [after.content for before, after in pairwise(tokens) if before.type == "strong_open"]
    return [label for text in bold for label in text.split(" → ")]
