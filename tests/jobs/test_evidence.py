"""What a "done" rests on, and what the app's signs may settle. Judged by what the simulated phones recorded."""

import itertools
import time
from datetime import timedelta
from importlib import import_module
from types import SimpleNamespace

import pytest
from django.apps import apps
from django.db import connection

from core.phrases import phrase
from dedup.claims import Claim
from dedup.models import LedgerEntry
from jobs.progress import decisions
from jobs.progress.board import Board
from jobs.runner.labels import look_alike
from jobs.scheduling import queueing
from notify.models import InboxItem
from simulator import faults, troubles
from tests.jobs.test_exactly_once import CHECK_IN, SCREEN_IDENTITY, statuses
from tests.jobs.test_nobody_unseen import LIST, SWITCH, each_account
from tests.support.fleet import OPEN, check_in_job
from tests.support.history import History
from tests.support.waiting import wait_until

VERIFY = {"verify": {"text": "Checked in today"}}
SIGNS = VERIFY | {"not_done": {"id": "status", "text": "Not checked in yet"}}
ALWAYS_SHOWS = {"verify": {"id": "status"}}


@pytest.fixture(autouse=True)
def _short_waits(monkeypatch):
    monkeypatch.setattr("dedup.claims.APP_CATCH_UP", timedelta(seconds=0.1))
    monkeypatch.setattr("jobs.runner.block_runner.NOT_DONE_SECONDS", 0.1)
    monkeypatch.setattr("jobs.runner.reading.SETTLE_SECONDS", 0)


def once(**settings):
    return {"once": {"identity": SCREEN_IDENTITY, "steps": [CHECK_IN], **settings}}


def evidence():
    return dict(LedgerEntry.objects.values_list("identity", "evidence"))


@pytest.mark.parametrize(
    ("signs", "rests_on"), [(SIGNS, "confirmed"), (VERIFY, "confirmed"), (ALWAYS_SHOWS, "sent"), ({}, "sent")]
)
def test_a_done_says_what_it_rests_on(fleet, signs, rests_on):
    fleet.add("a")

    fleet.run_steps(once(**signs))

    assert (fleet.actions, evidence()) == ({"a": 1}, {"a": rests_on})


SKIPPED_TAP = CHECK_IN | {"when": {"not_visible": VERIFY["verify"], "within": 0}}


@pytest.mark.parametrize("way", ["its button stays", "its button is gone", "the job skips the tap", "it says so late"])
def test_an_account_that_the_app_shows_as_done_is_done_with_no_tap(fleet, way):
    phone = fleet.add("a")
    fleet.world.backend.check_in("a", "by hand", "")
    phone.app.hidden = {"checkin"} if "gone" in way else {"status"} if "late" in way else set()
    if "late" in way:
        looks = itertools.count()
        phone.intercept(lambda r: phone.app.hidden.clear() if "status" in str(r.params) and next(looks) == 1 else None)

    job = fleet.run_steps(once(**SIGNS, steps=[SKIPPED_TAP if "skips" in way else CHECK_IN])).job

    assert (fleet.actions, evidence(), Board(job).complete) == ({"a": 1}, {"a": "already_shown"}, True)


def test_a_skipped_tap_is_not_done_by_the_sign_of_an_account_that_is_not_known(fleet):
    fleet.add("b")
    fleet.world.backend.check_in("b", "by hand", "")

    job = fleet.run_steps(once(**SIGNS, identity="a", steps=[SKIPPED_TAP])).job

    assert statuses(job) == {"missing": ["a"]}


def test_do_it_again_overrides_what_the_app_shows(fleet):
    fleet.add("a")
    job = fleet.run_steps(once(**SIGNS)).job

    decisions.forget(job, "a")
    fleet.run(job)

    assert (fleet.actions, evidence()) == ({"a": 2}, {"a": "sent"})


def test_a_sign_that_showed_before_the_commit_settles_no_doubt(fleet):
    fleet.add("a").on_next_tap("checkin", faults.LOSE_REQUEST)
    job = fleet.run_steps(once(**ALWAYS_SHOWS)).job

    fleet.run(job)

    assert (fleet.actions, statuses(job)) == ({}, {"in_doubt": ["a"]})


def test_a_sign_that_an_edit_brought_in_settles_no_doubt_by_itself(fleet):
    fleet.add("a").on_next_tap("checkin", faults.LOSE_REQUEST)
    fleet.run_steps(once(**VERIFY))

    job = fleet.run_steps(once(**ALWAYS_SHOWS)).job

    assert (fleet.actions, statuses(job)) == ({}, {"in_doubt": ["a"]})


