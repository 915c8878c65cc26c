"""Register the hooks that apps declare in `backup_hooks.py`. A model that no hook mentions is backed up whole."""

import pickle
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, TypeVar

from django.db import models

from core.phrases import Phrase

M = TypeVar("M", bound=models.Model)

SPOOL_BATCH_SIZE = 500


@dataclass
class RestoreContext:
    """A restore in progress, as it is passed to each hook."""

    backup_made_at: datetime
    # This database made the backup, and so also knows what happened after it.
    same_deployment: bool
    # What a person must read before jobs start again.
    findings: list[Phrase] = field(default_factory=list)


@dataclass(frozen=True)
class AccessTable:
    """A table whose rows give access, so that today's outrank a backup's."""

    model: type[models.Model]
    # A unique text field.
    unique: str
    # The fields whose changes the report mentions.
    reported: Sequence[str]
    # The field that tells a row from another database's with the same id, if that is not `unique`.
    mark: str = ""


@dataclass(frozen=True)
class PreviewedTable:
    """A table that people edit, whose lost and undone records a preview names."""

    label: str
    # The fields to compare, if not all editable ones.
    fields: Sequence[str]
    # The ids of today's rows that a restore hook keeps, and the sentence that says so.
    kept: Callable[[], Iterable[int]]
    kept_as: Phrase


access_tables: list[AccessTable] = []
access_settings: set[str] = set()
previewed_tables: list[PreviewedTable] = []
histories: dict[str, str] = {}
left_out: dict[str, Phrase] = {}
logs: set[str] = set()
restore_hooks: list[Callable[[RestoreContext], AbstractContextManager[None]]] = []
resume_hooks: list[Callable[[], None]] = []
daily_backup_hooks: list[Callable[[Phrase], None]] = []


def leave_out(*labels: str, because: Phrase) -> None:
    """Keep models ("core.Worker") or whole apps ("axes") out of backups.

    A restore leaves their rows as they are, but empties a table that points at a restored one.
    """
    left_out.update(dict.fromkeys(map(str.lower, labels), because))


def mark_as_log(label: str) -> None:
    """Mark a bulky table as a log, which a person may leave out of a backup. Nothing may point at it."""
    logs.add(label.lower())


def keep_access(model: type[models.Model], unique: str, reported: Sequence[str], *, mark: str = "") -> None:
    """Keep today's rows of a table that gives access. Declare it after the tables that it points at."""
    access_tables.append(AccessTable(model, unique, [unique, *reported], mark))


def keep_access_settings(*names: str) -> None:
    """Keep today's value of settings that give access, such as a token."""
    access_settings.update(names)


def preview_edits(
    *labels: str, fields: Sequence[str] = (), kept: Callable[[], Iterable[int]] = tuple, kept_as: Phrase | None = None
) -> None:
    """Have a preview name the records of these models that were added, edited or deleted after the backup."""
    previewed_tables.extend(PreviewedTable(label, fields, kept, kept_as or Phrase()) for label in labels)


def preview_history(label: str, time_field: str) -> None:
    """Have a preview count the rows of a long table that are newer than the backup."""
    histories[label.lower()] = time_field


def around_restore(hook: Callable[[RestoreContext], Iterator[None]]) -> None:
    """Register a generator that sees today's rows before its `yield` and the backup's after it.

    Both halves run in the restore's transaction. The second halves run from the highest app to the lowest.
    """
    restore_hooks.append(contextmanager(hook))


def on_resume(hook: Callable[[], None]) -> None:
    """Register a function to run in the transaction in which a person resumes jobs."""
    resume_hooks.append(hook)


def after_daily_backup(hook: Callable[[Phrase], None]) -> None:
    """Register a function that is given the daily backup's error, or the empty phrase."""
    daily_backup_hooks.append(hook)


def spool_to_disk(rows: models.QuerySet[M]) -> Iterator[list[M]]:
    """Copy rows to the disk now, to be read in batches once their table has been replaced."""
    file = tempfile.TemporaryFile()  # noqa: SIM115
    count, remaining = 0, rows.order_by("pk")
    while batch := list(remaining[:SPOOL_BATCH_SIZE]):
        pickle.dump(batch, file)
        count, remaining = count + 1, rows.order_by("pk").filter(pk__gt=batch[-1].pk)

    def batches() -> Iterator[Any]:
        with file:
            file.seek(0)
            yield from (pickle.load(file) for _ in range(count))

    return batches()
