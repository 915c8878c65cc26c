from datetime import timedelta

import pytest

from core import clock
from core.models import Worker
from core.phrases import NotFound, verbatim
from devices import reservations
from devices.models import Device, Lease
from jobs.progress import decisions
from jobs.progress.board import Board
from jobs.runner import claiming
from jobs.scheduling import queueing
from tests.jobs.bench import Bench


@pytest.fixture
def next_day(db, set_clock):
    set_clock(clock.now().replace(hour=8))
    return lambda: set_clock(clock.now() + timedelta(days=1))


pytestmark = [pytest.mark.usefixtures("next_day"), pytest.mark.database]


def test_the_board_has_each_standing_and_says_which_phone_acted():
    bench = Bench("one", "two", roster=list("abcdef"))
    bench.work("one", done=["a"], doubted=["b"], met=["stranger"])
    claiming.claim_identity(bench.take("two"), bench.job.spec.blocks[0], "c")
    decisions.exempt(bench.job, "e", for_good=False), decisions.exempt(bench.job, "f", for_good=True)

    assert bench.statuses == {
        "done": ["a"],
        "in_doubt": ["b"],
        "working": ["c"],
        "missing": ["d"],
        "excused": ["e"],
        "retired": ["f"],
    }
    assert (bench.board.lines[0].phone, bench.board.lines[0].when) == (
        "one",
        bench.job.ledger.get(identity="a").acted_at,
    )


WHY = {
    "one has not run in this period.": lambda bench: None,
    "Waiting for one.": lambda bench: queueing.run_now(bench.job),
    "Offline.": lambda bench: bench.work("one", offline=True),
    "Step 2: Not there.": lambda bench: bench.work("one", miss="2"),
    "Step 3.1.4: Not there.": lambda bench: bench.work("one", met=["a"], miss="3.1.4"),
    "one finished without meeting it. Is it still signed in there?": lambda bench: bench.work("one"),
    "one is disabled, or is no longer a target of the job.": lambda bench: Device.objects.update(enabled=False),
    "Stopped by system.": lambda bench: (queueing.run_now(bench.job), queueing.stop(bench.job)),
    "Forgotten by system.": lambda bench: (bench.work("one", done=["a"]), decisions.forget(bench.job, "a")),
}


@pytest.mark.parametrize("why", WHY)
def test_a_missing_account_says_why(next_day, why):
    bench = Bench("one")
    bench.work("one", done=["a"])
    next_day()

    WHY[why](bench)

    assert [(line.name, line.status, str(line.why)) for line in bench.board.lines] == [("a", "missing", why)]


def test_without_a_roster_a_job_is_complete_only_when_every_phone_has_been_through():
    bench = Bench("one", "two")
    bench.work("one", done=["a"])
    assert (bench.board.complete, [phone.device.name for phone in bench.board.phones_without_pass]) == (False, ["two"])

    bench.work("two")
    assert bench.board.complete


def test_a_finished_roster_is_complete_whatever_the_other_phones_did():
    bench = Bench("one", "two", roster=["a"])
    bench.work("two", offline=True), bench.work("one", done=["a"])

    assert bench.board.complete


def test_a_job_with_no_phones_is_not_complete():
    assert not Bench().board.complete


def test_run_missing_goes_to_the_phones_that_have_shown_the_account():
    bench = Bench("one", "two", "three")
    bench.work("one", done=["a"]), bench.work("two", met=["b"]), bench.work("three", met=["b"])

    queueing.run_now(bench.job, only_missing=True)

    assert bench.queued == ["three", "two"]


def test_an_excuse_ends_with_its_period_and_retirement_does_not(next_day):
    bench = Bench("one", roster=["a", "b"])
    decisions.exempt(bench.job, "a", for_good=False), decisions.exempt(bench.job, "b", for_good=True)

    next_day()
    bench.work("one", done=["b"])

    assert bench.statuses == {"missing": ["a"], "retired": ["b"]}
    with pytest.raises(NotFound):
        decisions.exempt(bench.job, "stranger", for_good=True)


def test_a_past_period_keeps_the_roster_that_it_ended_with(next_day):
    bench, yesterday = Bench("one", roster=["a", "b"]), clock.now()
    bench.work("one", done=["a"])
    next_day()

    bench.reload(roster=["c"])

    past = Board(bench.job, yesterday).summary()
    assert (past["done"], past["missing"], bench.statuses) == (["a"], ["b"], {"missing": ["c"]})


def test_a_job_with_no_block_has_a_board_of_phones():
    bench = Bench("one", "two", "three", steps=[{"wait": 1}])
    bench.work("one"), bench.work("two", miss="1"), bench.take("three")

    assert bench.statuses == {"done": ["one"], "missing": ["two"], "working": ["three"]}


def _reserve(bench):
    reservations.reserve(bench.phones["one"])


def _pace(bench):
    hour = clock.now().astimezone(clock.zone()).hour
    bench.reload(pacing={"hours": f"{(hour + 2) % 24:02}:00-{(hour + 3) % 24:02}:00"})


def _lease(bench):
    Lease.objects.take(bench.phones["one"].pk, holder="other", worker=bench.worker, purpose=verbatim("Installing"))


def _silence(bench):
    Worker.objects.update(heartbeat_at=clock.now() - timedelta(minutes=1))


HELD_BACK = {
    "No worker is running": _silence,
    "host far is not running": lambda bench: Device.objects.update(host="far"),
    "one: Reserved by system": _reserve,
    "starts runs only during": _pace,
    "one is busy: Installing": _lease,
}


@pytest.mark.parametrize("why", HELD_BACK)
def test_the_board_says_what_a_queued_run_waits_for(why):
    bench = Bench("one", roster=["met", "failed", "never met"])
    bench.work("one", met=["met", "failed"], miss="3.1.4")
    bench.job.ledger.filter(identity="met").delete()

    HELD_BACK[why](bench)
    queueing.run_now(bench.job)

    assert [why in str(line.why) for line in (*bench.board.lines, *bench.board.phones)] == [True] * 4


def test_the_board_says_when_a_retry_is_due():
    bench = Bench("one", retry={"max_attempts": 2, "delay": 600})
    bench.work("one", met=["a"], miss="3.1.4")

    assert str(bench.board.lines[0].why).startswith("Step 3.1.4: Not there. one tries again at ")


def _block(name, identity):
    return {"once": {"name": name, "identity": identity, "steps": [{"click_el": {"id": name}}]}}


@pytest.mark.parametrize(
    ("steps", "complete"),
    [
        ([_block("first", "a"), _block("second", "a")], False),
        ([_block("first", {"id": "account_id"})], False),
        ([{"wait": 1}, _block("first", "a")], True),
    ],
)
def test_a_pass_counts_only_for_the_blocks_and_identities_that_it_had(steps, complete):
    bench = Bench("one", steps=[_block("first", "a")])
    bench.work("one", done=["a"])

    bench.reload(steps=steps)
    assert (bench.board.complete, bool(bench.board.phones_with_work())) == (complete, not complete)

    bench.work("one")
    assert bench.board.complete
