import os
from datetime import timedelta
from types import SimpleNamespace

import pytest

from core import clock
from core.phrases import phrase
from core.worker import retention
from devices import pool, preferences
from devices.discovery import candidates
from devices.health import probes
from devices.models import Candidate, Device, Host, Source, State, StateChange
from devices.tasks import bulk
from notify import inbox
from notify.models import InboxItem, Notice
from simulator import faults
from tests.support.fleet import check_in_job
from tests.support.waiting import wait_until


def becomes(phone, **fields):
    row = Device.objects.filter(pk=phone.device.pk)
    wait_until(row.filter(**fields).exists, f"{phone} to have {fields}", timeout=30)
    return row.get()


def on_network(fleet, *accounts, port=0):
    phone = fleet.world.add_phone(f"wifi-{len(fleet.world.phones)}", accounts=accounts or ["10001"], plugged=False)
    phone.device = pool.add(phone.listen(phone.ip, port))[0]
    return phone


def port_of(phone):
    return int(phone.address.split(":")[1])


def swap(one, other):
    ips, port = (one.ip, other.ip), port_of(one)
    other.unlisten()
    one.listen(ips[1], port)
    other.listen(ips[0], port)


def test_each_state_is_noticed_and_comes_with_its_cure(watched, monkeypatch):
    monkeypatch.setattr(probes, "PROBE_SECONDS", 1)
    phone = watched.add()

    for fail, recover, state, cure in [
        (phone.drop_link, phone.restore_link, "offline", "cable"),
        (phone.unauthorize, phone.authorize, "unauthorized", "Always allow"),
        (phone.freeze, phone.thaw, "unresponsive", "power button"),
    ]:
        fail()
        assert cure in str(becomes(phone, state=state).state_reason)
        recover()
        becomes(phone, state="online")

    assert not phone.server_running


def test_a_frozen_phone_delays_neither_the_probes_nor_the_runs_of_another(watched, monkeypatch):
    monkeypatch.setattr(probes, "PROBE_SECONDS", 600)
    frozen, other = watched.add("10001"), watched.add("10002")
    frozen.freeze()

    other.drop_link()
    becomes(other, state="offline")
    other.restore_link()
    becomes(other, state="online")

    assert watched.run(watched.load(check_in_job()), device_ids=[other.device.pk])[0].status == "success"


def test_network_phones_are_connected_again_after_the_adb_server_restarts(watched):
    phone, port = on_network(watched), int(os.environ["ANDROID_ADB_SERVER_PORT"])

    watched.world.stop_adb_server(port)
    becomes(phone, state="offline")
    wait_until(lambda: "does not answer" in str(Host.objects.get().adb_trouble))
    watched.world.serve_adb_server(port)

    becomes(phone, state="online")
    wait_until(lambda: not Host.objects.get().adb_trouble)


def test_a_phone_that_stays_away_is_reported_once_and_so_is_its_return(watched):
    preferences.FAILING_MINUTES.set(0)
    phone = watched.add()

    phone.drop_link()
    wait_until(InboxItem.objects.open().filter(kind="phone_failing").exists)
    phone.restore_link()
    wait_until(lambda: not InboxItem.objects.open().exists())

    assert list(Notice.objects.order_by("pk").values_list("event", flat=True)) == ["phone_failing", "phone_back"]


def test_a_plugged_in_phone_waits_as_pending_and_is_tested_when_it_is_accepted(watched):
    phone = watched.world.add_phone("usb-1", model="Pixel 8")

    found = wait_until(Candidate.objects.first)
    assert (found.source, found.model, found.fingerprint) == ("usb", "Pixel 8", phone.fingerprint)
    assert not Device.objects.exists()
    bulk.accept([found])

    wait_until(Device.objects.exclude(self_tested_at=None).exists, "the self-test")
    assert not Candidate.objects.exists()


def test_a_phone_on_usb_and_wifi_goes_on_over_the_one_that_is_left(watched):
    phone = watched.add()
    phone.mdns = True
    phone.listen()
    candidates.scan()
    assert not Candidate.objects.exists()

    phone.unplug()

    becomes(phone, serial=phone.address, state="online")
    assert Device.objects.count() == 1


def test_a_phone_that_moves_mid_job_is_back_after_one_scan_and_acts_once(watched):
    preferences.AUTO_CLAIM.set(True)
    phone = on_network(watched, "10001", "10002")
    net, port = phone.ip.rpartition(".")[0], port_of(phone)
    job = watched.load(check_in_job())
    phone.on_next_tap("checkin", faults.after(lambda: phone.listen(f"{net}.9", port)))
    assert watched.run(job)[0].status == "failed"

    preferences.SCAN_PORT.set(port)
    preferences.SUBNETS.set([f"{net}.0/28"])
    becomes(phone, serial=f"{net}.9:{port}", state="online")

    assert watched.run(job)[0].status == "success"
    assert watched.actions == {"10001": 1, "10002": 1}


