"""Register the hooks that apps declare in `backup_hooks.py`. A model that no hook mentions is backed up whole."""

import pickle
import tempfile
from collections.abc import Callable, Iterator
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
