import io
import json
import socket
import threading

import pytest
from django.core.management import CommandError, call_command
from django.db import IntegrityError, connection, transaction
from hypothesis import given
from hypothesis import strategies as st

from core.phrases import UserError
from devices import pool
from devices.discovery import subnets
from devices.models import Candidate, Device

pytestmark = [pytest.mark.database, pytest.mark.slow]


def command(*arguments):
    output = io.StringIO()
    call_command("device", *arguments, "--json", stdout=output, stderr=io.StringIO())
    return json.loads(output.getvalue())


def with_android_id(phone, android_id):
    phone.settings["secure"]["android_id"] = android_id
    return phone


@pytest.fixture
def world(world_and_pool):
    return world_and_pool


def test_an_added_phone_is_listed_with_its_fingerprint_and_its_state_as_it_is_now(world):
    phone = world.add_phone("usb-1", model="Pixel 8")
    command("add", "usb-1", "--name", "一号", "--group", "rack")

    (row,) = command("list")
    assert (row["name"], row["fingerprint"], row["state"]) == ("一号", phone.fingerprint, "online")
    assert (row["groups"], row["battery_level"], row["free_storage"]) == (["rack"], 87, 40 * 2**30)
    phone.drop_link()
    assert command("list")[0]["state"] == "offline"


def test_an_unreachable_phone_is_refused_with_what_to_do(world):
    with pytest.raises(CommandError, match="cable or Wi-Fi"):
        command("add", "127.0.0.1:1")
    assert not Device.objects.exists()


def test_an_unauthorized_phone_is_kept_and_identified_once_it_allows_us(world):
    phone = world.add_phone("usb-1")
    phone.unauthorize()

    device, to_do = pool.add("usb-1")
    assert "Always allow" in str(to_do)
    assert pool.add("usb-1")[0] == device
    phone.authorize()

    assert [(row["state"], row["fingerprint"]) for row in command("list")] == [("online", phone.fingerprint)]


@pytest.mark.parametrize("field", ["name", "fingerprint"])
def test_names_and_fingerprints_are_unique_but_blanks_are_exempt(db, field):
    for number, value in enumerate([None, None, "a", "A"]):
        Device.objects.create(serial=str(number), **{field: value})

    with pytest.raises(IntegrityError), transaction.atomic():
        Device.objects.create(serial="another", **{field: "a"})


def test_one_phone_on_usb_and_wifi_is_one_phone(world):
    phone = world.add_phone("usb-1")
    first, _ = pool.add("usb-1", name="one", groups=["rack"])

    second, _ = pool.add(phone.listen())

    assert second == first
    assert (second.name, second.serial, second.spare_serial) == ("one", phone.address, "usb-1")


@pytest.mark.parametrize("fingerprint", ["", "0123456789ABCDEF", "SHARED"])
@pytest.mark.parametrize("android_ids", [("a1", "b2", "c3"), ("", "", "")])
def test_blank_or_shared_serial_numbers_never_merge_phones(world, fingerprint, android_ids):
    for number, android_id in enumerate(android_ids):
        with_android_id(world.add_phone(f"usb-{number}", fingerprint=fingerprint), android_id)

    first = [pool.add(phone.serial)[0].pk for phone in world.phones]
    again = [pool.add(phone.serial)[0].pk for phone in world.phones]

    assert first == again
    assert len(set(first)) == 3
    assert [(row["fingerprint"], row["state"]) for row in command("list")] == [("", "online")] * 3


def test_another_phone_at_a_known_address_gets_a_record_of_its_own(world):
    first, second = (world.add_phone(name, plugged=False) for name in "ab")
    old, _ = pool.add(address := first.listen(), name="old")
    first.unlisten()
    second.listen(port=int(address.split(":")[1]))

    new, _ = pool.add(address)

    old.refresh_from_db()
    assert new != old
    assert (old.state, old.fingerprint) == ("offline", first.fingerprint)
    assert "Another phone" in str(old.state_reason)
    assert Device.objects.get_by_name(address) == new


def test_a_retired_phone_comes_back_with_its_record(world):
    world.add_phone("usb-1")
    device, _ = pool.add("usb-1", name="one")
    pool.retire(device)
    assert command("list") == []
    with pytest.raises(UserError, match="retired"):
        pool.edit(device, enabled=True)

    assert pool.add("usb-1")[0] == device
    assert [(row["name"], row["enabled"]) for row in command("list")] == [("one", True)]


