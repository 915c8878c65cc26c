"""A marker goes into secret columns by every way in, and must come out only on the phone."""

import json
import logging
import re
import tempfile
import zipfile
from pathlib import Path

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import call_command
from hypothesis import given, settings
from hypothesis import strategies as st

from accounts import lists, secret_columns
from accounts.models import Account, AccountList
from accounts.sheets import editing
from backup.format import writing
from backup.restore import applying
from core.phrases import UserError
from core.secrets import encrypted_columns, keyring, scrubbing, vault
from core.tabular import table_writer
from jobs.publishing import revisions, saving
from jobs.sheets import sheet_editing
from jobs.spec import document
from tests.core import walk
from tests.core.test_marker import everywhere
from tests.jobs.test_job_data_routes import command
from tests.support.fleet import OPEN, check_in_job, load

pytestmark = pytest.mark.django_db

MARKER = "MARK5c1e"
# The pages and routes that show accounts, job files, runs or logs.
NEAR = re.compile("account|roster|draft|revision|/run|steprecord|audit|changes|/jobs/\\d+$|job/\\d+/change")
TABLE = f"账号,密码,city\na,{MARKER}a,Ayr\nb,{MARKER}b,Bonn"


def secret(identity, column="密码"):
    return secret_columns.reveal(Account.objects.current().select_related().get(identity=identity), column)


@pytest.fixture
def staff():
    editing.put_table(staff := lists.list_called("Staff"), TABLE)
    return staff


@pytest.mark.slow
def test_a_marker_is_typed_and_found_nowhere(fleet, staff, admin_client, monkeypatch, settings, caplog):
    caplog.set_level(logging.DEBUG)
    editing.put_rows(staff, [{"identity": key, "card": f"{MARKER}card"} for key in ("a", "gone")])
    editing.remove(staff, ["gone"])
    secret_columns.make_secret(staff, "card")
    with_roster = load(check_in_job(name="Own", key="own", roster=[{"identity": "x", "PIN": f"{MARKER}file"}]))
    draft = check_in_job(name="Own", key="own", roster=[{"identity": "x", "PIN": f"{MARKER}draft"}])
    revisions.save_draft(with_roster, document.from_data(draft))
    vault.rotate(drop_old_keys=True)
    phone = fleet.add("a")
    typing = [{"input_text": {"id": "note", "value": "${account.密码}"}}, {"read_el": {"id": "note", "as": "shown"}}]
    typing += [{"record": {"name": "piece", "id": "note", "pattern": r"M\w{7}"}}]
    steps = [*typing, {"click_el": {"id": "status"}}, {"wait_el": {"id": "absent", "text": "${row.card}"}}]
    data = {"name": "Sign in", "accounts": "Staff", "steps": [OPEN, {"once": {"identity": "${who}", "steps": steps}}]}
    vault.forget()
    (run,) = fleet.run(fleet.load(data | {"parameters": {"who": "a"}}))
    assert (run.failed_step, phone.app.note.text) == ("2.5", f"{MARKER}a")

    vault.forget()  # As in another process.
    with monkeypatch.context() as patch:
        walk.cut_off(patch)
        routes = walk.routes
        patch.setattr(walk, "routes", lambda values: [each for each in routes(values) if NEAR.search(each.url)])
        values = {"app_label": "jobs", "url": "x/", "job_id": with_roster.pk}
        places, _key = everywhere(values, admin_client, settings, caplog)
    places["the hierarchy"] = run.hierarchy.read().decode()
    places["commands"] = json.dumps([command("account", "list", "Staff"), command("job", "dump", "Own")])

    assert "piece = ***" in places[f"/api/runs/{run.pk}/steps"]
    assert "shown = ***" in places[f"/api/runs/{run.pk}/steps"] and "Ayr" in places["commands"]
    assert [place for place, text in places.items() if MARKER in text] == []
    assert vault.scrub(f"on a screen: {MARKER}a") == "on a screen: ***"
    revisions.publish(with_roster)
    assert secret("x", "PIN") == f"{MARKER}draft"


