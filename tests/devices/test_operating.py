"""PINs, groups, names, scans and scrcpy, as an operator meets them."""

import json
import os
import sys
import threading
from collections import Counter
from io import StringIO

import psutil
import pytest
from django.core.management import call_command
from django.utils import translation

from core.access import apikeys
from core.models import Worker
from core.phrases import UserError
from core.secrets import vault
from core.worker import services
from devices import driver, hosts, pool, reservations, scrcpy
from devices.driver import errors
from devices.health import probes
from devices.models import Device, DeviceTask, Group, Lease, State, Transcript
from devices.pool_batch import Batch
from devices.tasks import bulk, device_tasks, operations, worker
from jobs.models import ScreenLock
from tests.support.waiting import wait_until

PHONES = "/admin/devices/device/"


def locked_phone(fleet, monkeypatch, stored_pin):
    monkeypatch.setattr("devices.driver.phone.UNLOCK_SECONDS", 0)
    phone = fleet.add()
    phone.lock("975319")
    vault.store("pin", stored_pin)
    ScreenLock.objects.create(device=phone.device, secret_name="pin")
    return phone


@pytest.mark.parametrize("has_shell_v2", [False, True])
def test_wake_and_the_self_test_type_the_phones_pin_and_keep_it_out_of_the_report(fleet, monkeypatch, has_shell_v2):
    phone = locked_phone(fleet, monkeypatch, "975319")
    if not has_shell_v2:
        monkeypatch.setattr("devices.driver.adb.features", lambda *_: [])

    for operation in (operations.WAKE, operations.SELF_TEST):
        phone.lock("975319")
        operation.ask(phone.device)
        assert not phone.locked

    assert "975319" not in Transcript.objects.get().text


def test_a_pin_that_has_not_worked_is_never_typed_again(fleet, monkeypatch):
    phone, typed = locked_phone(fleet, monkeypatch, "111111"), []
    type_keys = driver.Phone.type_keys
    monkeypatch.setattr(driver.Phone, "type_keys", lambda self, text: typed.append(text) or type_keys(self, text))

    with pytest.raises(driver.Locked):
        operations.WAKE.ask(phone.device)
    for operation in (operations.WAKE, operations.SELF_TEST):
        with pytest.raises(UserError, match="not tried again"):
            operation.ask(phone.device)

    assert typed == ["111111"]


@pytest.mark.parametrize("typed", ["rack b", "RackB", "Ｒａｃｋ　Ｂ"])
def test_a_group_is_found_however_its_name_is_typed(admin_client, typed):
    group, phone = Group.objects.create(name="Rack B"), Device.objects.create(serial="a")

    bulk.get_action("join").start([phone], {"group": typed})
    assert list(phone.groups.all()) == [group] == [Batch().group(typed)]
    assert "already a group" in admin_client.post("/admin/devices/group/add/", {"name": typed}).text
    bulk.get_action("leave").start([phone], {"group": typed})

    assert (Group.objects.count(), phone.groups.count()) == (1, 0)


def test_adding_a_known_phone_keeps_its_name_and_says_so(world_and_pool, admin_client):
    world_and_pool.add_phone("usb-1")
    pool.add("usb-1", name="One")

    page = admin_client.post(f"{PHONES}add/", {"address": "usb-1", "name": "Two"}, follow=True).text

    assert "known as “One”" in page
    assert Device.objects.get().name == "One"


def test_phones_are_numbered_in_the_order_given_and_all_or_none(admin_client, client):
    a, b, c = (Device.objects.create(serial=serial) for serial in "abc")

    def names():
        return list(Device.objects.values_list("name", flat=True))

    asked = {"action": "number", "_selected_action": [a.pk, b.pk], "confirmed": "yes", "prefix": "架 ", "start": ""}
    admin_client.post(PHONES, asked)
    assert names() == ["架 01", "架 02", None]
    call_command("device", "do", "number", "b", "a", "--prefix", "架 ", stdout=StringIO())
    assert names() == ["架 02", "架 01", None]

    def post(devices, **arguments):
        body = {"action": "number", "device_ids": [each.pk for each in devices], "arguments": arguments}
        return client.post("/api/device-actions", body, "application/json", headers={"Authorization": f"Bearer {key}"})

    key = apikeys.create("test", ["write"])[1]
    assert post([c, b], prefix="架 ").status_code == 422
    assert names() == ["架 02", "架 01", None]
    post([c, b], prefix="B", start=99)
    assert names() == ["架 02", "B100", "B099"]


def test_a_scan_asks_for_a_subnet_and_offers_that_of_a_lost_phone(admin_client, monkeypatch):
    Device.objects.create(serial="192.168.7.20:5555", fingerprint="f", state=State.OFFLINE)
    monkeypatch.setattr("devices.discovery.candidates.scan", lambda *_: [])
    monkeypatch.setattr(bulk, "heard_hosts", lambda: ["elsewhere"])
    monkeypatch.setattr(bulk, "_send", lambda operation, host, batch, ranges: sent.append(ranges))
    scan, sent = "/admin/devices/candidate/scan/", []

    assert "192.168.7.0/24</textarea>" in admin_client.post(scan).text
    assert "is not a subnet" in admin_client.post(scan, {"subnets": "home"}).text
    admin_client.post(scan, {"subnets": "127.0.0.1/32"})

    assert sent == [["127.0.0.1/32"]]
    with pytest.raises(UserError, match=r"No subnet .* scan 192\.168\.7\.0/24"):
        operations.SCAN.perform()


