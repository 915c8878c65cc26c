"""Embed the pictures that lie beside a job's file in the job, so that it works on every host."""

import base64
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from core.phrases import joined, phrase
from devices.screen import vision
from jobs.spec.document import MAX_BYTES, Document
from jobs.spec.errors import InvalidJob, SpecError

MAX_PICTURE_BYTES = 1024**2
_KINDS = {".png": "png", ".jpg": "jpeg", ".jpeg": "jpeg", ".webp": "webp"}
# Under these, the keys are the user's own words, and "image" is no selector.
_FREE_KEYS = {"parameters", "roster", "with", "json", "form", "headers"}


def inline(document: Document, folder: Path) -> Document:
    """Replace file names with data URLs, in place. A name that is no file in `folder` means a stored picture."""
    total = 0
    for selector in _with_image(document.data):
        name, line = selector["image"], document.lines.get(id(selector), {}).get("image")
        if not (kind := _KINDS.get(Path(name).suffix.lower())):
            continue
        try:
            with (folder / name).open("rb") as file:
                content = file.read(MAX_PICTURE_BYTES + 1)
        except (OSError, ValueError):
            continue
        selector["image"] = f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
        total += len(selector["image"])
        if len(content) > MAX_PICTURE_BYTES or total > MAX_BYTES * 0.9:
            reason = phrase(
                "%(name)s doesn't fit: a job holds pictures of up to 1 MB each, and 1.3 MB in all. Cut it smaller.",
                name=name,
            )
            if stored := vision.pictures_folder():
                reason = joined([reason, phrase("Or move it to %(folder)s.", folder=stored)])
            raise InvalidJob(SpecError(reason, line=line))
    return document


def _with_image(node: Any) -> Iterator[dict[str, Any]]:
    if isinstance(node, dict):
        if isinstance(node.get("image"), str):
            yield node
        node = [value for key, value in node.items() if key not in _FREE_KEYS]
    for child in node if isinstance(node, list) else []:
        yield from _with_image(child)
