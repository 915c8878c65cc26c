"""Save and delete custom actions. A change reaches every job that calls the action, or is refused whole."""

import json
from dataclasses import dataclass
from typing import Annotated

from django.db import IntegrityError, transaction
from django.db.models import F
from pydantic import Field, StringConstraints

from core import clock
from core.access import audit
from core.phrases import Phrase, UserError, phrase
from jobs.models import Action, Job
from jobs.publishing import privileges, references, saving
from jobs.publishing.resolving import site_resolver
from jobs.spec import document, parsing, review
from jobs.spec.document import Document
from jobs.spec.errors import InvalidJob, SpecError
from jobs.spec.job import JobSpec
from jobs.spec.resolver import behaviour_of
from jobs.spec.types import Name, OneOrMore, Package, SpecModel, Text, VariableName
from jobs.steps.base import Steps
from jobs.steps.targets import SomeElement


class ActionSpec(SpecModel):
    name: Name
    # The name of a Material Symbol.
    icon: Annotated[str, StringConstraints(pattern=r"^[a-z0-9_]{1,60}$")] = "bolt"
    description: Text = ""
    app: Package | None = None
    aliases: Annotated[OneOrMore[Name], Field(max_length=100)] = []
    # Each with its default, or with nothing if a call must give it.
    parameters: dict[VariableName, Text | None] = Field({}, max_length=50)
    preconditions: Annotated[OneOrMore[SomeElement], Field(max_length=20)] = []
    steps: Steps = Field(min_length=1)


class InvalidAction(UserError):
    def __init__(self, error: InvalidJob) -> None:
        self.errors = error.errors
        super().__init__(phrase("The action was refused: %(faults)s", faults=_listed(error)))


@dataclass(frozen=True)
class Saved:
    action: Action
    created: bool
    changed: bool
    # The jobs that got a new revision, and what saving them warned of.
    jobs: list[saving.Saved]

    @property
    def republished(self) -> list[str]:
        return [saved.job.name for saved in self.jobs]

    @property
    def warnings(self) -> list[str]:
        return [f"{saved.job}: {warning}" for saved in self.jobs for warning in saved.warnings]


def check(content: Document) -> tuple[ActionSpec, list[str]]:
    """Validate an action, and return it with the names of those that it calls.

    Its commit steps are checked in each job.
    """
    resolver = site_resolver()
    if isinstance(content.data, dict):
        resolver.calling.append(str(content.data.get("name", "")).strip())
    try:
        spec = parsing.validate(ActionSpec, content, resolver)
        alone = _as_job(spec)
        if errors := [*review.errors_in_action(alone), *references.missing_secrets(alone)]:
            raise InvalidJob(*parsing.with_lines(errors, content))
    except InvalidJob as error:
        raise InvalidAction(error) from error
    return spec, list(resolver.actions)


def refuse_name(name: str, action: Action | None) -> None:
    """Refuse a name that another action has, or a new name for an action that is in use."""
    if action and action.name == name:
        return
    if action and (users := ", ".join(action.users)):
        reason = phrase("“%(name)s” can't be renamed while it is used by %(users)s.", name=action, users=users)
    elif Action.objects.filter(name=name).exists():
        reason = phrase("Another action has this name.")
    else:
        return
    raise InvalidAction(InvalidJob(SpecError(reason, ("name",))))


def save(
    content: Document, *, action: Action | None = None, based_on: int | None = None, source_request: str = ""
) -> Saved:
    """Make the action, or update the one of its name. `based_on` is the version that the editor began from."""
    try:
        with transaction.atomic():
            # All of them, so that two edits can't each close half of a circle.
            list(Action.objects.select_for_update().order_by("pk").values_list("pk"))
            return _save(content, action, based_on, source_request)
    except IntegrityError as error:
        raise UserError(phrase("Another action has this name.")) from error


@transaction.atomic
def delete(action: Action) -> None:
    audit.current_actor().require("jobs.delete_action")
    list(Action.objects.select_for_update().filter(pk=action.pk))
    if users := ", ".join(action.users):
        raise UserError(phrase("“%(name)s” can't be deleted while it is used by %(users)s.", name=action, users=users))
    audit.record(phrase("Deleted"), action, before=action.definition)
    action.delete()


def count_hit(action: Action) -> None:
    Action.objects.filter(pk=action.pk).update(hits=F("hits") + 1)


def _save(content: Document, given: Action | None, based_on: int | None, source_request: str) -> Saved:
    spec, calls = check(content)
    same = Action.objects.filter(pk=given.pk) if given else Action.objects.filter(name=spec.name)
    action, actor = same.first() or Action(), audit.current_actor()
    created, data = action.pk is None, spec.to_data()
    actor.require("jobs.add_action" if created else "jobs.change_action")
    privileges.require(_as_job(spec), None if created else _stored_as_job(action))
    before = {} if created else action.definition
    if based_on == 0:
        refuse_name(spec.name, None)
    if based_on is not None and based_on != action.version and not created:
        reason = phrase(
            "%(person)s has saved “%(name)s” in the meantime. Open it again, and redo your edit.",
            person=action.author,
            name=action,
        )
        raise saving.Stale(reason)
    if before == data:
        return Saved(action, created=False, changed=False, jobs=[])
    refuse_name(spec.name, None if created else action)

    action.name, action.icon, action.description, action.app = spec.name, spec.icon, spec.description, spec.app or ""
    action.aliases, action.preconditions = spec.aliases, data.get("preconditions", [])
    action.source, action.source_request = json.dumps(data, ensure_ascii=False), source_request or action.source_request
    action.version, action.author, action.updated_at = action.version + 1, actor.name[:200], clock.now()
    action.save()
    action.calls.set(Action.objects.filter(name__in=calls))
    audit.record(phrase("Saved an action"), action, before=before or None, after=data)
    return Saved(action, created, True, _refresh_users(action) if behaviour_of(before) != behaviour_of(data) else [])


def _refresh_users(action: Action) -> list[saving.Saved]:
    for caller in action.callers.all():
        try:
            _spec, calls = check(document.from_data(caller.definition))
        except InvalidAction as error:
            raise UserError(_would_break(caller, error)) from error
        caller.calls.set(Action.objects.filter(name__in=calls))
    return refresh(list(action.jobs.order_by("pk")), phrase("The action “%(name)s” changed.", name=action))


def refresh(jobs: list[Job], note: Phrase) -> list[saving.Saved]:
    """Give each job a revision with today's actions and step defaults, or say which one can't have it."""
    saved = []
    for job in jobs:
        try:
            saved.append(saving.refresh(job, note))
        except InvalidJob as error:
            raise UserError(_would_break(job, error)) from error
    return [one for one in saved if one.changed]


def _as_job(spec: ActionSpec) -> JobSpec:
    return JobSpec.model_construct(name=spec.name, parameters=spec.parameters, steps=spec.steps)


def _stored_as_job(action: Action) -> JobSpec | None:
    try:
        return _as_job(check(document.from_data(action.definition))[0])
    except InvalidAction:  # As when its secret is gone. Then none of its steps counts as approved.
        return None


def _would_break(user: object, error: InvalidJob | InvalidAction) -> Phrase:
    return phrase("Nothing was changed, because it would break “%(name)s”: %(why)s", name=user, why=_listed(error))


def _listed(error: InvalidJob | InvalidAction) -> str:
    return "\n".join(map(str, error.errors[:10]))