def test_not_done_counts_only_after_the_whole_timeout(fleet, monkeypatch):
    monkeypatch.setattr("jobs.runner.app_state.STEADY_SECONDS", 0.1)
    phone = fleet.add("a")
    troubles.confirm_late(phone, 2)
    phone.on_next_tap("checkin", faults.LOSE_REPLY)
    job = fleet.run_steps(once(**SIGNS, timeout=3)).job

    fleet.run(job)

    assert (fleet.actions, evidence()) == ({"a": 1}, {"a": "confirmed"})


def test_stop_lets_a_sent_commit_be_verified_and_sends_nothing_more(fleet):
    phone = fleet.add("a")
    troubles.confirm_late(phone, 1.5)
    steps = [{"click_el": {"id": "checkin", "commit": True}}, {"wait": 30}, {"click_el": {"id": "open_feed"}}]
    job = fleet.load({"name": "Slow", "steps": [OPEN, once(**SIGNS, timeout=30, steps=steps)]})
    queueing.run_now(job)
    wait_until(lambda: fleet.actions)

    queueing.stop(job)
    fleet.settle(job)

    assert (job.runs.get().status, evidence(), phone.app.screen) == ("stopped", {"a": "confirmed"}, "home")


def test_a_tap_that_the_phone_turned_down_is_done_if_the_app_confirms_it(fleet):
    fleet.add("a").on_next_tap("checkin", faults.REFUSE_RELEASE)

    run = fleet.run_steps(once(**VERIFY))

    assert (run.status, fleet.actions, evidence()) == ("success", {"a": 1}, {"a": "confirmed"})


def test_a_tap_that_went_to_the_account_before_is_a_doubt_and_nobody_acts_twice(fleet):
    phone = fleet.add("a", "b", "c")
    phone.app.account = "c"
    # Until the second switch, the session stays that of “c”.
    troubles.switch_late(phone, lambda: sum(event.name == "account_row" for event in phone.events) > 1)
    job = fleet.load(check_in_job())

    (run,) = fleet.run(job)
    assert (run.status, fleet.actions) == ("failed", {"b": 1, "c": 1})
    assert statuses(job) == {"in_doubt": ["a"], "done": ["b", "c"]}
    assert "may have gone to c" in str(InboxItem.objects.open().get().text)

    fleet.run(job)
    assert (fleet.actions, Board(job).complete) == ({"a": 1, "b": 1, "c": 1}, True)


def test_an_account_done_by_hand_leaves_nobody_in_doubt(fleet):
    fleet.add("a", "b", "c")
    fleet.world.backend.check_in("b", "by hand", "")
    job = fleet.load(check_in_job())

    (run,) = fleet.run(job)

    assert (run.status, fleet.actions, InboxItem.objects.count()) == ("success", {"a": 1, "b": 1, "c": 1}, 0)
    assert evidence() == {"a": "confirmed", "b": "already_shown", "c": "confirmed"}


def test_after_an_account_that_was_left_undone_the_next_waits_for_the_app_to_switch(fleet):
    phone = fleet.add("a", "b")
    phone.on_next_tap("checkin", faults.REFUSE)

    def looks_since_the_switch():
        since = itertools.takewhile(lambda request: not request.is_tap, reversed(list(phone.requests)))
        return sum("status" in str(request.params) for request in since)

    troubles.switch_late(phone, lambda: looks_since_the_switch() > 1)

    job = fleet.run_steps(LIST, each_account(*SWITCH, once(**SIGNS, identity="${account}"), on_error="continue")).job

    assert (fleet.actions, statuses(job)) == ({"b": 1}, {"in_doubt": ["a"], "done": ["b"]})


@pytest.mark.parametrize("signs", [VERIFY, {}], ids=["verify", "no sign"])
@pytest.mark.parametrize("when", ["at once", "after a restart"])
@pytest.mark.parametrize("name", ["10001", "Ann"])
def test_a_label_that_changes_when_it_acts_does_not_act_again(fleet, name, when, signs):
    phone, points = fleet.add(name), [120]
    troubles.relabel(phone, "account_id", lambda text: f"{text} · {points[0]} pts")
    if when == "at once":
        phone.on_next_tap("checkin", faults.after(lambda: points.insert(0, 125)))
    job = fleet.run_steps(once(**signs)).job
    points.insert(0, 125)

    fleet.run(job)

    assert fleet.actions == {name: 1}
    assert statuses(job) == {"done": [f"{name} · 120 pts"], "in_doubt": [f"{name} · 125 pts"]}
    assert "“pattern”" in str(InboxItem.objects.open().get().text)


