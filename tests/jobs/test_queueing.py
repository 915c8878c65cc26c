"""Starting, stopping and pausing, and what people are told."""

from datetime import timedelta

import pytest

from core import clock
from core.phrases import UserError
from devices.models import Device, Lease
from jobs.models import Run
from jobs.preferences import PAUSE_AFTER_PHONES
from jobs.runner import claiming, finishing
from jobs.scheduling import pausing, queueing, scheduler
from jobs.steps.base import Skipped
from notify import inbox
from notify.models import InboxItem
from tests.jobs.bench import Bench, alerts, claim_runs
from tests.support.fleet import OPEN, check_in_job
from tests.support.racing import at_once
from tests.support.waiting import wait_until

pytestmark = [pytest.mark.usefixtures("morning"), pytest.mark.database, pytest.mark.slow]
FIVE = ("p1", "p2", "p3", "p4", "p5")


@pytest.fixture
def morning(db, set_clock):
    set_clock(clock.now().replace(hour=8))


def test_pressing_run_ten_times_at_once_queues_one_run_for_each_phone(transactional_db):
    bench = Bench("one", "two")

    replies = at_once(*[lambda: [run.pk for run in queueing.run_now(bench.job)]] * 10)

    assert bench.queued == ["one", "two"]
    assert replies == [list(Run.objects.order_by("pk").values_list("pk", flat=True))] * 10


def test_run_brings_a_delayed_retry_forward():
    bench = Bench("one", retry={"max_attempts": 2, "delay": "1h"})
    bench.work("one", miss="2")
    assert claim_runs(bench.worker) == []

    queueing.run_now(bench.job)

    assert [run.attempt for run in claim_runs(bench.worker)] == [2]


@pytest.mark.parametrize(("presses", "queued"), [("stop", []), ("stop run", ["one"]), ("stop run stop", [])])
def test_the_last_of_stop_and_run_counts_while_a_run_is_winding_down(presses, queued):
    bench = Bench("one", retry={"max_attempts": 3})
    run = bench.take("one")

    for press in presses.split():
        {"stop": queueing.stop, "run": queueing.run_now}[press](bench.job)
    bench.end(run, miss="2")

    assert bench.queued == queued


def test_a_phone_that_the_job_can_not_use_is_named():
    bench = Bench("one", "two")
    Device.objects.filter(name="two").update(enabled=False)

    with pytest.raises(UserError, match=r"disabled, or is not a target.*: two\."):
        queueing.run_now(bench.job, device_ids=[phone.pk for phone in bench.phones.values()])
    assert bench.queued == []


def test_a_failure_is_reported_after_its_last_attempt_and_once_a_period():
    bench = Bench("one", retry={"max_attempts": 2, "delay": 0})

    bench.work("one", miss="2")
    assert alerts("run_failed") == []
    for _ in range(3):
        bench.work("one", miss="2")

    assert alerts("run_failed") == ["Daily check-in failed on one. Step 2: Not there."]


def test_a_complete_job_gives_one_summary():
    bench = Bench("one", "two")
    bench.work("one", done=["a", "b"])
    assert alerts("job_complete") == []

    bench.work("two", done=["c"]), bench.work("two")

    assert alerts("job_complete") == [f"Daily check-in is complete for {bench.job.period().label}: 3 done, 0 excused."]


def test_a_job_is_reported_complete_when_its_last_phone_turns_out_not_to_be_needed():
    bench = Bench("one", "two", roster=["a"])
    queueing.run_now(bench.job)
    bench.work("one", done=["a"])

    assert claim_runs(bench.worker) == []
    scheduler.review_jobs()

    assert len(alerts("job_complete")) == 1


def test_one_step_missing_on_three_phones_pauses_the_job_until_a_person_resumes_it():
    bench = Bench(*FIVE)
    queueing.run_now(bench.job)
    for phone in FIVE[:3]:
        assert not bench.job.paused_because
        bench.work(phone, miss="2")

    assert bench.queued == []
    assert alerts("job_paused")[0].startswith("Daily check-in has paused. Step 2 missed on 3 phones.")
    inbox.settle(InboxItem.objects.open().get(), "resume")
    bench.work("p4", miss="2")
    assert not bench.job.paused_because


@pytest.mark.parametrize("cure", [lambda b: b.reload(description="Mended"), lambda b: queueing.run_now(b.job)])
def test_mending_or_running_a_paused_job_ends_the_pause(cure):
    bench = Bench(*FIVE)
    for phone in FIVE[:3]:
        bench.work(phone, miss="2")

    cure(bench)

    assert (bool(bench.board.job.paused_because), InboxItem.objects.open().count()) == (False, 0)
    assert not pausing.resume(bench.job)