def test_a_lost_wifi_phone_says_that_it_may_have_moved(monkeypatch):
    def refuse(self, *_):
        raise errors.unreachable(self.name, "failed to connect to '192.168.7.20:5555': No route to host")

    monkeypatch.setattr(probes.ReadOnlyDevice, "read", refuse)

    reason = str(probes.probe(Device(serial="192.168.7.20:5555", fingerprint="f", name="Shelf 1")).reason)

    assert reason.startswith("Phone Shelf 1 cannot be reached (no route to it).")
    assert reason.endswith("Scan now finds it.")


def test_the_drivers_errors_use_the_phones_name_and_the_readers_language(fleet):
    phone = fleet.add(name="一号")
    phone.drop_link()

    with pytest.raises(driver.Unreachable) as raised:
        operations.WAKE.ask(phone.device)

    assert raised.value.phrase.values["serial"] == "一号"
    closed = errors.outcome_unknown("一号", "connection closed")
    with translation.override("zh-hans"):
        assert "connection" not in str(closed)
        assert not any(word in str(raised.value) for word in ("device", "found", "offline"))


def test_no_button_leads_to_a_page_that_cannot_work(admin_client):
    phone = Device.objects.create(serial="a")

    assert 'href="import/"' in admin_client.get(PHONES).text
    found = admin_client.get("/admin/devices/candidate/").text
    assert 'href="import/"' not in found and 'href="export/' not in found
    page = admin_client.get(phone.get_absolute_url()).text
    assert f"{phone.pk}/delete/" not in page and 'value="retire"' in page


def test_a_task_is_not_overtaken_when_its_phone_comes_free(db, monkeypatch):
    phone, offered = Device.objects.create(serial="a"), []
    first, _second = DeviceTask.objects.bulk_create(device_tasks.build_task("wake", phone, None, {}, 60) for _ in "12")
    monkeypatch.setattr(worker, "_claim", lambda task, _worker: offered.append(task.asked_at))

    worker._claim_tasks(Worker(host="here"), Counter())

    assert offered == [first.asked_at]


@pytest.fixture
def stand_in(fleet, tmp_path, monkeypatch):
    """A program named scrcpy, which notes how it was started and then waits."""
    if sys.platform == "win32":
        pytest.skip("The stand-in is a script")
    program = tmp_path / "scrcpy"
    program.write_text(
        f"#!{sys.executable}\nimport json, os, sys, time\n"
        "said = [os.getpid(), sys.argv[1:], os.environ['ADB'], os.environ['ANDROID_ADB_SERVER_PORT']]\n"
        "open(sys.argv[0] + '.new', 'w').write(json.dumps(said))\n"
        "os.rename(sys.argv[0] + '.new', sys.argv[0] + '.json')\ntime.sleep(120)\n"
    )
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setenv("DISPLAY", ":77")
    monkeypatch.setattr("adbutils.adb_path", lambda: "/our/adb")
    monkeypatch.setattr(scrcpy, "START_SECONDS", 0)
    monkeypatch.setattr(scrcpy, "CHECK_SECONDS", 0.02)
    worker_context = services.WorkerContext()
    thread = threading.Thread(target=scrcpy.close_unreserved, args=(worker_context,))
    thread.start()
    yield program
    worker_context.ending.set()
    thread.join()


@pytest.mark.parametrize("ending", ["release", "run"])
def test_scrcpy_opens_for_a_reserved_phone_and_closes_when_it_is_no_longer_the_persons(fleet, stand_in, ending):
    device = fleet.add(name="--help 一号").device
    with pytest.raises(UserError, match="Reserve the phone first"):
        operations.SCRCPY.ask(device)
    reservations.reserve(device)

    for _click in range(2):
        assert "on the screen of" in str(operations.SCRCPY.ask(device).message)

    wait_until(stand_in.with_suffix(".json").exists, "scrcpy")
    pid, *started = json.loads(stand_in.with_suffix(".json").read_text())
    assert started == [
        ["--serial=sim-1", "--window-title=--help 一号"],
        "/our/adb",
        os.environ["ANDROID_ADB_SERVER_PORT"],
    ]
    assert [window.process.pid for window in scrcpy._windows] == [pid]
    if ending == "release":
        reservations.release(device)
    else:
        Lease.objects.take(device.pk, holder="run:0", worker=Worker.objects.first(), purpose=device.reservation)
    wait_until(lambda: not psutil.pid_exists(pid), "scrcpy to end")


def test_scrcpy_is_offered_only_where_it_can_work_and_says_why_it_failed(fleet, stand_in, admin_client, monkeypatch):
    device = fleet.add().device

    def is_offered():
        hosts.join(Worker.objects.first())
        return 'value="scrcpy"' in admin_client.get(device.get_absolute_url()).text

    reservations.reserve(device)
    stand_in.write_text("#!/bin/sh\necho 'ERROR: Could not initialize SDL' >&2\nexit 1\n")
    monkeypatch.setattr(scrcpy, "START_SECONDS", 30)
    with pytest.raises(UserError, match="Could not initialize SDL"):
        operations.SCRCPY.ask(device)
    assert not is_offered()
    Device.objects.update(reserved_by="admin")
    assert is_offered()
    monkeypatch.setattr(scrcpy.shutil, "which", lambda name: None)
    assert not is_offered()
