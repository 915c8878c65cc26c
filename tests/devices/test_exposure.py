"""A person decides whether to use a phone whose automation server can't be kept private."""

import json
import threading
from io import StringIO
from types import SimpleNamespace

import pytest
from django.core.management import call_command

from core.access import apikeys
from core.access.actors import Actor, Forbidden, acting_as
from core.models import AuditEntry, Route
from devices import pool, preferences
from devices.driver import Phone
from devices.health import exposure, leftover_servers
from devices.models import Device
from notify import inbox
from notify.models import InboxItem
from tests.support.fleet import check_in_job


def questions():
    return InboxItem.objects.open().filter(kind="server_exposed")


def command(*words):
    call_command(*words, "--json", stdout=(printed := StringIO()))
    return json.loads(printed.getvalue())


@pytest.fixture
def refused(fleet):
    """A phone that rejects the dex, and the job that has failed on it."""
    sim, job = fleet.add("10001", name="Old one"), fleet.load(check_in_job())
    sim.server_flaw = "rejects_dex"
    (run,) = fleet.run(job)
    return SimpleNamespace(sim=sim, job=job, run=run, device=Device.objects.get())


def test_nothing_runs_and_a_person_is_asked_once(fleet, refused):
    fleet.run(refused.job)

    assert refused.run.status == "failed"
    assert not fleet.actions and not refused.sim.server_running
    assert "rejected the file" in str(questions().get().text)
    assert "rejected the file" in command("device", "list")[0]["server_exposure"]


def test_a_phone_is_used_once_allowed_and_no_longer_once_forbidden(fleet, refused):
    inbox.settle(questions().get(), "allow")
    fleet.run(refused.job)
    assert fleet.actions == {"10001": 1}
    assert refused.sim.server_running

    command("device", "do", "forbid_exposed_server", "Old one")

    assert fleet.run_steps({"click_el": {"id": "note"}}).status == "failed"
    assert not refused.sim.server_running and questions().count() == 1
    decisions = [str(entry.action) for entry in AuditEntry.objects.order_by("pk") if "exposed" in str(entry.action)]
    assert decisions == ["Allowed an exposed automation server", "Forbade an exposed automation server"]


def test_allowing_one_phone_allows_no_other(fleet, refused):
    fleet.add("10002").server_flaw = "listens_everywhere"

    command("device", "do", "allow_exposed_server", "Old one")
    fleet.run(refused.job)

    assert fleet.actions == {"10001": 1}
    assert "open to the network" in str(questions().get().text)


def test_allowing_all_phones_opens_only_those_that_need_it(fleet, refused):
    sound = fleet.add("10002")
    fleet.add("10003").server_flaw = "rejects_dex"
    fleet.run(refused.job)

    inbox.settle(questions().first(), "allow_all")

    assert not questions()
    fleet.run(refused.job)
    assert fleet.actions == {"10001": 1, "10002": 1, "10003": 1}
    assert sound.server.address == "127.0.0.1"
    assert AuditEntry.objects.filter(target=preferences.ALLOW_EXPOSED_SERVER.name).exists()


def test_allowing_all_phones_takes_the_right_to_change_settings(refused):
    keeper = Actor("keeper", Route.PANEL, has_perm=lambda permission: permission.startswith("devices."))

    with acting_as(keeper), pytest.raises(Forbidden):
        inbox.settle(questions().get(), "allow_all")

    assert questions() and not exposure.is_allowed(refused.device)


def test_the_question_goes_when_the_phone_takes_the_dex(fleet, refused):
    refused.sim.server_flaw = None

    fleet.run(refused.job)

    assert fleet.actions == {"10001": 1}
    assert not questions() and not Device.objects.get().server_exposure


def test_the_phones_page_says_why_and_takes_the_decision(refused, admin_client):
    page = refused.device.get_absolute_url()
    assert "Its runs fail until somebody accepts the risk." in admin_client.get(page).text

    form = {"action": "allow_exposed_server", "_selected_action": refused.device.pk, "confirmed": "1"}
    admin_client.post(page.removesuffix(f"{refused.device.pk}/change/"), form)

    assert "was accepted for this phone" in admin_client.get(page).text
    assert not questions()


def test_the_api_says_why_and_takes_the_decision(refused, client):
    key, url = {"Authorization": f"Bearer {apikeys.create('test', ['write'])[1]}"}, f"/api/devices/{refused.device.pk}"
    assert "rejected the file" in client.get(url, headers=key).json()["server_exposure"]

    body = {"action": "allow_exposed_server", "device_ids": [refused.device.pk]}
    client.post("/api/device-actions", body, "application/json", headers=key)

    assert client.get(url, headers=key).json()["allow_exposed_server"]
    assert not questions()


def test_a_replacement_does_not_inherit_the_permission(fleet, refused):
    exposure.allow(refused.device)

    successor = pool.replace(refused.device, fleet.add("10002").device, keep_ledger=True)

    assert not successor.allow_exposed_server and not successor.server_exposure


def test_a_worker_kills_servers_left_open_on_idle_phones_and_no_others(fleet, settings):
    left_open, closed = fleet.add("10001"), fleet.add("10002")
    left_open.server_flaw = "rejects_dex"
    worker_context = SimpleNamespace(worker=SimpleNamespace(host=settings.HOST_NAME), ending=threading.Event())
    worker_context.ending.wait = lambda seconds: True
    worker_context.raise_if_ending = lambda: None

    with Phone(left_open.serial) as earlier_release, Phone(closed.serial) as current:
        earlier_release.server.may_run = lambda exposure: True
        earlier_release.screen(), current.screen()

        leftover_servers.serve(worker_context)

        assert not left_open.server_running
        assert closed.server_running
