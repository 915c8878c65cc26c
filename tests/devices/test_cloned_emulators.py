"""Emulators that share their serial number and Android ID, each listed by name and by port."""

from itertools import permutations

import pytest

from devices import pool
from devices.discovery import candidates, hardware_ids
from devices.models import Candidate, Device
from simulator.hardware import BOOT_ID
from tests.support.fleet import OPEN

ONCE_A_PHONE = {"name": "J", "steps": [OPEN, {"once": {"steps": [{"click_el": {"id": "checkin"}}]}}]}


def clones(world):
    return [world.add_phone(f"emulator-{port}", [str(port)], profile="cloned-emulator") for port in (5554, 5556)]


@pytest.mark.parametrize("order", [order for order in permutations(range(4)) if order[0] == 0])
def test_four_addresses_make_two_phones_in_any_order(world_and_pool, order):
    phones = clones(world_and_pool)
    addresses = [address for phone in phones for address in (phone.serial, phone.address)]

    for place in order:
        pool.add(addresses[place])

    records = {frozenset(pair) for pair in Device.objects.values_list("serial", "spare_serial")}
    assert records == {frozenset((phone.serial, phone.address)) for phone in phones}


def test_a_scan_offers_each_clone_once_and_none_that_is_in_the_pool(world_and_pool):
    phones = clones(world_and_pool)

    candidates.scan()
    assert sorted(Candidate.objects.values_list("serial", flat=True)) == [phone.serial for phone in phones]
    for phone in phones:
        pool.add(phone.serial)
    candidates.scan()

    assert not Candidate.objects.exists()
    assert dict(Device.objects.values_list("serial", "spare_serial")) == {each.serial: each.address for each in phones}


def test_containers_that_share_their_computers_boot_id_are_two_phones(world_and_pool):
    first, second = (world_and_pool.add_phone(name) for name in "ab")
    second.files.place(BOOT_ID, first.files.get(BOOT_ID).content)

    candidates.scan()

    assert Candidate.objects.count() == 2


def test_a_second_record_of_one_emulator_does_not_act(fleet):
    """A list of addresses makes one, since it is imported without asking the phones."""
    first, second = clones(fleet.world)
    pool.add(first.serial)
    pool.add(second.serial)
    double = pool.enroll(first.address)
    hardware_ids.save_first_seen(double, hardware_ids.read(first.address))

    runs = {run.device_id: run for run in fleet.run(fleet.load(ONCE_A_PHONE))}

    assert fleet.actions == {"5554": 1, "5556": 1}
    assert "already in the pool" in str(runs[double.pk].reason)
