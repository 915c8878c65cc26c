"""Find images and text in a screenshot, for games and canvases. The libraries are optional, and load on first use."""

import base64
import binascii
import functools
import importlib.util
import io
import re
import threading
import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from django.conf import settings
from django.core.exceptions import SuspiciousFileOperation
from django.core.files.storage import FileSystemStorage, default_storage

from core.phrases import phrase
from devices.screen.dump import Bounds, Element
from devices.screen.selectors import BadSelector, Selector

FOLDER = "pictures"
MAX_BYTES = 5_000_000
MIN_SIDE, MAX_SIDE = 12, 4096
DEFAULT_SIMILARITY = 0.85
MAX_MATCHES = 50
# A picture from a 720p phone is found on a 1440p one, and the other way round.
SMALLEST_SCALE, LARGEST_SCALE, SCALE_STEP = 0.4, 2.5, 1.06
# The search is made small and grey, with the picture about this many pixels across, and then checked in full.
COARSE_SIDE = 32
# Correlation ignores brightness and tint, which are all that tells a disabled button from an enabled one.
MAX_COLOUR_GAP = 40

_EXTRAS = {"image": ("cv2", "picture"), "ocr": ("rapidocr", "ocr")}
# One at a time: each already uses every core, and a fleet's worth at once would use all the memory.
_reading = threading.Lock()


class _Match(NamedTuple):
    score: float
    scale: float
    box: Bounds


def require(key: str) -> None:
    module, extra = _EXTRAS[key]
    if importlib.util.find_spec(module) is None:
        raise BadSelector(
            phrase(
                "“%(key)s” needs an optional part. Install AutoControl with its extra “%(extra)s”.",
                key=key,
                extra=extra,
            )
        )


def find_all(selector: Selector, screenshot: bytes, area: Bounds | None = None) -> list[Element]:
    """Find the matches of `image` or `ocr`, from the top down."""
    require("image" if selector.image else "ocr")
    screen = _pixels(_opened(screenshot))
    left, top = (max(area.left, 0), max(area.top, 0)) if area else (0, 0)
    if area and not (screen := screen[top : area.bottom, left : area.right]).size:
        return []
    if selector.image:
        similarity = selector.similarity or DEFAULT_SIMILARITY
        found = [("", box) for box in _matches(screen, _pixels(load_picture(selector.image)), similarity)]
    else:
        found = list(_lines_with(screen, selector.any_of("ocr")))
    # Things in one row differ by a pixel or two in height.
    row = max((box.height for _text, box in found), default=0) / 2
    tops = sorted(box.top for _text, box in found)
    found.sort(key=lambda each: (next(y for y in tops if each[1].top - y <= row), each[1].left))
    elements = [
        Element(text=text, bounds=Bounds(box.left + left, box.top + top, box.right + left, box.bottom + top))
        for text, box in found
    ]
    if selector.index is None:
        return elements
    index = int(selector.index)
    return [elements[index]] if -len(elements) <= index < len(elements) else []


def load_picture(source: str) -> Any:
    """Load the Pillow image that `image` holds or names."""
    from PIL import Image

    try:
        image = _opened(_content(source))
    except (OSError, binascii.Error, ValueError, Image.DecompressionBombError):
        raise BadSelector(phrase("The picture is not a PNG, JPEG or WebP image.")) from None
    if all(low == high for low, high in image.getextrema()):
        raise BadSelector(phrase("The picture is all one colour. Include an edge or some text."))
    return image


def pictures_folder() -> Path | None:
    """Return where people put the pictures that jobs name. There is no such place if files are in the database."""
    return Path(settings.MEDIA_ROOT, FOLDER) if isinstance(default_storage, FileSystemStorage) else None


def _content(source: str) -> bytes:
    if source.startswith("data:"):
        return base64.b64decode(source.partition(",")[2])
    try:
        with default_storage.open(f"{FOLDER}/{source}") as file:
            return bytes(file.read(MAX_BYTES))
    except (OSError, SuspiciousFileOperation):
        if folder := pictures_folder():
            reason = phrase("There is no picture %(name)s in %(folder)s.", name=source, folder=folder)
        else:
            reason = phrase(
                "There is no picture %(name)s. This site keeps its files in the database, so the job must hold the "
                "picture: put it beside the job's file, and load that with `autocontrol job load`.",
                name=source,
            )
        raise BadSelector(reason) from None


def _opened(content: bytes) -> Any:
    from PIL import Image

    image = Image.open(io.BytesIO(content), formats=["PNG", "JPEG", "WEBP"])
    if not MIN_SIDE <= min(image.size) <= max(image.size) <= MAX_SIDE:
        raise BadSelector(phrase("A picture has sides of %(least)s to %(most)s pixels.", least=MIN_SIDE, most=MAX_SIDE))
    return image.convert("RGB")


