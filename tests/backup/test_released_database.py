"""Open a database that release 337cdba left, since stored data names modules, models and permissions.

That release's `serve` wrote it, with three simulated phones: a job's runs, two trials in the editor, a doubt from a run
and one from a trial, an API key, and a group and a user who were given every permission. Never write it again.
"""

import gzip
import json
import sqlite3
import urllib.request
import zipfile
from contextlib import closing
from pathlib import Path

import pytest
from django.apps import apps
from django.utils.module_loading import import_string

from backup.format import coverage
from core.access import roles
from tests.support.databases import new_database
from tests.support.site import Site
from tests.support.waiting import wait_until

pytestmark = [pytest.mark.database, pytest.mark.database, pytest.mark.slow]

DATABASE = Path(__file__).with_name("releases") / "337cdba.sqlite3.gz"
ENCRYPTION_KEY = "a2VwdCBmb3IgdGhlIHRlc3RzIG9mIHVwZ3JhZGVzISE="
API_KEY = "ac_2d97393f8f1abe6c12e2633059044ac21b9e3e3682da5471"
LABELS = {model._meta.label_lower for model in apps.get_models()}

# Released migrations are never edited, so they give a MySQL server that release's tables.
COPY_TO_SERVER = """
import sqlite3
from django.db import connection
from django.db.migrations.executor import MigrationExecutor

old, executor = sqlite3.connect("released.sqlite3"), MigrationExecutor(connection)
applied = old.execute("SELECT app, name FROM django_migrations ORDER BY id")
executor.migrate([], plan=[(executor.loader.graph.nodes[key], False) for key in applied])
with connection.constraint_checks_disabled(), connection.cursor() as cursor:
    for table in connection.introspection.table_names():
        rows = old.execute(f"SELECT * FROM {table}")
        columns = [f"`{column[0]}`" for column in rows.description]
        cursor.execute(f"DELETE FROM {table}")
        places = ", ".join(["%s"] * len(columns))
        cursor.executemany(f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({places})", rows.fetchall())
"""
READ_EVERYTHING = """
import json
from django.apps import apps
from django.contrib.auth.models import User
from django.test import Client
from django.utils import translation
from core.phrases import PhraseField
from core.secrets import vault

def phrases(language):
    with translation.override(language):
        return [
            str(getattr(row, field.name))
            for model in apps.get_models()
            for row in model._base_manager.all()
            for field in model._meta.fields
            if isinstance(field, PhraseField)
        ]

client = Client(HTTP_HOST="localhost")
client.force_login(User.objects.get(username="operator"))
pages = {path: client.get(f"/admin/{path}/").text for path in ("notify/inboxitem", "core/auditentry", "jobs/run")}
print(json.dumps({"en": phrases("en"), "zh": phrases("zh-hans"), "secret": vault.reveal("sample"), **pages}))
"""
PERMISSIONS = """
    SELECT holder.{name}, app_label, codename FROM auth_{kind} AS holder
    JOIN {link} AS link ON link.{kind}_id = holder.id
    JOIN auth_permission ON auth_permission.id = link.permission_id
    JOIN django_content_type ON django_content_type.id = content_type_id
"""
GROUP_PERMISSIONS = PERMISSIONS.format(kind="group", name="name", link="auth_group_permissions")
USER_PERMISSIONS = PERMISSIONS.format(kind="user", name="username", link="auth_user_user_permissions")


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    """The database as that release left it."""
    file = tmp_path_factory.mktemp("released") / "released.sqlite3"
    file.write_bytes(gzip.decompress(DATABASE.read_bytes()))
    with closing(sqlite3.connect(file)) as connection:
        yield lambda statement: connection.execute(statement).fetchall()


@pytest.fixture(scope="module")
def upgraded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("upgraded")
    site = Site(folder, new_database(folder))
    site.env["AUTOCONTROL_ENCRYPTION_KEYS"] = ENCRYPTION_KEY
    file = folder / "released.sqlite3" if site.database.url else site.database.file
    file.write_bytes(gzip.decompress(DATABASE.read_bytes()))
    if site.database.url:
        site.python(COPY_TO_SERVER, timeout=600)
    site.python("from core import startup; startup.prepare(upgrade=True)", timeout=600)
    yield site
    site.close()
    site.database.drop()


def test_there_is_a_content_type_for_each_model_and_no_other(upgraded):
    stored = upgraded.sql("SELECT app_label, model FROM django_content_type")

    assert {".".join(row) for row in stored} == LABELS


