"""Copy what can still be read from a damaged SQLite file into a new one."""

import sqlite3
from contextlib import closing
from pathlib import Path

from django.apps import apps
from django.db import models
from django.db.migrations.recorder import MigrationRecorder


def copy_readable_rows(damaged: Path, target: Path) -> set[str] | None:
    """Return the tables that lost rows. If the file's layout can't be read, leave no `target` and return None."""
    with closing(sqlite3.connect(damaged)) as old, closing(sqlite3.connect(target)) as new:
        try:
            old.execute("PRAGMA writable_schema=ON")  # Or SQLite reads nothing from a file whose end is missing.
            schema = old.execute("SELECT type, name, sql FROM sqlite_master WHERE sql NOT NULL").fetchall()
            for _type, name, statement in schema:
                if not name.startswith("sqlite_"):
                    new.execute(statement)
        except (sqlite3.DatabaseError, UnicodeDecodeError):
            schema = []
        # The counters go first, so that no id is handed out a second time.
        own_tables = [name for type_, name, _ in schema if type_ == "table" and not name.startswith("sqlite_")]
        tables = ["sqlite_sequence", *own_tables] if schema else []
        incomplete = {table for table in tables if not _copy_table(old, new, table)}
        if usable := MigrationRecorder.Migration._meta.db_table in {*tables} - incomplete:
            incomplete |= _remove_orphans(new)
            new.commit()
    if not usable:
        target.unlink()
    return incomplete if usable else None


def _copy_table(old: sqlite3.Connection, new: sqlite3.Connection, table: str) -> bool:
    """Read up to the damage from both ends, since the newest rows matter most. Return whether there was none."""
    places = ", ".join("?" for _column in new.execute(f'PRAGMA table_info("{table}")'))
    for order in ("ASC", "DESC"):
        try:
            rows = old.execute(f'SELECT * FROM "{table}" NOT INDEXED ORDER BY rowid {order}')
            new.executemany(f'INSERT OR IGNORE INTO "{table}" VALUES ({places})', rows)
        except sqlite3.OperationalError as error:
            if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL:
                raise
        except sqlite3.DatabaseError:
            continue
        else:
            return order == "ASC"
    return False


def _remove_orphans(new: sqlite3.Connection) -> set[str]:
    """Treat the lost rows as deleted: clear an optional link to one, and delete a row that needs one.

    Return the tables that lost rows so.
    """
    cleared = {
        (model._meta.db_table, field.column)
        for model in apps.get_models()
        for field in model._meta.local_fields
        if field.remote_field and field.remote_field.on_delete is models.SET_NULL and field.blank
    }
    orphans_query = """
        SELECT orphan."table", orphan.rowid, link."from" FROM pragma_foreign_key_check AS orphan
        JOIN pragma_foreign_key_list(orphan."table") AS link ON link.id = orphan.fkid
    """
    incomplete = set()
    while orphans := new.execute(orphans_query).fetchall():
        for table, rowid, column in orphans:
            if (table, column) in cleared:
                new.execute(f'UPDATE "{table}" SET "{column}" = NULL WHERE rowid = ?', [rowid])
            else:
                new.execute(f'DELETE FROM "{table}" WHERE rowid = ?', [rowid])
                incomplete.add(table)
    return incomplete
