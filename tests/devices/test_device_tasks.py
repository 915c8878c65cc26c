import io
import threading
from datetime import timedelta

import pytest
from PIL import Image

from core import clock
from core.access.actors import Actor, Forbidden, acting_as
from core.models import Route, Worker
from core.phrases import UserError, phrase
from devices import driver, reservations
from devices.driver.read_only import ReadOnlyDevice
from devices.health import selftest
from devices.models import Device, DeviceTask, Lease
from devices.tasks import bulk, device_tasks, operations
from jobs.scheduling import queueing, waiting
from notify.models import InboxItem
from simulator import faults
from tests.support.fleet import check_in_job
from tests.support.waiting import wait_until


def do(action, *phones, **typed):
    batch = bulk.get_action(action).start([Device.objects.get(pk=phone.device.pk) for phone in phones], typed)
    return [(each.status, str(each.message)) for each in map(device_tasks.wait, bulk.results(batch))]


def kinds(phone):
    return [event.kind for event in phone.events]


def test_a_bulk_action_gives_each_phone_its_own_result(fleet):
    working, gone = fleet.add(), fleet.add()
    gone.drop_link()

    results = do("reboot", working, gone)

    assert [status for status, _ in results] == ["done", "failed"]
    assert "cannot be reached" in results[1][1]
    assert (kinds(working), kinds(gone)) == (["reboot"], [])
    assert not Lease.objects.exists()


def test_wake_unlocks_and_identify_blinks(fleet, monkeypatch):
    monkeypatch.setattr(operations, "BLINK_SECONDS", 0)
    phone = fleet.add()
    phone.lock()

    do("wake", phone)
    assert not phone.locked
    do("identify", phone)
    assert kinds(phone).count("screen_off") == operations.BLINKS
    assert phone.display.on


def test_a_phone_in_a_run_can_be_looked_at_but_not_touched(fleet):
    phone, go_on = fleet.add(), threading.Event()
    arrived = phone.on_next_tap("checkin", lambda request: go_on.wait(60) and None)
    job = fleet.load(check_in_job())
    (run,) = queueing.run_now(job)
    assert arrived.wait(60)

    picture = operations.SCREENSHOT.ask(phone.device, longest_side=200).content
    assert "com.example.demo:id/checkin" in ReadOnlyDevice(phone.serial).hierarchy()
    with pytest.raises(UserError, match="busy: Running"):
        operations.REBOOT.ask(phone.device)
    go_on.set()
    fleet.settle(job)

    assert max(Image.open(io.BytesIO(picture)).size) == 200
    run.refresh_from_db()
    assert (run.status, fleet.actions) == ("success", {"10001": 1})
    assert not DeviceTask.objects.exists()


def test_a_look_opens_no_door_and_a_touch_closes_it_after_the_linger(fleet, monkeypatch):
    phone = fleet.add()

    assert operations.SCREENSHOT.ask(phone.device).content.startswith(b"\xff\xd8")
    assert ReadOnlyDevice(phone.serial).hierarchy() is None
    assert not phone.server_running
    operations.WAKE.ask(phone.device)
    assert phone.server_running
    monkeypatch.setattr("devices.connections.LINGER_SECONDS", 0)

    wait_until(lambda: not phone.server_running, "the on-phone server to stop")


def test_a_lost_reply_reaches_the_asker_as_unknown_and_is_not_sent_again(fleet):
    phone = fleet.add()
    phone.on_next(lambda request: request.method == "wakeUp", faults.LOSE_REPLY)

    with pytest.raises(driver.OutcomeUnknown):
        operations.IDENTIFY.ask(phone.device)

    assert [request.method for request in phone.requests].count("wakeUp") == 1


def test_a_task_needs_its_permission_and_a_running_host(fleet):
    device = fleet.add().device
    with acting_as(Actor("guest", Route.PANEL, has_perm=lambda permission: False)), pytest.raises(Forbidden):
        operations.REBOOT.send(device)

    device.host = "attic"
    with pytest.raises(UserError, match="attic is not running"):
        operations.REBOOT.send(device)


