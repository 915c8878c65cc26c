"""What a job's file leaves to the site: the actions that it calls, and the step defaults.

They are filled in while the steps are read, so every rule sees the steps that will really run. A revision stores the
ones that it was read with.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, Self, TypeVar

from pydantic import BaseModel

from core.phrases import NotFound
from jobs.models import Action, StepDefault
from jobs.spec.errors import Invalid

SomeStep = TypeVar("SomeStep", bound=BaseModel)

# What changes a run. An action's icon or aliases don't.
_BEHAVIOUR = ("parameters", "preconditions", "steps")


@dataclass
class Resolver:
    # By name. One that is missing here is fetched from the database.
    actions: dict[str, dict[str, Any]] = field(default_factory=dict)
    defaults: dict[str, dict[str, Any]] = field(default_factory=dict)
    types_read: set[str] = field(default_factory=set)
    # The calls that are being read, outermost first, and how many steps calls have brought in.
    calling: list[str] = field(default_factory=list)
    steps_called: int = 0

    @classmethod
    def of_site(cls) -> Self:
        return cls(defaults=dict(StepDefault.objects.values_list("step_type", "values")))

    @classmethod
    def from_text(cls, text: str) -> Self:
        return cls(**json.loads(text or "{}"))

    def to_text(self) -> str:
        defaults = {name: dict(sorted(self.defaults[name].items())) for name in sorted(self.types_read)}
        used = {"actions": self.actions, "defaults": defaults}
        return json.dumps(used, ensure_ascii=False) if self.actions or defaults else ""

    def action(self, name: str) -> dict[str, Any]:
        if name not in self.actions:
            try:
                self.actions[name] = behaviour_of(Action.objects.named(name).definition)
            except NotFound as error:
                raise Invalid(error.phrase) from error
        return self.actions[name]

    def hold(self) -> bool:
        """Lock the actions until the transaction ends. False if anything has changed since it was read."""
        locked = Action.objects.select_for_update().filter(name__in=self.actions).order_by("pk")
        same_actions = {action.name: behaviour_of(action.definition) for action in locked} == self.actions
        return same_actions and self.of_site().defaults == self.defaults

    @contextmanager
    def in_use(self) -> Iterator[Self]:
        token = _current.set(self)
        try:
            yield self
        finally:
            _current.reset(token)


_current: ContextVar[Resolver | None] = ContextVar("surroundings", default=None)


def current() -> Resolver:
    return _current.get() or Resolver()


def behaviour_of(definition: dict[str, Any]) -> dict[str, Any]:
    return {key: definition[key] for key in _BEHAVIOUR if key in definition}


def read_step(step_type: type[SomeStep], name: str, settings: dict[str, Any]) -> SomeStep:
    """The step with the site's defaults, which stay out of what it writes back to a file."""
    around = _current.get()
    if around and around.calling:
        around.steps_called += 1
    if not around or name not in around.defaults:
        return step_type.model_validate(settings)
    around.types_read.add(name)
    added = {key: value for key, value in around.defaults[name].items() if settings.get(key) is None}
    step = step_type.model_validate(settings | added)
    step.model_fields_set.difference_update(
        field_name for field_name, info in step_type.model_fields.items() if (info.alias or field_name) in added
    )
    return step
