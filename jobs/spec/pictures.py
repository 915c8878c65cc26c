"""Whether the pictures that a job looks for can be used here."""

from collections.abc import Iterator

from devices.screen import vision
from devices.screen.selectors import BadSelector, Selector
from jobs.spec.errors import SpecError
from jobs.spec.job import JobSpec
from jobs.steps.base import nested_models


def errors(spec: JobSpec) -> Iterator[SpecError]:
    owners = [(node.step, node.location, node.path) for node in spec.nodes]
    for owner, location, path in [*owners, *((rule, ("watchers", n), "") for n, rule in enumerate(spec.watchers))]:
        for selector in (each for each in nested_models(owner) if isinstance(each, Selector) and each.is_visual):
            try:
                vision.require("image" if selector.image else "ocr")
                if selector.image:
                    vision.load_picture(selector.image)
            except BadSelector as error:
                yield SpecError(error.phrase, location, path)
