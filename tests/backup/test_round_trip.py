import json
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.contrib.auth.models import Permission, User
from django.core.management import call_command
from django.db import connection

from backup import backup_store, hooks, preferences
from backup.format import writing
from backup.format.archive import open_archive
from backup.format.coverage import Coverage
from backup.format.tables import Table
from backup.restore import applying, preview
from core import changes, clock
from core.access import apikeys, audit
from core.models import ApiKey, AuditEntry, Deployment
from core.phrases import UserError, verbatim
from core.secrets import keyring, vault
from devices.models import Device, Group
from jobs.models import StepRecord
from notify.models import InboxItem
from tests.backup import contents
from tests.support.databases import FileDatabase

pytestmark = [pytest.mark.database, pytest.mark.slow]

# A restore adds its own entry, reminder and alert to these.
ADDED_TO = ["core.auditentry", "notify.inboxitem", "notify.notice"]


def assert_restored(before, after, *, elsewhere=False):
    """A restore into another database also puts whoever was not done in doubt."""
    for job in [*before["rows"]["jobs.job"].values(), *after["rows"]["jobs.job"].values()] if elsewhere else []:
        job["blanket_doubt_at"] = None
    for label in ADDED_TO + (["jobs.blanketdoubt", "dedup.ledgerentry"] if elsewhere else []):
        after["rows"][label] = {pk: row for pk, row in after["rows"][label].items() if pk in before["rows"][label]}
    for label, rows in before["rows"].items():
        assert after["rows"][label] == rows, label
    assert after["files"] == before["files"]


@pytest.mark.django_db
def test_every_model_has_a_sample_row():
    contents.fill()

    empty = [label for label, rows in contents.rows().items() if not rows]

    assert not empty, (
        f"Backups hold {empty}, but no sample row proves that they come back. Save one in make() of "
        "tests/<app>/samples.py (for a many-to-many field, link two rows). If the table is live state that a restore "
        "must not bring back, call backup.hooks.leave_out() in <app>/backup_hooks.py instead."
    )


def test_a_restore_undoes_edits_field_for_field(back_up):
    contents.fill()
    before, path = contents.everything(), back_up()
    Device.objects.update(note="changed")
    Group.objects.create(name="added")
    StepRecord.objects.all().delete()
    contents.default_storage.delete("文件/a b.bin")
    contents.default_storage.delete("sample.png")
    contents.default_storage.save("sample.png", contents.ContentFile(b"other"))

    applying.restore(path)

    assert_restored(before, contents.everything())


def test_a_site_moves_to_an_empty_sqlite_site_and_back(back_up, make_site, tmp_path):
    """On MariaDB these are the two directions between the databases."""
    contents.fill()
    before = contents.everything()
    other = make_site(database=FileDatabase(tmp_path))
    other.command(
        "restore", back_up(passphrase="芝麻 open sesame"), "--yes", "--passphrase", input="芝麻 open sesame\n"
    )
    there = other.python(
        "import json, pathlib; from backup.format import writing; from tests.backup import contents\n"
        "print(json.dumps(contents.everything()))\n"
        "writing.write(pathlib.Path('back.zip'), writing.Options(passphrase='another one'))"
    )
    assert_restored(before, json.loads(there), elsewhere=True)

    call_command("flush", interactive=False)
    for name in before["files"]:
        contents.default_storage.delete(name)
    applying.restore(other.folder / "back.zip", "another one")

    assert_restored(before, contents.everything(), elsewhere=True)


def test_stock_loaddata_reads_the_tables(back_up, tmp_path):
    contents.fill()
    before, coverage = contents.rows(), Coverage()
    zipfile.ZipFile(back_up()).extractall(tmp_path / "unzipped")
    with connection.constraint_checks_disabled():
        for label in [*coverage.kept, *(model._meta.label_lower for model in coverage.emptied())]:
            Table(label, coverage).empty()

    call_command("loaddata", *(path for path in (tmp_path / "unzipped/tables").iterdir() if path.stat().st_size))

    assert contents.rows() == before


def test_permissions_go_by_name_and_not_by_id(back_up):
    contents.fill()
    path = back_up()
    permission = Permission.objects.get(codename="view_run")
    permission.delete()
    permission.save()
    for model in (ApiKey, User, Deployment):  # As on a fresh machine, where the backup's users are taken.
        model.objects.all().delete()

    applying.restore(path)

    assert User.objects.get(username="样本").get_user_permissions() == {"jobs.view_run"}


