"""A broken database file, a full disk and a lost key are named, with the cure, wherever a person looks."""

import shutil
import sqlite3

import httpx
import pytest
from django.core.management import call_command
from django.db import OperationalError, connection

from autocontrol import doctor
from core.monitoring import diagnosis
from core.phrases import UserError
from core.secrets import vault
from tests.support.databases import only_on_sqlite
from tests.support.waiting import wait_until

pytestmark = pytest.mark.database

CHINESE = {"Accept-Language": "zh-CN"}


@pytest.fixture
def full_disk(monkeypatch):
    usage = shutil.disk_usage("/")._replace(free=0)
    monkeypatch.setattr(shutil, "disk_usage", lambda folder: usage)


@pytest.fixture
def keys(settings, tmp_path, db):
    settings.DATA_DIR = tmp_path
    (tmp_path / "run").mkdir()
    vault.store("pin", "first value")
    vault.store("token", "second value")
    return tmp_path / "keys"


def errors_of_doctor(check):
    return [str(found.message) for found in doctor.run_checks() if (found.check, found.level) == (check, "error")]


def refuse_writes(execute, sql, *rest):
    if not sql.startswith("SELECT"):
        raise OperationalError("disk I/O error")
    return execute(sql, *rest)


def test_a_full_disk_is_named_without_its_path_except_by_doctor(admin_client, full_disk, settings):
    health = admin_client.get("/healthz")

    assert (health.status_code, health.json()["checks"]["disk"]) == (503, False)
    assert "is full" in health.json()["problems"][0]
    assert str(settings.DATA_DIR) not in health.text
    assert "Make room" in admin_client.get("/admin/").text
    assert "磁盘已满" in admin_client.get("/admin/", headers=CHINESE).text
    assert str(settings.DATA_DIR) in errors_of_doctor("disk")[0]


@only_on_sqlite
def test_a_request_that_fails_on_a_full_disk_says_so(client, admin_user, full_disk):
    client.raise_request_exception = False

    with connection.execute_wrapper(refuse_writes):
        page = client.post("/admin/login/", {"username": "admin", "password": "wrong"})

    assert (page.status_code, "is full" in page.text) == (503, True)


@only_on_sqlite
def test_an_error_is_not_blamed_on_a_disk_or_a_file_that_is_fine(db):
    locked = OperationalError("database is locked")
    locked.sqlite_errorcode = sqlite3.SQLITE_BUSY

    assert diagnosis.problem_behind(locked) is None
    assert diagnosis.problem_behind(OSError("no route")) is None
    assert diagnosis.problems() == []


@pytest.mark.parametrize("content", [None, b"", b"\xff not a key"])
def test_a_lost_or_damaged_key_is_named_until_it_is_back(admin_client, keys, content):
    assert "encryption key" not in admin_client.get("/admin/").text
    [file] = keys.iterdir()
    key = file.read_bytes()

    file.unlink() if content is None else file.write_bytes(content)

    assert "An encryption key is lost or damaged" in admin_client.get("/admin/").text
    health = admin_client.get("/healthz").json()
    assert (health["checks"]["keys"], "pin" in health["problems"][0]) == (False, False)
    assert "secret pin, secret token" in errors_of_doctor("keys")[0]
    assert "加密密钥" in admin_client.get("/admin/", headers=CHINESE).text

    file.write_bytes(key)

    assert diagnosis.problems() == []


def test_a_new_key_does_not_hide_a_lost_one(keys, monkeypatch, capsys):
    shutil.rmtree(keys)

    with pytest.raises(UserError, match="Put the key back"):
        vault.rotate()
    assert not keys.exists()

    monkeypatch.setattr("core.management.commands.secret.read_secret", lambda: "entered again")
    call_command("secret", "set", "pin")
    assert "keys: secret token)" in capsys.readouterr().err

    vault.store("token", "entered again")
    assert diagnosis.problems() == []


@only_on_sqlite
@pytest.mark.parametrize(("content", "word"), [(None, "missing"), (b"", "empty"), (b"text" * 5000, "damaged")])
def test_a_broken_file_never_becomes_a_new_site(site, content, word):
    site.command("secret", "list")

    site.database.replace(content)

    assert f"The database file is {word}" in site.command("doctor", check=False).stdout
    refusal = site.command("serve", "--bind", "0", check=False)
    assert f"The database file is {word}" in refusal.stderr
    assert "autocontrol restore FILE" in refusal.stderr
    assert "Password" not in refusal.stdout


@only_on_sqlite
def test_a_file_that_was_emptied_before_this_release_first_saw_it_is_refused_too(site):
    site.database.replace(b"\n")

    assert "The database file is empty" in site.command("secret", "list", check=False).stderr


@only_on_sqlite
def test_damage_while_serving_stops_the_work_and_is_named(site):
    site.serve().worker_pid()
    site.command("backup", "site.zip")
    web = httpx.Client(base_url=site.url, timeout=60, trust_env=False)

    site.database.zero_first_page_of("dedup_ledgerentry")

    wait_until(lambda: "The database file is damaged" in site.output, "the scan to notice")
    health = web.get("/healthz")
    assert (health.status_code, health.json()["checks"]["database"]) == (503, False)
    assert "autocontrol restore FILE" in health.json()["problems"][0]
    wait_until(lambda: not site.sql("SELECT 1 FROM core_worker WHERE lost_at IS NULL"), "the worker to stop")
    assert "Stop AutoControl" in site.command("restore", "site.zip", "--yes", check=False).stderr
    assert "is damaged" in web.post("/api/jobs/1/runs").json()["detail"]

    site.database.replace(b"")

    page = web.get("/admin/", headers=CHINESE)
    assert (page.status_code, "数据库文件是空的" in page.text) == (503, True)
