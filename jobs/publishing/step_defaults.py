"""Store a site's own defaults for the options of each step type, where they differ from the factory's."""

from collections.abc import Mapping
from functools import cache
from typing import Annotated, Any

from django.db import transaction
from django.utils.translation import gettext
from pydantic import TypeAdapter, ValidationError
from pydantic.fields import FieldInfo

from core.access import audit
from core.phrases import NotFound, UserError, phrase
from devices.screen.selectors import Selector
from jobs.models import Job, StepDefault
from jobs.publishing import actions, saving
from jobs.spec.types import nearest, unknown_key
from jobs.steps.base import step_types

# These say what a step is, or whether it happens at all. Only its own job may say that.
_NEVER = {"commit", "enabled", "label", "name", "forever", "as", "result", "number", "scroll", *Selector.model_fields}


@cache
def options_of(step_type: str) -> dict[str, FieldInfo]:
    """Return the options that can have a default.

    They are the timeout, and each switch, number or choice with a factory setting.
    """
    if step_type not in step_types:
        near = nearest(step_type, step_types) or "click_el"
        raise NotFound(phrase("Unknown step “%(name)s”. Did you mean “%(near)s”?", name=step_type[:60], near=near))
    fields = {info.alias or name: info for name, info in step_types[step_type].model_fields.items()}
    return {
        key: info
        for key, info in fields.items()
        if key not in _NEVER
        and (key == "timeout" or (isinstance(info.default, int | float | str) and info.default != ""))
    }


def stored() -> dict[str, dict[str, Any]]:
    return dict(StepDefault.objects.order_by("step_type").values_list("step_type", "values"))


def describe() -> list[dict[str, Any]]:
    """List every type's options. A `value` is None where the factory's setting holds."""
    own = stored()
    return [
        {
            "type": name,
            "title": gettext(step_type.title),
            "changed": name in own,
            "options": [
                {
                    "name": key,
                    "description": gettext(info.description) if info.description else "",
                    "factory": info.default,
                    "value": own.get(name, {}).get(key),
                }
                for key, info in options_of(name).items()
            ],
        }
        for name, step_type in sorted(step_types.items())
    ]


@transaction.atomic
def set_for(step_type: str, values: Mapping[str, Any]) -> list[saving.Saved]:
    """Replace a type's defaults; with none, go back to the factory's. Returns the jobs that got a new revision."""
    audit.current_actor().require("jobs.change_stepdefault")
    before, after = stored().get(step_type, {}), _differences(step_type, values)
    if before == after:
        return []
    if permission := step_types[step_type].permission:
        audit.current_actor().require(permission)
    if after:
        StepDefault.objects.update_or_create(step_type=step_type, defaults={"values": after})
    else:
        StepDefault.objects.filter(step_type=step_type).delete()
    audit.record(phrase("Changed step defaults"), step_type, before=before, after=after)
    jobs = Job.objects.select_related("revision").order_by("pk")
    users = [job for job in jobs if any(node.step.type_name == step_type for node in job.spec.nodes)]
    return actions.refresh(users, phrase("The defaults of %(type)s changed.", type=step_type))


def _differences(step_type: str, values: Mapping[str, Any]) -> dict[str, Any]:
    options, kept = options_of(step_type), {}
    for key, value in values.items():
        if key not in options:
            raise UserError(unknown_key(key, options).phrase)
        if value is None or value == "":
            continue
        info = options[key]
        kind: Any = Annotated[(info.annotation, None, *info.metadata)]
        adapter = TypeAdapter(kind)
        try:
            parsed = adapter.validate_python(value)
        except ValidationError as error:
            why = error.errors()[0]["msg"].removeprefix("Value error, ")
            raise UserError(phrase("%(key)s can't be “%(value)s”: %(why)s", key=key, value=value, why=why)) from error
        if "${" in str(value):
            raise UserError(phrase("A default can't have a variable in it."))
        if parsed != info.default:
            kept[key] = adapter.dump_python(parsed, mode="json")
    return kept
