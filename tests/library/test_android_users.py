"""The library on phones that have more than one Android user."""

import pytest

from library import notifications
from library.models import Rollout, Slot
from library.rollouts import installer
from notify.inbox import settle
from simulator import PROFILES
from tests.library.kit import DEMO, add, add_app, bundle, changes, open_items, reach, start

OTHER = "com.example.other"


def test_every_kind_of_phone_takes_a_new_app_and_a_bundle_and_gets_no_clone(phones):
    fleet = [phones.add(profile=name) for name in PROFILES]
    add_app(3, OTHER)
    add(bundle(), "demo.xapk")

    lines = reach(start(package=OTHER)) + reach(start())

    assert [str(line.message) for line in lines if line.state != "done"] == []
    assert [phone.packages[OTHER].users for phone in fleet] == [{0}] * len(fleet)
    assert [phone.packages[DEMO].users for phone in fleet] == [{0, 999} if p.profile.dual_apps else {0} for p in fleet]
    assert all(phone.files.get(f"/sdcard/Android/obb/{DEMO}/main.2.{DEMO}.obb") for phone in fleet)


def test_a_failing_pm_is_named_and_tried_only_a_few_times(phones):
    phone = phones.add()
    phone.canned["pm"] = "\nException occurred while executing 'list':\njava.lang.SecurityException: Not allowed\n"
    add_app(2)

    (line,) = reach(start())

    assert (line.state, line.setbacks) == ("failed", installer.MOST_SETBACKS)
    assert "SecurityException: Not allowed" in str(line.message)
    assert "cable" not in str(line.message)


def test_a_second_copy_is_made_from_the_phones_newer_version_and_removed_alone(phones):
    phone = phones.add(profile="xiaomi-clone")
    phone.packages[DEMO].users, phone.packages[DEMO].version_code = {0}, 9
    add_app(2)
    copy = {"package": DEMO, "user": 999}

    assert phones.run_steps({"install_app": copy}).status == "success"
    assert (phone.packages[DEMO].users, changes(phone)) == ({0, 999}, [])
    assert phones.run_steps({"uninstall_app": copy}).status == "success"

    assert phone.packages[DEMO].users == {0}
    assert not Slot.objects.filter(seen=Slot.Seen.ABSENT).exists()


def test_an_approved_wipe_also_removes_the_copy_that_holds_the_newer_version(phones):
    phone = phones.add(profile="xiaomi-clone")
    phone.packages[DEMO].version_code = 9
    assert phones.run_steps({"uninstall_app": DEMO}).status == "success"
    assert phone.packages[DEMO].users == {999}
    add_app(2)
    reach(start())

    settle(*open_items(notifications.NEEDS_WIPE), "wipe")

    assert reach(Rollout.objects.latest("pk"))[0].state == "done"
    assert (phone.packages[DEMO].users, phone.packages[DEMO].version_code) == ({0}, 2)


@pytest.mark.parametrize("user", [0, 999])
def test_a_part_of_the_system_is_not_uninstalled(phones, user):
    phone = phones.add(profile="xiaomi-clone")

    run = phones.run_steps({"uninstall_app": {"package": "com.android.systemui", "user": user}})

    assert "part of the phone's system" in str(run.reason)
    assert phone.packages["com.android.systemui"].users == {0, 999}