@pytest.mark.parametrize("accounts", [("ann@corp.com", "bob@corp.com"), ("Shop East Ann", "Shop East Bob")])
def test_accounts_that_a_loop_switches_between_are_not_taken_for_one(fleet, accounts):
    phone = fleet.add(*accounts)
    troubles.relabel(phone, "account_id", lambda text: text.removeprefix("ID: "))
    block = {"identity": {"id": "account_id"}, "timeout": 1, "steps": [{"click_el": {"id": "checkin"}}]}
    switch = [{"click_el": {"id": "switch_account"}}, {"click_el": {"id": "account_row", "index": 1}}]

    fleet.run_steps({"loop": {"times": 2, "steps": [{"once": block}, *switch]}})

    assert fleet.actions == dict.fromkeys(accounts, 1)


def test_two_addresses_at_one_domain_do_not_look_alike():
    assert not look_alike("ann@corp.com", "bob@corp.com")
    assert look_alike("ann@corp.com · 120 pts", "ann@corp.com · 125 pts")


def test_accounts_that_differ_only_in_their_number_are_not_taken_for_one(fleet):
    phone = fleet.add("10001", "10002")
    troubles.relabel(phone, "account_id", lambda text: f"{text} · 120 pts")
    phone.on_next_tap("checkin", faults.after(lambda: setattr(phone.app, "account", "10002")))
    job = fleet.run_steps(once()).job

    fleet.run(job)

    assert (fleet.actions, Board(job).complete) == ({"10001": 1, "10002": 1}, True)


@pytest.mark.parametrize("shown", ["ID:\u00a0\u202a10001\u202c", "ID: 100\u200b01", "ID: １０００１"])
def test_a_pattern_reads_one_identity_whatever_marks_come_with_it(fleet, shown):
    troubles.relabel(fleet.add("10001"), "account_id", lambda _text: shown)

    job = fleet.run_steps(once(identity={"id": "account_id", "pattern": r"ID: (\d+)"})).job

    assert statuses(job) == {"done": ["10001"]}


def test_a_doubt_that_another_accounts_tap_settled_puts_that_account_in_doubt(fleet):
    phone = fleet.add("a", "b")
    phone.on_next_tap("account_row", faults.REFUSE)
    phone.on_next_tap("checkin", faults.LOSE_REQUEST)
    fleet.run(job := fleet.load(check_in_job()))
    assert statuses(job) == {"in_doubt": ["b"], "missing": ["a"]}
    phone.events.clear()
    troubles.switch_late(phone, lambda: sum(event.name == "account_row" for event in phone.events) > 1)

    fleet.run(job)

    assert (fleet.actions, statuses(job)) == ({"b": 1}, {"in_doubt": ["a"], "done": ["b"]})


def test_a_commit_that_waited_long_for_the_database_finds_its_element_again(fleet, monkeypatch):
    phone, begin_acting = fleet.add("a"), Claim.begin_acting
    waited = []
    monkeypatch.setattr("core.worker.timeouts.now", lambda: time.monotonic() - sum(waited))

    def slowly(claim, absent_sign):
        waited.append(60)
        phone.app.hidden.add("checkin")
        return begin_acting(claim, absent_sign)

    monkeypatch.setattr(Claim, "begin_acting", slowly)

    job = fleet.run_steps(once()).job

    assert ([event for event in phone.events if event.kind == "tap"], statuses(job)) == ([], {"missing": ["a"]})


def test_old_entries_get_only_the_evidence_that_their_notes_prove(db):
    past = History()
    notes = {
        "seen": "A later run saw it in the app.",
        "told": "Confirmed by %(person)s.",
        "again": "Forgotten by %(person)s.",
    }
    for identity, note in notes.items():
        entry = LedgerEntry.objects.filter(pk=past.act(identity).pk)
        entry.update(note=phrase(note, person="Ann"), evidence=None, state="open" if identity == "again" else "done")

    import_module("dedup.migrations.0003_evidence").fill_in_what_people_said(
        apps, SimpleNamespace(connection=connection)
    )

    stored = set(LedgerEntry.objects.values_list("identity", "evidence", "do_again"))
    assert stored == {("seen", None, None), ("told", "person", None), ("again", None, True)}
