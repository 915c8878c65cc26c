"""Retake the guide's pictures from the demo, into docs/images/LANGUAGE/. `make screenshots` runs this."""

import argparse
import os
import tempfile
from concurrent.futures import ProcessPoolExecutor
from datetime import UTC, datetime
from pathlib import Path

import django
from django.utils import translation
from playwright.sync_api import sync_playwright

from tests.guide.camera import NARROW_WINDOW, Camera
from tests.guide.scenes import STORIES
from tests.support.browser import CHROMIUM, log_in
from tests.support.site import ROOT
from tests.support.waiting import SLOWDOWN

IMAGES = ROOT / "docs/images"
# The folder's name, and the language's for Django and for the browser.
LANGUAGES = {"en": ("en", "en-GB"), "zh": ("zh-hans", "zh-CN")}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--language", choices=LANGUAGES)
    parser.add_argument("--story", choices=STORIES)
    options = parser.parse_args()
    if CHROMIUM is None:
        parser.error("Chromium is not installed")
    # Django takes its data folder once, so each site gets a new process.
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        for language in [options.language] if options.language else LANGUAGES:
            for story in [options.story] if options.story else STORIES:
                with tempfile.TemporaryDirectory() as folder:
                    print(language, *pool.submit(take_pictures, story, language, folder).result())


def take_pictures(story, language, data_folder):
    """Play one story on a fresh site, and return the names of its pictures."""
    code, locale = LANGUAGES[language]
    os.environ.update(
        DJANGO_SETTINGS_MODULE="autocontrol.settings",
        DJANGO_ALLOW_ASYNC_UNSAFE="1",  # Playwright runs an event loop in this thread.
        AUTOCONTROL_DATA=data_folder,
        AUTOCONTROL_HOST="PC-1",
        AUTOCONTROL_URL="",
        DATABASE_URL="",
        DEPLOY_ENV="",
        TIME_ZONE=zone_where_it_is_morning(),
    )
    django.setup()
    translation.activate(code)
    from tests.guide.demo_site import serve_demo

    (IMAGES / language).mkdir(exist_ok=True)
    with serve_demo() as demo, sync_playwright() as playwright:
        # Date and file fields are in the browser's own language, which on Debian needs chromium-l10n.
        browser = playwright.chromium.launch(
            executable_path=CHROMIUM,
            args=["--disable-gpu", "--disable-lcd-text"],
            env=os.environ | {"LANGUAGE": locale.replace("-", "_")},
        )
        page = browser.new_page(viewport=NARROW_WINDOW, locale=locale)
        page.set_default_timeout(15_000 * SLOWDOWN)
        page.on("dialog", lambda dialog: dialog.accept())
        log_in(page, demo.site.url, demo.site.password)
        camera = Camera(page, demo.site.url, IMAGES / language)
        for scene in STORIES[story].scenes:
            try:
                scene(camera, demo)
            except Exception as error:
                page.screenshot(path=(last_seen := Path(tempfile.gettempdir(), "last-seen.png")), full_page=True)
                print(demo.site.log[-4000:])
                raise RuntimeError(f"{scene.__name__} failed in {language}. The page is in {last_seen}") from error
    assert sorted(camera.taken) == sorted(STORIES[story].pictures), "A scene takes other pictures than it names."
    return camera.taken


def zone_where_it_is_morning():
    """Return a time zone in which it is past nine, so that no day ends meanwhile. These names count westwards."""
    return f"Etc/GMT{(datetime.now(UTC).hour - 9 + 12) % 24 - 12:+d}"


if __name__ == "__main__":
    main()
