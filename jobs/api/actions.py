"""Serve the API routes for custom actions and step defaults."""

from typing import Any

from django.db.models import QuerySet
from django.http import HttpRequest
from django.shortcuts import get_object_or_404
from ninja import Router, Schema, Status

from core.api.rest import Id, Text, needs, paginated
from jobs.api.parameters import AnswerIn, asking, file_body, read_file
from jobs.models import Action
from jobs.publishing import actions, step_defaults

router = Router(tags=["actions and step defaults"])

ACTION_FILE = file_body("An action's file, as JSON or YAML.")

Setting = bool | float | int | str | None


class ActionOut(Schema):
    id: int
    name: str
    version: int
    author: str
    hits: int
    source_request: str
    users: list[str]
    definition: dict[str, Any]


class SavedActionOut(Schema):
    action: ActionOut
    created: bool
    changed: bool
    republished: list[str]
    warnings: list[str]


class OptionOut(Schema):
    name: str
    description: Text
    factory: Setting
    value: Setting


class StepTypeOut(Schema):
    type: str
    options: list[OptionOut]


class DefaultsIn(Schema):
    step_type: str
    options: dict[str, Setting]


class RepublishedOut(Schema):
    republished: list[str]


@router.get("/actions", auth=needs("read"), response=list[ActionOut])
@paginated(oldest_first=True)
def list_actions(request: HttpRequest, name: str = "") -> QuerySet[Action]:
    found = Action.objects.prefetch_related("jobs", "callers")
    return found.filter(name=name) if name else found


@router.post("/actions", auth=needs("write"), response=SavedActionOut, openapi_extra=ACTION_FILE)
def save_action(request: HttpRequest, based_on: Id | None = None, answer: AnswerIn = None) -> actions.Saved:
    """Make the action, or update the one of its name. With `based_on`, only if it still has that version."""
    with asking(answer):
        return actions.save(read_file(request), based_on=based_on)


@router.get("/actions/{int:action_id}", auth=needs("read"), response=ActionOut)
def get_action(request: HttpRequest, action_id: Id) -> Action:
    return get_object_or_404(Action, pk=action_id)


@router.delete("/actions/{int:action_id}", auth=needs("write"), response={204: None})
def delete_action(request: HttpRequest, action_id: Id) -> Status[None]:
    """Delete an action. Refused while a job or another action calls it."""
    actions.delete(get_object_or_404(Action, pk=action_id))
    return Status(204, None)


@router.get("/step-defaults", auth=needs("read"), response=list[StepTypeOut])
def list_step_defaults(request: HttpRequest) -> list[dict[str, Any]]:
    return step_defaults.describe()


@router.put("/step-defaults", auth=needs("write"), response=RepublishedOut)
def set_step_defaults(request: HttpRequest, body: DefaultsIn) -> dict[str, Any]:
    """Replace one type's defaults. With no options, it goes back to the factory's."""
    return {"republished": [saved.job.name for saved in step_defaults.set_for(body.step_type, body.options)]}
