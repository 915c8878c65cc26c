"""Draw screenshots from the accessibility tree."""

import io
from functools import cache, lru_cache
from typing import NamedTuple

from PIL import Image, ImageDraw, ImageFont

from simulator.screen.nodes import Node, Point, Rect

# Pillow looks for these among the system's fonts on Linux, macOS and Windows. Its own font has no Chinese.
FONTS = ("NotoSansCJK-Regular.ttc", "wqy-microhei.ttc", "Hiragino Sans GB.ttc", "msyh.ttc")
BLUE, GREY = "#2563eb", "#9ca3af"


class Shape(NamedTuple):
    bounds: Rect
    text: str
    fill: str
    outlined: bool
    centered: bool


def render(stack: list[Node], size: Point, image_format: str, quality: int = 80) -> bytes:
    shapes = (_shape(node) for root in stack for node in root.walk())
    return _draw(tuple(shape for shape in shapes if any(shape[1:])), size, image_format, quality)


def _shape(node: Node) -> Shape:
    is_button = node.class_name.endswith(".Button")
    fill = node.color or ((BLUE if node.enabled else GREY) if is_button else "")
    mark = ("[x] " if node.checked else "[  ] ") if node.checkable else ""
    return Shape(
        node.bounds,
        mark + (node.text or (node.description if node.drawing_order == 0 else "")),
        fill,
        node.clickable and not fill,
        is_button,
    )


@lru_cache(maxsize=64)
def _draw(shapes: tuple[Shape, ...], size: Point, image_format: str, quality: int) -> bytes:
    image = Image.new("RGB", size, "white" if shapes else "black")
    pen = ImageDraw.Draw(image)
    unit = min(size) / 1080
    for bounds, text, fill, outlined, centered in shapes:
        if bounds.width <= 0 or bounds.height <= 0:
            continue
        if fill or outlined:
            pen.rounded_rectangle(bounds, 24 * unit if centered else 0, fill or None, GREY if outlined else None, 2)
        if text:
            font = _font(max(8, int(min(48 * unit, bounds.height * 0.6))))
            x, y = bounds.center
            ink = "white" if centered else "#111827"
            position, anchor = ((x, y), "mm") if centered else ((bounds.left + 16 * unit, y), "lm")
            pen.text(position, " ".join(text[:200].split()), ink, font, anchor)
    encoded = io.BytesIO()
    image.save(encoded, image_format, quality=quality, compress_level=1)
    return encoded.getvalue()


@cache
def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    for name in FONTS:
        try:
            return ImageFont.truetype(name, size)
        except OSError:
            continue
    return ImageFont.load_default(size)
