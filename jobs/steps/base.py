"""Define the base classes and exceptions of steps, and parse and walk lists of steps."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from functools import cache
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self

from django.utils.translation import gettext_noop as _
from pydantic import BaseModel, ConfigDict, Field, PlainSerializer, PlainValidator, ValidationInfo, model_validator

from core import placeholders
from core.phrases import Phrase, UserError, phrase
from devices.screen.selectors import Selector
from jobs.spec.errors import Invalid, Location
from jobs.spec.resolver import Resolver
from jobs.spec.types import Seconds, SpecModel, UnknownKey, nearest
from jobs.steps.conditions import Condition
from jobs.steps.targets import not_empty

if TYPE_CHECKING:
    from jobs.runner.context import Context

DEFAULT_TIMEOUT = 10.0

step_types: dict[str, type["Step"]] = {}


class Category(StrEnum):
    """A group of step types in the editor and the reference, in order.

    A value is a title, translated where it is shown.
    """

    TOUCH = _("Touch")
    TEXT = _("Text")
    SCREEN = _("Wait and check")
    DATA = _("Variables")
    FLOW = _("Flow")
    ONCE = _("Exactly once")
    APPS = _("Apps")
    PHONE = _("Phone")
    MONITOR = _("Monitor")
    ADVANCED = _("Advanced")


class StepFailed(UserError):
    """A failure of the step's own work, on a phone that is fine."""


class Missed(StepFailed):
    """A failure to find something on the screen. `optional` passes over this failure and no other."""


class Skipped(UserError):
    """A step's reason for doing nothing."""


class Leave(UserError):
    """An early exit from the enclosing steps, up to the one that catches it. Nothing has failed."""


class Jump(Leave):
    """An early exit that the job itself asked for, by `break` or `end`."""


class RunFailed(UserError):
    """A failure that the job itself declares. No step tries again or goes on."""


class Step(SpecModel):
    """The base class of steps.

    A subclass that sets `type_name` is a step type, whose timing, options and log row the runner handles.
    """

    # A type's validator is built at its first use. Together they take 7 MB, and a site uses few.
    model_config = ConfigDict(defer_build=True)

    type_name: ClassVar[str]
    # The title and the fields' descriptions are plain text, to be translated where they are shown.
    title: ClassVar[str]
    category: ClassVar[Category] = Category.ADVANCED
    # The name of a Material Symbol.
    icon: ClassVar[str] = "extension"
    # What it takes to save a step of this type, beside the right to change the job.
    permission: ClassVar[str] = ""
    touches_phone: ClassVar[bool] = True
    # The fields that hold lists of steps.
    branch_keys: ClassVar[tuple[str, ...]] = ()
    # Whether it runs its steps more than once.
    repeats: ClassVar[bool] = False

    label: str = Field("", max_length=120, description=_("A name for the step in the log."))
    timeout: Seconds | None = Field(None, description=_("How long to wait, in seconds."))
    optional: bool = Field(False, description=_("Go on if the step misses."))
    probability: float = Field(1, ge=0, le=1, description=_("The chance that the step runs, from 0 to 1."))
    enabled: bool = Field(True, description=_("A disabled step is skipped."))
    when: Condition | None = Field(None, description=_("Skip the step unless this holds."))

    @classmethod
    def __pydantic_init_subclass__(cls, **kwargs: Any) -> None:
        if "type_name" in vars(cls):
            step_types[cls.type_name] = cls

    def perform(self, context: "Context") -> Phrase | None:
        """Do the work. What is returned is the detail of the log row."""
        raise NotImplementedError

    def subject(self) -> str:
        """Describe what the step works on, in a line, before variables are filled in."""
        return str(getattr(self, self.shorthand)) if self.shorthand else ""

    def defines(self) -> set[str]:
        """Return the variables that later steps may use, or for a step that repeats, its own steps."""
        return set()

    def uses(self) -> set[str]:
        own = (name for name in self.model_fields_set if name not in {"label", *self._branch_fields().values()})
        return {variable for name in own for variable in _variables_in(getattr(self, name))}

    def branches(self) -> dict[str, list["Step"]]:
        return {key: getattr(self, name) for key, name in self._branch_fields().items()}

    @property
    def wait_seconds(self) -> float:
        return DEFAULT_TIMEOUT if self.timeout is None else self.timeout

    @classmethod
    @cache
    def _branch_fields(cls) -> dict[str, str]:
        names = {field.alias or name: name for name, field in cls.model_fields.items()}
        return {key: names[key] for key in cls.branch_keys}


