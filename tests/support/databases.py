"""The database of a site under test, reached from outside the product."""

import os
import shutil
import sqlite3
import uuid
from contextlib import closing
from urllib.parse import urlsplit

import environ
import pytest

PAGE_BYTES = 4096

only_on_sqlite = pytest.mark.skipif(bool(os.environ.get("DATABASE_URL")), reason="It is about SQLite's file")


def new_database(folder):
    """An empty one, on the engine that this test run uses."""
    url = os.environ["DATABASE_URL"]
    return ServerDatabase(url) if url.startswith(("mysql", "mariadb")) else FileDatabase(folder)


class FileDatabase:
    url = ""

    def __init__(self, folder):
        self.file = folder / "autocontrol.sqlite3"

    def sql(self, statement, *values):
        with closing(sqlite3.connect(self.file, timeout=30, isolation_level=None)) as connection:
            return connection.execute(statement.replace("%s", "?"), values).fetchall()

    def copy(self, template):
        shutil.copy(template.file, self.file)

    def replace(self, content):
        """Write other bytes over the file, or delete it for None."""
        for ending in ("-wal", "-shm"):
            self.file.with_name(self.file.name + ending).unlink(missing_ok=True)
        self.file.unlink() if content is None else self.file.write_bytes(content)

    def zero_page(self, number):
        with self.file.open("r+b") as file:
            file.seek((number - 1) * PAGE_BYTES)
            file.write(bytes(PAGE_BYTES))

    def zero_first_page_of(self, table):
        self.sql("PRAGMA wal_checkpoint(TRUNCATE)")
        self.zero_page(self.sql("SELECT rootpage FROM sqlite_master WHERE name = %s", table)[0][0])

    def drop(self):
        """It goes with its folder."""


class ServerDatabase:
    def __init__(self, server_url, name=None):
        self.name = name or f"test_site_{uuid.uuid4().hex[:12]}"
        self.url = urlsplit(server_url)._replace(path=f"/{self.name}").geturl()
        with self._connect("") as connection:
            connection.cursor().execute(f"CREATE DATABASE IF NOT EXISTS {self.name}")

    def sql(self, statement, *values):
        with self._connect(self.name) as connection:
            cursor = connection.cursor()
            cursor.execute(statement, values or None)
            return list(cursor.fetchall())

    def copy(self, template):
        with self._connect(self.name) as connection:
            cursor = connection.cursor()
            cursor.execute("SET foreign_key_checks = 0")
            for (table,) in template.sql("SHOW TABLES"):
                cursor.execute(f"SHOW CREATE TABLE {template.name}.{table}")
                cursor.execute(cursor.fetchone()[1])
                cursor.execute(f"INSERT INTO {table} SELECT * FROM {template.name}.{table}")

    def drop(self):
        self.sql(f"DROP DATABASE {self.name}")

    def _connect(self, name):
        import MySQLdb

        config = environ.Env.db_url_config(self.url.replace("mariadb:", "mysql:", 1))
        login = {"user": config["USER"], "password": config["PASSWORD"], "database": name}
        return MySQLdb.connect(config["HOST"], port=config["PORT"] or 3306, charset="utf8mb4", autocommit=True, **login)
