"""Search the manual's sections. Chinese has no spaces, so it is matched by pairs of characters."""

import math
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from django.utils.html import escape, format_html
from django.utils.safestring import SafeString

from autocontrol.help import files, rendering
from autocontrol.help.rendering import Page, Section

MAX_QUERY = 100
MAX_RESULTS = 30
_EXCERPT = 160
_WORD = re.compile(r"([\u3400-\u9fff]+)|[a-z0-9_]+")
# Most readers want the guide, and few want the changelog or a page for developers.
_PART_WEIGHTS = {"guide": 2.0, "reference": 1.4}


@dataclass(frozen=True)
class Result:
    page: Page
    section: Section
    excerpt: SafeString


def search(query: str, language: str) -> list[Result]:
    """Return the sections that have most of the query, the best first. A rare term counts for more."""
    query = " ".join(_folded(query[:MAX_QUERY]).split())
    entries = _entries(language)
    found_in = {term: {n for n, entry in enumerate(entries) if term.search(entry.text)} for term in _terms(query)}
    weights = {term: math.log(1 + len(entries) / len(places)) for term, places in found_in.items() if places}
    scores = {}
    for number, entry in enumerate(entries):
        terms = [term for term in weights if number in found_in[term]]
        share = sum(weights[term] for term in terms) / (sum(weights.values()) or 1)
        if share > 0.5:
            in_title = sum(weights[term] for term in terms if term.search(entry.title)) / sum(weights.values())
            bonus = 2 * in_title + (query in entry.text) / 2 + (query == entry.title)
            scores[number] = share**2 * (1 + bonus) * _PART_WEIGHTS.get(entry.page.name.partition("/")[0], 1)
    best = [entries[number] for number in sorted(scores, key=lambda number: -scores[number])[:MAX_RESULTS]]
    rarest_first = sorted(weights, key=lambda term: -weights[term])
    return [Result(entry.page, entry.section, _excerpt(entry.section.text, rarest_first)) for entry in best]


@dataclass(frozen=True)
class _Entry:
    page: Page
    section: Section
    title: str
    text: str


@cache
def _entries(language: str) -> list[_Entry]:
    pages = [rendering.page(name, language) for name in files.pages(language) if name != files.CONTENTS]
    return [
        _Entry(page, section, _folded(section.title), _folded(f"{page.title} {section.title} {section.text}"))
        for page in pages
        for section in page.sections
    ]


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def _terms(query: str) -> list[re.Pattern[str]]:
    """Make a pattern for each pair of Chinese characters, and for each other word as the start of a word."""
    patterns = []
    for word in _WORD.finditer(query):
        if chinese := word[1]:
            patterns += [chinese[start : start + 2] for start in range(max(1, len(chinese) - 1))]
        else:
            singular = word[0].removesuffix("s") if len(word[0]) > 4 else word[0]
            patterns.append(rf"(?<![a-z0-9]){singular}" + ("(?![a-z0-9])" if len(singular) < 3 else ""))
    return [re.compile(pattern, re.IGNORECASE) for pattern in dict.fromkeys(patterns)]


def _excerpt(text: str, terms: Sequence[re.Pattern[str]]) -> SafeString:
    """Cut the text around the first term that it has, and mark every term."""
    first = next((found.start() for term in terms if (found := term.search(text))), 0)
    start = max(0, first - _EXCERPT // 4)
    shown = "…" * (start > 0) + text[start : start + _EXCERPT] + "…" * (start + _EXCERPT < len(text))
    parts = re.split(f"((?:{'|'.join(term.pattern for term in terms)})+)", shown, flags=re.IGNORECASE)
    return SafeString(
        "".join(format_html("<mark>{}</mark>", part) if odd % 2 else escape(part) for odd, part in enumerate(parts))
    )
