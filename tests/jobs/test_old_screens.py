"""What the screen showed before an action is no evidence of it. Judged by what the simulated phones recorded."""

import threading
from datetime import timedelta

import pytest

from jobs.progress.board import Board
from simulator import faults
from tests.jobs.test_exactly_once import CHECK_IN, SCREEN_IDENTITY, statuses
from tests.support.fleet import OPEN

NOT_DONE = {"text": "Not checked in yet"}
# It stands in for a message that the account before has left on the screen.
BANNER = {"id": "open_profile"}


@pytest.fixture(autouse=True)
def _short_waits(monkeypatch):
    monkeypatch.setattr("dedup.claims.APP_CATCH_UP", timedelta(seconds=0.1))
    monkeypatch.setattr("jobs.runner.block_runner.NOT_DONE_SECONDS", 0.1)


def once(**settings):
    return {"once": {"identity": {"value": "a"}, "steps": [CHECK_IN], **settings}}


def after_looks(phone, element, count, change):
    """Change the app once the element has been looked for so many times."""
    looks = []

    def hook(request):
        if element in str(request.params):
            looks.append(request)
            if len(looks) == count + 1:
                change()

    phone.intercept(hook)


def test_a_left_over_verify_does_not_vouch_for_a_tap_that_did_nothing(fleet):
    phone = fleet.add("a")
    phone.app._check_in = lambda: None
    after_looks(phone, "open_profile", 1, lambda: phone.app.hidden.add("open_profile"))

    run = fleet.run_steps(once(verify=BANNER))

    assert (fleet.actions, statuses(run.job)) == ({}, {"in_doubt": ["a"]})


def test_a_verify_that_always_shows_does_not_outweigh_not_done(fleet):
    fleet.add("a").app._check_in = lambda: None

    run = fleet.run_steps(once(verify=BANNER, not_done=NOT_DONE))

    assert (fleet.actions, statuses(run.job)) == ({}, {"in_doubt": ["a"]})


def test_a_verify_that_always_shows_does_not_hide_a_swallowed_tap(fleet):
    phone = fleet.add("a")
    phone.on_next(lambda request: "checkin" in str(request.params), lambda request: phone.popup(modal=False))

    run = fleet.run_steps(once(verify=BANNER))

    assert (fleet.actions, statuses(run.job)) == ({}, {"missing": ["a"]})


@pytest.mark.parametrize("doubtful", ["it goes away", "not_done shows too"])
def test_a_doubt_is_not_settled_by_a_verify_that_is_left_over(fleet, doubtful):
    phone = fleet.add("a")
    phone.app.hidden.add("open_profile")
    phone.on_next_tap("checkin", faults.LOSE_REQUEST)
    job = fleet.run_steps(once(verify=BANNER, **({"not_done": NOT_DONE} if "too" in doubtful else {}))).job
    phone.app.hidden.clear()
    if "away" in doubtful:
        after_looks(phone, "open_profile", 1, lambda: phone.app.hidden.add("open_profile"))

    fleet.run(job)

    assert (fleet.actions, statuses(job)) == ({}, {"in_doubt": ["a"]})


def test_an_identity_that_is_still_loading_is_not_taken_for_unreadable(fleet):
    phone = fleet.add("a")
    block = {"if_el": {"dedup": {"id": "account_id", "pattern": r"ID: (\w+)"}, "timeout": 20, "else": [CHECK_IN]}}
    job = fleet.run_steps(block).job
    phone.app.account = "…"
    after_looks(phone, "account_id", 1, lambda: setattr(phone.app, "account", "a"))

    fleet.run(job)

    assert (fleet.actions, statuses(job)) == ({"a": 1}, {"done": ["a"]})


@pytest.mark.parametrize("way_back", [{"press_key": "back"}, OPEN], ids=["a key", "a restart"])
def test_a_page_that_comes_back_with_the_last_account_on_it_hides_nobody(fleet, way_back):
    phone, turns = fleet.add("a", "b"), iter(["a", "b"])
    late = lambda: threading.Timer(0.4, setattr, (phone.app, "account", next(turns))).start()  # noqa: E731
    phone.intercept(lambda request: late() if request.is_tap and request.name == "profile_name" else None)
    switch = [{"open_link": "demo://profile"}, {"click_el": {"id": "profile_name"}}, way_back]
    block = {"once": {"identity": SCREEN_IDENTITY, "steps": [CHECK_IN]}}

    run = fleet.run_steps({"loop": {"times": 2, "steps": [*switch, block]}})

    assert (fleet.actions, Board(run.job).complete) == ({"a": 1, "b": 1}, True)


def test_an_identity_is_not_read_from_the_app_that_was_in_front_before(fleet):
    phone = fleet.add("10001")
    node = '<node package="com.other" resource-id="com.other:id/account_id" text="ID: 777" bounds="[0,0][500,500]"/>'
    phone.on_next(
        lambda request: "account_id" in str(request.params), lambda _: phone.show(f"<hierarchy>{node}</hierarchy>")
    )
    after_looks(phone, "account_id", 1, phone.open)

    job = fleet.load({"name": "Two apps", "steps": [OPEN, once(identity=SCREEN_IDENTITY)]})
    fleet.run(job)

    assert statuses(job) == {"done": ["10001"]}
