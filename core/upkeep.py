"""Housekeeping that django-q schedules drive. Apps register theirs from `AppConfig.ready`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Chore:
    path: str
    cron: str
    at_start: bool


chores: dict[str, Chore] = {}


def register(path: str, *, cron: str, at_start: bool = False) -> None:
    """Have the function at `path` called with no arguments by one short-task worker of the site."""
    chores[path] = Chore(path, cron, at_start)
