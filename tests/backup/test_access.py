import uuid
from io import StringIO

import pytest
from django.contrib.auth.models import Group, Permission, User
from django.core.management import call_command
from django.utils import translation

from backup.format import writing
from backup.format.archive import open_archive
from backup.restore import applying, preview
from core import site_settings
from core.access import apikeys, audit
from core.access.actors import Actor, acting_as
from core.models import ApiKey, Deployment, ReadyGroup
from core.phrases import phrase
from core.preferences import FEED_DAYS
from core.secrets import vault
from dedup.models import LedgerEntry
from devices.models import Device
from devices.models import Group as PhoneGroup
from jobs.models import Job
from library.preferences import STORE_TOKEN
from notify.models import Channel
from tests.backup import contents

pytestmark = [pytest.mark.database, pytest.mark.slow]


def access():
    labels = [label for label in contents.rows() if label.startswith("auth.")]
    labels += ["core.apikey", "core.readygroup", "notify.channel"]
    rows = contents.rows()
    # A link's own id means nothing.
    return {label: sorted(str({**row, "id": 0}) for row in rows[label].values()) for label in labels}


def delete(record):
    audit.record(phrase("Deleted"), record)
    record.delete()


def become_another_database():
    Deployment.objects.update(stamp_id=uuid.uuid4())


@pytest.mark.parametrize("moved", [False, True], ids=["own backup", "after a move or a salvage"])
def test_a_restore_gives_no_access_back_and_says_so(back_up, client, moved):
    boss, left, off, demoted = (User.objects.create_superuser(name) for name in ("boss", "left", "off", "demoted"))
    tasks, extra = Group.objects.get(name="Tasks"), Group.objects.create(name="extra")
    demoted.groups.set([tasks, extra])
    demoted.user_permissions.set(Permission.objects.filter(codename="view_run"))
    keys = {name: apikeys.create(name, ["read"]) for name in ("deleted", "revoked", "kept")}
    with acting_as(Actor.for_user(left)):
        keys["owned"] = apikeys.create("owned", ["read"])
    old, changed = (Channel.objects.create(name=name, service="webhook", url="http://127.0.0.1/1") for name in "ab")
    STORE_TOKEN.set("a" * 20)
    client.force_login(off)
    path = back_up()

    for record in (left, extra, old, keys["deleted"][0]):
        delete(record)
    apikeys.revoke(keys["revoked"][0])
    off.is_active, changed.url = False, "http://127.0.0.1/2"
    demoted.is_superuser = demoted.is_staff = False
    boss.username, demoted.username = "chief", "boss"
    boss.password = "another hash"
    for record in (off, changed, boss, demoted):
        record.save()
    demoted.groups.clear()
    demoted.user_permissions.clear()
    tasks.permissions.clear()
    User.objects.create_user("new").groups.add(Group.objects.create(name="since"))
    STORE_TOKEN.reset()
    if moved:
        become_another_database()
    today = access()

    report = "\n".join(map(str, applying.restore(path).report))

    assert access() == today
    assert [name for name, (_key, token) in keys.items() if apikeys.authenticate(token)] == ["kept"]
    assert STORE_TOKEN.get() == ""
    assert client.get("/admin/").status_code == 302
    assert "not brought back: users (1). Namely: left" in report
    assert "not brought back: alert channels (1). Namely: a" in report
    assert "kept as they are today: users (3). Namely: chief, off, boss" in report
    assert "Token of the on-phone store" in report


def test_a_fresh_machine_gets_the_users_and_the_safety_backup_undoes_that(back_up, tmp_path):
    User.objects.create_user("admin", email="old@example.org").groups.add(Group.objects.get(name="Tasks"))
    token = apikeys.create("script", ["read"])[1]
    STORE_TOKEN.set("a" * 20)
    path = back_up()
    for model in (User, ApiKey):
        model.objects.all().delete()
    STORE_TOKEN.reset()
    become_another_database()
    User.objects.create_superuser("admin", email="new@example.org")

    record = applying.restore(path)

    assert User.objects.values_list("email", "groups__name").get() == ("old@example.org", "Tasks")
    assert apikeys.authenticate(token)
    assert STORE_TOKEN.get() == "a" * 20
    assert "replace this site's" in str(record.report[-1])

    applying.restore(tmp_path / "backups" / record.safety_backup)

    assert User.objects.get().email == "new@example.org"
    assert not apikeys.authenticate(token)


def test_a_later_backup_of_the_old_site_adds_its_new_users_and_takes_away_what_it_took_away(back_up):
    shared = User.objects.create_user("shared", is_active=False)
    theirs = User.objects.create_user("theirs")
    path = back_up()
    become_another_database()
    User.objects.filter(pk=shared.pk).update(is_active=True)
    User.objects.filter(pk=theirs.pk).delete()
    ours = User.objects.create_superuser("ours", pk=theirs.pk)
    ours.groups.add(ReadyGroup.objects.get(role="Logs").group)
    with acting_as(Actor.for_user(ours)):
        apikeys.create("script", ["read"])

    applying.restore(path)

    users = set(User.objects.values_list("username", "is_active", "groups__name"))
    assert users == {("shared", False, None), ("theirs", True, None), ("ours", True, "Logs")}
    assert ApiKey.objects.get().owner.username == "ours"


def test_the_preview_names_what_is_lost_undone_brought_back_and_kept(back_up):
    contents.fill()
    vault.store("pin", "1234")
    PhoneGroup.objects.create(name="old rack")
    path = back_up()

    def changes():
        with open_archive(path) as archive, translation.override("en"):
            return [str(change) for change in preview.describe_changes(archive, path, writing.ignore_progress)]

    vault.rotate()
    unchanged = changes()
    assert not [change for change in unchanged if "(" in change]
    vault.store("pin", "4321")
    FEED_DAYS.set(9)
    PhoneGroup.objects.filter(name="old rack").delete()
    phone = Device.objects.exclude(name=None).first()
    phone.groups.add(PhoneGroup.objects.create(name="new rack"))
    job = Job.objects.first()
    Job.objects.create(key="acted", name="acted", revision=None)
    LedgerEntry.objects.filter(pk=LedgerEntry.objects.filter(state="done").first().pk).update(job_key="acted")
    Job.objects.filter(pk=job.pk).update(enabled=not job.enabled)
    User.objects.create_user("stays")
    site_settings.forget()

    assert set(changes()) - set(unchanged) == {
        "Edits made after the backup are undone: secrets (1). Namely: pin",
        f"Edits made after the backup are undone: settings (1). Namely: {FEED_DAYS.label}",
        f"Edits made after the backup are undone: phones (1). Namely: {phone.name}",
        f"Edits made after the backup are undone: jobs (1). Namely: {job.name}",
        "Not in the backup, but kept archived because the ledger knows them: jobs (1). Namely: acted",
        "Lost, because they were added after the backup: phone groups (1). Namely: new rack",
        "Brought back from the backup: phone groups (1). Namely: old rack",
    }
    call_command("restore", str(path), "--preview", stdout=(output := StringIO()))
    assert "Namely: new rack" in output.getvalue()
    assert "devices.group" not in output.getvalue()
