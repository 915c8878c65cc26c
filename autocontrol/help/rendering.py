"""Render a page of the manual from Markdown, with GitHub's anchors and with links that work in the panel."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from urllib.parse import unquote, urlsplit

from django.utils.html import format_html
from markdown_it import MarkdownIt
from markdown_it.token import Token

from autocontrol.help import files

_MARKDOWN = MarkdownIt("commonmark", {"html": False}).enable("table")
# A wide table or a long line of code scrolls by itself, and the keyboard can reach it to scroll it.
_SCROLLING = {"<table>": '<div class="table" tabindex="0"><table>', "</table>": "</table></div>"}
_SCROLLING["<pre>"] = '<pre tabindex="0">'
# Raw HTML is shown as text, so a note to the page's editors would be too.
_COMMENT = re.compile(r"^<!--.*-->$", re.MULTILINE)
_CHINESE = r"[\u3000-\u9fff\uff00-\uffef]"
# A browser shows a line break as a space, and Chinese has none between its words.
_BREAK_IN_CHINESE = re.compile(rf"(?<={_CHINESE})\n(?={_CHINESE})")


@dataclass(frozen=True)
class Section:
    """A heading, and the plain text up to the next one."""

    level: int
    anchor: str
    title: str
    text: str


@dataclass(frozen=True)
class Page:
    name: str
    language: str
    html: str
    sections: Sequence[Section]
    links: Sequence[str]

    @property
    def title(self) -> str:
        return self.sections[0].title

    @property
    def url(self) -> str:
        return files.page_url(self.name)


@cache
def page(name: str, language: str) -> Page:
    """Render one of `files.pages` for a reader of `language`."""
    if language != "en" and not name.startswith("guide/"):
        return page(name, "en")
    file = files.pages(language)[name]
    tokens = parse(file)
    found = list(sections(tokens))
    # Links name a section by its English anchor, so a translated heading has that one too.
    in_english = [section.anchor for section in page(name, "en").sections] if language != "en" else []
    headings = [index for index, token in enumerate(tokens) if token.type == "heading_open"]
    for index, section in zip(headings, found, strict=True):
        tokens[index].attrSet("id", section.anchor)
    for index, anchor in zip(headings, in_english, strict=False):
        if all(anchor != section.anchor for section in found):
            alias = Token("html_inline", "", 0, content=format_html('<span id="{}"></span>', anchor))
            tokens[index + 1].children = [alias, *(tokens[index + 1].children or [])]
    links = []
    for token, attribute in references(tokens):
        links.append(_address(str(token.attrs[attribute]), file))
        token.attrSet(attribute, links[-1])
    html = _MARKDOWN.renderer.render(tokens, _MARKDOWN.options, {})
    for tag, scrolling in _SCROLLING.items():
        html = html.replace(tag, scrolling)
    return Page(name, language, _BREAK_IN_CHINESE.sub("", html), found, links)


@cache
def contents(part: str, language: str) -> list[Page]:
    """List the pages of `guide`, `reference` or `developers`, in the order in which its index links to them."""
    index = files.INDEXES[part]
    order = [link.partition("#")[0] for link in page(index, language).links]
    members = [page(name, language) for name in files.pages(language) if name.startswith(f"{part}/") and name != index]
    return sorted(members, key=lambda member: order.index(member.url) if member.url in order else len(order))


def parse(file: Path) -> list[Token]:
    return _MARKDOWN.parse(_COMMENT.sub("", file.read_text(encoding="utf-8")))


def sections(tokens: Sequence[Token]) -> Iterator[Section]:
    """Split a page at its headings, and give each the anchor that it has on GitHub."""
    starts = [index for index, token in enumerate(tokens) if token.type == "heading_open"]
    used = Counter[str]()
    for start, end in zip(starts, [*starts[1:], len(tokens)], strict=True):
        title = _plain_text(tokens[start + 1])
        slug = re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-")
        text = _BREAK_IN_CHINESE.sub("", " ".join(map(_plain_text, tokens[start + 2 : end])))
        anchor = f"{slug}-{used[slug]}" if used[slug] else slug
        yield Section(int(tokens[start].tag[1]), anchor, title, " ".join(text.split()))
        used[slug] += 1


def references(tokens: Sequence[Token]) -> Iterator[tuple[Token, str]]:
    """Yield each link and image, with the attribute that holds its address."""
    for token in tokens:
        for child in token.children or []:
            if attribute := {"link_open": "href", "image": "src"}.get(child.type):
                yield child, attribute


def _plain_text(token: Token) -> str:
    if token.type == "softbreak":
        return "\n"
    return "".join(map(_plain_text, token.children)) if token.type == "inline" and token.children else token.content


def _address(link: str, source: Path) -> str:
    """Turn a link between files into one between addresses of the help."""
    parts = urlsplit(link)
    if parts.scheme or not parts.path:
        return link
    target = Path(os.path.normpath(source.parent / unquote(parts.path)))
    address = files.urls().get(target, parts.path)
    folders = {folder: language for language, folder in files.GUIDES.items()}
    if source.parent != target.parent and {source.parent, target.parent} <= folders.keys():
        address += f"?language={folders[target.parent]}"
    return f"{address}#{parts.fragment}" if parts.fragment else address
