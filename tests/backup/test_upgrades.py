import json
import os
import shutil
import zipfile
from datetime import datetime, timedelta

import pytest
from django.apps import apps

from backup.restore import applying
from core.secrets import vault
from dedup.models import LedgerEntry
from devices.models import Device
from jobs.models import Job
from tests.backup import contents, kept
from tests.support.site import ROOT

OURS = ["backup", "core", "notify", "devices", "dedup", "accounts", "jobs", "editor", "monitor", "library", "assistant"]

BACK_AND_FORTH = """
from django.core.management import call_command
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
MigrationExecutor(connection).migrate([(app, None) for app in {apps}])
print([table for table in connection.introspection.table_names() if table.partition("_")[0] in {apps}])
call_command("migrate", verbosity=0, skip_checks=True)
"""
# A later release, as one migration that changes rows without naming a database.
LATEST = max(file.stem for file in (ROOT / "backup/migrations").glob("0*.py"))
LATER_MIGRATION = f"""
from django.db import migrations

def shout(apps, editor):
    for group in apps.get_model("devices", "Group").objects.filter(name="sample"):
        group.name = "SAMPLE"
        group.save()

class Migration(migrations.Migration):
    dependencies = [("devices", "0002_fleet"), ("backup", "{LATEST}")]
    operations = [migrations.RunPython(shout)]
"""


def our_apps():
    return [app.label for app in apps.get_app_configs() if app.label in OURS and app.models_module]


@pytest.mark.database
def test_every_migration_runs_backwards_and_forwards(site):
    before = sorted(site.sql("SELECT app, name FROM django_migrations"))

    assert site.python(BACK_AND_FORTH.format(apps=our_apps()), timeout=600) == "[]"

    assert sorted(site.sql("SELECT app, name FROM django_migrations")) == before


def test_every_status_column_has_a_check_constraint():
    unchecked = [
        str(field)
        for app in our_apps()
        for model in apps.get_app_config(app).get_models()
        for field in model._meta.local_fields
        if field.choices and field.name in ("status", "state", "result")
        if not any(field.name in c.condition.referenced_base_fields for c in model._meta.constraints if is_check(c))
    ]

    assert not unchecked, "Give each a CheckConstraint that lists its values, as jobs.Run has."


def is_check(constraint):
    return type(constraint).__name__ == "CheckConstraint"


@pytest.mark.parametrize("path", sorted(kept.FOLDER.glob("*.zip")), ids=lambda path: path.name)
@pytest.mark.parametrize("days_later", [0, 400])
@pytest.mark.slow
def test_a_kept_backup_still_restores(path, days_later, transactional_db, set_clock):
    """If a migration that was never released has been rewritten, run `python -m tests.backup.kept`."""
    made_at = datetime.fromisoformat(json.loads(zipfile.ZipFile(path).read("manifest.json"))["made_at"])
    now = made_at + timedelta(days=days_later, minutes=1)
    set_clock(now)

    applying.restore(path, kept.PASSPHRASE)

    assert vault.reveal("sample") == "a sample value"
    assert Device.objects.get(name="sample").note == contents.AWKWARD
    assert Job.objects.get(key="daily-check-in").spec.blocks
    # An earlier day's backup can't say who has acted today.
    expected = {str(now.date()): "in_doubt"} | {str(made_at.date()): "done"}
    assert dict(LedgerEntry.objects.filter(identity="10001").values_list("period", "state")) == expected
    assert "文件/a b.bin" in contents.stored_files()


@pytest.fixture
def later_release(site, tmp_path):
    """Gives the site, and the processes that it starts, one more migration."""

    def install():
        shutil.copytree(ROOT / "backup/migrations", tmp_path / "later")
        (tmp_path / "later/9999_later.py").write_text(LATER_MIGRATION)
        (tmp_path / "sitecustomize.py").write_text(
            "from autocontrol import settings; settings.MIGRATION_MODULES = {'backup': 'later'}"
        )
        site.env["PYTHONPATH"] = os.pathsep.join([str(tmp_path), str(ROOT)])

    return install


def test_an_upgrade_is_backed_up_first_and_that_backup_is_migrated_when_restored(site, later_release):
    names = "SELECT name FROM devices_group WHERE LOWER(name) = 'sample'"
    site.sql("INSERT INTO devices_group (name, description) VALUES ('sample', '')")
    later_release()

    site.python("from core import startup; startup.prepare(upgrade=True)")

    (path,) = (site.folder / "backups").glob("before-upgrade-*.zip")
    assert b'"sample"' in zipfile.ZipFile(path).read("tables/devices.group.jsonl")
    assert ["backup", "9999_later"] not in json.loads(zipfile.ZipFile(path).read("manifest.json"))["migrations"]
    site.sql("DELETE FROM devices_group WHERE name = 'SAMPLE'")
    assert "older release" in site.command("restore", path, "--yes").stdout
    assert site.sql(names) == [("SAMPLE",)]

    del site.env["PYTHONPATH"]
    assert "from a newer release (backup.9999_later)" in site.command("serve", check=False).stderr
