"""Judged by what the simulated phones recorded."""

import threading
from datetime import UTC, datetime, timedelta

import pytest

from core import clock
from dedup.models import LedgerEntry
from jobs.models import Run
from jobs.progress import decisions
from jobs.progress.board import Board
from jobs.publishing import saving
from jobs.scheduling import queueing
from notify.models import InboxItem
from simulator import faults
from tests.support.fleet import OPEN, check_in_job
from tests.support.waiting import wait_until

SPELLINGS = pytest.mark.parametrize("spelling", ["once", "if_el"])
SCREEN_IDENTITY = {"id": "account_id", "pattern": r"ID: (.+)"}
CHECK_IN = {"click_el": {"id": "checkin"}}


@pytest.fixture(autouse=True)
def _short_waits(monkeypatch):
    monkeypatch.setattr("dedup.claims.APP_CATCH_UP", timedelta(seconds=0.1))
    monkeypatch.setattr("jobs.runner.block_runner.NOT_DONE_SECONDS", 0.1)


def statuses(job):
    return {name: identities for name, identities in Board(job).summary().items() if identities}


@SPELLINGS
def test_each_account_acts_once_however_often_the_job_runs(fleet, spelling):
    fleet.add("a", "b", "shared")
    fleet.add("shared", "c")
    job = fleet.load(check_in_job(spelling=spelling))

    for _ in range(3):
        assert {run.status for run in fleet.run(job)} == {"success"}

    assert fleet.actions == {"a": 1, "b": 1, "c": 1, "shared": 1}
    assert {checkin.note for checkin in fleet.world.checkins} == {"早上好"}
    assert statuses(job) == {"done": ["a", "b", "c", "shared"]}
    assert Board(job).complete


def test_forgetting_one_entry_repeats_only_that_one(fleet):
    fleet.add("a", "b")
    job = fleet.load(check_in_job())
    fleet.run(job)

    decisions.forget(job, " b ")
    fleet.run(job)

    assert fleet.actions == {"a": 1, "b": 2}


def test_everyone_acts_again_the_next_day(fleet, set_clock):
    fleet.add("a", "b")
    job = fleet.load(check_in_job())
    fleet.run(job)

    set_clock(clock.now() + timedelta(days=1))
    fleet.world.today = lambda: clock.now().date()
    assert statuses(job) == {"missing": ["a", "b"]}
    fleet.run(job)

    assert fleet.actions == {"a": 2, "b": 2}


def test_only_the_roster_acts_and_a_finished_roster_touches_no_phone(fleet):
    phones = [fleet.add("a", "b"), fleet.add("c", "d")]
    job = fleet.load(check_in_job(roster=["a", "d"]))

    run = fleet.run(job)[0]
    requests = [len(phone.requests) for phone in phones]

    assert fleet.actions == {"a": 1, "d": 1}
    assert "b is not on the roster." in [str(row.detail) for row in fleet.log(run)]
    assert fleet.run(job) == []
    assert [len(phone.requests) for phone in phones] == requests


@SPELLINGS
def test_a_signed_out_account_blocks_no_other_and_says_why_it_is_missing(fleet, spelling):
    fleet.add("a", "out", "b", signed_out=["out"])
    job = fleet.load(check_in_job(spelling=spelling))

    (run,) = fleet.run(job)

    assert fleet.actions == {"a": 1, "b": 1}
    assert (run.status, run.failed_step) == ("failed", "3.1.4")
    assert run.screenshot.read(2) == b"\xff\xd8"
    assert b"sign_in" in run.hierarchy.read()
    (missing,) = Board(job).outstanding
    assert (missing.name, "ID: out" in str(missing.why)) == ("out", True)

    decisions.exempt(job, "out", for_good=False)
    assert Board(job).complete
    assert fleet.run(job)[0].status == "success"


