"""Whether the pictures that a job looks for can be used here."""

from collections.abc import Iterator

from devices import vision
from devices.selectors import BadSelector, Selector
from jobs.definition.faults import Fault
from jobs.definition.spec import JobSpec
from jobs.steps.base import shapes_in


def faults(spec: JobSpec) -> Iterator[Fault]:
    owners = [(place.step, place.location, place.path) for place in spec.places]
    for owner, location, path in [*owners, *((rule, ("watchers", n), "") for n, rule in enumerate(spec.watchers))]:
        for selector in (each for each in shapes_in(owner) if isinstance(each, Selector) and each.is_visual):
            try:
                vision.require("image" if selector.image else "ocr")
                if selector.image:
                    vision.picture(selector.image)
            except BadSelector as error:
                yield Fault(error.phrase, location, path)
