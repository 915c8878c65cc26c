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
# The words that make a question are rare in a manual, and would outweigh what it asks about.
_FILLER = re.compile(
    r"如何|怎么[办样]?|怎样|[是为]?什么(?:意思)?|[的了吗呢]|\b(?:an?|the|to|my|i|is|do|does|can|how|what|why|where)\b"
)
_LEAST_SHARE_OF_BEST = 0.15
# Most readers want the guide, and few want the changelog or a page for developers.
_PART_WEIGHTS = {"guide": 3, "reference": 2}


@dataclass(frozen=True)
class Result:
    page: Page
    section: Section
    excerpt: SafeString


def search(query: str, language: str) -> list[Result]:
    """Return the best sections first. As in BM25, a rare term counts for more, and a long section for less."""
    entries = _entries(language)
    counts = {term: [len(term.findall(entry.text)) for entry in entries] for term in _terms(query[:MAX_QUERY])}
    weights = {term: math.log(1 + len(entries) / sum(map(bool, row))) for term, row in counts.items() if any(row)}
    scored = []
    for number, entry in enumerate(entries):
        if found := {term: counts[term][number] for term in weights if counts[term][number]}:
            score = sum(weights[term] * entry.relevance(term, count) for term, count in found.items())
            scored.append((score * len(found) * _PART_WEIGHTS.get(entry.page.name.partition("/")[0], 1), entry))
    scored.sort(key=lambda pair: -pair[0])
    rarest_first = sorted(weights, key=lambda term: -weights[term])
    return [
        Result(entry.page, entry.section, _excerpt(entry.section.text, rarest_first))
        for score, entry in scored[:MAX_RESULTS]
        if score > scored[0][0] * _LEAST_SHARE_OF_BEST
    ]


@dataclass(frozen=True)
class _Entry:
    page: Page
    section: Section
    title: str
    text: str

    def relevance(self, term: re.Pattern[str], count: int) -> float:
        """Weigh a term that the section has `count` times. Its heading counts for more, and its page's title too."""
        in_titles = bool(term.search(self.title)) + bool(term.search(self.page.title)) / 2
        return count / (count + 0.5 + len(self.text) / 1000) + in_titles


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
    query, patterns = _folded(query), []
    for word in _WORD.finditer(_FILLER.sub(" ", query).strip() or query):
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
