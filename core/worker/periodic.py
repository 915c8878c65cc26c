"""Register the functions that django-q2 calls on a schedule. Apps declare theirs in `tasks.py`."""

from collections.abc import Callable
from dataclasses import dataclass

from core import startup


@dataclass(frozen=True)
class PeriodicTask:
    """A scheduled function. `path` is what django-q2 imports, and `name` is English text for `gettext`."""

    path: str
    name: str
    cron: str
    at_start: bool
    light: bool


_tasks: dict[str, PeriodicTask] = {}


def register(
    function: Callable[[], object], name: str, *, cron: str, at_start: bool = False, light: bool = False
) -> None:
    """Schedule a module-level function. One host of the site calls it, and may be cut off at any point.

    It gets a process of its own, which takes a second of CPU to start. A `light` one runs in a thread beside the host's
    services instead, so it must be brief and take little memory.
    """
    path = f"{function.__module__}.{function.__name__}"
    _tasks[path] = PeriodicTask(path, name, cron, at_start, light)


def discover() -> dict[str, PeriodicTask]:
    """Import every app's `tasks.py` (`tasks/periodic.py` in a package), and return the tasks by path."""
    startup.discover("tasks", "tasks.periodic")
    return _tasks
