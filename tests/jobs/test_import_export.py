import io
from datetime import UTC, datetime

import openpyxl
import pytest
from django.contrib.auth.models import Permission, User
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import CommandError
from django.urls import reverse
from django.utils import timezone, translation

from core.models import AuditEntry
from core.tabular import exporting, table_writer
from core.tabular.importing import BadRows
from dedup.models import LedgerEntry
from devices import pool
from devices.models import Device, Group
from devices.resources import PhoneResource
from jobs.models import StepRecord
from jobs.scheduling import queueing
from tests.jobs.test_commands import as_json, command
from tests.support.fleet import load

pytestmark = [pytest.mark.usefixtures("db"), pytest.mark.database]
LONG_ID = "07234567890123456789"
PHONES = "Name,Address,Groups,Enabled,phone.city\n007,192.168.1.20,北区、南区,否,北京\n,USB2,,,\n"


def pool_as_data():
    fields = ("name", "serial", "host", "fingerprint", "enabled", "note", "values", "groups__name")
    return list(Device.objects.order_by("serial", "groups__name").values_list(*fields))


def sheet(content):
    return [[cell.value for cell in row] for row in openpyxl.load_workbook(io.BytesIO(content)).active]


def add_entries(*identities, state="done"):
    at = datetime(2027, 1, 1, 12, tzinfo=UTC)
    for identity in identities:
        LedgerEntry.objects.create(scope_key=identity, identity=identity, state=state, claimed_at=at, counts_at=at)


@pytest.mark.parametrize(
    "content",
    [
        PHONES.encode(),
        ("手机清单\n\n" + PHONES.upper().replace(",", ";").replace("\n", "\r\n")).encode("gbk"),
        PHONES.replace("Name,Address,Groups,Enabled", "名称,地址,分组,启用").replace(",", "\t").encode("utf-16"),
    ],
    ids=["clean", "gbk", "utf-16"],
)
def test_phones_import_the_same_however_the_table_was_saved(content):
    assert PhoneResource().import_file(content).counts == {"added": 2, "updated": 0, "unchanged": 0}

    assert [(row[:2], row[4], *row[6:]) for row in pool_as_data()] == [
        (("007", "192.168.1.20:5555"), False, {"city": "北京"}, "北区"),
        (("007", "192.168.1.20:5555"), False, {"city": "北京"}, "南区"),
        ((None, "USB2"), True, {}, None),
    ]
    assert PhoneResource().import_file(content).counts == {"added": 0, "updated": 0, "unchanged": 2}


def test_a_column_of_ports_is_joined_to_the_addresses():
    text = "IP,端口\n127.0.0.1,32601\n\u202a127.0.0.1\u202c,３２６０２\n127.0.0.2:7,7\n127.0.0.3,\ndesk.local,9\n合计,5"

    PhoneResource().import_file(text.encode())

    assert sorted(Device.objects.values_list("serial", flat=True)) == [
        "127.0.0.1:32601",
        "127.0.0.1:32602",
        "127.0.0.2:7",
        "127.0.0.3:5555",
        "desk.local:9",
    ]
    with pytest.raises(BadRows, match=r"(?s)Row 2: .* another port than 8.*Row 3: “70000” is not a port"):
        PhoneResource().import_file(b"ip,port\n127.0.0.2:7,8\n127.0.0.4,70000")


def test_every_bad_row_is_named_and_nothing_is_saved():
    rows = [
        "name,address,enabled",
        "a,USB1,",
        "b,USB2,maybe",
        "c,,",
        "a,USB5,",
        "e,1.2.3.999,",
        "f,1.2E+15,",
        "g,U,",
    ]

    with pytest.raises(BadRows) as refusal:
        PhoneResource().import_file("\n".join(rows).encode())

    assert [str(fault)[:5] for fault in refusal.value.faults] == [f"Row {number}" for number in (3, 4, 5, 6, 7)]
    assert not Device.objects.exists()


