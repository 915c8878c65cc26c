"""Detect a SQLite database file that is missing, empty or damaged.

Two marker files lie beside the database. One says that it has held records, so that a lost file is not taken for a new
site. The other holds the damage that some process has met, so that all of them stop relying on the file.

Only SQLite may open the database itself: closing any other handle to it would drop this process's locks on it.
"""

import gc
import sqlite3
from contextlib import suppress
from pathlib import Path

from django.db import DatabaseError, connection

from core.phrases import Phrase, UserError, phrase

# What SQLite writes to a file that has no tables.
BLANK_BYTES = 4096
# SQLite takes a file of one byte, such as `echo >` leaves, for an empty one too.
EMPTY_BYTES = 1


class StorageProblem(UserError):
    """A fault of the database file, the disk or the keys. Anyone may read `advice`: it names no path and no record."""

    def __init__(self, advice: Phrase, detail: object) -> None:
        super().__init__(phrase("%(advice)s (%(detail)s)", advice=advice, detail=detail))
        self.advice = advice


class BrokenDatabase(StorageProblem):
    def __init__(self, what: Phrase, cause: str = "") -> None:
        advice = phrase(
            "%(what)s No job runs until it is restored. Stop AutoControl, and run “autocontrol restore FILE” with the "
            "newest zip from “backups” in the data folder. If you have no backup, “autocontrol restore --salvage” "
            "starts again with whatever can still be read.",
            what=what,
        )
        super().__init__(advice, ": ".join(filter(None, [str(database_file()), cause])))
        self.what, self.cause = what, cause


def database_file() -> Path:
    return Path(connection.settings_dict["NAME"])


def files_of(database: Path) -> list[Path]:
    """Return the files that must move together with a database."""
    endings = ("", "-wal", "-shm", "-journal", "-damaged")
    return [file for ending in endings if (file := Path(f"{database}{ending}")).exists()]


def size() -> int:
    """Return the file's size, or 0 where there is none, as with a database server."""
    with suppress(FileNotFoundError):
        if connection.vendor == "sqlite":
            return database_file().stat().st_size
    return 0


def known_problem() -> BrokenDatabase | None:
    """Return what is known to be wrong with the file. It makes no query, so pages and heartbeats can ask."""
    if connection.vendor != "sqlite":
        return None
    if not database_file().exists():
        return BrokenDatabase(phrase("The database file is missing.")) if _marker("in-use").exists() else None
    if size() <= (BLANK_BYTES if _marker("in-use").exists() else EMPTY_BYTES):
        return BrokenDatabase(phrase("The database file is empty."))
    with suppress(FileNotFoundError):
        return _damaged(_marker("damaged").read_text(encoding="utf-8"))
    return None


def is_broken() -> bool:
    return known_problem() is not None


def is_lost() -> bool:
    """Tell whether the file is missing or empty. Connecting then would make a blank one, and delete its `-wal`."""
    return size() <= BLANK_BYTES and is_broken()


def check() -> None:
    """Refuse a file that is known to be broken, unless a good one has taken its place. Call it before any query."""
    if connection.vendor != "sqlite":
        return
    if database_file().exists() and size() <= EMPTY_BYTES:  # The next connection would make it look like a new site's.
        _mark("in-use")
    elif _marker("damaged").exists():
        scan(thorough=True)
    if problem := known_problem():
        raise problem
    mark_in_use()


def find_problem() -> BrokenDatabase | None:
    """Read all of the file, and return what is wrong with it."""
    try:
        check()
        scan(thorough=True)
    except BrokenDatabase as problem:
        found = BrokenDatabase(problem.what, problem.cause)
    else:
        return None
    # A connection that failed while Django set it up is never closed, and the error's traceback kept it alive.
    # Windows would not let a restore move the file.
    gc.collect()
    return found


def scan(*, thorough: bool = False) -> None:
    """Read the whole file, and raise if it is damaged. A thorough scan also compares each index with its table."""
    if not size():
        return
    try:
        with connection.cursor() as cursor:
            cursor.execute("PRAGMA integrity_check(1)" if thorough else "PRAGMA quick_check(1)")
            verdict = cursor.fetchone()[0]
    except DatabaseError as error:
        if problem := problem_behind(error):
            raise problem from error
        raise
    if verdict != "ok":
        raise _record_damage(verdict.splitlines()[-1])
    if thorough:
        with suppress(OSError):
            _marker("damaged").unlink()


def problem_behind(error: BaseException) -> BrokenDatabase | None:
    """Return the fault of the file that explains a failed query, and record it for the other processes."""
    code = getattr(error.__cause__ or error, "sqlite_errorcode", 0) & 0xFF  # Without its extended part.
    if (problem := known_problem()) or code not in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
        return problem
    return _record_damage(str(error))


def mark_in_use() -> None:
    if size() > BLANK_BYTES and not _marker("in-use").exists():
        _mark("in-use")


def _record_damage(cause: str) -> BrokenDatabase:
    _mark("damaged", cause)
    return _damaged(cause)


def _damaged(cause: str) -> BrokenDatabase:
    return BrokenDatabase(phrase("The database file is damaged."), cause)


def _marker(name: str) -> Path:
    return Path(f"{database_file()}-{name}")


def _mark(name: str, text: str = "") -> None:
    with suppress(OSError):  # A disk that takes no writes is reported by itself.
        _marker(name).write_text(text, encoding="utf-8")
