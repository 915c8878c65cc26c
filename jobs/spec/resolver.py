"""Supply custom actions and step defaults to validation, as pydantic's validation context.

They are filled in while the steps are parsed, so every rule sees the steps that will really run. A revision stores the
ones that it was parsed with.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Self, TypeVar

from pydantic import BaseModel

from core.phrases import NotFound, phrase
from jobs.spec.errors import Invalid

SomeStep = TypeVar("SomeStep", bound=BaseModel)

# What changes a run. An action's icon or aliases don't.
_BEHAVIOUR = ("parameters", "preconditions", "steps")


def _no_such_action(name: str) -> dict[str, Any]:
    raise NotFound(phrase("There is no action named “%(name)s”. Actions: %(known)s.", name=name, known="—"))


@dataclass
class Resolver:
    """The custom actions and step defaults for one validation, and a record of those that it used."""

    actions: dict[str, dict[str, Any]] = field(default_factory=dict)
    defaults: dict[str, dict[str, Any]] = field(default_factory=dict)
    # Returns the definition of an action that is not in `actions` yet, or raises `NotFound`.
    load_action: Callable[[str], dict[str, Any]] = _no_such_action
    defaults_used: set[str] = field(default_factory=set)
    # The calls that are being parsed, outermost first, and how many steps calls have brought in.
    calling: list[str] = field(default_factory=list)
    steps_called: int = 0

    @classmethod
    def from_text(cls, text: str) -> Self:
        return cls(**json.loads(text or "{}"))

    def to_text(self) -> str:
        defaults = {name: dict(sorted(self.defaults[name].items())) for name in sorted(self.defaults_used)}
        used = {"actions": self.actions, "defaults": defaults}
        return json.dumps(used, ensure_ascii=False) if self.actions or defaults else ""

    def action(self, name: str) -> dict[str, Any]:
        if name not in self.actions:
            try:
                self.actions[name] = behaviour_of(self.load_action(name))
            except NotFound as error:
                raise Invalid(error.phrase) from error
        return self.actions[name]

    def build_step(self, step_type: type[SomeStep], name: str, settings: dict[str, Any]) -> SomeStep:
        """Validate a step with its type's defaults, which stay out of what it writes back to a file."""
        if self.calling:
            self.steps_called += 1
        if name not in self.defaults:
            return step_type.model_validate(settings, context=self)
        self.defaults_used.add(name)
        added = {key: value for key, value in self.defaults[name].items() if settings.get(key) is None}
        step = step_type.model_validate(settings | added, context=self)
        step.model_fields_set.difference_update(
            field_name for field_name, info in step_type.model_fields.items() if (info.alias or field_name) in added
        )
        return step


def behaviour_of(definition: dict[str, Any]) -> dict[str, Any]:
    return {key: definition[key] for key in _BEHAVIOUR if key in definition}
