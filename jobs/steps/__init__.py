"""Register the step types. Each is one class: validation, the editor's form and the reference all come from it."""

from django.utils.module_loading import autodiscover_modules

# Importing a module registers its step types.
from jobs.steps import (  # noqa: F401
    accounts,
    apps,
    ask,
    blocks,
    call,
    checks,
    elements,
    flow,
    gestures,
    http,
    lists,
    screen,
    shell,
    values,
    visits,
)

# Higher apps declare theirs in a `steps` module.
autodiscover_modules("steps")
