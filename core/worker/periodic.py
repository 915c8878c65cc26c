"""Housekeeping that django-q schedules drive. Apps register theirs from `AppConfig.ready`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class PeriodicTask:
    path: str
    cron: str
    at_start: bool


chores: dict[str, PeriodicTask] = {}


def register(path: str, *, cron: str, at_start: bool = False) -> None:
    """Have the function at `path` called with no arguments by one short-task worker of the site."""
    chores[path] = PeriodicTask(path, cron, at_start)