NOT_AN_UPDATE = {
    "different steps miss": [("p1", {"miss": "1"}), ("p2", {"miss": "2"}), ("p3", {"miss": "2"})],
    "phones are offline": [(phone, {"offline": True}) for phone in FIVE],
    "one phone misses again and again": [("p1", {"miss": "2"})] * 4,
    "others of their accounts are done": [(phone, {"done": [phone], "miss": "3.1.4"}) for phone in FIVE],
    "each phone recovered": [(phone, outcome) for phone in FIVE for outcome in ({"miss": "2"}, {})],
}


@pytest.mark.parametrize("case", NOT_AN_UPDATE)
def test_a_job_goes_on_when(case):
    bench = Bench(*FIVE)

    for phone, outcome in NOT_AN_UPDATE[case]:
        bench.work(phone, **outcome)

    assert alerts("job_paused") == []


def test_trying_the_few_signed_out_phones_again_in_the_evening_does_not_pause_the_job(set_clock):
    bench = Bench(*FIVE, "p6", "p7")
    for phone in ("p4", "p5", "p6", "p7"):
        bench.work(phone, done=[phone])

    for _ in ("morning", "evening"):
        for phone in FIVE[:3]:
            bench.work(phone, met=[phone], miss="3.1.4")
        set_clock(clock.now() + timedelta(hours=7))

    assert alerts("job_paused") == []


def test_pausing_can_be_turned_off():
    PAUSE_AFTER_PHONES.set(0)
    bench = Bench(*FIVE)

    for phone in FIVE:
        bench.work(phone, miss="2")

    assert alerts("job_paused") == []


def test_a_signed_out_account_on_every_phone_does_not_pause_the_job(fleet):
    for name in "abc":
        fleet.add(f"{name}-out", name, signed_out=[f"{name}-out"])
    job = fleet.load(check_in_job())

    assert {run.status for run in fleet.run(job)} == {"failed"}

    assert (fleet.actions, bool(job.paused_because)) == ({"a": 1, "b": 1, "c": 1}, False)


LONG_WAITS = pytest.mark.parametrize(
    "wait",
    [
        {"wait": "1h"},
        {"wait_el": {"id": "absent", "timeout": "1h", "optional": True}},
        {"loop": {"forever": True, "steps": [{"wait": {"seconds": 1, "enabled": False}}]}},
    ],
    ids=["wait", "wait_el", "loop"],
)


@LONG_WAITS
def test_stop_works_inside_a_wait_and_frees_the_phone_and_the_account(fleet, wait):
    phone = fleet.add("a")
    block = {"once": {"steps": [{"click_el": {"id": "status"}}, wait, {"click_el": {"id": "checkin", "commit": True}}]}}
    job = fleet.load({"name": "Slow", "retry": {"max_attempts": 3, "delay": 0}, "steps": [OPEN, block]})
    (run,) = queueing.run_now(job)
    wait_until(lambda: "2.1" in [row.path for row in fleet.log(run)], f"{phone.serial} to begin its wait")

    assert queueing.stop(job) == 1
    fleet.settle(job)

    assert (Run.objects.get().status, job.ledger.get().state, fleet.actions) == ("stopped", "open", {})
    assert (Lease.objects.count(), alerts("run_failed")) == (0, [])


@LONG_WAITS
def test_the_jobs_timeout_ends_a_wait_and_fails_the_run(fleet, wait):
    fleet.add("a")

    run = fleet.run_steps(wait, timeout=0.5)

    assert (run.status, str(run.reason).endswith("The job's timeout of 0.5 s passed.")) == ("failed", True)


def test_an_account_that_fails_everywhere_is_not_handed_over_for_ever():
    bench, queued = Bench("one", "two"), []
    for _ in range(finishing.MAX_HANDOVERS + 1):
        holder = bench.take("one")
        claiming.claim_identity(holder, bench.job.spec.blocks[0], "shared")
        bench.work("two", met=["shared"])
        bench.end(holder, miss="3.1.4")
        queued.append(bench.queued)

    assert queued == [["two"]] * finishing.MAX_HANDOVERS + [[]]


def test_a_run_that_skips_a_held_account_as_it_is_stopped_is_not_queued_again():
    bench = Bench("one", "two")
    holder, other = bench.take("one"), bench.take("two")
    claiming.claim_identity(holder, bench.job.spec.blocks[0], "shared")
    queueing.stop(bench.job)

    with pytest.raises(Skipped):
        claiming.claim_identity(other, bench.job.spec.blocks[0], "shared")
    bench.end(other), bench.end(holder)

    assert bench.queued == []


def test_a_queued_run_does_not_start_on_a_phone_that_is_no_longer_a_target():
    bench = Bench("one", "two")
    queueing.run_now(bench.job)
    bench.reload(target={"devices": ["two"]})

    assert [run.device.name for run in claim_runs(bench.worker)] == ["two"]
    assert bench.queued == []