def test_swapped_addresses_get_no_job_until_a_person_confirms_who_is_who(watched):
    one = on_network(watched, "10001")
    other = on_network(watched, "10002", port=port_of(one))
    job = watched.load(check_in_job())
    swap(one, other)

    assert all("Another phone" in str(run.reason) for run in watched.run(job))
    assert not one.events and not other.events
    wait_until(lambda: InboxItem.objects.open().filter(kind="phone_moved").count() == 2, "both offers")
    for item in InboxItem.objects.open().filter(kind="phone_moved"):
        inbox.settle(item, "claim")

    for phone in (one, other):
        becomes(phone, serial=phone.address, state="online")
    assert watched.run(job, device_ids=[one.device.pk])[0].status == "success"
    assert watched.actions == {"10001": 1}


def test_with_auto_claim_swapped_addresses_put_themselves_right(watched):
    preferences.AUTO_CLAIM.set(True)
    one = on_network(watched)
    other = on_network(watched, port=port_of(one))

    swap(one, other)

    for phone in (one, other):
        becomes(phone, serial=phone.address, state="online")


def test_an_unknown_phone_with_the_same_serial_number_gets_no_job(fleet):
    ours = fleet.world.add_phone("a", fingerprint="SHARED", plugged=False)
    stranger = fleet.world.add_phone("b", fingerprint="SHARED", plugged=False)
    ours.settings["secure"]["android_id"], stranger.settings["secure"]["android_id"] = "a1", "b2"
    pool.add(ours.listen(ours.ip))
    job = fleet.load(check_in_job(dedup="day"))
    fleet.run(job)
    stranger.listen(stranger.ip, port_of(ours))

    swap(ours, stranger)

    assert [fleet.run(job)[0].status for _ in range(2)] == ["failed", "failed"]
    assert not stranger.events


def test_a_stopped_hosts_network_phones_move_here_and_its_usb_phones_are_reported(watched, settings):
    wifi, usb = on_network(watched), Device.objects.create(serial="usb-in-the-attic", host="attic", state=State.ONLINE)

    Device.objects.update(host="attic")

    becomes(wifi, host=settings.HOST_NAME, state="online")
    wait_until(lambda: any("depend on it: 1" in str(item.text) for item in InboxItem.objects.open()))
    assert Device.objects.get(pk=usb.pk).status[0] == State.UNKNOWN


def test_the_battery_gives_one_alert_for_each_crossing_and_a_note_on_recovery(world_and_pool):
    phone = world_and_pool.add_phone("usb-1")
    device, _ = pool.add("usb-1")

    for level, charging in [
        (15, True),
        (21, False),
        (20, False),
        (21, False),
        (19, False),
        (10, False),
        (12, True),
        (9, False),
        (25, True),
    ]:
        phone.battery.level, phone.battery.charging = level, charging
        probes.record(device, probes.probe(device))

    events = Notice.objects.order_by("pk").values_list("event", flat=True)
    assert list(events) == ["battery_low", "battery_critical", "battery_recovered"]


def test_the_history_is_bounded(db, monkeypatch):
    monkeypatch.setattr(probes, "HISTORY_ROWS", 4)
    device = Device.objects.create(serial="a")
    for days_ago in range(50, 40, -1):
        state = State.ONLINE if days_ago % 2 else State.OFFLINE
        probes.set_state(device, state, phrase("Testing"), clock.now() - timedelta(days=days_ago))
    assert StateChange.objects.count() == 4

    retention.purge()

    assert StateChange.objects.get().state == "online"


def test_availability_leaves_out_the_time_in_which_nobody_watched(db):
    now = clock.now()
    days = {30: "online", 4: "offline", 3: "unknown"}
    history = [StateChange(state=state, at=now - timedelta(days=ago)) for ago, state in days.items()]

    assert probes.availability(history, now) == pytest.approx(0.75)
    assert probes.availability([], now) is None


def test_finding_one_of_two_swapped_phones_finds_the_other(world_and_pool):
    preferences.AUTO_CLAIM.set(True)
    fleet = SimpleNamespace(world=world_and_pool)
    one = on_network(fleet)
    other = on_network(fleet, port=port_of(one))
    swap(one, other)
    Device.objects.update(state=State.OFFLINE)

    candidates.identify({one.address: Source.SCAN}, thorough=False)

    assert dict(Device.objects.values_list("pk", "serial")) == {each.device.pk: each.address for each in (one, other)}
