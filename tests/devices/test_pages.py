import io
import json

import pytest
from django.core.management import CommandError, call_command

from core.access import apikeys
from devices import pool
from devices.discovery import candidates
from devices.models import Device
from simulator import World
from tests.support.browser import assert_accessible, log_in, screenshot
from tests.support.waiting import wait_until

pytestmark = pytest.mark.database

PHONES = "/admin/devices/device/"


def test_adding_an_unreachable_phone_says_what_to_do_and_keeps_what_was_typed(world_and_pool, admin_client):
    page = admin_client.post(f"{PHONES}add/", {"address": "127.0.0.1:1", "name": "一号"}).text

    assert "cable or Wi-Fi" in page
    assert 'value="一号"' in page
    assert not Device.objects.exists()


def test_a_refused_rename_keeps_the_old_name_and_says_why_at_the_top(admin_client):
    phone, _other = (Device.objects.create(serial=name, fingerprint=name, name=name) for name in ("Old", "Taken"))

    page = admin_client.post(f"{PHONES}{phone.pk}/change/", {"name": "Taken", "enabled": "on"})

    assert (str(page.context["original"]), page.context["subtitle"]) == ("Old", "Old")
    assert [str(message)[:24] for message in page.context["messages"]] == ["Nothing was saved. Name:"]


def test_adding_an_unauthorized_phone_says_what_to_tap(world_and_pool, admin_client):
    world_and_pool.add_phone("usb-1").unauthorize()

    assert "Always allow" in admin_client.post(f"{PHONES}add/", {"address": "usb-1"}, follow=True).text
    assert Device.objects.get().state == "unauthorized"


def test_values_are_edited_as_lines_and_stay_text(admin_client):
    device = Device.objects.create(serial="a")

    def save(values):
        return admin_client.post(device.get_absolute_url(), {"enabled": "on", "values": values})

    save("城市＝上海\r\n\r\ncode = 007\r\nsign = a = b\r\n\tsecond line")
    expected = {"城市": "上海", "code": "007", "sign": "a = b\nsecond line"}
    assert Device.objects.get().values == expected
    assert "as name = text" in save("no sign").text
    assert "can&#x27;t be a name" in save("two words = 1").text
    assert Device.objects.get().values == expected


def test_the_api_adds_edits_lists_and_acts_on_phones(world_and_pool, client):
    world_and_pool.add_phone("usb-1")
    key = apikeys.create("test", ["write"])[1]

    def call(method, path, body=None):
        headers = {"Authorization": f"Bearer {key}"}
        return client.generic(method, f"/api{path}", json.dumps(body), "application/json", headers=headers)

    device_id = call("POST", "/devices", {"address": "usb-1", "groups": ["rack"]}).json()["id"]
    assert call("PATCH", f"/devices/{device_id}", {"values": {"a b": "1"}}).status_code == 422
    assert call("PATCH", f"/devices/{device_id}", {"name": "one"}).json()["groups"] == ["rack"]
    batch = call("POST", "/device-actions", {"action": "retire", "device_ids": [device_id]}).json()["batch"]

    assert [row["status"] for row in call("GET", f"/device-actions/{batch}").json()] == ["done"]
    assert call("GET", "/devices").json()["items"] == []
    assert [row["name"] for row in call("GET", "/devices?state=retired").json()["items"]] == ["one"]


def test_doctor_names_each_fault_with_its_cure_and_tests_phones_before_serve_has_started(transactional_db, monkeypatch):
    with World() as world:
        monkeypatch.setenv("ANDROID_ADB_SERVER_PORT", str(world.serve_adb_server()))
        good, locked = world.add_phone("good"), world.add_phone("locked")
        for phone in world.phones:
            pool.add(phone.serial)
        locked.unauthorize()
        output = io.StringIO()

        with pytest.raises(CommandError, match="Problems found: 2"):
            call_command("doctor", "--json", "--self-test", "good", stdout=output)
        wait_until(lambda: not good.server_running, "the on-phone server to stop")

    found = {(row["check"], row["level"]): row["message"] for row in json.loads(output.getvalue())}
    assert "Start “autocontrol serve”" in found["workers", "error"]
    assert "Always allow" in found["phones", "error"]
    assert "screenshot" in found["self-test", "ok"]


def test_doctor_says_how_to_install_a_missing_adb(site):
    done = site.command("doctor", check=False)

    assert done.returncode == 1
    assert "apt install adb" in done.stdout


def test_a_person_accepts_a_found_phone_and_reserves_it(watched, live_server, admin_user, strict_page):
    page = strict_page
    watched.add(name="一号").drop_link()
    watched.world.add_phone("usb-new", model="Pixel 8")
    candidates.scan()
    log_in(page, live_server.url, "password")

    def act(name):
        page.check("#action-toggle")
        page.select_option("[name=action]", name)
        page.click("[name=index]")

    page.goto(f"{live_server.url}/admin/devices/candidate/")
    screenshot(page, "found-phones")
    act("accept")
    page.get_by_text("1 done, 0 failed").wait_for()
    assert_accessible(page)
    screenshot(page, "phone-results")
    new = wait_until(Device.objects.exclude(self_tested_at=None).first, "the self-test")

    page.goto(live_server.url + new.get_absolute_url())
    screenshot(page, "phone")
    page.get_by_role("button", name="Reserve").click()
    assert_accessible(page)
    screenshot(page, "phone-form")
    page.get_by_role("button", name="Reserve").click()
    page.get_by_text("Reserved by admin").wait_for()

    page.goto(live_server.url + PHONES)
    page.get_by_text("cable or Wi-Fi").wait_for()
    screenshot(page, "phones")
    page.goto(f"{live_server.url}/admin/devices/host/")
    screenshot(page, "hosts")
    assert Device.objects.reserved().get() == new
