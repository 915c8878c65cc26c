"""Answer the inspector's script. No view waits for a phone: the script polls until its task has ended."""

import base64
import itertools
import json
from contextlib import suppress
from typing import Any, Literal

from pydantic import BaseModel, Field

from core.access.actors import current_actor
from core.admin.json_views import Id, json_view
from core.phrases import NotFound, phrase
from devices import reservations
from devices.models import DeviceTask
from devices.screen import proposals
from devices.screen.dump import Element, Screen
from devices.tasks import device_tasks as waiting
from devices.wall.views import OnPhone
from editor.inspector import matching, phone_apps, selector_fields, selector_repair, snapshots, wording
from editor.inspector.snapshots import Snapshot
from editor.recording import recorded_steps
from editor.trials import trying
from jobs.models import Job, Run

MOST_PROPOSALS = 4


class OnScreen(BaseModel):
    """A request about a screen: the answer to one of the person's own tasks, or what a run saved."""

    source: Literal["task", "run"]
    id: Id

    @property
    def task(self) -> DeviceTask:
        if task := _own_task(self.id, snapshots.READ_SCREEN, snapshots.WATCH_SCREEN):
            return task
        raise NotFound(phrase("That screen is no longer kept. Read it again."))

    @property
    def snapshot(self) -> Snapshot:
        if self.source == "task":
            return snapshots.from_answer(waiting.get_answer(self.task))
        if run := Run.objects.filter(pk=self.id).first():
            return snapshots.from_run(run)
        raise NotFound(phrase("There is no run %(id)s.", id=self.id))


class Reading(OnPhone):
    # The task of the screen that this one replaces.
    instead_of: Id | None = None


class Pointing(OnScreen):
    at: tuple[int, int] = (0, 0)
    position: int | None = None
    # The settings of the `for_each` that the selected step is in.
    loop: dict[str, Any] = {}


class Matching(OnScreen):
    # As it was typed, or the settings of a step.
    selector: str | dict[str, Any]
    variables: dict[str, str] = {}


class Using(OnScreen):
    type: str
    settings: dict[str, Any]
    slot: str
    selector: dict[str, Any]
    # The element that was clicked. None if the selector was typed or cropped.
    position: int | None = None


class Cropping(OnScreen):
    box: tuple[int, int, int, int]


class Trying(OnPhone):
    job: Id | None = None
    # Either loose steps, or the editor's whole file with where to begin.
    steps: list[Any] = []
    data: dict[str, Any] = {}
    path: str = Field(default="1", max_length=120)
    only: bool = False
    is_action: bool = False
    variables: dict[str, str] = {}
    confirmed: bool = False
    session: str = Field(default="", pattern="^[0-9a-f]{0,32}$")


class OnTask(BaseModel):
    id: Id


class OnTrial(BaseModel):
    id: Id
    stop: bool = False


@json_view(Reading)
def read_screen(asked: Reading) -> dict[str, Any]:
    task = snapshots.ask_for(asked.device)
    if asked.instead_of:
        with suppress(NotFound):
            OnScreen(source="task", id=asked.instead_of).task.delete()
    return {"source": "task", "id": task.pk}


@json_view(OnScreen)
def get_screen(asked: OnScreen) -> dict[str, Any]:
    if asked.source == "task" and not _has_ended(asked.task):
        return {"finished": False}
    snapshot = asked.snapshot
    screen = snapshot.screen
    elements = sorted(screen.elements, key=lambda element: element.position or 0) if screen else []
    return {
        "finished": True,
        "picture": base64.b64encode(snapshot.picture).decode(),
        "size": snapshot.size,
        "app": recorded_steps.app_of(screen) if screen else "",
        "elements": [_described(element) | {"depth": screen.depth(element)} for element in elements if screen],
    }


