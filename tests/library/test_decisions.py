"""A person's decision outranks an auto-approval, and failures are counted and shown by phone."""

import pytest
from django.core.management import call_command
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from django.test import Client

from backup import hooks
from core import clock
from core.access import apikeys
from core.phrases import phrase
from devices import pool, reservations
from devices.models import Device
from library import backup_hooks, notifications
from library.models import Grant, Hold, Install, Inventory, MediaSet, Rollout, Slot
from library.rollouts import install_log, planning, plans
from notify.inbox import settle
from tests.library.kit import DEMO, add, add_app, changes, open_items, picture, reach, start, subscribe
from tests.support.waiting import wait_until

pytestmark = pytest.mark.slow


def fail(rollout):
    rollout.installs.update(state="working")
    for line in rollout.installs.all():
        install_log.end(line, Install.State.FAILED, phrase("The phone is disabled."))
    planning.refresh()


def running():
    return list(Install.objects.filter(active=True, rollout__state="running").values_list("asset__version_code"))


@pytest.fixture
def rollout(db):
    """5.0 on its way to a phone that has 2.0, under an auto-approval."""
    Slot.objects.create(device=Device.objects.create(serial="a"), item=DEMO, seen="present", version_code=2)
    add_app(2), add_app(3)
    Grant.objects.create()
    subscribe(app=add_app(5).app)
    return Rollout.objects.get()


@pytest.mark.parametrize("stop", [plans.cancel, plans.pause])
def test_a_stop_outlasts_another_install_and_a_retry_until_a_person_lifts_it(rollout, admin_client, stop):
    stop(rollout.pk)

    fail(start("3"))
    admin_client.post("/admin/library/slot/retry/")
    assert running() == []
    assert rollout.get_absolute_url() in admin_client.get("/admin/library/slot/?drift").text
    assert "Allow it again" in admin_client.get(rollout.get_absolute_url()).text

    admin_client.post(f"{rollout.get_absolute_url()}allow/")
    assert running() == [(5,)]


def test_the_api_and_the_commands_lift_a_cancel_and_retry_a_failure(rollout):
    api = Client(headers={"Authorization": f"Bearer {apikeys.create('ci', ['write'])[1]}"})
    for allow, retry in [
        (lambda pk: api.post(f"/api/rollouts/{pk}/allow"), lambda: api.post("/api/library/retry")),
        (lambda pk: call_command("app", "allow", pk), lambda: call_command("app", "retry")),
    ]:
        allow(plans.cancel(Rollout.objects.latest("pk").pk).pk)
        fail(Rollout.objects.latest("pk"))
        assert running() == []
        retry()
        assert running() == [(5,)]


def test_a_failure_is_not_forgotten_when_another_version_fails(rollout):
    fail(rollout)
    fail(start("3"))

    assert running() == []


@pytest.mark.parametrize(("end", "words"), [(fail, "is disabled"), (lambda it: plans.cancel(it.pk), "Cancelled by")])
@pytest.mark.parametrize("subscribed", [True, False])
def test_a_stopped_install_shows_its_version_and_its_reason(admin_client, end, words, subscribed):
    Slot.objects.create(device=Device.objects.create(serial="a"), item=DEMO, seen="present", version_code=2)
    old, _new = add_app(2), add_app(3)
    if subscribed:
        subscribe(app=old.app, pinned=old)

    end(start("3"))
    planning.refresh()

    ((_phone, (cell, _gallery)),) = admin_client.get("/admin/library/slot/?drift").context["rows"]
    assert (cell.state, cell.version, words in str(cell.reason)) == ("failed", "2.0", True)


def test_a_replaced_phone_is_unknown_and_due_for_a_scan_and_is_not_wiped(admin_client):
    old, new = (Device.objects.create(serial=serial) for serial in "ab")
    Slot.objects.create(device=old, item=DEMO, seen="present", version_code=6)
    Inventory.objects.create(device=old, traits={"sdk": 23}, scanned_at=clock.now(), due_at=clock.now())
    fail(rollout := plans.install_now(add_app(5).app, [old]))
    wipe = plans.replace(rollout.installs.get().pk)

    pool.replace(old, new, keep_ledger=True)

    ((_phone, (cell, _gallery)),) = admin_client.get("/admin/library/slot/").context["rows"]
    assert (cell.state, cell.version, wipe.installs.get().state) == ("unknown", "", "cancelled")
    assert Inventory.objects.values_list("traits", "due_at").get() == ({}, None)


