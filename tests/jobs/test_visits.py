"""`for_each_account` on simulated phones: who is visited, with how many switches, and what a failure holds up."""

import pytest

from tests.support.fleet import OPEN

CHECK_IN = {
    "once": {
        "name": "check-in",
        "verify": {"text": "Checked in today"},
        "not_done": {"text": "Not checked in yet"},
        "steps": [{"click_el": {"id": "checkin"}}],
    }
}
REWARD = {
    "once": {
        "name": "reward",
        "verify": {"text": "Reward claimed"},
        "steps": [{"click_el": {"id": "open_rewards"}}, {"click_el": {"id": "claim_reward", "commit": True}}],
    }
}
COLLECT = {"once": {"name": "collect", "verify": {"toast": "Collected"}, "steps": [{"click_el": {"id": "collect"}}]}}
ACCOUNTS = ["10001", "10002", "10003"]


def visit(*steps, **keys):
    return {
        "for_each_account": {
            "open": [{"click_el": {"id": "switch_account"}}],
            "el": {"id": "account_row"},
            "current": {"id": "account_id", "pattern": r"\d+"},
            "steps": list(steps or [CHECK_IN]),
            **keys,
        }
    }


def job_of(*steps, **settings):
    return {"name": "Round", "steps": [OPEN, *(steps or [visit()])], **settings}


def switches(phone):
    return sum(event.kind == "tap" and event.name == "account_row" for event in phone.events)


def each_once(*chores, accounts=ACCOUNTS):
    return {(account, chore): 1 for account in accounts for chore in chores}


@pytest.fixture(autouse=True)
def _short_waits(monkeypatch):
    monkeypatch.setattr("jobs.runner.navigation.TRANSITION_SECONDS", 0.05)
    monkeypatch.setattr("jobs.runner.account_switcher.SIGNED_OUT_SECONDS", 0.05)


def test_every_account_does_every_chore_with_one_switch_each_and_a_second_run_makes_none(fleet):
    phone = fleet.add(*ACCOUNTS)
    job = fleet.load(job_of(visit(CHECK_IN, REWARD, COLLECT)))

    (first,) = fleet.run(job)
    (second,) = fleet.run(job)

    assert (first.status, first.finished_pass, second.status, second.finished_pass) == ("success", True) * 2
    assert fleet.world.backend.chores == each_once("check-in", "reward", "collect")
    assert switches(phone) == 2
    assert phone.app.screen == "home"