class ActingStep(Step):
    """A tap, key, swipe or request: something that can be the one action that must not happen twice."""

    commit: bool = Field(False, description=_("This is the action that must happen only once."))


class ElementStep(Step, Selector):
    """A step whose mapping is also the selector of its element."""

    @model_validator(mode="after")
    def _says_which_element(self) -> Self:
        not_empty(self)
        return self

    def subject(self) -> str:
        return Selector.__str__(self)


def nested_models(model: BaseModel) -> Iterator[BaseModel]:
    """Yield a model and the selectors, conditions and other mappings within it, apart from its steps."""
    yield model
    for value in (getattr(model, name) for name in model.model_fields_set):
        for part in value if isinstance(value, list | tuple) else [value]:
            if isinstance(part, BaseModel) and not isinstance(part, Step):
                yield from nested_models(part)


def _variables_in(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield from placeholders.names(value)
    elif isinstance(value, BaseModel):
        yield from _variables_in([getattr(value, name) for name in value.model_fields_set])
    elif isinstance(value, list | tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _variables_in(item)


def _read_step(value: Any, info: ValidationInfo) -> Step:
    if isinstance(value, Step):
        return value
    if isinstance(value, str):
        value = {value: None}
    if not isinstance(value, dict) or not value:
        raise Invalid(phrase("A step is a type with its settings, such as “wait: 2”."))
    names = [key for key in value if key in step_types]
    if len(names) > 1:
        raise Invalid(phrase("%(types)s are in one step. Start each with its own “- ”.", types=", ".join(names)))
    if not names:
        raise _unknown_type(str(next((key for key in value if key not in Step.known_keys()), next(iter(value)))))
    step_type = step_types[names[0]]
    settings = step_type.expand_shorthand(value[names[0]])
    if not isinstance(settings, dict):
        raise Invalid(phrase("%(type)s takes a mapping of keys and values, not a bare value.", type=names[0]))
    # Options may also stand beside the type, which is the only place for them after a short form.
    beside = {key: item for key, item in value.items() if key != names[0]}
    if twice := beside.keys() & settings.keys():
        raise Invalid(phrase("The key “%(key)s” is given twice.", key=min(twice)))
    resolver: Resolver = info.context or Resolver()
    return resolver.build_step(step_type, names[0], settings | beside)


def _unknown_type(name: str) -> UnknownKey:
    if near := nearest(name, step_types):
        return UnknownKey(name, phrase("Unknown step “%(name)s”. Did you mean “%(near)s”?", name=name[:60], near=near))
    known = ", ".join(sorted(step_types))
    return UnknownKey(name, phrase("Unknown step “%(name)s”. Use: %(known)s.", name=name[:60], known=known))


def _write_step(step: Step) -> dict[str, Any]:
    settings = step.to_data()
    short = list(settings) == [step.shorthand] and not isinstance(settings[step.shorthand or ""], dict)
    return {step.type_name: settings[step.shorthand or ""] if short else settings}


Steps = list[Annotated[Step, PlainValidator(_read_step), PlainSerializer(_write_step)]]


@dataclass(frozen=True)
class StepNode:
    """A step with its position in the job. Paths count from 1, and the steps of `else` go on from those of `then`."""

    step: Step
    path: str
    location: Location
    parent: "StepNode | None"

    def ancestors(self) -> Iterator["StepNode"]:
        node = self.parent
        while node:
            yield node
            node = node.parent


def walk(branches: dict[str, list[Step]], parent: StepNode | None = None) -> Iterator[StepNode]:
    """Yield every step, each before its own steps."""
    prefix, location = (f"{parent.path}.", (*parent.location, parent.step.type_name)) if parent else ("", ())
    members = ((key, index, step) for key, steps in branches.items() for index, step in enumerate(steps))
    for number, (key, index, step) in enumerate(members, 1):
        node = StepNode(step, f"{prefix}{number}", (*location, key, index), parent)
        yield node
        if inner := step.branches():
            yield from walk(inner, node)
