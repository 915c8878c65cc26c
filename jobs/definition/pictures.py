"""Whether the pictures that a job looks for can be used here."""

from collections.abc import Iterator

from pydantic import BaseModel

from devices import vision
from devices.selectors import BadSelector, Selector
from jobs.definition.faults import Fault
from jobs.definition.spec import JobSpec
from jobs.steps.base import Step


def faults(spec: JobSpec) -> Iterator[Fault]:
    owners = [(place.step, place.location, place.path) for place in spec.places]
    for owner, location, path in [*owners, *((rule, ("watchers", n), "") for n, rule in enumerate(spec.watchers))]:
        for selector in _visual_selectors(owner):
            try:
                vision.require("image" if selector.image else "ocr")
                if selector.image:
                    vision.picture(selector.image)
            except BadSelector as error:
                yield Fault(error.phrase, location, path)


def _visual_selectors(shape: BaseModel) -> Iterator[Selector]:
    if isinstance(shape, Selector) and shape.is_visual:
        yield shape
    for value in (getattr(shape, name) for name in shape.model_fields_set):
        for part in value if isinstance(value, list | tuple) else [value]:
            if isinstance(part, BaseModel) and not isinstance(part, Step):
                yield from _visual_selectors(part)
