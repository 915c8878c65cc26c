"""Work out what a recorded step did, from the screens that were saved with it."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from core import placeholders
from core.phrases import UserError
from core.secrets.scrubbing import has_mask
from devices.screen.dump import Bounds, Element, Screen
from devices.screen.selectors import Selector
from editor.models import RecordedStep
from jobs.publishing.resolving import site_resolver
from jobs.spec import document, parsing
from jobs.spec.job import JobSpec
from jobs.steps.base import Step, walk
from jobs.steps.gestures import Touch
from jobs.steps.targets import point_in
from jobs.steps.texts import extract

_TAPS = {"click_el": "tap"}
LABEL_KEYS = ("text", "text_contains", "desc", "desc_contains")


def read(data: dict[str, Any]) -> tuple[JobSpec, dict[str, Any]]:
    """Parse one step as a job of its own. Returns that, and the actions that it calls."""
    resolver = site_resolver()
    return parsing.validate(JobSpec, document.from_data({"name": "—", "steps": [data]}), resolver), resolver.actions


def parse_step(recorded: RecordedStep) -> Step:
    try:
        return read(json.loads(recorded.step))[0].steps[0]
    except UserError:  # Its action has been deleted since.
        return read({"wait": 0})[0].steps[0]


def is_in_app(recorded: RecordedStep, spec: JobSpec) -> bool:
    """Tell whether a step was performed in the job's app. A job that does not name its app may work in any."""
    return not spec.apps or bool(placeholders.names(str(spec.apps))) or app_of(recorded.before) in spec.apps


def app_of(screen: Screen) -> str:
    """Return the package of the largest element on the screen."""
    largest = max(screen.elements, key=lambda element: element.bounds.area, default=None)
    return largest.package if largest else ""


def touched(recorded: RecordedStep) -> Element | None:
    """Find the smallest element under the finger."""
    point = _point(parse_step(recorded), recorded.before)
    there = [element for element in recorded.before.elements if point and element.bounds.contains(*point)]
    return min(there, key=lambda element: element.bounds.area, default=None)


def performed(recorded: RecordedStep, wanted: Step) -> bool:
    """Tell whether a recorded step did what a job's step does, however differently the two say where."""
    step = parse_step(recorded)
    if inner := [node.step for node in walk(step.branches())]:
        return any(_kind(each) == _kind(wanted) and each.subject() == wanted.subject() for each in inner)
    if _kind(step) != _kind(wanted) and (_kind(step), _kind(wanted)) != ("double_tap", "tap"):
        return False
    if not isinstance(wanted, Touch) or wanted.is_empty or wanted.looks_at_pixels:
        point = _point(step, recorded.before)
        return step.subject() == wanted.subject() or (point is not None and point == _point(wanted, recorded.before))
    point = _point(step, recorded.before)
    return point is not None and any(each.bounds.contains(*point) for each, _ in matches(recorded.before, wanted))


def matches(screen: Screen, selector: Selector) -> Iterator[tuple[Element, dict[str, str]]]:
    """Yield the elements that a selector could mean, each with the values that its variables would then have."""
    data = selector.model_dump(include=set(Selector.model_fields), exclude_defaults=True)
    open_keys = {key: data.pop(key) for key in LABEL_KEYS if placeholders.names(str(data.get(key, "")))}
    if placeholders.names(str(data)) or not all(isinstance(value, str) for value in open_keys.values()):
        return
    rest = Selector.model_validate(data)
    for element in screen.elements if rest.is_empty else screen.find_all(rest):
        found = [_values_in(element, key, template) for key, template in open_keys.items()]
        if None not in found:
            yield element, {name: value for values in found for name, value in (values or {}).items()}


def text_on(screen: Screen, reading: Mapping[str, Any]) -> str | None:
    """Return what an identity or a `read_el`, given as its keys, would have read."""
    keys = {key: value for key, value in reading.items() if key in _SELECTOR_KEYS}
    element = screen.find(Selector.model_validate(keys))
    if element is None or element.blurred or has_mask(element.label):
        return None
    return extract(element.label, reading.get("pattern"))


def without_selector(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if key not in _SELECTOR_KEYS}


_SELECTOR_KEYS = {field.alias or name for name, field in Selector.model_fields.items()}


def _kind(step: Step) -> str:
    return _TAPS.get(step.type_name, step.type_name)


def _point(step: Step, screen: Screen) -> tuple[int, int] | None:
    if not isinstance(step, Touch):
        return None
    if step.is_empty:
        boxes = [element.bounds for element in screen.elements] or [Bounds(0, 0, 1, 1)]
        area = Bounds(0, 0, max(box.right for box in boxes), max(box.bottom for box in boxes))
    elif element := screen.find(step):
        area = element.bounds
    else:
        return None
    return point_in(area, step.at) if step.at else area.center


def _values_in(element: Element, key: str, template: str) -> dict[str, str] | None:
    pieces = placeholders.PLACEHOLDER.split(template)
    literals, names = pieces[::2], pieces[1::2]
    is_part = key.endswith("_contains")
    # Where a part of the label ends in a variable, nothing says how much of the rest is its value.
    if None in names or len(names) > 3 or (is_part and not (literals[0] and literals[-1])):
        return None
    pattern = re.compile("(.+?)".join(map(re.escape, literals)), re.DOTALL)
    label = (element.text if key.startswith("text") else element.desc)[:500]
    match = pattern.search(label) if is_part else pattern.fullmatch(label)
    return dict(zip(names, match.groups(), strict=True)) if match and not element.blurred else None
