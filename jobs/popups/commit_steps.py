"""Find the elements and keys of jobs' commit steps, which no pop-up rule may press."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

from devices.screen.dump import Bounds, Element, Screen
from devices.screen.selectors import Selector
from jobs.models import Job, Revision
from jobs.steps.apps import OpenApp
from jobs.steps.base import Step, StepFailed
from jobs.steps.gestures import Gesture, PressKey
from jobs.steps.targets import Spot

if TYPE_CHECKING:
    from jobs.spec.job import JobSpec

_NAMING_KEYS = {"id", "text", "desc", "text_contains", "desc_contains", "xpath"}


def published_revisions(but_for_job: int | None = None) -> list[Revision]:
    jobs = Job.objects.filter(archived_at=None).exclude(pk=but_for_job or 0).select_related("revision")
    return [job.published for job in jobs]


def of(spec: "JobSpec") -> list[Step]:
    return [block.commit_step for block in spec.blocks]


def in_app(specs: Iterable["JobSpec"], package: str) -> list[Step]:
    """List the commit steps of the jobs that open this app, or of which it can't be told what they open."""
    return [step for spec in specs if _may_work_in(spec, package) for step in of(spec)]


def keys_of(steps: Iterable[Step]) -> set[str]:
    return {step.key for step in steps if isinstance(step, PressKey)}


def spots_of(steps: Iterable[Step]) -> list[Spot]:
    return [spot for step in steps if isinstance(step, Gesture) for spot in step.spots()]


def widened(selector: Selector, fill: Callable[[Selector], Selector] | None = None) -> Iterator[Selector]:
    """Widen a commit step's selector to any account or item, by dropping its position and keys with variables.

    `fill` gives the variables their values, for a selector that says too little without them.
    """
    for each in selector.alternatives():
        keys = {key: getattr(each, key) for key in each.criteria()}
        fixed = {key: value for key, value in keys.items() if not Selector.model_construct(**{key: value}).variables()}
        if fill and not (fixed.keys() & _NAMING_KEYS or fixed == keys):
            with suppress(StepFailed):  # A variable is not set yet, so anything that fits the other keys may be it.
                yield fill(Selector.model_construct(**keys))
                continue
        if fixed:
            yield Selector.model_construct(**fixed, similarity=each.similarity).fill(str)


def touch_area(screen: Screen, element: Element) -> Bounds:
    """Return where a touch presses an element. For a label, that is all of the button that it is on."""
    twins = (each for each in screen.elements if (each.label, each.class_name) == (element.label, element.class_name))
    twin = next((each for each in twins if each.bounds.is_near(element.bounds)), None)
    lineage = [element, *(screen.around(twin) if twin else [])]
    return next((each for each in lineage if "clickable" in each.states), element).bounds


def _may_work_in(spec: "JobSpec", package: str) -> bool:
    opened = {node.step.package for node in spec.nodes if isinstance(node.step, OpenApp)}
    return not opened or any(each == package or "${" in each for each in opened)
