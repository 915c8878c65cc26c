"""Generate the reference part of docs/reference/steps.md from the step classes."""

import json
from collections.abc import Iterable, Iterator
from typing import Any, Literal, get_args, get_origin

from pydantic.fields import FieldInfo

from devices.screen.selectors import Selector
from jobs.spec.types import SpecModel
from jobs.steps.base import ActingStep, Category, Step, step_types
from jobs.steps.conditions import Condition
from jobs.steps.watchers import WatcherRule

MARK = "<!-- From here on, the page is generated: UPDATE_DOCS=1 pytest tests/jobs/test_steps_docs.py -->"


def render() -> str:
    parts = [
        MARK,
        "## Keys of every step",
        _keys(Step),
        "## Keys of a condition",
        _keys(Condition),
        "## Keys of a watcher",
        _keys(WatcherRule),
    ]
    for category in Category:
        members = [step for _name, step in sorted(step_types.items()) if step.category is category]
        parts += [f"## Steps: {category}", *(part for step in members for part in _section(step))]
    return "\n\n".join(filter(None, parts)) + "\n"


def _section(step: type[Step]) -> Iterator[str]:
    notes, elsewhere = [f"{step.title}."], {*Step.model_fields, "commit"}
    if issubclass(step, Selector):
        notes.append("Takes a [selector](selectors.md).")
        elsewhere |= Selector.model_fields.keys()
    if issubclass(step, Condition):
        notes.append("Takes a [condition](#keys-of-a-condition).")
        elsewhere |= Condition.model_fields.keys()
    if step.shorthand:
        notes.append(f"Short form: `{step.type_name}: {step.shorthand.upper()}`.")
    if issubclass(step, ActingStep):
        notes.append("Takes `commit`.")
    if step.permission:
        notes.append(f"Needs the permission `{step.permission}`.")
    yield from (f"### `{step.type_name}`", " ".join(notes), _keys(step, elsewhere))


def _keys(model: type[SpecModel], leave_out: Iterable[str] = ()) -> str:
    fields = {field.alias or name: field for name, field in model.model_fields.items() if name not in leave_out}
    return "\n".join(f"- `{key}`{_default(field)}: {_meaning(field)}" for key, field in fields.items())


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return " (required)"
    is_plain = isinstance(field.default, int | float | str) and field.default != ""
    return f" (default `{json.dumps(field.default)}`)".replace('"', "") if is_plain else ""


def _meaning(field: FieldInfo) -> str:
    choices = ", ".join(f"`{choice}`" for choice in _choices(field.annotation))
    return f"{field.description} One of {choices}." if choices else field.description or ""


def _choices(annotation: Any) -> list[str]:
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    return [choice for part in get_args(annotation) for choice in _choices(part)]