@pytest.mark.parametrize("text", [TABLE, f"{TABLE}\n,{MARKER}c,", TABLE.replace("账号", "编码")])
def test_a_preview_or_refusal_shows_no_secret_and_leaves_none_on_the_disk(text, admin_client, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    url = f"/admin/accounts/accountlist/{lists.make_list('Staff').pk}"

    pasted = admin_client.post(f"{url}/paste/", {"text": text}).text
    uploaded = admin_client.post(f"{url}/import/", {"import_file": SimpleUploadedFile("a.csv", text.encode())}).text

    assert MARKER not in pasted + uploaded + str([*map(Path.read_bytes, tmp_path.iterdir())])
    sealed = re.search('name="sealed" value="([^"]+)"', pasted)[1]
    admin_client.post(f"{url}/paste/", {"sealed": sealed, "save": "", "column": text[:2]})
    assert secret("b") == f"{MARKER}b" if Account.objects.exists() else f"{MARKER}c" in text


def test_a_secret_column_is_never_the_account(staff):
    with pytest.raises(UserError, match="is a secret column"):
        editing.put_table(staff, TABLE, column="密码")


def test_a_secret_cell_is_never_an_identity(staff):
    block = {"identity": "${account.密码}", "steps": [{"click_el": {"id": "checkin"}}]}

    with pytest.raises(UserError, match="A secret can't be an identity"):
        load({"name": "J", "accounts": "Staff", "steps": [{"once": block}]})


def test_an_export_a_dump_and_an_empty_cell_keep_the_secrets(staff):
    exported = table_writer.xlsx(*editing.resource_for(staff).stream(staff.current_rows()))
    job = load(check_in_job(roster=[{"identity": "x", "密码": "from a file"}]))

    assert not editing.put_table(staff, exported, replace=True)
    assert not editing.put_table(staff, TABLE) and not editing.put_table(staff, "账号,密码\na,")
    assert not saving.save(document.from_data(saving.dump(job, whole=True))).changed
    assert (secret("a"), secret("x")) == (f"{MARKER}a", "from a file")
    assert sheet_editing.as_data(sheet_editing.roster_of(job)) == [{"identity": "x", "密码": "***"}]
    assert "stay empty here: 2" in str(editing.put_table(lists.list_called("Copy"), exported).warnings[0])


def test_rotation_encrypts_the_cells_again(staff):
    before = staff.cell_key.reveal(), staff.get_account("a").secrets

    vault.rotate(drop_old_keys=True)

    assert AccountList.objects.get().cell_key.reveal() != before[0] and staff.get_account("a").secrets != before[1]
    assert secret("a") == f"{MARKER}a"


def test_a_lost_key_is_reported_and_replaced_only_with_every_secret(staff, monkeypatch):
    monkeypatch.setenv(keyring.VARIABLE, keyring.generate_key())
    assert [*map(encrypted_columns.describe, encrypted_columns.unreadable())] == ["account list Staff"]
    assert editing.put_table(staff, "账号,city\na,Aix")

    with pytest.raises(UserError, match="accounts' are missing: b"):
        editing.put_table(staff, "账号,密码\na,a new one")
    editing.put_table(staff, TABLE)

    assert (secret("b"), encrypted_columns.unreadable()) == (f"{MARKER}b", [])


@pytest.mark.slow
@pytest.mark.django_db(transaction=True)
def test_a_passphrase_brings_the_cells_to_a_site_with_other_keys(staff, tmp_path, monkeypatch, settings):
    settings.MEDIA_ROOT = tmp_path / "files"
    monkeypatch.setattr("backup.backup_store.folder", lambda: tmp_path)
    writing.write(path := tmp_path / "move.zip", writing.Options(passphrase="open sesame"))
    with zipfile.ZipFile(path) as archive:
        assert not any(MARKER.encode() in archive.read(name) for name in archive.namelist())
    call_command("flush", interactive=False)
    monkeypatch.setenv(keyring.VARIABLE, keyring.generate_key())
    vault.forget()

    applying.restore(path)
    assert [*map(encrypted_columns.describe, encrypted_columns.unreadable())] == ["account list Staff"]
    applying.restore(path, "open sesame")

    assert vault.scrub(f"on a screen: {MARKER}a") == "on a screen: ***"
    assert (secret("a"), secret("b"), encrypted_columns.unreadable()) == (f"{MARKER}a", f"{MARKER}b", [])


@settings(max_examples=20, derandomize=True, deadline=None)
@given(st.lists(st.text("abc1", min_size=4, max_size=7), min_size=1, max_size=5), st.sampled_from([0, 200]))
def test_few_or_many_secrets_are_masked_alike(secrets, others):
    scrubbing.forget()
    for value in [*secrets, *(f"{number:03}-other" for number in range(others))]:
        scrubbing.remember(value)

    assert scrubbing.hide(" ".join(secrets)) == " ".join(["***"] * len(secrets))
