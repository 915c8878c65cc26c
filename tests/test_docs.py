"""The Markdown files, as they read in a checkout or on GitHub."""

import re
from functools import cache
from urllib.parse import unquote, urlsplit

import pytest

from autocontrol import PACKAGES
from autocontrol.environment import BASE_DIR
from autocontrol.help import rendering
from core import site_settings

FILES = sorted([*BASE_DIR.glob("*.md"), *BASE_DIR.glob("docs/**/*.md")])
parse = cache(rendering.parse)


def links_of(file):
    return [urlsplit(unquote(token.attrs[attribute])) for token, attribute in rendering.references(parse(file))]


def leads_somewhere(link, file):
    target = (file.parent / link.path).resolve() if link.path else file
    if not link.fragment:
        return target.exists()
    return target.is_file() and link.fragment in {section.anchor for section in rendering.sections(parse(target))}


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.relative_to(BASE_DIR).as_posix())
def test_every_link_image_and_anchor_leads_somewhere(file):
    assert [link.geturl() for link in links_of(file) if not link.scheme and not leads_somewhere(link, file)] == []


def test_no_markup_is_left_as_text():
    """Bold that ends in Chinese punctuation, as in **保存。**然后, is not bold in CommonMark."""
    texts = [
        (file.name, child.content)
        for file in FILES
        for token in parse(file)
        for child in token.children or []
        if child.type == "text"
    ]

    assert [(name, text) for name, text in texts if re.search(r"\*\*|\]\(|^\| ", text)] == []


def test_the_index_has_every_page_of_the_reference_and_for_developers():
    docs = BASE_DIR / "docs"
    linked = {docs / link.path for link in links_of(docs / "README.md")}

    assert {*docs.glob("reference/*.md"), *docs.glob("developers/*.md")} - linked == set()


def test_the_pages_that_comments_name_exist():
    sources = [
        file
        for package in [*PACKAGES, "benchmarks", "simulator", "templates"]
        for file in (BASE_DIR / package).rglob("*")
        if file.suffix in (".py", ".js", ".css", ".html")
    ]
    named = {page for file in sources for page in re.findall(r"docs/[\w/-]+\.md", file.read_text(encoding="utf-8"))}

    assert named
    assert [page for page in named if not (BASE_DIR / page).exists()] == []


def test_a_default_in_brackets_after_a_setting_is_its_default():
    text = " ".join(file.read_text(encoding="utf-8") for file in FILES if "docs" in file.parts)
    stated = {(name, int(value.replace(",", ""))) for name, value in re.findall(r"`(\w+\.\w+)`\s\(([\d,]+)\)", text)}

    assert len(stated) > 15
    assert stated == {(name, site_settings.registry[name].default) for name, _value in stated}