def test_a_scan_finds_adbd_and_nothing_else_and_accept_puts_it_in_the_pool(world):
    phone, locked = world.add_phone("a", plugged=False), world.add_phone("b", plugged=False)
    net = phone.ip.rpartition(".")[0]
    port = int(phone.listen(f"{net}.1").split(":")[1])
    locked.listen(f"{net}.2", port)
    locked.unauthorize()

    with socket.create_server((f"{net}.3", port)):
        found = command("scan", f"{net}.0/29", "--port", str(port))

    assert [(row["serial"], row["fingerprint"]) for row in found] == [
        (phone.address, phone.fingerprint),
        (locked.address, ""),
    ]
    assert "Always allow" in found[1]["reason"]
    assert command("list") == []
    assert [row["state"] for row in command("accept", phone.address)] == ["online"]
    assert [each.serial for each in Candidate.objects.all()] == [locked.address]


def test_a_found_phone_is_one_row_at_two_addresses_and_stays_ignored_when_it_moves(world):
    phone = world.add_phone("usb-1")
    phone.mdns = True
    phone.listen()
    command("scan")
    assert [row["serial"] for row in command("found")] == ["usb-1"]

    command("ignore", "usb-1")
    phone.unplug()
    phone.files.boot()
    phone.listen()

    assert [row["state"] for row in command("scan")] == ["ignored"]
    assert command("found") == []


def test_pairing_by_code_adds_the_phone_at_the_port_that_it_advertises(world):
    phone = world.add_phone("a", plugged=False)
    phone.mdns = True
    phone.listen(phone.ip)
    dialog = phone.offer_pairing("123456")

    with pytest.raises(CommandError, match="Wrong password"):
        command("pair", dialog, "654321")
    command("pair", dialog, "123 456")

    assert Device.objects.get().serial == phone.address


@pytest.mark.parametrize(
    ("subnet", "complaint"), [("127.0.0.0/8", "at most 4096"), ("203.0.113.0/24", "private"), ("lan", "not a subnet")]
)
def test_a_range_that_is_too_large_public_or_mistyped_is_refused(subnet, complaint):
    with pytest.raises(UserError, match=complaint):
        subnets.hosts_in([subnet])


@pytest.mark.parametrize("typed", ["192.168.1.20", " 192。168。1。20：5555 ", "１９２.168.001.020: 5555"])
def test_an_address_is_taken_as_people_type_it(typed):
    assert subnets.clean_address(typed) == "192.168.1.20:5555"


@given(st.text() | st.from_regex(r"\d{1,3}(\.\d{1,3}){3}(:\d{0,6})?", fullmatch=True))
def test_any_text_is_refused_or_becomes_an_address_that_stays_as_it_is(typed):
    try:
        address = subnets.clean_address(typed)
    except UserError:
        return
    assert subnets.clean_address(address) == address


def test_adding_one_phone_from_eight_threads_makes_one_record(fleet):
    with_android_id(fleet.world.add_phone("usb-1", fingerprint=""), "a1")
    added = []

    def add():
        added.append(pool.add("usb-1")[0].pk)
        connection.close()

    threads = [threading.Thread(target=add) for _ in range(8)]
    for act in (threading.Thread.start, threading.Thread.join):
        for thread in threads:
            act(thread)

    assert added == [Device.objects.get().pk] * 8


@pytest.mark.parametrize("keep_ledger", [True, False])
def test_a_replacement_takes_the_old_phones_place_and_its_ledger_only_if_asked(fleet, keep_ledger):
    old, new = fleet.add("10001", name="one"), fleet.add("10002")
    pool.edit(old.device, groups=["rack"], values={"city": "上海"})
    once = {"once": {"steps": [{"open_app": "com.example.demo"}, {"click_el": {"id": "checkin", "commit": True}}]}}
    job = fleet.load({"name": "Once a phone", "target": {"devices": ["one"]}, "steps": [once]})
    fleet.run(job)

    successor = pool.replace(old.device, new.device, keep_ledger=keep_ledger)
    (run,) = fleet.run(job)

    assert (run.status, run.device, Device.objects.in_pool().get()) == ("success", successor, successor)
    assert (successor.name, successor.fingerprint, successor.values) == ("one", new.fingerprint, {"city": "上海"})
    assert successor.groups.get().name == "rack"
    assert fleet.actions == ({"10001": 1} if keep_ledger else {"10001": 1, "10002": 1})


@pytest.mark.parametrize("name", ["一号\u3000机", "👨\u200d👩\u200d👧"])
def test_a_name_may_hold_whatever_a_keyboard_types_on_one_line(db, name):
    assert [group.name for group in pool.get_or_create_groups([name])] == [name]
    with pytest.raises(UserError, match="one line"):
        pool.get_or_create_groups([f"{name}\n{name}"])


def test_adding_a_phone_tests_it_and_says_what_to_change_on_it(fleet):
    fleet.world.add_phone("usb-1").refuses_input = "exception"
    output, errors = io.StringIO(), io.StringIO()

    call_command("device", "add", "usb-1", "--json", stdout=output, stderr=errors)

    assert "USB debugging (Security settings)" in errors.getvalue()
    assert [row["state"] for row in json.loads(output.getvalue())] == ["online"]
