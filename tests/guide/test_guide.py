"""The guide says the same in English and Chinese, in the panel's own words, with pictures that a command retakes."""

import json
import re
from collections import defaultdict
from functools import cache
from pathlib import Path

import django
import polib
import pytest
from django.conf import settings

from tests.guide import pages
from tests.guide.scenes import STORIES

CHECKED = Path(__file__).with_name("checked.json")
LANGUAGES = ["en", "zh"]
# The pictures ship in the wheel.
MOST_PICTURE_BYTES = 2_500_000

each_page = pytest.mark.parametrize("name", pages.names("en"))


@cache
def translations():
    """Map each text of the panel to its Chinese: one for each context. `…` stands for what is filled in."""
    # Ours is last, since it overrules Django's.
    folders = [
        *(Path(django.__path__[0], "contrib", app) for app in ("admin", "auth")),
        settings.BASE_DIR / "autocontrol",
    ]
    messages = {
        (entry.msgctxt, entry.msgid): entry.msgstr
        for folder in folders
        for entry in polib.mofile(str(folder / "locale/zh_Hans/LC_MESSAGES/django.mo"))
    }
    found = defaultdict(set)
    for (_context, message), translated in messages.items():
        english, chinese = (re.sub(r"%\(\w+\)s|\{\w+\}", "…", text) for text in (message, translated))
        # The admin capitalises the names of models and fields.
        found[english[:1].upper() + english[1:]].add(chinese)
    return dict(found)


def test_both_languages_have_the_same_pages_and_the_index_lists_them():
    listed = [Path(link).stem for link in pages.read("en", "index").links]

    assert pages.names("en") == pages.names("zh") == sorted(["index", *listed])


@each_page
def test_both_languages_have_the_same_headings_steps_links_images_and_code(name):
    english, chinese = pages.read("en", name), pages.read("zh", name)

    assert chinese.outline == english.outline
    assert chinese.links == english.links
    assert chinese.images == [image.replace("/en/", "/zh/") for image in english.images]
    assert chinese.code == english.code


@each_page
def test_the_chinese_was_checked_against_todays_english(name):
    digest = pages.read("en", name).digest

    assert json.loads(CHECKED.read_text(encoding="utf-8")).get(name) == digest, (
        f'en/{name}.md has changed. Bring zh/{name}.md into line, then put "{digest}" for it in {CHECKED}.'
    )


@each_page
def test_each_bold_text_is_the_panels_own_in_both_languages(name):
    english, chinese = pages.read("en", name).bold, pages.read("zh", name).bold

    assert [label for labels in english for label in labels if label not in translations()] == []
    # Bold that ends in punctuation needs a space or punctuation after it, or Markdown shows the asterisks.
    assert [len(labels) for labels in chinese] == [len(labels) for labels in english]
    # Within a sentence, Chinese may name them in another order.
    mistranslated = [
        (label, translations()[label], named)
        for labels, named in zip(english, chinese, strict=True)
        for label in labels
        if translations()[label].isdisjoint(named)
    ]
    assert mistranslated == []


@pytest.mark.parametrize("language", LANGUAGES)
def test_the_pictures_are_those_that_the_command_takes_and_the_guide_shows(language):
    folder, guide = pages.DOCS / "images" / language, [pages.read(language, name) for name in pages.names(language)]
    taken = {folder / f"{picture}.png" for story in STORIES.values() for picture in story.pictures}

    assert {(page.file.parent / image).resolve() for page in guide for image in page.images} == taken
    assert set(folder.iterdir()) == taken, "Run make screenshots."


def test_the_pictures_are_small():
    assert sum(file.stat().st_size for file in pages.DOCS.glob("images/*/*")) < MOST_PICTURE_BYTES