@SPELLINGS
@pytest.mark.parametrize("fault", ["LOSE_REPLY", "CRASH_AFTER", "DEAD_OBJECT", "LOSE_REQUEST", "CRASH_BEFORE"])
def test_a_tap_with_no_answer_is_in_doubt_until_a_later_run_sees_the_truth(fleet, spelling, fault):
    fleet.add("a", "b").on_next_tap("checkin", getattr(faults, fault))
    job = fleet.load(check_in_job(spelling=spelling))

    (run,) = fleet.run(job)
    assert statuses(job) == {"in_doubt": ["a"], "done": ["b"]}
    assert "unknown" in [row.result for row in fleet.log(run)]
    assert InboxItem.objects.open().get().picture

    fleet.run(job)
    assert fleet.actions == {"a": 1, "b": 1}
    assert statuses(job) == {"done": ["a", "b"]}
    assert not InboxItem.objects.open().exists()


@pytest.mark.parametrize(("fault", "acted"), [("LOSE_REPLY", 1), ("LOSE_REQUEST", 0)])
def test_without_verify_a_doubt_waits_for_a_person(fleet, fault, acted):
    fleet.add("a").on_next_tap("checkin", getattr(faults, fault))
    job = fleet.load(check_in_job(verify=False, retry={"max_attempts": 3, "delay": 0}))

    fleet.run(job)
    fleet.run(job)
    assert (fleet.actions["a"], statuses(job)) == (acted, {"in_doubt": ["a"]})

    (decisions.confirm if acted else decisions.forget)(job, "a")
    fleet.run(job)
    assert (fleet.actions["a"], statuses(job)) == (1, {"done": ["a"]})


def test_the_absence_of_verify_is_no_evidence(fleet):
    phone = fleet.add("a")
    phone.on_next_tap("checkin", faults.LOSE_REPLY)
    job = fleet.load(check_in_job())
    fleet.run(job)

    phone.app.hidden.add("status")
    fleet.run(job)

    assert (fleet.actions["a"], statuses(job)) == (1, {"in_doubt": ["a"]})


@pytest.mark.parametrize("why", ["its sender may only be paused", "it was sent to another phone"])
def test_not_done_is_not_believed_while_the_tap_could_still_land(fleet, why):
    fleet.add("a").on_next_tap("checkin", faults.LOSE_REQUEST)
    job = fleet.load(check_in_job())
    fleet.run(job)
    LedgerEntry.objects.update(**({"quiet_from": None} if "paused" in why else {"device_id": 0}))

    fleet.run(job)

    assert (fleet.actions["a"], statuses(job)) == (0, {"in_doubt": ["a"]})


@pytest.mark.parametrize(
    ("fault", "acted", "state"),
    [("SECURITY_EXCEPTION", 0, "missing"), ("REFUSE", 0, "in_doubt"), ("REFUSE_RELEASE", 1, "in_doubt")],
)
def test_a_tap_that_the_phone_refused_is_never_done_and_missing_only_if_it_cannot_have_landed(
    fleet, fault, acted, state
):
    fleet.add("a").on_next_tap("checkin", getattr(faults, fault))
    job = fleet.load(check_in_job(verify=False))

    (run,) = fleet.run(job)

    assert (fleet.actions["a"], statuses(job)) == (acted, {state: ["a"]})
    assert "developer options" in str(run.reason)


def test_a_failure_before_the_commit_step_is_retried(fleet):
    fleet.add("a").on_next_tap("account_row", faults.LOSE_REQUEST)
    job = fleet.load(check_in_job(retry={"max_attempts": 2, "delay": 0}))

    (run,) = fleet.run(job)

    assert (run.status, run.attempt, fleet.actions) == ("success", 2, {"a": 1})


def test_a_phone_that_skipped_a_claimed_account_takes_over_when_the_holder_fails(fleet):
    holder, other = fleet.add("shared", signed_out=["shared"]), fleet.add("shared")
    job = fleet.load(check_in_job())
    go_on = threading.Event()
    holding = holder.on_next_tap("account_row", lambda request: go_on.wait(30) and None)
    queueing.run_now(job, device_ids=[holder.device.pk])
    assert holding.wait(30)
    queueing.run_now(job, device_ids=[other.device.pk])
    wait_until(job.runs.filter(device=other.device, status="success").exists)

    go_on.set()
    fleet.settle(job)

    assert [checkin.serial for checkin in fleet.world.checkins] == [other.serial]
    assert Run.objects.latest("pk").trigger == "handover"