@pytest.mark.parametrize("decide", [plans.cancel, plans.pause, lambda pk: Grant.objects.update(revoked=True)])
def test_a_restore_revives_no_auto_approval_against_a_later_decision(rollout, decide):
    restoring = hooks.RestoreContext(rollout.created_at.replace(year=2000), True)
    decide(rollout.pk)

    with [hook for hook in hooks.restore_hooks if hook.__module__ == backup_hooks.__name__][1](restoring):
        Hold.objects.all().delete()
        Grant.objects.update(revoked=False)

    assert (Grant.objects.get().revoked, "stay revoked" in str(restoring.findings[0])) == (True, True)


def ask_to_go_back(phones):
    phone = phones.add()
    phone.packages[DEMO].version_code = 6
    add_app(5)
    Grant.objects.create()
    subscribe(app=add_app(6).app)
    wait_until(lambda: not Rollout.objects.unfinished().exists())
    reach(start("5"))
    return phone, *open_items(notifications.NEEDS_WIPE)


def test_going_back_holds_the_subscriptions_version_back_on_that_phone(phones):
    phone, question = ask_to_go_back(phones)
    assert "asks for Demo 6.0 (6), which would then be held back" in str(question.text)

    settle(question, "wipe")
    reach(wipe := Rollout.objects.latest("pk"))
    planning.try_again()

    assert (changes(phone), Rollout.objects.latest("pk")) == ([("uninstall", ""), ("install", "5")], wipe)


def test_nothing_is_wiped_if_a_new_version_would_undo_it(phones):
    phone, question = ask_to_go_back(phones)
    reservations.reserve(phone.device)
    settle(question, "wipe")
    wipe = Rollout.objects.latest("pk")

    add_app(7)
    reservations.release(phone.device)

    assert "Nothing was uninstalled" in str(reach(wipe)[0].message)
    assert ("uninstall", "") not in changes(phone)


def test_a_full_phone_fails_once_and_the_next_is_the_canary(phones):
    full, *others = [phones.add() for _ in range(3)]
    full.storage.free = 1
    covers = MediaSet.objects.create(name="covers")
    for colour in ("red", "green", "blue", "black"):
        add(picture(colour), f"{colour}.png", media_set=covers)
    Grant.objects.create()
    subscribe(media_set=covers)

    reach(rollout := Rollout.objects.get())

    counts = plans.count_phones_by_state(rollout)
    assert (counts["failed"], counts["done"], Rollout.objects.get().failures) == (1, 2, 1)
    assert [len(phone.gallery) for phone in others] == [4, 4]
    assert rollout.installs.get(wave=2).device == others[0].device


@pytest.mark.slow
@pytest.mark.database
def test_stopped_slots_of_an_earlier_release_become_holds(transactional_db):
    def migrate(name):
        return MigrationExecutor(connection).migrate([("library", name)])

    for serial in "abc":
        Device.objects.create(serial=serial)
    subscribe(app=add_app(5).app)
    plans.approve((plan := Rollout.objects.get()).pk, plan.digest)
    failed = plan.installs.filter(device__serial="a")
    plans.cancel(plan.pk)
    failed.update(state="failed")
    plan.installs.filter(device__serial="c").delete()
    (latest,) = MigrationExecutor(connection).loader.graph.leaf_nodes("library")

    migrate("0004_clearer_labels")
    migrate(latest[1])

    held = Hold.objects.order_by("device").values_list("cause", "version_code", "rollout__state")
    assert list(held) == [(cause, 5, "cancelled") for cause in ("failed", "cancelled", "cancelled")]
    assert planning.try_again() == 1
