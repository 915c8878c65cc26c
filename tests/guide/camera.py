"""Operate the panel by the words on its buttons, as the guide does, and save cropped pictures of it."""

import io

from django.urls import reverse
from django.utils.translation import gettext, pgettext
from PIL import Image, ImageDraw

from tests.support.editor import Editor

# The README shows the whole window. The other pictures are cut from one so narrow that it hides the sidebar.
WINDOW = {"width": 1520, "height": 920}
NARROW_WINDOW = {"width": 1180, "height": 850}
MARGIN = 12
ABOVE_AND_BELOW = 320


def translate(words):
    """Return a text of the panel in the active language. `context|text` names one that has a context."""
    context, _bar, message = words.rpartition("|")
    return pgettext(context, message) if context else gettext(message)


class Camera:
    def __init__(self, page, url, folder):
        self.page, self.url, self.folder = page, url, folder
        self.editor = Editor(page, url)
        self.content = page.locator("#content")
        self.taken = []

    def open(self, name, *arguments):
        self.page.goto(self.url + reverse(f"admin:{name}", args=arguments))

    def button(self, words, within=None):
        """Find the first visible button or link with these words, whatever its icon."""
        has_words = f'.//text()[normalize-space()="{translate(words)}"]'
        found = (within or self.page).locator(f"xpath=.//*[self::a or self::button][{has_words}]")
        return found.filter(visible=True).first

    def press(self, words, within=None):
        self.button(words, within).click()
        self.page.wait_for_load_state()

    def field(self, words):
        return self.page.get_by_label(translate(words)).filter(visible=True).first

    def take_window(self, name):
        self._prepare(WINDOW)
        self._save(name, self.page.screenshot(animations="disabled"))
        self.page.set_viewport_size(NARROW_WINDOW)

    def take(self, name, *parts, mark=None, height=640, window=None):
        """Save the smallest rectangle around `parts`, cut at `height`, with a red frame around `mark`."""
        # Unless `window` gives its height, it is so tall that no bar at its foot covers a form.
        self._prepare(NARROW_WINDOW | {"height": window or height + ABOVE_AND_BELOW})
        boxes = [_box(part) for part in parts or [self.content]]
        left, top = (max(0, min(box[side] for box in boxes) - MARGIN) for side in (0, 1))
        right, bottom = (max(box[side] for box in boxes) + MARGIN for side in (2, 3))
        clip = {"x": left, "y": top, "width": right - left, "height": min(bottom - top, height)}
        frame = _box(mark) if mark else None
        picture = self.page.screenshot(clip=clip, animations="disabled")
        self._save(name, picture, frame and (frame[0] - left, frame[1] - top, frame[2] - left, frame[3] - top))
        self.page.set_viewport_size(NARROW_WINDOW)

    def _prepare(self, window):
        self.page.wait_for_load_state()
        self.page.set_viewport_size(window)
        self.page.evaluate("document.activeElement.blur(); window.scrollTo(0, 0)")

    def _save(self, name, png, frame=None):
        image = Image.open(io.BytesIO(png)).convert("RGB")
        if frame:
            left, top, right, bottom = frame
            ImageDraw.Draw(image).rounded_rectangle((left - 5, top - 5, right + 4, bottom + 4), 8, None, "#e11d48", 3)
        # Maximum coverage keeps the colour of a small badge, which a palette by area would spend on greys.
        small = image.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=1, dither=Image.Dither.NONE)
        small.save(self.folder / f"{name}.png", optimize=True)
        self.taken.append(name)


def _box(locator):
    locator.wait_for()
    box = locator.bounding_box()
    return box["x"], box["y"], box["x"] + box["width"], box["y"] + box["height"]
