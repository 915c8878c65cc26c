"""The step types. Each is one class: validation, the editor's form and the reference all come from it."""

from django.utils.module_loading import autodiscover_modules

from jobs.steps import actions, apps, blocks, checks, elements, flow, gestures, http, lists, phone, shell, values

__all__ = [
    "actions",
    "apps",
    "blocks",
    "checks",
    "elements",
    "flow",
    "gestures",
    "http",
    "lists",
    "phone",
    "shell",
    "values",
]

# Higher apps declare theirs in a `steps` module.
autodiscover_modules("steps")
