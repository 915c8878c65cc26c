"""Mending a selector from the screen that a failed run saved. The result is a draft of the job, for a person."""

from difflib import SequenceMatcher
from typing import Any

from assistant import elements
from core import placeholders
from core.phrases import Problem, phrase
from devices import proposals
from devices.screen import Element, Screen
from devices.selectors import Selector
from jobs import moves, revisions, saving
from jobs.definition import document
from jobs.inspector import snapshots
from jobs.models import Draft, Job, Run
from jobs.steps.actions import Call
from jobs.steps.base import Place
from jobs.steps.gestures import Touch

# "checkin" is 0.8 like "check_in_btn", and must be this far ahead of whatever comes second.
ALIKE, LEAD = 0.6, 0.1


class NoNearMatch(Problem):
    """It takes a person or a model to say which element is meant."""


def screen_of(run: Run) -> Screen:
    if screen := snapshots.of_run(run).screen:
        return screen
    raise Problem(phrase("Run %(run)s has no saved screen.", run=run))


def propose(run: Run, element_number: int | None = None) -> Draft:
    """With no element, the nearest match is taken, which needs no model."""
    job, screen = Job.objects.get(pk=run.job_id), screen_of(run)
    place = _failed_place(run, job)
    step = place.step
    assert isinstance(step, Selector)
    if Draft.objects.filter(job=job).exists():
        raise Problem(phrase("%(job)s has a draft already. Publish or discard it first.", job=job))
    if not step.uses() and screen.find(step):
        raise Problem(phrase("The saved screen has the element, so its selector is not what failed."))
    element = elements.numbered(screen, element_number) if element_number else _nearest(screen, step, place)
    data = saving.dump(job)
    holder: Any = data
    for key in place.location:
        holder = holder[key]
    holder[step.type_name] = _mended(step.to_data(), screen, element)
    return revisions.save_draft(job, document.from_data(data), based_on=job.published.number, version=0)[0]


def _failed_place(run: Run, job: Job) -> Place:
    failed = next((place for place in run.revision.spec.places if place.path == run.failed_step), None)
    if failed is None or not isinstance(failed.step, Selector) or failed.step.is_empty:
        raise Problem(phrase("Run %(run)s did not fail at a step with a selector.", run=run))
    if call := next((outer.step for outer in failed.ancestors() if isinstance(outer.step, Call)), None):
        raise Problem(phrase("The step belongs to the action “%(name)s”. Mend it there.", name=call.action))
    if now := next((p for p in job.spec.places if p.path == failed.path and p.step == failed.step), None):
        return now
    raise Problem(phrase("The step has been changed since this run."))


def _nearest(screen: Screen, selector: Selector, place: Place) -> Element:
    keys = ("id", "text", "text_contains", "desc", "desc_contains")
    wanted = [value.rpartition(":id/")[2] for key in keys for value in selector.any_of(key) if "${" not in value]
    scores: dict[str, tuple[float, Element]] = {}
    for element in screen.elements:
        if isinstance(place.step, Touch) and not any(map(elements.is_actionable, [element, *screen.around(element)])):
            continue
        score = max((_likeness(old, new) for old in wanted for new in (element.short_id, element.label)), default=0)
        # The rows of a list share an id, and a selector with a variable means any of them.
        kind = element.id if place.step.uses() and element.id else str(element.position)
        scores[kind] = max(scores.get(kind, (0, element)), (score, element), key=lambda pair: pair[0])
    ranked = sorted(scores.values(), key=lambda pair: -pair[0])
    if not ranked or ranked[0][0] < ALIKE or (ranked[1:] and ranked[0][0] - ranked[1][0] < LEAD):
        raise NoNearMatch(
            phrase("No one element of the saved screen is clearly like %(old)s.", old=place.step.subject())
        )
    return ranked[0][1]


def _likeness(old: str, new: str) -> float:
    first, second = ("".join(filter(str.isalnum, text.casefold()))[:100] for text in (old, new))
    return SequenceMatcher(None, first, second).ratio() if first and second else 0


def _mended(settings: dict[str, Any], screen: Screen, element: Element) -> dict[str, Any]:
    rest = moves.without_selector(settings)
    if not placeholders.names(str({key: value for key, value in settings.items() if key not in rest})):
        return proposals.as_data(proposals.propose(screen, element)) | rest
    # A new selector would name this run's account, and so make every run act on it.
    if "id" not in settings or settings["id"] in (element.id, element.short_id) or not element.id or "${" in element.id:
        raise Problem(phrase("The selector has a variable, and its id is not what changed. Mend it in the editor."))
    return settings | {"id": element.short_id}
