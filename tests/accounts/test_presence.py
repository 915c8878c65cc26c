"""What a list learns from the phones: new accounts, moves, and accounts that vanish."""

import json
from datetime import timedelta
from io import StringIO

import pytest
from django.core.management import CommandError, call_command
from django.urls import reverse

from accounts import lists, states, tasks
from accounts.models import Problem
from accounts.presence import found, problems, sightings
from accounts.sheets import editing
from devices.models import Device
from notify import inbox
from notify.models import InboxItem, Notice

pytestmark = pytest.mark.database


class Scene:
    def __init__(self):
        self.staff = lists.make_list("Staff")
        editing.put_rows(self.staff, [{"identity": "a", "owner": "Team A"}, "b"])
        self.phones = {name: Device.objects.create(name=name, serial=name) for name in ("one", "two")}

    def shows(self, phone, accounts, *, whole=True, apps="app"):
        sightings.note_shown(self.staff, self.phones[phone], apps, set(accounts), whole_list=accounts if whole else ())

    def ends(self):
        problems.report_vanished(self.staff.current_rows())

    def phone_of(self, identity):
        return str(self.staff.get_account(identity).device)


@pytest.fixture
def scene(db):
    return Scene()


def open_items():
    return [item.kind for item in InboxItem.objects.open()]


def test_new_accounts_make_one_item_and_are_accepted_with_their_phones(scene):
    scene.shows("one", "axy")
    scene.shows("two", "bz")
    (item,) = InboxItem.objects.open()
    assert str(item.text).endswith(": x, y, z")

    inbox.settle(item, "accept")

    assert [scene.phone_of(each) for each in "xyz"] == ["one", "one", "two"]
    assert open_items() == []


def test_an_ignored_account_is_not_offered_again_but_can_be_added(scene, admin_client):
    scene.shows("one", "abxy")
    admin_client.post(reverse("admin:accounts_account_ignore_found", args=[scene.staff.pk]), {"identity": ["x", "y"]})
    scene.shows("one", "abxy")
    assert open_items() == []

    with pytest.raises(CommandError, match="No phone has shown “q”"):
        call_command("found", "accept", "Staff", "x", "q")
    call_command("found", "accept", "Staff", "x", stdout=StringIO())
    call_command("found", "list", "Staff", "--ignored", "--json", stdout=(out := StringIO()))

    assert [each["identity"] for each in json.loads(out.getvalue())] == ["y"]
    assert scene.staff.current_rows().count() == 3


def test_the_item_closes_when_its_accounts_are_imported_or_leave_the_phone(scene):
    scene.shows("one", "abx")
    scene.shows("one", "ab")
    assert open_items() == [] == found.find(scene.staff)

    scene.shows("one", "aby")
    editing.put_rows(scene.staff, ["y"])
    tasks.update_inbox()
    assert open_items() == []


@pytest.mark.parametrize("order", [1, -1])
def test_an_account_that_moved_is_followed_with_no_alert_whichever_phone_runs_first(scene, order):
    scene.shows("one", "ab")

    for phone, accounts in [("one", "b"), ("two", "a")][::order]:
        scene.shows(phone, accounts)
    scene.ends()

    assert (scene.phone_of("a"), InboxItem.objects.count(), Notice.objects.count()) == ("two", 0, 0)


def test_an_account_that_another_phone_still_has_has_not_vanished(scene):
    scene.shows("two", "a")
    scene.shows("one", "ab")
    scene.shows("one", "b")
    scene.ends()

    assert (scene.phone_of("a"), open_items()) == ("two", [])


@pytest.mark.parametrize("how", [{"whole": False}, {"apps": "another app"}])
def test_a_part_of_a_list_or_another_apps_list_is_no_evidence(scene, how):
    scene.shows("one", "ab")
    scene.shows("one", "b", **how)
    scene.ends()

    assert open_items() == []


def test_a_vanished_account_is_reported_once_until_it_has_been_seen_again(scene):
    def twice_without_it():
        for _run in range(2):
            scene.shows("one", "b")
            scene.ends()

    scene.shows("one", "ab")
    twice_without_it()
    inbox.settle(InboxItem.objects.get(), "keep")
    twice_without_it()
    assert (open_items(), Notice.objects.get().owner) == ([], "Team A")

    scene.shows("one", "ab")
    twice_without_it()
    assert (open_items(), Notice.objects.count()) == (["account_vanished"], 2)

    scene.shows("two", "a", whole=False)
    assert open_items() == []


def test_a_job_that_never_ends_delays_the_report_only_for_a_while(scene):
    scene.shows("one", "ab")
    scene.shows("one", "b")
    tasks.update_inbox()
    assert open_items() == []

    Problem.objects.update(since=Problem.objects.get().since - timedelta(minutes=16))
    tasks.update_inbox()
    assert open_items() == ["account_vanished"]


@pytest.mark.parametrize(("choice", "state"), [("activate", "active"), ("pause", "paused"), ("retire", "retired")])
def test_a_choice_on_a_signed_out_account_sets_its_state(scene, choice, state):
    for _run in range(2):
        problems.mark_signed_out(scene.staff.get_account("a"), scene.phones["one"], "Round")

    inbox.settle(InboxItem.objects.get(), choice)

    assert (scene.staff.get_account("a").state, Notice.objects.count(), Problem.objects.count()) == (state, 1, 0)


def test_a_state_that_a_person_set_is_not_changed_by_a_job(scene):
    states.set_state(scene.staff.get_account("a"), "signed_out")
    states.set_state(scene.staff.get_account("b"), "paused")

    problems.mark_signed_out(scene.staff.get_account("b"), scene.phones["one"], "Round")
    problems.mark_working(scene.staff.current_rows(), scene.phones["one"])

    assert [each.state for each in scene.staff.current_rows()] == ["signed_out", "paused"]