def test_no_permission_keeps_the_name_of_a_renamed_model(upgraded):
    declared = {
        (meta.model_name, codename)
        for meta in (model._meta for model in apps.get_models())
        for codename in [*(f"{verb}_{meta.model_name}" for verb in meta.default_permissions), *dict(meta.permissions)]
    }
    stored = "SELECT model, codename FROM auth_permission JOIN django_content_type t ON t.id = content_type_id"

    assert set(upgraded.sql(stored)) == declared


def test_groups_and_users_keep_their_permissions(released, upgraded):
    for held in (GROUP_PERMISSIONS, USER_PERMISSIONS):
        assert len(released(held)) > 100
        assert set(released(held)) - set(upgraded.sql(held)) == set()


def test_the_ready_roles_have_what_they_have_on_a_new_site(upgraded):
    held = upgraded.sql(GROUP_PERMISSIONS)

    for role in roles.Role:
        assert {f"{app}.{codename}" for group, app, codename in held if group == role} == roles.granted(role)


def test_every_model_is_still_there_or_is_listed_as_renamed(released):
    labels = {".".join(row) for row in released("SELECT app_label, model FROM django_content_type")}

    assert {coverage.RENAMED.get(label, label) for label in labels} - LABELS == set()


def test_the_ledger_is_unchanged(released, upgraded):
    entries = "SELECT scope_key, identity, state FROM dedup_ledgerentry ORDER BY identity"

    assert [row[2] for row in released(entries)] == ["done", "done", "in_doubt", "done", "in_doubt", "done"]
    assert upgraded.sql(entries) == released(entries)


def test_trials_keep_their_entries_in_the_ledger(released, upgraded):
    before = released("SELECT identity, -run_id FROM dedup_ledgerentry WHERE run_id < 0 ORDER BY identity")
    after = upgraded.sql(
        "SELECT identity, trial_id FROM dedup_ledgerentry JOIN editor_trial t ON t.id = trial_id ORDER BY identity"
    )

    assert [identity for identity, _trial in before] == ["30001", "30002"]
    assert after == before


def test_phrases_secrets_inbox_items_and_audit_entries_can_be_read(released, upgraded):
    found = json.loads(upgraded.python(READ_EVERYTHING))

    assert ("Added a phone" in found["en"], "Added a phone" in found["zh"]) == (True, False)
    assert found["secret"] == "a sample value"
    assert "20001 may or may not have acted on Phone 2" in found["notify/inboxitem"]
    assert "30001 may or may not have acted on Phone 3" in found["notify/inboxitem"]
    assert "Tried steps" in found["core/auditentry"]
    assert "Daily check-in" in found["jobs/run"]
    for (label,) in released("SELECT DISTINCT target_type FROM core_auditentry WHERE target_type != ''"):
        assert apps.get_model(label)


def test_the_backup_before_the_upgrade_leaves_out_live_state_and_its_preview_follows_renamed_tables(upgraded):
    (path,) = (upgraded.folder / "backups").glob("before-upgrade-*.zip")
    with zipfile.ZipFile(path) as archive:
        assert {"devices.errand", "jobs.trial"} <= json.loads(archive.read("manifest.json"))["left_out"].keys()

    preview = upgraded.json("restore", path, "--preview")

    assert {"table": "jobs.seenidentity", "backup": 6, "today": 6} in preview["tables"]
    assert {"table": "editor.recordedstep", "backup": 8, "today": 8} in preview["tables"]
    assert set(preview["missing_tables"]).isdisjoint(coverage.RENAMED.values())


def test_serve_replaces_the_schedules_and_takes_the_api_key(released, upgraded):
    def functions(sql):
        return {path for (path,) in sql("SELECT func FROM django_q_schedule")}

    upgraded.serve()
    wait_until(lambda: functions(upgraded.sql) - functions(released), "today's schedules")
    request = urllib.request.Request(
        f"{upgraded.url.rstrip('/')}/api/jobs", headers={"Authorization": f"Bearer {API_KEY}"}
    )
    with urllib.request.urlopen(request) as reply:
        assert [job["name"] for job in json.load(reply)["items"]] == ["Daily check-in"]
    assert upgraded.stop() == 0

    assert "core.services.purge_workers" in functions(released)
    assert all(callable(import_string(path)) for path in functions(upgraded.sql))
    assert "Traceback" not in upgraded.log
