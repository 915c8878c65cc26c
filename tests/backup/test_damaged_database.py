"""A restore over a SQLite file that is damaged, empty or missing."""

import sqlite3
from contextlib import closing

import pytest

from backup.restore import salvage
from tests.support.databases import FileDatabase, only_on_sqlite

pytestmark = only_on_sqlite

ACT = "from tests.support.history import History; History().act('10001')"


def done(site):
    return site.sql("SELECT identity FROM dedup_ledgerentry WHERE state = 'done'")


def test_whoever_acted_since_the_backup_stays_done_and_the_damaged_file_is_kept(site):
    site.command("backup", "site.zip")
    site.python(ACT)
    site.database.zero_first_page_of("jobs_revision")
    damaged = site.database.file.read_bytes()

    assert "Nothing was restored" in site.command("restore", "site.zip", check=False).stderr
    assert site.database.file.read_bytes() == damaged

    restored = site.json("restore", "site.zip", "--yes")

    [kept] = site.folder.glob("damaged-*/autocontrol.sqlite3")
    assert kept.read_bytes() == damaged
    assert restored["paused"]
    assert "jobs_revision" in restored["report"][1]
    assert str(kept.parent) in restored["report"][2]
    assert not any("also covers the time since" in line for line in restored["report"])
    assert done(site) == [("10001",)]
    assert site.sql("PRAGMA integrity_check") == [("ok",)]
    site.command("restore", "--resume")


def test_an_emptied_file_gets_the_backups_records_and_a_warning(site):
    site.python(ACT)
    site.command("backup", "site.zip")
    site.database.replace(b"")

    report = site.json("restore", "site.zip", "--yes")["report"]

    assert report[0] == "The database file is empty."
    assert any("can't vouch" in line for line in report)
    assert done(site) == [("10001",)]


def test_with_no_backup_the_readable_records_are_salvaged(site):
    site.python(ACT)
    assert "nothing to salvage" in site.command("restore", "--salvage", "--yes", check=False).stderr
    site.database.zero_first_page_of("jobs_steprecord")

    assert site.json("restore", "--salvage", "--yes")["paused"]

    assert done(site) == [("10001",)]
    assert site.sql("SELECT COUNT(*) FROM jobs_job WHERE archived_at IS NULL") == [(1,)]


def test_a_file_that_cant_be_opened_is_not_left_open_since_windows_could_not_move_it(site):
    site.database.replace(site.database.file.read_bytes()[:20_000])

    left_open = site.python("""
import gc, psutil
from core.db import integrity

gc.disable()
problem = integrity.find_problem()
print(problem.what, [file.path for file in psutil.Process().open_files() if ".sqlite3" in file.path])
""")

    assert left_open == "The database file is damaged. []"


@pytest.fixture
def small(tmp_path):
    database = FileDatabase(tmp_path)
    with closing(sqlite3.connect(database.file)) as connection:
        connection.executescript("""
            CREATE TABLE django_migrations (id INTEGER PRIMARY KEY AUTOINCREMENT);
            CREATE TABLE entry (id INTEGER PRIMARY KEY AUTOINCREMENT, text TEXT);
            WITH n(i) AS (SELECT 1 UNION SELECT i + 1 FROM n LIMIT 1001)
            INSERT INTO entry SELECT i, printf('%0100d', i) FROM n;
            DELETE FROM entry WHERE id = 1001;
        """)
    return database


def test_rows_on_both_sides_of_the_damage_are_salvaged_and_no_id_comes_back(small, tmp_path):
    small.zero_page(15)
    (tmp_path / "new").mkdir()
    new = FileDatabase(tmp_path / "new")

    assert salvage.copy_readable_rows(small.file, new.file) == {"entry"}

    [(first, last, count)] = new.sql("SELECT MIN(id), MAX(id), COUNT(*) FROM entry")
    assert (first, last) == (1, 1000)
    assert 950 < count < 1000
    assert new.sql("INSERT INTO entry (text) VALUES ('') RETURNING id") == [(1002,)]


def test_a_file_with_no_readable_layout_leaves_nothing(small, tmp_path):
    small.zero_page(1)

    assert salvage.copy_readable_rows(small.file, tmp_path / "new.sqlite3") is None
    assert not (tmp_path / "new.sqlite3").exists()
