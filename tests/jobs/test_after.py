"""A job that starts after another."""

from datetime import UTC, datetime

import pytest

from core import clock
from jobs.models import Job, Run
from jobs.publishing import saving
from jobs.scheduling import following, queueing, scheduler
from jobs.spec.errors import InvalidJob
from notify.models import InboxItem
from tests.jobs.bench import Bench, alerts
from tests.support.fleet import load
from tests.support.racing import at_once
from tests.support.waiting import wait_until

pytestmark = [pytest.mark.database, pytest.mark.slow]


@pytest.fixture
def at(db, set_clock, django_capture_on_commit_callbacks):
    """Move to a time in January 2031, whose 6th is a Monday, and let the scheduler look."""

    def move(day, hour):
        set_clock(datetime(2031, 1, day, hour, 0, 1, tzinfo=clock.zone()).astimezone(UTC))
        with django_capture_on_commit_callbacks(execute=True):
            scheduler.tick()
        scheduler.review_jobs()

    move(6, 8)
    return move


def follower(after="First", name="Second", **schedule):
    return load({"name": name, "schedule": {"after": after, **schedule}, "steps": [{"wait": 0, "label": name}]})


def first(*phones, **schedule):
    return Bench(*phones, name="First", schedule={"daily": "09:00", **schedule})


def started(job):
    scheduler.review_jobs()
    return sorted(job.runs.values_list("device__name", flat=True))


def test_it_starts_on_each_phone_as_the_other_job_ends_there(at, django_capture_on_commit_callbacks):
    bench, second = first("one", "two"), follower()
    at(6, 9)
    assert started(second) == []

    with django_capture_on_commit_callbacks(execute=True):
        bench.work("one", done=["a"])

    assert [run.device.name for run in second.runs.all()] == ["one"]


def test_it_starts_once_in_each_period_even_if_the_worker_died_in_between(at):
    bench, second = first("one"), follower()
    at(6, 9)
    bench.work("one", done=["a"])  # Nothing runs after the commit.
    assert started(second) == ["one"]
    second.runs.end(Run.Status.SUCCESS, second.paused_because)

    bench.work("one", done=["a"])
    at(7, 8)
    assert started(second) == ["one"]

    at(7, 9)
    bench.work("one", done=["a"])
    assert started(second) == ["one", "one"]


def test_two_hosts_start_it_once(transactional_db, monkeypatch):
    bench, second = first("one"), follower()
    monkeypatch.setattr(following, "start_followers", lambda job: None)
    bench.work("one", done=["a"])

    at_once(*[scheduler.review_jobs] * 4)

    assert (second.runs.count(), second.slots.count()) == (1, 1)


def test_it_waits_for_until_done_and_goes_ahead_when_that_gives_up(at):
    bench, second = first("one", until_done={"max_attempts": 2}), follower()
    at(6, 9)
    bench.work("one", miss="2")
    assert started(second) == []

    at(6, 10)
    bench.work("one", miss="2")

    assert started(second) == ["one"]


def test_its_own_until_done_leaves_out_the_phones_that_still_wait(at):
    bench, second = first("one", "two"), follower(until_done={"every": "10m"})
    at(6, 9)
    bench.work("one", done=["a"])
    started(second)
    second.runs.end(Run.Status.FAILED, second.paused_because)

    at(6, 10)

    assert started(second) == ["one", "one"]


def test_a_phone_that_the_other_job_does_not_use_waits_for_all_of_it(at):
    bench = first("one", "two", "three")
    bench.reload(target={"devices": ["one", "two"]})
    second = follower()
    at(6, 9)
    bench.work("one", done=["a"])
    assert started(second) == ["one"]

    bench.work("two", miss="2")

    assert started(second) == ["one", "three", "two"]


@pytest.mark.parametrize("stopped", ["First", "Second"])
def test_stopping_either_job_starts_it_on_no_more_phones(at, stopped):
    bench, second = first("one", "two"), follower()
    at(6, 9)
    bench.work("one", done=["a"])
    started(second)

    queueing.stop(Job.objects.get(name=stopped))
    if stopped == "Second":
        bench.work("two", done=["b"])

    assert started(second) == ["one"]


def test_saving_it_after_the_other_has_run_starts_nothing(at):
    bench = first("one")
    at(6, 9)
    bench.work("one", done=["a"])

    assert started(follower()) == []


def test_it_follows_again_after_the_clock_is_set_back(at):
    at(20, 8)
    bench, second = first("one"), follower()
    at(6, 8)

    bench.work("one", done=["a"])

    assert started(second) == ["one"]


def test_a_job_that_never_started_is_reported_with_the_reason(at):
    bench, second = first("one"), follower(until_done={"until": "18:00"})
    at(6, 9)
    bench.take("one")

    at(6, 18)
    at(6, 19)

    (alert,) = [text for text in alerts("deadline_missed") if text.startswith("Second")]
    assert "It starts after First, which has not finished." in alert
    assert started(second) == []


def test_it_has_the_other_job_s_days_off(at):
    at(11, 8)
    bench, second = first("one", calendar="Workdays"), follower()
    bench.work("one", done=["a"])

    at(11, 10)
    at(12, 10)

    assert (started(second), alerts("deadline_missed")) == ([], [])


def test_renaming_the_other_job_breaks_nothing(at):
    bench = first("one")
    bench.reload(name="Renamed", key=bench.job.key)
    second = follower("Renamed")
    bench.reload(name="Again")

    bench.work("one", done=["a"])

    assert started(second) == ["one"]
    assert saving.dump(second)["schedule"] == {"after": "Again"}


@pytest.mark.parametrize("archived", [False, True])
def test_disabling_the_other_job_is_flagged_until_it_is_enabled(at, archived):
    bench, _second = first("one"), follower()
    waiting = InboxItem.objects.open().filter(kind="job_follows_disabled_job")

    saving.set_state(bench.job, enabled=False, archived=archived)
    at(6, 9)
    assert (waiting.count(), len(alerts("job_stalled"))) == (1, 1)

    saving.set_state(bench.job, enabled=True)
    at(6, 10)
    assert not waiting.exists()


@pytest.mark.parametrize(
    ("name", "after", "reason"),
    [
        ("Third", "Third", "can't start after itself"),
        ("Third", "Frist", "no job named “Frist”"),
        ("First", "Second", "First → Second → First"),
    ],
)
def test_itself_an_unknown_job_and_a_circle_are_refused(at, name, after, reason):
    first("one")
    follower()

    with pytest.raises(InvalidJob, match=reason):
        follower(after, name)


def test_a_chain_runs_in_order_on_a_simulated_phone(fleet):
    fleet.add()
    follower_of = {"Second": "First", "Third": "Second"}
    job = load({"name": "First", "steps": [{"wait": 0}]})
    for name, after in follower_of.items():
        follower(after, name)

    fleet.run(job)
    wait_until(lambda: Run.objects.filter(status="success").count() == 3, "the chain to end")

    assert [run.job.name for run in Run.objects.order_by("started_at")] == ["First", "Second", "Third"]
