"""Read the older system's database or JSON files. Nothing is written to them."""

import json
import re
import sqlite3
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from django.core.exceptions import ImproperlyConfigured
from django.core.files.uploadedfile import UploadedFile

from autocontrol import environment
from core.decoding import decode_job
from core.management.base import read_file
from core.phrases import UserError, phrase

MAX_JSON_BYTES = 50 * 1024**2
# Each table, with the columns without which its rows mean nothing.
TABLES = {
    "device": {"serial"},
    "device_group": {"name"},
    "custom_action": {"id", "name"},
    "task_job": {"id", "name"},
    "done_mark": {"job_id", "identity", "kind", "created_at"},
}
_FILES = {"groups": "device_group", "jobs": "task_job"}

Row = dict[str, Any]
# A table that the source lacks is absent, which is not the same as empty.
Tables = dict[str, list[Row]]


def read(sources: Sequence[str]) -> Tables:
    tables: Tables = {}
    for source in sources:
        if source.endswith(("-wal", "-shm")) and source[:-4] in sources:  # SQLite finds them beside the database.
            continue
        found = _mysql(source) if "://" in source else _path(Path(source))
        if found.keys() & tables.keys():
            raise UserError(phrase("Give either one database, or groups.json and jobs.json."))
        tables |= found
    for name, rows in tables.items():
        if missing := next(filter(None, (TABLES[name] - row.keys() for row in rows)), None):
            raise UserError(
                phrase("A row of %(table)s has no %(names)s.", table=name, names=", ".join(sorted(missing)))
            )
    return tables


def read_uploads(files: Sequence[UploadedFile]) -> Tables:
    with TemporaryDirectory() as folder:
        # Django has taken any folders out of the names.
        paths = {str(Path(folder, file.name or "")): file for file in files}
        for path, file in paths.items():
            with Path(path).open("wb") as copy:
                copy.writelines(file.chunks())
        return read(list(paths))


def text(row: Row, column: str) -> str:
    return "" if row.get(column) is None else str(row[column]).strip()


def parsed(row: Row, column: str) -> Any:
    """Parse a JSON column. Text that is not JSON comes back as it is, to be reported."""
    value = row.get(column)
    try:
        return json.loads(value) if isinstance(value, str) and value else value or None
    except (ValueError, RecursionError):
        return value


def _path(path: Path) -> Tables:
    if read_file(path, 15) == b"SQLite format 3\0":
        return _sqlite(path)
    kind = next((kind for kind in _FILES if re.search(rf"{kind}.*\.json", path.name, re.IGNORECASE)), None)
    if kind is None:
        raise UserError(phrase("%(path)s is not an SQLite database, groups.json or jobs.json.", path=path.name))
    content = read_file(path, MAX_JSON_BYTES)
    if len(content) > MAX_JSON_BYTES:
        raise UserError(phrase("The file is larger than %(size)s MB.", size=MAX_JSON_BYTES // 1024**2))
    try:
        data = json.loads(decode_job(content) or "")
    except (ValueError, RecursionError) as error:
        raise UserError(phrase("%(path)s is not valid JSON: %(cause)s.", path=path.name, cause=error)) from None
    rows = data.get(kind, data) if isinstance(data, dict) else data
    if isinstance(rows, dict):
        key = "name" if kind == "groups" else "id"
        rows = [{key: name, **row} if isinstance(row, dict) else row for name, row in rows.items()]
    if not isinstance(rows, list) or not all(isinstance(row, dict) for row in rows):
        raise UserError(
            phrase("%(path)s must hold a list of records, or records by their names or ids.", path=path.name)
        )
    return {_FILES[kind]: rows}


def _sqlite(path: Path) -> Tables:
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as connection:
            return _tables(connection.cursor(), "SELECT name FROM sqlite_master WHERE type = 'table'")
    except sqlite3.Error as error:
        raise UserError(phrase("The older database can't be read: %(cause)s.", cause=error)) from None


def _mysql(url: str) -> Tables:
    malformed = UserError(phrase("Write the database as mysql://USER:PASSWORD@HOST:3306/NAME, or give an SQLite file."))
    if not url.startswith(("mysql://", "mariadb://")):
        raise malformed
    try:
        import MySQLdb
    except ImportError:
        raise UserError(phrase("Reading MySQL needs its driver. Run: pip install mysqlclient")) from None
    try:
        config = environment.database(url, Path())
    except ImproperlyConfigured:
        raise malformed from None
    login = {"host": config["HOST"], "user": config["USER"], "password": config["PASSWORD"], "database": config["NAME"]}
    try:
        with closing(
            MySQLdb.connect(
                port=config["PORT"] or 3306,
                charset="utf8mb4",
                connect_timeout=10,
                read_timeout=300,
                local_infile=False,
                **login,
            )
        ) as old:
            return _tables(old.cursor(), "SHOW TABLES")
    except MySQLdb.Error as error:
        raise UserError(phrase("The older database can't be read: %(cause)s.", cause=error.args[-1])) from None


def _tables(cursor: Any, listing: str) -> Tables:
    cursor.execute("BEGIN")  # One snapshot, in case the older system is still running.
    cursor.execute(listing)
    present, tables = {row[0] for row in cursor.fetchall()}, {}
    if not present >= {"task_job", "device_group"}:
        raise UserError(
            phrase("This is not a database of the older auto_control system: it lacks task_job or device_group.")
        )
    for name in present & TABLES.keys():
        cursor.execute(f"SELECT * FROM {name} ORDER BY 1")
        columns = [column[0] for column in cursor.description]
        tables[name] = [dict(zip(columns, row, strict=True)) for row in cursor.fetchall()]
    return tables