@pytest.mark.parametrize("language", ["en", "zh-hans"])
@pytest.mark.parametrize("suffix", ["xlsx", "csv"])
def test_an_export_imports_back_unchanged_here_and_on_an_empty_site(tmp_path, suffix, language):
    phone = pool.enroll("0012345678901234567890", fingerprint=LONG_ID)
    pool.edit(phone, name="=1+1", note='a, "b"\nc', values={"name": "+86"}, groups=["a, b", "@c"], enabled=False)
    pool.edit(pool.enroll("USB2"), groups=["a, b"])
    Group.objects.update(description="-说明")
    before, paths = pool_as_data(), {what: tmp_path / f"{what}.{suffix}" for what in ("groups", "devices")}
    with translation.override(language):
        for what, path in paths.items():
            command("export", what, path)
    entries = AuditEntry.objects.count()

    assert [as_json("import", what, path)["unchanged"] for what, path in paths.items()] == [2, 2]
    assert AuditEntry.objects.count() == entries
    Device.objects.all().delete()
    Group.objects.all().delete()
    assert [as_json("import", what, path)["added"] for what, path in paths.items()] == [2, 2]
    assert (pool_as_data(), {group.description for group in Group.objects.all()}) == (before, {"-说明"})


def test_an_old_table_does_not_send_a_phone_back_to_its_old_address():
    pool.edit(pool.enroll("10.0.0.9", fingerprint="F1"), name="a")
    Device.objects.update(seen_at=timezone.now())

    changes = PhoneResource().import_file(b"name,address,note\na,10.0.0.1,new")

    assert list(Device.objects.values_list("serial", "note")) == [("10.0.0.9:5555", "new")]
    assert "stays at 10.0.0.9" in str(changes.warnings[0])


def test_an_import_passes_a_name_on_moves_regroups_and_audits_each_phone_once():
    PhoneResource().import_file(b"name,address,fingerprint,groups\na,U1,F1,x\nb,U2,F2,x")
    entries = AuditEntry.objects.count()

    resource = PhoneResource()
    changes = resource.import_file(b"name,address,fingerprint,groups\nc,U1,F1,x\na,U9,F2,y\nb,U2,F3,x;y")

    changed = {str(phone): resource.changed_fields[phone.pk] for phone in changes.updated}
    assert changed == {"c": ["name"], "a": ["name", "groups", "address"]}
    assert [(row[0], row[1], row[3], row[7]) for row in pool_as_data()] == [
        *(("c", "U1", "F1", "x"), ("b", "U2", "F3", "x"), ("b", "U2", "F3", "y"), ("a", "U9", "F2", "y"))
    ]
    group, renamed, moved, added = AuditEntry.objects.order_by("pk")[entries:]
    assert (group.target, renamed.before, renamed.after) == ("y", {"name": "a"}, {"name": "c"})
    assert (moved.before["groups"], moved.after["serial"], added.after["groups"]) == (["x"], "U9", ["x", "y"])


def test_a_new_phone_costs_one_query_and_an_unchanged_one_none(django_assert_max_num_queries):
    table = "name,address,groups,note\n" + "".join(f"p{n},U{n},g{n % 2},x\n" for n in range(200))

    for most in (230, 15):
        with django_assert_max_num_queries(most):
            PhoneResource().import_file(table.encode())

    assert Group.objects.get(name="g1").devices.count() == 100


def test_an_imported_phone_runs_jobs(fleet):
    fleet.world.add_phone("sim-9", accounts=["10001"])
    PhoneResource().import_file(b"address,phone.word\nsim-9,hello")

    run = fleet.run_steps({"input_text": {"id": "note", "value": "${phone.word}"}}, {"click_el": {"id": "checkin"}})

    assert (run.status, [each.note for each in fleet.world.checkins]) == ("success", ["hello"])


def test_the_panel_previews_then_imports_then_exports_what_is_filtered(admin_client):
    url = reverse("admin:devices_device_upload")
    upload = {"import_file": SimpleUploadedFile("a.csv", PHONES.encode("gbk"))}

    preview = admin_client.post(url, upload)
    assert "2 added" in preview.text and not Device.objects.exists() and not Group.objects.exists()
    admin_client.post(url, preview.context["confirm"].initial)

    export = admin_client.get(reverse("admin:devices_device_export"), {"enabled__exact": "0"})
    assert [row[:2] for row in sheet(export.content)] == [["name", "address"], ["007", "192.168.1.20:5555"]]