@json_view(Pointing)
def point(asked: Pointing) -> dict[str, Any]:
    if screen := asked.snapshot.screen:
        if asked.position is None:
            element = proposals.element_at(screen, *asked.at)
        else:
            element = element_of(screen, asked.position)
        if element:
            found = map(proposals.as_data, itertools.islice(proposals.proposals(screen, element), MOST_PROPOSALS))
            by_variable, values = selector_repair.in_loop(asked.loop, screen, element)
            offered = [each for each in (by_variable, *found) if each][:MOST_PROPOSALS]
            return {
                "position": element.position,
                "proposals": [*map(matching.as_typed, offered)],
                "selector": offered[0],
                "words": [str(wording.known_by(each)) for each in offered],
                "loop_values": values,
            }
    return {"position": None, "proposals": []}


@json_view(Matching)
def match(asked: Matching) -> dict[str, Any]:
    selector = matching.read(asked.selector)
    found = matching.matches(asked.snapshot, selector, asked.variables)
    return {"selector": proposals.as_data(selector), "boxes": [element.bounds for element in found]}


@json_view(Using)
def use(asked: Using) -> dict[str, Any]:
    screen, selector = asked.snapshot.screen, proposals.as_data(matching.read(asked.selector))
    choice = selector_fields.Choice(selector, screen, element_of(screen, asked.position) if screen else None)
    filled = selector_fields.fill(asked.type, asked.settings, asked.slot, choice)
    return {"settings": filled.settings, "said": str(filled.said), "boxes": [row.bounds for row in filled.rows]}


@json_view(Cropping)
def crop(asked: Cropping) -> dict[str, Any]:
    keys = {"image": matching.cut(asked.snapshot, asked.box)}
    return {"proposals": [json.dumps(keys)], "words": [str(wording.known_by(keys))]}


@json_view(OnPhone)
def list_apps(asked: OnPhone) -> dict[str, Any]:
    return {"id": phone_apps.LIST_APPS.send(asked.device).pk}


@json_view(OnTask)
def get_apps(asked: OnTask) -> dict[str, Any]:
    task = _own_task(asked.id, phone_apps.LIST_APPS)
    if not task:
        raise NotFound(phrase("That list is no longer kept. Reload the page."))
    return {"finished": True, **waiting.get_answer(task).data} if _has_ended(task) else {"finished": False}


@json_view(Trying)
def start_try(asked: Trying) -> dict[str, Any]:
    job = None if asked.is_action or not asked.job else Job.objects.filter(pk=asked.job).first()
    if asked.steps:
        options = asked.model_dump(include={"variables", "session"})
        return trying.start_steps(asked.device, asked.steps, job=job, **options).to_data()
    options = asked.model_dump(include={"path", "only", "is_action", "variables", "confirmed", "session"})
    return trying.start(asked.device, asked.data, job=job, **options).to_data()


@json_view(OnTrial)
def follow_try(asked: OnTrial) -> dict[str, Any]:
    if asked.stop:
        trying.stop(trying.find(asked.id))
    trial = trying.wait(trying.find(asked.id), seconds=0)
    has_the_phone = trial.device_task.unfinished().exists()
    return trial.to_data() | {"finished": trial.is_finished and not has_the_phone}


@json_view(OnPhone)
def give_back(asked: OnPhone) -> dict[str, Any]:
    reservations.release_own(asked.device, trying.RESERVED_MINUTES)
    return {}


def _own_task(task_id: int, *operations: waiting.Operation) -> DeviceTask | None:
    names = [operation.name for operation in operations]
    return DeviceTask.objects.filter(pk=task_id, operation__in=names, asked_by=current_actor().name).first()


def _has_ended(task: DeviceTask) -> bool:
    if not task.finished_at:
        DeviceTask.objects.filter(pk=task.pk).end_abandoned()
    return bool(task.finished_at)


def element_of(screen: Screen, position: int | None) -> Element | None:
    return next((each for each in screen.elements if each.position == position), None)


def _described(element: Element) -> dict[str, Any]:
    attributes = {
        "id": element.id,
        "text": element.text,
        "desc": element.desc,
        "hint": element.hint,
        "class": element.class_name,
        "package": element.package,
        "states": " ".join(sorted(element.states)),
    }
    return {"position": element.position, "box": element.bounds, "name": element.short_id, "attributes": attributes}


VIEWS = (read_screen, get_screen, point, match, use, crop, list_apps, get_apps, start_try, follow_try, give_back)