def _pixels(image: Any) -> Any:
    import numpy

    return numpy.ascontiguousarray(numpy.asarray(image)[:, :, ::-1])  # Both libraries take blue first.


def _matches(screen: Any, wanted: Any, similarity: float) -> list[Bounds]:
    rough = _without_overlaps(_candidates(screen, wanted, similarity - 0.25))
    checked = (match for candidate in rough if (match := _refined(screen, wanted, candidate)))
    return [match.box for match in _without_overlaps(match for match in checked if match.score >= similarity)]


def _candidates(screen: Any, wanted: Any, least: float) -> Iterator[_Match]:
    import cv2

    screen, wanted = (cv2.cvtColor(image, cv2.COLOR_BGR2GRAY) for image in (screen, wanted))
    height, width = wanted.shape
    scale = LARGEST_SCALE
    while scale >= SMALLEST_SCALE:
        shrink = min(1.0, COARSE_SIDE / (scale * (width * height) ** 0.5))
        small = _resized(wanted, scale * shrink)
        if min(width, height) * scale >= MIN_SIDE * 0.75:
            scores = _scores(_resized(screen, shrink), small)
            for _ in range(MAX_MATCHES if scores is not None else 0):
                _, score, _, (x, y) = cv2.minMaxLoc(scores)
                if score < least:
                    break
                left, top = round(x / shrink), round(y / shrink)
                yield _Match(score, scale, Bounds(left, top, left + round(width * scale), top + round(height * scale)))
                down, across = (side // 2 + 1 for side in small.shape)
                scores[max(y - down, 0) : y + down, max(x - across, 0) : x + across] = -1
        scale /= SCALE_STEP


def _refined(screen: Any, wanted: Any, rough: _Match) -> _Match | None:
    import cv2

    margin = max(rough.box.width, rough.box.height) // 8 + 4
    left, top = max(rough.box.left - margin, 0), max(rough.box.top - margin, 0)
    around = screen[top : rough.box.bottom + margin, left : rough.box.right + margin]
    shrink = min(1.0, 4 * COARSE_SIDE / rough.box.area**0.5)
    around, tries = _resized(around, shrink), []
    for scale in (rough.scale * (1 + step / 100) for step in range(-6, 7)):
        sized = _resized(wanted, scale * shrink)
        if (scores := _scores(around, sized)) is not None:
            _, score, _, (x, y) = cv2.minMaxLoc(scores)
            height, width = sized.shape[:2]
            seen = around[y : y + height, x : x + width]
            if abs(seen.mean(axis=(0, 1)) - sized.mean(axis=(0, 1))).max() <= MAX_COLOUR_GAP:
                x, y, width, height = (round(length / shrink) for length in (x, y, width, height))
                tries.append(_Match(score, scale, Bounds(left + x, top + y, left + x + width, top + y + height)))
    return max(tries, default=None)


def _scores(screen: Any, wanted: Any) -> Any:
    import cv2

    fits = wanted.shape[0] <= screen.shape[0] and wanted.shape[1] <= screen.shape[1]
    # A picture that has shrunk to one shade would match everywhere.
    return cv2.matchTemplate(screen, wanted, cv2.TM_CCOEFF_NORMED) if fits and wanted.std() > 1 else None


def _resized(image: Any, scale: float) -> Any:
    import cv2

    size = (max(round(image.shape[1] * scale), 1), max(round(image.shape[0] * scale), 1))
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR)


def _without_overlaps(matches: Iterable[_Match]) -> list[_Match]:
    """Keep the best match at each place."""
    kept: list[_Match] = []
    for match in sorted(matches, reverse=True):
        if len(kept) < MAX_MATCHES and not any(other.box.contains(*match.box.center) for other in kept):
            kept.append(match)
    return kept


def _lines_with(screen: Any, texts: tuple[str, ...]) -> Iterator[tuple[str, Bounds]]:
    """Yield each OCR line that holds one of the texts, with the bounds of that text."""
    with _reading:
        result = _engine()(screen, use_cls=False)
    for line, corners in zip(result.txts or (), () if result.boxes is None else result.boxes, strict=True):
        (left, top), (right, bottom) = corners.min(axis=0), corners.max(axis=0)
        folded = _folded(line)
        if (part := next((text for text in map(_folded, texts) if text and text in folded), None)) is not None:
            # Neighbouring buttons are often read as one line.
            start, letter = folded.index(part), (right - left) / len(folded)
            edges = (left + start * letter, top, left + (start + len(part)) * letter, bottom)
            yield line, Bounds(*(round(float(edge)) for edge in edges))


def _folded(text: str) -> str:
    return re.sub(r"\s", "", unicodedata.normalize("NFKC", text)).casefold()


@functools.cache
def _engine() -> Any:
    from rapidocr import RapidOCR

    return RapidOCR(params={"Global.log_level": "error", "Global.max_side_len": 1280})