def test_the_lease_and_the_task_of_a_lost_worker_are_ended(fleet):
    device, long_ago = fleet.add().device, clock.now() - timedelta(hours=1)
    lost = Worker.objects.create(host="attic", pid=1, process_created=0, started_at=long_ago, heartbeat_at=long_ago)
    task = device_tasks.build_task("reboot", device, None)
    task.status, task.worker = "running", lost
    task.save()
    Lease.objects.take(device.pk, holder=task.lease_holder, worker=lost, purpose=phrase("Testing"))

    with pytest.raises(driver.OutcomeUnknown):
        device_tasks.get_answer(device_tasks.wait(task))
    wait_until(lambda: not Lease.objects.exists(), "the lease to be freed")


def test_a_reservation_keeps_jobs_and_other_people_off_until_it_expires(fleet):
    held, free = fleet.add("10001"), fleet.add("10002")
    with acting_as(Actor("mei", Route.PANEL)):
        reservations.reserve(held.device, 5)
        assert do("wake", held)[0][0] == "done"
    assert [status for status, _ in do("wake", held) + do("reserve", held)] == ["failed", "failed"]
    job = fleet.load(check_in_job())

    assert [status for status, _ in do("run_job", held, free, job=job.name)] == ["done", "done"]
    with pytest.raises(UserError, match="Reserved by mei"):
        list(waiting.unfinished_counts(job))
    assert fleet.actions == {"10002": 1}

    Device.objects.update(reserved_until=clock.now())
    fleet.settle(job)
    assert fleet.actions == {"10001": 1, "10002": 1}


def test_a_run_on_a_phone_whose_host_is_gone_fails_and_says_so(fleet):
    phone = fleet.add()
    Device.objects.update(host="attic")

    (run,) = fleet.run(fleet.load(check_in_job()))

    assert run.status == "failed"
    assert "attic is not running" in str(run.reason)
    assert not kinds(phone)


def test_a_job_leaves_a_phone_below_its_minimum_battery_alone(fleet):
    flat, charged, unreadable = fleet.add("10001"), fleet.add("10002"), fleet.add("10003")
    flat.battery.level, charged.battery.level = 29, 30
    unreadable.canned["dumpsys battery"] = "Can't find service: battery"

    runs = fleet.run(fleet.load(check_in_job(min_battery=30)))

    assert str(runs[0].reason) == "The battery is at 29%, and the job needs 30%."
    assert fleet.actions == {"10002": 1, "10003": 1}


def test_the_self_test_passes_without_touching_the_app_that_was_open(fleet):
    phone = fleet.add()
    phone.open("home")
    phone.clipboard = "mine"

    assert do("self_test", phone) == [("done", "Every check passed.")]

    assert {row["result"] for row in Device.objects.get().self_test} == {"ok"}
    assert not [event for event in phone.events if "com.example.demo" in event.target]
    assert phone.clipboard == "mine"


@pytest.mark.parametrize("how", ["silently", "exception"])
def test_the_self_test_names_the_option_of_a_phone_that_refuses_taps(fleet, how):
    phone = fleet.add()
    phone.refuses_input = how

    do("self_test", phone)

    assert "USB debugging (Security settings)" in selftest.as_text(Device.objects.get())
    assert InboxItem.objects.open().get().kind == "self_test_failed"


def test_a_usb_phone_moves_to_wifi_and_keeps_its_cable_as_a_second_address(fleet):
    phone = fleet.add()

    assert do("move_to_wifi", phone)[0][0] == "done"
    phone.unplug()

    assert Device.objects.values_list("serial", "spare_serial").get() == (phone.address, phone.serial)
    assert fleet.run(fleet.load(check_in_job()))[0].status == "success"
