import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from django.db import connection

from core import guard
from core.models import Deployment
from core.phrases import Problem


@pytest.fixture
def deployed(db, settings, monkeypatch):
    def deploy(declared, name, stamped, declared_name=""):
        settings.DEPLOY_ENV, settings.DEPLOY_DATABASE = declared, declared_name
        Deployment.objects.update_or_create(pk=1, defaults={"environment": stamped, "time_zone": "UTC"})
        server = {"vendor": "mysql", "settings_dict": {"NAME": name}}
        real = {"introspection": connection.introspection, "cursor": connection.cursor}
        monkeypatch.setattr(guard, "connection", type("Named", (), server | real))

    return deploy


@pytest.mark.parametrize(
    ("declared", "name", "stamped", "cause"),
    [
        ("dev", "auto_control", "prod", "DEPLOY_ENV differs"),
        ("prod", "auto_control_dev", "prod", "name differs"),
        ("prod", "other", "", "name differs"),
        ("dev", "auto_control_dev", "prod", "stamp differs"),
        ("production", "auto_control", "prod", "must be dev or prod"),
    ],
)
def test_the_one_that_differs_is_named_and_the_stamp_is_left(deployed, declared, name, stamped, cause):
    deployed(declared, name, stamped)

    with pytest.raises(Problem, match=cause):
        guard.check()
    assert guard.stamp()["environment"] == stamped


def test_a_database_with_a_declared_name_is_stamped_once(deployed):
    deployed("prod", "phones", "", declared_name="phones")

    guard.check()
    first = guard.stamp()
    guard.check()

    assert guard.stamp() == first
    assert first["environment"] == "prod"
    assert first["deployment_id"] and first["stamped_at"]


def test_stamping_again_does_not_excuse_a_wrong_name(deployed):
    deployed("dev", "auto_control", "prod")

    with pytest.raises(Problem, match="name differs"):
        guard.restamp()


def test_real_processes_refuse_before_any_migration_until_the_database_is_stamped_again(tmp_path, settings):
    def manage(declared, *arguments):
        variables = {"AUTOCONTROL_DATA": str(tmp_path), "DATABASE_URL": "", "DEPLOY_ENV": declared}
        environment = os.environ | variables | {"DJANGO_SETTINGS_MODULE": "autocontrol.settings"}
        command = [sys.executable, settings.BASE_DIR / "manage.py", *arguments]
        return subprocess.run(command, env=environment, input="", capture_output=True, text=True, timeout=120)

    def migrations():
        with closing(sqlite3.connect(tmp_path / "autocontrol.sqlite3")) as database:
            return database.execute("SELECT COUNT(*) FROM django_migrations").fetchone()

    assert manage("prod", "migrate", "core").returncode == 0
    applied = migrations()

    for arguments in (["migrate", "--skip-checks"], ["qcluster", "--run-once"], ["secret", "list"]):
        refused = manage("dev", *arguments)
        assert refused.returncode == 1
        [line] = refused.stderr.splitlines()
        assert "stamp differs: it is prod" in line
    assert migrations() == applied

    assert json.loads(manage("dev", "stamp", "set", "--json").stdout)["environment"] == "dev"
    assert manage("dev", "check").returncode == 0