def test_a_block_that_ends_without_its_commit_is_not_done(fleet):
    fleet.add("a")
    never = {"if_el": {"id": "absent", "timeout": 0, "then": [CHECK_IN]}}

    run = fleet.run_steps({"once": {"identity": SCREEN_IDENTITY, "steps": [never, {"mark_done": None}]}})

    assert (run.status, statuses(run.job)) == ("success", {"missing": ["a"]})


def test_a_failure_after_the_commit_step_leaves_a_doubt(fleet):
    fleet.add("a")

    run = fleet.run_steps({"once": {"identity": SCREEN_IDENTITY, "steps": [CHECK_IN, {"wait_el": {"id": "absent"}}]}})

    assert (fleet.actions["a"], statuses(run.job)) == (1, {"in_doubt": ["a"]})


def test_an_identity_is_not_read_from_the_screen_that_a_tap_is_leaving(fleet):
    phone = fleet.add("a", "b")
    # As in an app whose "next account" button takes a moment.
    switch = threading.Timer(0.4, lambda: setattr(phone.app, "account", "b"))
    phone.on_next_tap("status", lambda request: switch.start())
    block = {"once": {"identity": SCREEN_IDENTITY, "steps": [CHECK_IN]}}

    run = fleet.run_steps({"click_el": {"id": "status"}}, block)

    assert (fleet.actions, statuses(run.job)) == ({"b": 1}, {"done": ["b"]})


def test_nothing_is_sent_if_the_account_on_the_screen_changed_after_the_claim(fleet):
    phone = fleet.add("a", "b")
    phone.on_next(lambda request: request.method == "setText", lambda request: setattr(phone.app, "account", "b"))
    steps = [{"input_text": {"id": "note", "value": "x"}}, CHECK_IN]

    run = fleet.run_steps({"once": {"identity": SCREEN_IDENTITY, "steps": steps}})

    assert (run.status, fleet.actions) == ("failed", {})


@pytest.mark.parametrize("identity", [{"id": "absent"}, {"value": " "}, {"value": "x" * 201}])
def test_once_fails_on_an_unreadable_identity(fleet, identity):
    fleet.add("a")

    run = fleet.run_steps({"once": {"identity": identity, "steps": [CHECK_IN]}})

    assert (run.status, fleet.actions, LedgerEntry.objects.count()) == ("failed", {}, 0)


def test_if_el_acts_on_an_unreadable_identity_but_not_again_by_itself(fleet):
    fleet.add("a", name="one"), fleet.add("b", name="two")
    block = {"if_el": {"dedup": {"id": "absent"}, "else": [CHECK_IN, {"mark_done": None}]}}
    steps = [OPEN, block, {"wait_el": {"id": "absent"}}]
    job = fleet.load({"name": "Old style", "steps": steps, "retry": {"max_attempts": 2, "delay": 0}})

    assert [run.attempt for run in fleet.run(job)] == [2, 2]

    assert fleet.actions == {"a": 1, "b": 1}
    assert statuses(job) == {"in_doubt": ["unreadable on one", "unreadable on two"]}


def test_an_account_that_acted_unread_does_not_act_again_when_a_retry_can_read_it(fleet):
    phone = fleet.add("a")
    phone.app.hidden.add("account_id")
    phone.on_next_tap("checkin", faults.after(phone.app.hidden.clear))
    steps = [OPEN, {"if_el": {"dedup": SCREEN_IDENTITY, "else": [CHECK_IN]}}, {"wait_el": {"id": "absent"}}]
    job = fleet.load({"name": "Old style", "steps": steps, "retry": {"max_attempts": 2, "delay": 0}})

    (run,) = fleet.run(job)

    assert (run.attempt, fleet.actions) == (2, {"a": 1})
    assert statuses(job) == {"in_doubt": ["unreadable on sim-1"], "missing": ["a"]}


