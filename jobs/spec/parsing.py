"""Validate a document as a job, and turn pydantic's errors into messages with a line, a step and a cause."""

from dataclasses import replace
from typing import Any, TypeVar

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from core.phrases import Phrase, UserError, phrase, verbatim
from devices.screen.selectors import Selector
from jobs.spec import review
from jobs.spec.document import Document
from jobs.spec.errors import Invalid, InvalidJob, Location, SpecError
from jobs.spec.job import JobSpec
from jobs.spec.resolver import Resolver
from jobs.spec.types import SpecModel, UnknownKey, unknown_key
from jobs.steps.base import step_types

MAX_ERRORS = 200

SomeModel = TypeVar("SomeModel", bound=SpecModel)


def parse(document: Document, resolver: Resolver | None = None) -> tuple[JobSpec, list[SpecError]]:
    """Validate a job, and return it with its warnings. Raises `InvalidJob`.

    With no `resolver`, there are no custom actions and no step defaults.
    """
    if not isinstance(document.data, dict):
        raise InvalidJob(SpecError(phrase("A job is a mapping with at least “name” and “steps”."), line=1))
    if _count_steps(document.data) > review.MAX_STEPS:  # First, because each mistyped one is slow to explain.
        too_many = SpecError(phrase("A job has at most %(limit)s steps.", limit=review.MAX_STEPS), ("steps",))
        raise InvalidJob(*with_lines([too_many], document))
    spec = validate(JobSpec, document, resolver)
    if errors := list(review.errors(spec)):
        raise InvalidJob(*with_lines(errors, document))
    return spec, with_lines(list(review.warnings(spec)), document)


def validate(model: type[SomeModel], document: Document, resolver: Resolver | None = None) -> SomeModel:
    try:
        return model.model_validate(document.data, context=resolver)
    except ValidationError as error:
        errors = [_explain(details, document.data) for details in error.errors(include_url=False)[:MAX_ERRORS]]
        raise InvalidJob(*with_lines(errors, document)) from None


def with_lines(errors: list[SpecError], document: Document) -> list[SpecError]:
    return [replace(error, line=document.line_of(error.location)) for error in errors]


def _count_steps(data: dict[str, Any]) -> int:
    branch_keys = set(JobSpec.branch_keys).union(*(step_type.branch_keys for step_type in step_types.values()))
    nodes: list[Any] = [data]
    count = 0
    for node in nodes:
        if isinstance(node, dict):
            count += sum(len(value) for key, value in node.items() if key in branch_keys and isinstance(value, list))
            nodes += node.values()
        elif isinstance(node, list):
            nodes += node
    return count


def _explain(error: ErrorDetails, data: Any) -> SpecError:
    location, path = _locate(error["loc"], data)
    cause = error.get("ctx", {}).get("error")
    if isinstance(cause, UnknownKey):
        location = (*location, cause.key[:60])
    elif isinstance(cause, Invalid):
        location = (*location, *cause.below)
    return SpecError(cause.phrase if isinstance(cause, UserError) else _reason(error), location, path)


def _locate(loc: Location, data: Any) -> tuple[Location, str]:
    """Add the step types to pydantic's error location, and work out the step's path."""
    location: list[str | int] = []
    path: list[str] = []
    node, branch_keys = data, JobSpec.branch_keys
    for position, key in enumerate(loc):
        location.append(key)
        branch = loc[position - 1] if position else None
        if not (isinstance(key, int) and isinstance(branch, str) and branch in branch_keys):
            continue
        earlier = [node.get(name) for name in branch_keys[: branch_keys.index(branch)]]
        path.append(str(key + 1 + sum(len(steps) for steps in earlier if isinstance(steps, list))))
        step, branch_keys = node[branch][key], ()
        if isinstance(step, dict) and (name := next((name for name in step if name in step_types), None)):
            location.append(name)
            node, branch_keys = (
                step | (step[name] if isinstance(step[name], dict) else {}),
                step_types[name].branch_keys,
            )
    return tuple(location), ".".join(path)


def _reason(error: ErrorDetails) -> Phrase:
    kind, limits = error["type"], error.get("ctx", {})
    given = repr(error["input"])[:60]
    if kind == "missing":
        return phrase("This is required.")
    if kind == "extra_forbidden":
        keys = [field.alias or name for name, field in Selector.model_fields.items()]
        return unknown_key(str(error["loc"][-1]), keys).phrase
    if kind in {"literal_error", "enum"}:
        return phrase("%(given)s is not one of %(choices)s.", given=given, choices=limits["expected"])
    if kind == "too_short" and error["loc"][-1:] == ("steps",):
        return phrase("Add at least one step inside.") if error["loc"][1:] else phrase("Add at least one step.")
    if kind in {"too_short", "string_too_short"}:
        return phrase("This can't be empty.")
    if kind in {"too_long", "string_too_long"}:
        return phrase("This is too long: the limit is %(limit)s.", limit=limits["max_length"])
    if bound := next((key for key in ("ge", "gt", "le", "lt") if key in limits), None):
        sign = {"ge": "≥", "gt": ">", "le": "≤", "lt": "<"}[bound]
        return phrase("%(given)s is out of range: it must be %(bound)s.", given=given, bound=f"{sign} {limits[bound]}")
    expected = {
        "bool": phrase("true or false"),
        "int": phrase("a whole number"),
        "float": phrase("a number"),
        "finite": phrase("a number"),
        "string": phrase("text"),
        "list": phrase("a list"),
        "tuple": phrase("a list"),
        "model": phrase("a mapping of keys and values"),
        "dict": phrase("a mapping of keys and values"),
    }.get(kind.split("_")[0])
    if kind == "string_pattern_mismatch":
        return phrase("%(given)s has characters that can't stand here.", given=given)
    if expected:
        return phrase("This must be %(expected)s, not %(given)s.", expected=expected, given=given)
    return verbatim(limits.get("error", error["msg"]))
