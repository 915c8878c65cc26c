"""Describe the editor's forms as translated data, read from the classes of the steps and of the job."""

from collections.abc import Iterable, Mapping
from datetime import datetime, time
from enum import Enum
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from django.utils.translation import gettext
from pydantic import BaseModel, WithJsonSchema
from pydantic.fields import FieldInfo

from devices.screen.selectors import TOAST_KEYS, Selector
from editor.forms.labels import CHOICES, HELP, LABELS
from jobs.spec.types import SpecModel, spell_seconds
from jobs.steps.base import ActingStep, Category, Step, step_types
from jobs.steps.blocks import Block, IdentityPart
from jobs.steps.conditions import Condition
from jobs.steps.elements import ClearText, InputText, ScrollTo
from jobs.steps.targets import Spot

Data = dict[str, Any]

# A class that inherits one of these shows its keys as one group, in which a rule is added from a menu.
_GROUPS: dict[str, type[BaseModel]] = {"selector": Selector, "condition": Condition}
# Beside the options of every step, these are folded away until they have a value.
_RARE = {"accept", "at", "dedup", "distance", "duration", "field", "form", "limit", "list", "max_swipes", "name"}
_RARE |= {"account", "reformats", "sensitive", "status_as", "up_to", "user"}
_NOT_RARE = {"Once.dedup", "Once.name"}
# A toast can be waited for, but not touched, typed in or taken for an account.
_WITHOUT_TOASTS = (Spot, InputText, ClearText, ScrollTo, IdentityPart)
_PLAIN_KINDS = {bool: "switch", int: "number", float: "number", time: "time", datetime: "moment", Any: "json"}
_LONG_TEXT = 10_000


def describe(root: type[BaseModel], site_defaults: Mapping[str, Data]) -> Data:
    """Describe every step type, and `root` with the types that it and the steps are made of."""
    shapes = _Shapes()
    in_order = (step for category in Category for step in step_types.values() if step.category is category)
    types = {step.type_name: shapes.of_step(step, site_defaults.get(step.type_name, {})) for step in in_order}
    return {"types": types, "root": shapes.of(root, getattr(root, "branch_keys", ("steps",))), "shapes": shapes.named}


class _Shapes:
    def __init__(self) -> None:
        self.named: dict[str, Data] = {}

    def of_step(self, step: type[Step], defaults: Data) -> Data:
        shape = self.of(step, step.branch_keys)
        # What is required first, and then a type's own keys before those that it inherits.
        inherited = {key for base in step.__bases__ if issubclass(base, SpecModel) for key in base.known_keys()}
        shape["fields"].sort(key=lambda field: (not field["required"], field["key"] in inherited))
        for field in shape["fields"]:
            field["default"] = defaults.get(field["key"], field["default"])
        return shape | {
            "title": gettext(step.title),
            # So that the palette also finds a step by the name that the manual has for it.
            "english": step.title,
            "category": gettext(step.category.value),
            "icon": step.icon,
            "permission": step.permission,
            "acting": issubclass(step, ActingStep),
            "repeats": step.repeats,
            "block": issubclass(step, Block),
            "needsIdentity": getattr(step, "needs_identity", False),
        }

    def of(self, model: type[BaseModel], branch_keys: Iterable[str] = ()) -> Data:
        fields = {info.alias or name: self._field(model, name, info) for name, info in model.model_fields.items()}
        for key in TOAST_KEYS if issubclass(model, _WITHOUT_TOASTS) else ():
            del fields[key]
        branches = [{"key": key, "label": fields.pop(key)["label"]} for key in branch_keys]
        return {"fields": [*fields.values()], "branches": branches, "shorthand": getattr(model, "shorthand", None)}

    def _field(self, model: type[BaseModel], name: str, info: FieldInfo) -> Data:
        key = info.alias or name
        names = [*(f"{base.__name__}.{key}" for base in model.__mro__), key]
        label = info.title or next(filter(None, map(LABELS.get, names)), None)
        explanation = info.description or HELP.get(names[0])
        group = next((title for title, base in _GROUPS.items() if _inherits(model, base, name)), "")
        is_rare = issubclass(model, Step) and (key in _RARE or name in ActingStep.model_fields)
        is_rare = is_rare and names[0] not in _NOT_RARE
        field = {
            "key": key,
            "label": gettext(label) if label else key.replace("_", " ").capitalize(),
            "help": gettext(explanation).replace("`", "") if explanation else "",
            "required": info.is_required(),
            "default": info.default if isinstance(info.default, int | float | str) else None,
            "group": group,
            "common": info.is_required() or key == getattr(model, "shorthand", None) or not is_rare,
        } | self._kind(info.annotation, [info, *info.metadata])
        if field["kind"] == "duration" and info.default and field["default"]:
            field["default"] = spell_seconds(info.default)
        return field

    def _kind(self, annotation: Any, notes: list[Any]) -> Data:
        """Choose a type's widget. `notes` is what `Annotated` and `Field` have said of it."""
        origin, parts = get_origin(annotation), get_args(annotation)
        if origin is Annotated:
            inner = [note for part in parts[1:] for note in (part, *getattr(part, "metadata", ()))]
            return self._kind(parts[0], [*notes, *inner])
        if origin in (Union, UnionType):
            kinds = [self._kind(part, notes) for part in parts if part is not NoneType]
            several = [kind for kind in kinds if kind["kind"] == "list"]
            chosen = several[0] | {"bare": True} if several and len(kinds) > 1 else kinds[0]
            return chosen | {"nullable": NoneType in parts}
        if origin in (list, tuple, set) and parts:
            return {"kind": "list", "item": self._kind(parts[0], [])}
        if origin is dict:
            return {"kind": "map", "item": self._kind(parts[1], [])}
        if isinstance(annotation, type) and issubclass(annotation, BaseModel):
            return {"kind": "json"} if issubclass(annotation, Step) else self._nested(annotation)
        hints = {key: value for note in notes for key, value in _hints(note).items()}
        if choices := hints.get("enum") or _choices(annotation):
            return {"kind": "choice", "choices": [[choice, _choice_label(annotation, choice)] for choice in choices]}
        if hints.get("format") in ("duration", "picture"):
            return {"kind": hints["format"]}
        is_long = any((getattr(note, "max_length", None) or 0) >= _LONG_TEXT for note in notes)
        return {"kind": _PLAIN_KINDS.get(annotation, "text"), "long": is_long}

    def _nested(self, model: type[BaseModel]) -> Data:
        if model.__name__ not in self.named:
            self.named[model.__name__] = {}  # First, since a selector holds selectors.
            self.named[model.__name__] = self.of(model)
        return {"kind": "shape", "shape": model.__name__}


def _inherits(model: type[BaseModel], base: type[BaseModel], name: str) -> bool:
    return issubclass(model, base) and name in base.model_fields


def _hints(note: object) -> Data:
    hints = note.json_schema if isinstance(note, WithJsonSchema) else getattr(note, "json_schema_extra", None)
    return hints if isinstance(hints, dict) else {}


def _choice_label(annotation: Any, choice: object) -> str:
    own = f"{getattr(annotation, '__name__', '')}.{choice}"
    label = CHOICES.get(own) or CHOICES.get(str(choice)) or LABELS.get(str(choice))
    return gettext(label) if label else str(choice)


def _choices(annotation: Any) -> list[Any]:
    if isinstance(annotation, type) and issubclass(annotation, Enum):
        return [member.value for member in annotation]
    return list(get_args(annotation)) if get_origin(annotation) is Literal else []