def test_an_upload_is_imported_once_and_only_on_the_page_that_previewed_it(admin_client):
    url = reverse("admin:devices_device_upload")
    preview = admin_client.post(url, {"import_file": SimpleUploadedFile("a.csv", b"name,address\na,USB1")})
    confirm = preview.context["confirm"].initial

    assert "Choose the file again" in admin_client.post(reverse("admin:devices_group_upload"), confirm).text
    assert admin_client.post(url, confirm).status_code == 302
    assert "Choose the file again" in admin_client.post(url, confirm).text
    assert "This field is required" in admin_client.post(url).text
    assert (Device.objects.count(), Group.objects.count()) == (1, 0)


def test_somebody_who_may_only_change_phones_cannot_add_them_by_import(client):
    user = User.objects.create_user("editor", is_staff=True)
    user.user_permissions.add(Permission.objects.get(codename="change_device"))
    client.force_login(user)
    upload = {"import_file": SimpleUploadedFile("a.csv", b"address\nUSB1")}

    assert client.post(reverse("admin:devices_device_upload"), upload).status_code == 403


def test_the_ledger_exports_as_filtered_in_text_cells_and_as_csv_when_it_is_too_long(admin_client, monkeypatch):
    monkeypatch.setattr(exporting, "BATCH", 2)
    add_entries(LONG_ID, "=cmd", "007", "a", "b")
    add_entries("other", state="open")
    url = reverse("admin:dedup_ledgerentry_export")

    assert [row[2] for row in sheet(admin_client.get(url, {"state": "done"}).content)[1:]] == [
        *("b", "a", "007", "=cmd", LONG_ID)
    ]
    assert [row[2] for row in sheet(admin_client.get(url, {"q": "0"}).content)[1:]] == ["007", LONG_ID]
    assert 'href="export/?q=0"' in admin_client.get(reverse("admin:dedup_ledgerentry_changelist"), {"q": "0"}).text
    assert admin_client.get(url, {"since": "soon"}).status_code == 302
    monkeypatch.setattr(table_writer, "MAX_XLSX_ROWS", 5)
    lines = b"".join(admin_client.get(url).streaming_content).decode("utf-8-sig").splitlines()
    assert [line.split(",")[2] for line in lines[1:]] == ["other", "b", "a", "007", "'=cmd", LONG_ID]


def test_runs_and_steps_export_by_command_as_filtered(tmp_path):
    phone, path = pool.enroll("USB1"), tmp_path / "out.xlsx"
    for name in ("One", "Two"):
        (run,) = queueing.run_now(job := load({"name": name, "steps": ["screen_off"]}))
        whose = {"run_id": run.pk, "job_id": job.pk, "job_name": name, "device_id": phone.pk, "position": 1}
        StepRecord.objects.create(**whose, path="1.10", result="ok", duration_ms=5, started_at=run.queued_at)

    command("export", "runs", path, "--job", "Two", "--phone", "USB1", "--status", "queued")
    assert [row[:5] for row in sheet(path.read_bytes())[1:]] == [[run.pk, "Two", "USB1", 1, "Queued"]]
    command("export", "steps", path, "--run", run.pk, "--since", "2020-01-01")
    assert [(row[1], row[4]) for row in sheet(path.read_bytes())[1:]] == [("Two", "1.10")]


def test_an_export_that_fails_leaves_the_earlier_file(tmp_path, monkeypatch):
    monkeypatch.setattr(table_writer, "SHEET_ROWS", 2)
    add_entries("a", "b")
    (path := tmp_path / "out.xlsx").write_bytes(b"earlier")

    with pytest.raises(CommandError, match="Choose CSV"):
        command("export", "ledger", path)

    assert [(file, file.read_bytes()) for file in tmp_path.glob("*out*")] == [(path, b"earlier")]