def test_a_doubt_is_not_settled_by_what_the_app_shows_the_next_day(fleet, set_clock):
    phone = fleet.add("a")
    phone.on_next_tap("checkin", faults.LOSE_REQUEST)
    job = fleet.load(check_in_job())
    fleet.run(job)
    midnight = job.period().end
    phone.on_next_tap("account_row", lambda request: set_clock(midnight))

    fleet.run(job)

    assert LedgerEntry.objects.earliest("pk").state == "in_doubt"


def test_with_no_identity_each_phone_acts_once_whatever_it_is_called(fleet):
    phone = fleet.add("a", name="old")
    job = fleet.load({"name": "By phone", "steps": [OPEN, {"once": {"steps": [CHECK_IN]}}]})
    fleet.run(job)

    phone.device.name = "new"
    phone.device.save()
    fleet.run(job)
    assert (fleet.actions["a"], statuses(job)) == (1, {"done": ["new"]})

    decisions.forget(job, "new")
    fleet.run(job)
    assert fleet.actions["a"] == 2


def test_an_identity_can_be_an_account_with_an_item(fleet):
    fleet.add("a"), fleet.add("stranger")
    block = {"once": {"identity": [SCREEN_IDENTITY, {"value": "${item}"}], "steps": [CHECK_IN]}}
    steps = [OPEN, {"for_each": {"values": ["x", "y", "x"], "steps": [block]}}]
    job = fleet.load({"name": "Items", "roster": ["a", "z"], "steps": steps})

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("jobs.runner.reading.SETTLE_SECONDS", 0)
        fleet.run(job)

    assert fleet.actions == {"a": 2}
    assert statuses(job) == {"done": ["a | x", "a | y"], "missing": ["z"]}


def test_a_claim_made_before_midnight_acts_for_the_new_day(fleet, set_clock):
    phone = fleet.add("a")
    job = fleet.load(check_in_job())
    midnight = job.period().end
    phone.on_next_tap("account_row", lambda request: set_clock(midnight - timedelta(seconds=0.5)))

    fleet.run(job)
    fleet.run(job)

    assert fleet.actions == {"a": 1}
    assert list(LedgerEntry.objects.order_by("pk").values_list("state", flat=True)) == ["open", "done"]
    assert LedgerEntry.objects.latest("pk").acted_at >= midnight


def _rename_block(data):
    data["steps"][2]["for_each"]["steps"][0]["once"]["name"] = "renamed"


def _replace_block(data):
    _rename_block(data)
    data["steps"][2]["for_each"]["steps"][0]["once"]["steps"][-1]["click_el"]["timeout"] = 3


EDITS = {
    "rename": lambda data: data.update(name="Another name"),
    "add a step": lambda data: data["steps"].insert(0, {"wait": 0}),
    "rename the block": _rename_block,
    "rename and change the block": _replace_block,
    "to weeks": lambda data: data.update(dedup={"reset": "week"}),
    "to once ever": lambda data: data.update(dedup={"reset": "all"}),
    "to hours": lambda data: data.update(dedup={"reset": "hours", "hours": 1}),
    "respell": lambda data: data.update(steps=check_in_job(spelling="if_el")["steps"]),
}


@pytest.mark.parametrize("edit", EDITS)
def test_no_edit_makes_a_finished_account_due_again(fleet, set_clock, edit):
    fleet.add("a")
    set_clock(morning := datetime(2031, 3, 5, 9, 10, tzinfo=clock.zone()).astimezone(UTC))
    job = fleet.load(data := check_in_job())
    fleet.run(job)

    set_clock(morning + timedelta(hours=5))
    saving.set_state(job, enabled=False, archived=True)
    EDITS[edit](data)
    job = fleet.load(data)
    fleet.run(job)

    assert (fleet.actions, statuses(job)) == ({"a": 1}, {"done": ["a"]})
