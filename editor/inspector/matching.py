"""Match a selector that is being written against a snapshot."""

import base64
import io
import math
from collections.abc import Mapping
from typing import Any

import yaml

from core.phrases import UserError, phrase
from devices.screen import vision
from devices.screen.dump import Bounds, Element
from devices.screen.selectors import Selector
from editor.inspector.snapshots import Snapshot
from jobs.spec import document, parsing
from jobs.spec.errors import InvalidJob
from jobs.spec.types import SpecModel
from jobs.steps.targets import not_empty

KEYS = [field.alias or name for name, field in Selector.model_fields.items()]
SMALLEST_CROP = 12


class _Typed(SpecModel, Selector):
    pass


def as_typed(keys: dict[str, Any]) -> str:
    return yaml.safe_dump(keys, default_flow_style=True, allow_unicode=True, sort_keys=False, width=math.inf).strip()


def read(given: str | dict[str, Any]) -> Selector:
    """Parse a selector from YAML, or from a step's settings, whose other keys are ignored."""
    try:
        if isinstance(given, str):
            return not_empty(parsing.validate(_Typed, document.read(given)))
        return not_empty(parsing.validate(_Typed, document.from_data({k: given[k] for k in KEYS if k in given})))
    except InvalidJob as error:
        raise UserError(error.errors[0].reason) from error


def matches(snapshot: Snapshot, selector: Selector, variables: Mapping[str, str]) -> list[Element]:
    if missing := sorted(selector.variables() - variables.keys()):
        raise UserError(phrase("What it matches depends on: %(names)s.", names=", ".join(missing)))
    for wanted in selector.fill(variables.__getitem__).alternatives():
        if found := _matches(snapshot, wanted.model_copy(update={"fallbacks": ()})):
            return found
    return []


def cut(snapshot: Snapshot, box: tuple[int, int, int, int]) -> str:
    """Crop the picture, as the value of an `image` selector."""
    from PIL import Image

    area, (width, height) = Bounds(*box), snapshot.size
    inside = area.left >= 0 and area.top >= 0 and area.right <= width and area.bottom <= height
    if not (snapshot.picture and inside and min(area.width, area.height) >= SMALLEST_CROP):
        raise UserError(
            phrase("Drag over a part of the picture, at least %(size)s pixels each way.", size=SMALLEST_CROP)
        )
    piece = io.BytesIO()
    Image.open(io.BytesIO(snapshot.picture)).crop(area).save(piece, "JPEG", quality=92)
    return f"data:image/jpeg;base64,{base64.b64encode(piece.getvalue()).decode()}"


def _matches(snapshot: Snapshot, selector: Selector) -> list[Element]:
    screen = snapshot.screen
    if not selector.is_visual:
        return screen.find_all(selector) if screen else []
    outer = screen.find(selector.inside) if screen and selector.inside else None
    if not snapshot.picture or (selector.inside and not outer):
        return []
    return vision.find_all(selector, snapshot.picture, outer.bounds if outer else None)