def test_a_backup_is_one_moment_and_holds_up_no_writer(back_up, tmp_path):
    def add_a_phone_in_a_group():
        Device.objects.create(serial="late").groups.add(Group.objects.create(name="late"))
        connection.close()

    def meanwhile(stage):
        if stage.values.get("table") == "devices.device_groups":
            with ThreadPoolExecutor() as pool:
                pool.submit(add_a_phone_in_a_group).result()

    manifest = writing.write(tmp_path / "busy.zip", writing.Options(), meanwhile)

    assert Group.objects.count() == 1
    assert [manifest.tables[f"devices.{name}"].rows for name in ("device", "device_groups", "group")] == [0, 0, 0]


def test_what_is_left_out_is_named_and_previewed(back_up):
    contents.fill()

    with open_archive(back_up(logs=False, largest_file=100_000)) as archive:
        seen, manifest = preview.build(archive), archive.manifest

    assert {"sessions.session", "django_q.task", "core.worker", "devices.lease", "jobs.steprecord"} < {*seen.left_out}
    assert seen.missing_tables == sorted(hooks.logs)
    assert preview.Count(table="jobs.steprecord", backup=None, today=StepRecord.objects.count()) in seen.tables
    assert "sample.png" in manifest.files
    assert "文件/a b.bin" not in manifest.files
    assert not any("another" in str(warning) for warning in seen.warnings)


def test_the_target_keeps_its_stamp_and_takes_the_time_zone(back_up):
    Deployment.objects.current()
    Deployment.objects.update(time_zone="Asia/Shanghai", environment="prod")
    path = back_up()
    Deployment.objects.update(time_zone="UTC", environment="dev", stamp_id="0" * 32)
    with open_archive(path) as archive:
        warnings = " ".join(map(str, preview.build(archive).warnings))

    applying.restore(path)

    assert all(word in warnings for word in ("sensitive", "another deployment", "another environment", "time zone"))
    here = Deployment.objects.get()
    assert (here.environment, here.stamp_id.int, clock.zone().key) == ("dev", 0, "Asia/Shanghai")


def test_a_restore_erases_no_audit_entry_revives_no_key_and_loses_feed_cursors(back_up):
    audit.record(verbatim("before"), "")
    apikeys.create("leaked", ["read"])
    path, cursor = back_up(), changes.latest()
    audit.record(verbatim("after"), "")
    ApiKey.objects.update(revoked_at=clock.now())

    applying.restore(path)

    actions = [str(entry.action) for entry in AuditEntry.objects.all()]
    assert [actions.count(action) for action in ("before", "after", "Restored a backup")] == [1, 1, 1]
    assert ApiKey.objects.get().revoked_at
    with pytest.raises(changes.CursorLost):
        changes.read(cursor, 10)


def test_secrets_stay_encrypted_and_need_the_passphrase_elsewhere(back_up, monkeypatch):
    vault.store("pin", "a very secret text")
    path = back_up(passphrase="open sesame")
    with zipfile.ZipFile(path) as archive:
        assert not any(b"very secret" in archive.read(name) for name in archive.namelist())
    monkeypatch.setenv(keyring.VARIABLE, keyring.generate_key())

    with pytest.raises(UserError, match="passphrase is wrong"):
        applying.restore(path, "open barley")
    assert "must be entered again: 1" in str(applying.restore(path).report[0])
    applying.restore(path, "open sesame")

    assert vault.reveal("pin") == "a very secret text"


def test_daily_backups_are_thinned_out_and_a_failure_reaches_the_inbox(back_up, monkeypatch):
    preferences.KEEP.set(2)
    by_hand = backup_store.add(backup_store.Kind.MANUAL, writing.Options())
    with monkeypatch.context() as patch:
        patch.setattr("backup.backup_store.folder", lambda: by_hand.parent / "unplugged")
        backup_store.make_daily()
    assert "daily backup failed" in str(InboxItem.objects.open().get())

    for _ in range(3):
        backup_store.make_daily()

    assert [backup.name.partition("-")[0] for backup in backup_store.list_backups()] == ["daily", "daily", "manual"]
    assert not InboxItem.objects.open()
