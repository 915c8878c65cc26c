"""Diagnose what is wrong with the database file, the disk or the encryption keys, and give the remedy.

The panel, `/healthz`, `doctor` and the commands all take their words from here.
"""

import logging
import os
import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from django.conf import settings
from django.db import Error, connection

from core.db import integrity
from core.db.integrity import StorageProblem
from core.phrases import phrase
from core.secrets import encrypted_columns, keyring

FULL_BELOW_BYTES = 2**20
MOST_SECRETS_NAMED = 20
LARGEST_SCANNED_AT_START = 200 * 2**20
SCAN_EVERY_SECONDS = 5
# The pause after a scan, in multiples of its length. A large database is scanned less often.
SCAN_PAUSE_FACTOR = 200
# The same for its processor time, so that an idle `serve` spends a thousandth of a core on scans.
SCAN_CPU_FACTOR = 1000

logger = logging.getLogger(__name__)


def problems() -> list[StorageProblem]:
    """Return all that is known to be wrong. While nothing is, it makes no query."""
    database = integrity.known_problem()
    found = [database, disk_problem()]
    if not database and not encrypted_columns.were_all_readable():
        with suppress(Error):
            found.append(key_problem())
    return [problem for problem in found if problem]


def problem_behind(error: BaseException) -> StorageProblem | None:
    """Return the fault that explains an unexpected error, if one does."""
    if isinstance(error, StorageProblem):
        return error
    if isinstance(error, Error):
        return integrity.problem_behind(error) or (disk_problem() if connection.vendor == "sqlite" else None)
    return disk_problem() if isinstance(error, OSError) else None


def folders() -> list[Path]:
    """Return the folders that this host writes to, one for each disk."""
    wanted = [Path(settings.MEDIA_ROOT), Path(settings.DATA_DIR)]
    if connection.vendor == "sqlite":
        wanted.insert(0, integrity.database_file().parent)
    return list({folder.stat().st_dev: folder for folder in wanted if folder.is_dir()}.values())


def disk_problem() -> StorageProblem | None:
    for folder in folders():
        if not os.access(folder, os.W_OK):
            advice = phrase(
                "The disk with AutoControl's data is read-only, so nothing can be saved. Check the disk and the "
                "folder's permissions, and start AutoControl again."
            )
            return StorageProblem(advice, folder)
        if shutil.disk_usage(folder).free < FULL_BELOW_BYTES:
            advice = phrase(
                "The disk with AutoControl's data is full, so nothing can be saved. Make room on it, for example by "
                "moving old zips out of “backups” in the data folder. Leave the database's files alone. Work then "
                "goes on by itself."
            )
            return StorageProblem(advice, folder)
    return None


def key_problem() -> StorageProblem | None:
    if not (unreadable := encrypted_columns.unreadable()):
        return None
    advice = phrase(
        "An encryption key is lost or damaged, so some secrets can't be read, and the jobs and alerts that need them "
        "fail. Put your copy of %(keys)s back, or enter those secrets again. “autocontrol doctor” lists them.",
        keys=keyring.VARIABLE if keyring.in_environment() else phrase("the data folder's “keys”"),
    )
    names = [encrypted_columns.describe(row) for row in unreadable[:MOST_SECRETS_NAMED]]
    more = ["…"] if len(unreadable) > len(names) else []
    return StorageProblem(advice, f"{keyring.place()}: {', '.join([*dict.fromkeys(names), *more])}")


def disk_takes_writes() -> bool:
    return not disk_problem()


def secrets_are_readable() -> bool:
    return not encrypted_columns.unreadable()


def check_before_serving() -> None:
    """Refuse a broken database. A large one is left to `watch`, so that the start does not wait for it."""
    integrity.check()
    if integrity.size() <= LARGEST_SCANNED_AT_START:
        integrity.scan()


def watch(report: Callable[[StorageProblem], object], should_stop: Callable[[], bool]) -> None:
    """Scan the database again and again, and report each problem as it appears."""
    reported: set[str] = set()
    next_scan = 0.0
    while not should_stop():
        if (began := time.monotonic()) >= next_scan and not integrity.known_problem():
            cpu_before = time.thread_time()
            with suppress(Error, StorageProblem):
                integrity.scan()
            cpu_pause = SCAN_CPU_FACTOR * (time.thread_time() - cpu_before)
            next_scan = began + max(SCAN_PAUSE_FACTOR * (time.monotonic() - began), cpu_pause)
        current = {str(problem.advice): problem for problem in problems()}
        connection.close()  # Or the next scan would read this connection's cache, and not the file.
        for advice in current.keys() - reported:
            logger.error("%s", current[advice])
            report(current[advice])
        reported = set(current)
        time.sleep(SCAN_EVERY_SECONDS)
