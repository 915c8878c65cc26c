"""List every selector of a job, with the keys in the job's or an action's file that it was read from."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel

from devices.screen.dump import Element, Screen
from devices.screen.proposals import Keys
from devices.screen.selectors import RELATION_KEYS, STATE_KEYS, Selector
from editor.forms import failures
from editor.inspector import matching, selector_fields
from editor.inspector.selector_repair import Purpose, variables_of
from editor.recording import recorded_steps
from jobs.models import Action, Job
from jobs.publishing import saving
from jobs.spec.errors import Location
from jobs.steps.base import Step, StepNode
from jobs.steps.targets import Reading

_INNER_KEYS = (*RELATION_KEYS, "fallbacks")


@dataclass(frozen=True)
class Use:
    """One selector. `keys` is a part of its owner's file, and `slot` its location in its step. A pop-up has no node."""

    owner: Job | Action
    node: StepNode | None
    slot: Location
    selector: Selector
    keys: Keys

    @property
    def is_inner(self) -> bool:
        """Whether it only helps another selector, as `inside` does."""
        return any(key in _INNER_KEYS for key in self.slot)

    @property
    def purpose(self) -> Purpose:
        if self.node is None or self.is_inner:
            return Purpose.TARGET
        slot = str(self.slot[-1]) if self.slot else ""
        if self.slot[:-1] == ("read",) and "row" in type(self.node.step).model_fields:  # A field of every row.
            return Purpose.LABELS
        purpose = selector_fields.purpose_of(type(self.node.step), slot, self.keys)
        return Purpose.READING if purpose is Purpose.TARGET and isinstance(self.selector, Reading) else purpose

    @property
    def own_keys(self) -> Keys:
        """The keys that say what the element is, and not where it is or in which state."""
        others = (*_INNER_KEYS, *STATE_KEYS, "index")
        return {key: value for key, value in self.keys.items() if key in matching.KEYS and key not in others}

    def elements_on(self, screen: Screen) -> list[Element]:
        """List the elements that it could mean, with any value of its variables."""
        return [element for element, _values in recorded_steps.matches(screen, matching.read(self.keys))]

    def is_outdated_on(self, screen: Screen) -> bool:
        """Tell whether nothing at all on the screen is of its kind."""
        fixed = {key: value for key, value in self.own_keys.items() if not variables_of({key: value})}
        return bool(fixed) and not screen.find(matching.read(fixed))


class JobFiles:
    """The files of a job and of the actions that it calls. Changing a use's keys changes the file here."""

    def __init__(self, job: Job) -> None:
        self.files: dict[Job | Action, Keys] = {job: saving.dump(job)}
        self.uses = [use for node in job.spec.nodes for use in self._uses_of(job, node)]
        for rule, keys in zip(job.spec.watchers, self.files[job].get("watchers", []), strict=True):
            self.uses += [Use(job, None, *found) for found in _selectors_in(rule, keys)]

    def _uses_of(self, job: Job, node: StepNode) -> Iterator[Use]:
        called = failures.in_action(node)
        owner, location = (called.action, called.location) if called else (job, (*node.location, node.step.type_name))
        file = self.files.setdefault(owner, called.action.definition) if called else self.files[job]
        settings: Any = file
        for key in location:
            settings = settings[key]
        return (Use(owner, node, *found) for found in _selectors_in(node.step, settings))


def _selectors_in(model: BaseModel, keys: Any, slot: Location = ()) -> Iterator[tuple[Location, Selector, Keys]]:
    if not isinstance(keys, dict):
        return
    if isinstance(model, Selector) and not model.is_empty:
        yield slot, model, keys
    for name, field in type(model).model_fields.items():
        key, value = field.alias or name, getattr(model, name)
        for part, part_keys in zip(_as_list(value), _as_list(keys.get(key)), strict=False):
            if isinstance(part, BaseModel) and not isinstance(part, Step):
                yield from _selectors_in(part, part_keys, (*slot, key))


def _as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]
