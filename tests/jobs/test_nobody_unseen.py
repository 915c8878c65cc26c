"""An account that a run did not get to is on the board, or else the job is not complete."""

import pytest
from django.urls import reverse
from lxml import html

from jobs.progress import decisions
from jobs.progress.board import Board
from simulator import faults
from tests.jobs.test_exactly_once import CHECK_IN, SCREEN_IDENTITY, statuses
from tests.support.fleet import OPEN, check_in_job

LIST = {"click_el": {"id": "switch_account"}}
SWITCH = [OPEN, LIST, {"click_el": {"id": "account_row", "text": "${account}"}}]
BY_VALUE = {"once": {"identity": "${account}", "steps": [CHECK_IN]}}


def each_account(*steps, **settings):
    return {"for_each": {"el": {"id": "account_row"}, "as": "account", "steps": list(steps), **settings}}


def test_accounts_that_were_listed_and_not_reached_are_missing(fleet):
    fleet.add("a", "b", "c").on_next_tap("checkin", faults.DROP_LINK_AFTER)
    job = fleet.load(check_in_job())

    (run,) = fleet.run(job)

    assert statuses(job) == {"in_doubt": ["a"], "missing": ["b", "c"]}
    not_tried = f"Not tried: the loop ended at “b”, before its turn. {run.reason.values['reason']}"
    assert [str(line.why) for line in Board(job).lines[1:]] == [str(run.reason), not_tried]


def test_an_account_is_missing_until_its_items_have_been_met(fleet):
    phone = fleet.add("a", "b")
    phone.on_next_tap("account_row", faults.REFUSE)
    block = {"once": {"identity": ["${account}", "${item}"], "steps": [CHECK_IN]}}

    job = fleet.run_steps(LIST, each_account(*SWITCH, {"for_each": {"values": ["x"], "steps": [block]}})).job
    assert statuses(job) == {"missing": ["a", "b"]}

    fleet.run(job)
    assert statuses(job) == {"done": ["a | x", "b | x"]}


ONLY_A = {"value": "${account}", "equals": "a"}
PASSING_OVER = {
    "when": each_account(*SWITCH, BY_VALUE | {"when": ONLY_A}),
    "if_el": each_account(*SWITCH, {"if_el": {"text": "ID: a", "timeout": 0, "then": [BY_VALUE]}}),
    "break": each_account(*SWITCH, BY_VALUE, "break"),
    "limit": each_account(*SWITCH, BY_VALUE, limit=1),
}


@pytest.mark.parametrize("way", PASSING_OVER)
def test_a_row_that_the_job_itself_passes_over_is_not_expected(fleet, way):
    fleet.add("a", "Add account")

    job = fleet.run_steps(LIST, PASSING_OVER[way]).job

    assert (statuses(job), Board(job).complete) == ({"done": ["a"]}, True)


def test_an_account_that_fails_before_its_block_is_missing_and_can_be_excused(fleet):
    fleet.add("a", "out", signed_out=["out"])

    job = fleet.run_steps(
        LIST, each_account(*SWITCH, {"wait_el": {"id": "checkin"}}, BY_VALUE, on_error="continue")
    ).job

    assert statuses(job) == {"done": ["a"], "missing": ["out"]}
    decisions.exempt(job, "out", for_good=False)
    assert Board(job).complete


def test_a_job_is_not_complete_after_going_past_an_account_that_it_could_not_name(fleet, monkeypatch):
    monkeypatch.setattr("jobs.runner.reading.SETTLE_SECONDS", 0)
    phone = fleet.add("a", "out", signed_out=["out"])
    block = {"once": {"identity": SCREEN_IDENTITY, "steps": [CHECK_IN]}}

    job = fleet.run_steps(LIST, each_account(*SWITCH, block, on_error="continue")).job
    assert (Board(job).complete, Board(job).phones_with_work()) == (False, {phone.device.pk})

    phone.app.signed_out.clear()
    fleet.run(job)
    assert (fleet.actions, Board(job).complete) == ({"a": 1, "out": 1}, True)


def test_excusing_the_phone_settles_an_account_that_it_could_not_name(fleet, monkeypatch, admin_client):
    monkeypatch.setattr("jobs.runner.reading.SETTLE_SECONDS", 0)
    phone = fleet.add("a", "out", signed_out=["out"], name="one")
    block = {"once": {"identity": SCREEN_IDENTITY, "steps": [CHECK_IN]}}
    job = fleet.run_steps(LIST, each_account(*SWITCH, block, on_error="continue")).job
    assert "“out” failed before its account could be read." in admin_client.get(job.get_absolute_url()).text

    phones = html.fromstring(admin_client.get(reverse("admin:jobs_job_phones", args=[job.pk])).text)
    admin_client.post(*phones.xpath("//button[.='Excuse']/@formaction"))
    assert (Board(job).complete, Board(job).phones_with_work()) == (True, set())

    decisions.forget(job, "a")
    assert (Board(job).complete, Board(job).phones_with_work()) == (False, {phone.device.pk})
    decisions.expect_again(job, "one")
    assert Board(job).phones_without_pass


def test_the_accounts_after_the_one_that_stopped_a_loop_have_their_own_reason(fleet):
    fleet.add("a", "out", "z", signed_out=["out"])

    job = fleet.run_steps(LIST, each_account(*SWITCH, BY_VALUE)).job

    whys = {line.name: str(line.why) for line in Board(job).outstanding}
    assert whys["out"].startswith("The page was “Sign in”. Step 3.4.1: Nothing matched id=checkin")
    assert whys["z"] == "Not tried: the loop ended at “out”, before its turn."


@pytest.mark.parametrize("identity", ["${account}", SCREEN_IDENTITY], ids=["a value", "on the screen"])
def test_a_block_after_the_one_that_failed_says_so(fleet, monkeypatch, identity):
    monkeypatch.setattr("jobs.runner.reading.SETTLE_SECONDS", 0)
    fleet.add("a")
    taps = {"first": "checkin", "second": "absent", "third": "status"}
    blocks = [
        {"once": {"name": name, "identity": identity, "steps": [{"click_el": {"id": taps[name]}}]}} for name in taps
    ]

    job = fleet.run_steps(LIST, each_account(*SWITCH, *blocks, on_error="continue")).job

    second, third = (str(line.why) for line in Board(job).outstanding)
    assert second.startswith("The page was “Demo”. Step 3.5.1: Nothing matched id=absent")
    assert third == f"Not tried, as an earlier step failed for it. {second}"
