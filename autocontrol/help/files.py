"""List the files that the help serves, by their address under /help/. A request never names a path on disk."""

from functools import cache
from pathlib import Path

from django.urls import reverse

from autocontrol.environment import BASE_DIR

DOCS = BASE_DIR / "docs"
# The guide's folder for each of the panel's languages. The rest of the manual is in English.
GUIDES = {"en": DOCS / "guide" / "en", "zh-hans": DOCS / "guide" / "zh"}
HOME, CONTENTS, CHANGELOG = "guide/index", "contents", "changelog"
INDEXES = {"guide": HOME, "reference": CONTENTS, "developers": CONTENTS}
CONTENT_TYPES = {".png": "image/png", ".yaml": "text/plain; charset=utf-8", ".csv": "text/csv; charset=utf-8"}


@cache
def pages(language: str) -> dict[str, Path]:
    """Return each page's Markdown file by its name, such as `guide/phones` or `reference/jobs`."""
    folders = {"guide": GUIDES[language], "reference": DOCS / "reference", "developers": DOCS / "developers"}
    found = {f"{part}/{file.stem}": file for part, folder in folders.items() for file in sorted(folder.glob("*.md"))}
    return found | {CONTENTS: DOCS / "README.md", CHANGELOG: BASE_DIR / "CHANGELOG.md"}


@cache
def attachments() -> dict[str, Path]:
    """Return the images and the example files by their name, such as `fixtures/jobs/morning-round.yaml`."""
    return {
        file.relative_to(folder.parent).as_posix(): file
        for folder in (DOCS / "images", BASE_DIR / "fixtures")
        for file in folder.rglob("*")
        if file.suffix in CONTENT_TYPES
    }


def page_url(target: str) -> str:
    """Return the address of a page, which may be followed by `#anchor`."""
    name, mark, anchor = target.partition("#")
    return (reverse("help:home") if name == HOME else reverse("help:page", args=[name])) + mark + anchor


@cache
def urls() -> dict[Path, str]:
    """Return the address of each file. Both translations of a page of the guide have the same one."""
    of_pages = {file: page_url(name) for language in GUIDES for name, file in pages(language).items()}
    return of_pages | {file: reverse("help:attachment", args=[name]) for name, file in attachments().items()}
