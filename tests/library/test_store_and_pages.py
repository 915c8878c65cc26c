import json

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import CommandError, call_command
from django.test import Client

from core import changes
from core.access import apikeys
from devices.models import Device
from library import demo, store
from library.models import App, Install, Rollout
from simulator import apks
from tests.library.kit import DEMO, add_app, picture

pytestmark = [pytest.mark.django_db, pytest.mark.database, pytest.mark.slow]


@pytest.fixture
def address():
    store.reset_token()
    return store.address()


def test_a_phone_lists_downloads_and_reports(client, address):
    phone = Device.objects.create(serial="127.0.0.1:5555", fingerprint="ABC")
    add_app(2)
    add_app(3, label="<b>Demo</b>")
    add_app(4, signer="stranger")
    App.objects.filter(pk=add_app(1, "com.example.hidden").app_id).update(in_store=False)

    (item,) = client.get(f"{address}apps").json()["items"]
    assert "&lt;b&gt;Demo" in client.get(address).text
    assert client.get(item["url"]).getvalue() == apks.build(3, label="<b>Demo</b>")
    report = {"file": item["file"], "result": "failed", "phone": "ABC", "message": "no room"}
    assert client.post(f"{address}installs", report, "application/json").status_code == 201

    logged = Install.objects.order_by("pk").values_list("device", "way", "action", "state")
    assert list(logged) == [(phone.pk, "store", "download", "done"), (phone.pk, "store", "install", "failed")]
    assert [each.data["state"] for each in changes.read(None, 100)[0] if each.kind == "install"] == ["done", "failed"]


def test_the_store_gives_no_held_file_and_takes_no_bad_report(client, address, monkeypatch):
    good, held = add_app(2), add_app(3, signer="stranger")

    def report(**fields):
        return client.post(f"{address}installs", {"result": "installed", **fields}, "application/json").status_code

    assert client.get(f"{address}files/{held.pk}").status_code == 404
    assert [report(), report(file=good.pk, phone="nobody"), report(file=good.pk)] == [422, 404, 201]
    monkeypatch.setattr(store, "MOST_LINES_A_MINUTE", 1)
    assert report(file=good.pk) == 429


def test_the_store_is_off_by_default_and_its_token_opens_nothing_else(client, admin_client):
    assert store.address() == ""
    assert client.get("/store/anything/").status_code == 403
    admin_client.post("/admin/library/app/store/")
    first = store.address()
    assert first not in admin_client.get("/admin/library/app/store/").text
    assert first in admin_client.post("/admin/library/app/store/", {"show": ""}).text
    assert client.get(first).status_code == 200
    assert client.get("/api/installs", headers={"Authorization": f"Bearer {first.split('/')[2]}"}).status_code == 401

    admin_client.post("/admin/library/app/store/")
    second = store.address()
    assert (client.get(first).status_code, client.get(second).status_code) == (403, 200)
    admin_client.post("/admin/library/app/store/", {"off": ""})
    assert client.get(second).status_code == 403


def test_an_upload_keeps_the_good_files_and_names_the_bad(admin_client):
    files = [SimpleUploadedFile("bad.apk", b"no"), SimpleUploadedFile("good.apk", apks.build())]

    page = admin_client.post("/admin/library/asset/upload/", {"files": files}, follow=True).text

    assert "bad.apk is not an APK" in page
    assert "Added Demo 2.0 (2)." in page


def test_many_files_are_uploaded_at_once_up_to_a_stated_limit(admin_client, settings):
    def upload():
        files = [SimpleUploadedFile(f"{n}.png", picture((n, 0, 0))) for n in range(101)]
        return admin_client.post("/admin/library/asset/upload/", {"files": files}, follow=True)

    assert "Up to 1000 files" in admin_client.get("/admin/library/asset/upload/").text
    assert "Files added: 101." in upload().text
    settings.DATA_UPLOAD_MAX_NUMBER_FILES = 100
    assert "at most 100 files" in upload().text


def test_the_demos_plan_is_approved_on_its_page(admin_client):
    Device.objects.create(serial="sim-1")
    demo.install()
    demo.install()
    plan = Rollout.objects.get()
    assert plan.digest in admin_client.get(plan.get_absolute_url()).text
    assert "Waits for approval" in admin_client.get("/admin/").text

    admin_client.post(f"{plan.get_absolute_url()}approve/", {"digest": "stale"})
    assert Rollout.objects.get().state == "proposed"
    admin_client.post(f"{plan.get_absolute_url()}approve/", {"digest": plan.digest})
    assert Rollout.objects.values_list("state", "approved_by").get() == ("running", "admin")


def test_the_list_of_rollouts_links_each_plan_and_counts_its_phones(admin_client):
    assert "No rollouts yet" in admin_client.get("/admin/library/rollout/").text
    Device.objects.create(serial="sim-1")
    demo.install()

    page = admin_client.get("/admin/library/rollout/").text

    assert f'href="{Rollout.objects.get().get_absolute_url()}">Install Demo 2.0 (2)<' in page
    assert ("Waiting 1" in page, 'id="rollouts" data-live' in page) == (True, True)


def test_the_matrix_shows_an_offline_phone_as_unknown(admin_client):
    phone = Device.objects.create(serial="sim-1")
    demo.install()
    phone.slots.update(state="missing")
    assert "Not on the phone" in admin_client.get("/admin/library/slot/?drift").text

    Device.objects.update(state="offline")
    page = admin_client.get("/admin/library/slot/").text

    assert ("Not on the phone" in page, "Unknown" in page) == (False, True)


def test_an_app_that_has_been_planned_can_be_deleted(admin_client):
    Device.objects.create(serial="sim-1")
    demo.install()

    admin_client.post(f"/admin/library/app/{App.objects.get().pk}/delete/", {"post": "yes"})

    assert (App.objects.count(), Rollout.objects.count()) == (0, 0)


def test_the_api_adds_a_file_and_installs_it():
    phone = Device.objects.create(serial="sim-1")
    api = Client(headers={"Authorization": f"Bearer {apikeys.create('ci', ['write'])[1]}"})

    added = api.post("/api/library/files", {"file": SimpleUploadedFile("a.apk", apks.build())}).json()
    rollout = api.post("/api/rollouts", {"package": added["package"]}, "application/json").json()

    (line,) = api.get("/api/installs", {"rollout_id": rollout["id"]}).json()["items"]
    assert (line["device_id"], line["asset_id"], line["state"]) == (phone.pk, added["id"], "queued")
    assert api.post(f"/api/rollouts/{rollout['id']}/pause").json()["state"] == "paused"


def test_the_commands_name_what_is_wrong(tmp_path, capsys):
    (file := tmp_path / "a.apk").write_bytes(apks.build())
    call_command("app", "add", str(file), "--json")
    assert json.loads(capsys.readouterr().out)["package"] == DEMO

    for words, arguments in {
        "No such file": ["add", str(tmp_path / "b.apk")],
        "has no app": ["install", "com.example.other"],
        "no enabled phone": ["install", DEMO],
        "no phone group": ["install", DEMO, "--group", "x"],
        "no usable file": ["install", DEMO, "--version", "9"],
    }.items():
        with pytest.raises(CommandError, match=words):
            call_command("app", *arguments)
