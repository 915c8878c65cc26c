"""What `times` and `cooldown` send, and what the app's signs prove about them, on simulated phones."""

from datetime import datetime, timedelta

import pytest

from core import clock
from core.phrases import verbatim
from dedup.claims import Claim, Holder, Scope
from jobs.runner.app_state import AppState
from tests.jobs.test_evidence import SIGNS, VERIFY, _short_waits, once  # noqa: F401
from tests.support.fleet import OPEN, load

TOAST = {"verify": {"toast": "Checked in"}}


def job_with(**keys):
    return load({"name": "Water", "steps": [OPEN, once(**keys)]})


def turns(job):
    return [entry.evidence or entry.state for entry in job.ledger.order_by("turn")]


@pytest.mark.parametrize(
    ("signs", "rest_on"),
    [
        (TOAST, ["confirmed"] * 3),
        (VERIFY, ["confirmed", "sent", "sent"]),
        # The app says that there is nothing to do, and its sign is the first turn's.
        (SIGNS, ["confirmed", "open"]),
    ],
)
def test_one_visit_performs_every_turn_and_a_sign_proves_only_the_one_that_it_appeared_for(fleet, signs, rest_on):
    fleet.add("a")
    job = job_with(times=3, **signs)

    runs = fleet.run(job) + fleet.run(job)

    assert [run.status for run in runs] == ["success"] * 2
    assert (turns(job), fleet.actions) == (rest_on, {"a": len(rest_on) - rest_on.count("open")})


def test_an_app_that_is_done_before_the_first_turn_is_sent_none(fleet):
    fleet.add("a")
    fleet.run_steps({"click_el": {"id": "checkin"}})

    fleet.run(job := job_with(times=3, **SIGNS))

    assert (turns(job), fleet.actions) == (["already_shown"] * 3, {"a": 1})


def test_a_turn_that_was_lost_after_its_tap_is_confirmed_before_the_next(fleet, monkeypatch):
    fleet.add("a")
    job = job_with(times=2, **VERIFY)
    with monkeypatch.context() as patch:
        patch.setattr(AppState, "after_commit", lambda *_: None)
        fleet.run(job)
    assert turns(job) == ["in_doubt"]

    fleet.run(job)

    assert (turns(job), fleet.actions) == (["confirmed", "sent"], {"a": 2})


def test_not_done_settles_no_doubt_of_a_counted_block(fleet):
    phone = fleet.add("a")
    job = job_with(times=2, **SIGNS)
    for turn in (1, 2):
        claim = Claim(Scope(job.key, "", "a", job.period_of(""), turn), Holder(0, job.name, phone.device.pk, "phone"))
        claim.take(), claim.begin_acting("absent"), claim.abandon(verbatim("Lost."))

    fleet.run(job)

    assert (turns(job), fleet.actions) == (["in_doubt"] * 2, {})


def test_a_cooldown_skips_the_account_and_says_until_when(fleet, set_clock):
    set_clock(datetime(2031, 3, 4, 20, tzinfo=clock.zone()))
    fleet.add("a")
    job = job_with(dedup={"cooldown": "8h"}, **TOAST)
    fleet.run(job)

    (run,) = fleet.run(job)
    assert "a is due again at 2031-03-05 04:00." in [str(row.detail) for row in fleet.log(run)]
    set_clock(clock.now() + timedelta(hours=8))
    fleet.run(job)

    assert fleet.actions == {"a": 2}
