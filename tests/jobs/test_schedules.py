from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from core import clock
from core.models import Deployment
from jobs.models import Job, Run
from jobs.progress import decisions
from jobs.publishing import saving
from jobs.scheduling import queueing, scheduler
from jobs.spec.schedule import Schedule
from tests.jobs.bench import Bench, alerts
from tests.support.racing import at_once

pytestmark = [pytest.mark.database, pytest.mark.slow]

NEW_YORK = ZoneInfo("America/New_York")
CHASING = {"daily": "09:00", "until_done": {"every": "10m", "until": "22:00", "max_attempts": 3}}


def slots(schedule, after, count):
    moment, found = datetime.fromisoformat(after).replace(tzinfo=NEW_YORK).astimezone(UTC), []
    while len(found) < count and (moment := Schedule.model_validate(schedule).next_after(moment, NEW_YORK)):
        found.append(f"{moment.astimezone(NEW_YORK):%d %H:%M %Z}")
    return found


@pytest.mark.parametrize(
    ("schedule", "expected"),
    [
        ({}, []),
        ({"at": "2031/1/2 9:05"}, ["02 09:05 EST"]),
        ({"at": "2031-01-02T14:05Z"}, ["02 09:05 EST"]),
        ({"at": "2030-01-02 09:05"}, []),
        ({"every": "20m"}, ["01 09:20 EST", "01 09:40 EST", "01 10:00 EST"]),
        ({"every": "6h"}, ["01 12:00 EST", "01 18:00 EST", "02 00:00 EST"]),
        ({"daily": ["21:30", "9:00"]}, ["01 21:30 EST", "02 09:00 EST", "02 21:30 EST"]),
        ({"weekly": "Friday, 周三 09:00"}, ["03 09:00 EST", "08 09:00 EST", "10 09:00 EST"]),
        ({"cron": "30 8 * * 1-5"}, ["02 08:30 EST", "03 08:30 EST", "06 08:30 EST"]),
        ({"cron": "0 9-9 * * *"}, ["02 09:00 EST", "03 09:00 EST", "04 09:00 EST"]),
        ({"cron": "5-5/2 09-9,10-11 * * Fri-fri"}, ["03 09:05 EST", "03 10:05 EST", "03 11:05 EST"]),
        ({"cron": "0-0 1-11/10 * * 0-7"}, ["01 11:00 EST", "02 01:00 EST", "02 11:00 EST"]),
    ],
)
def test_each_kind_of_schedule_gives_its_slots(schedule, expected):
    assert slots(schedule, "2031-01-01 09:00", 3) == expected


def test_a_cron_line_with_seconds_is_refused_with_the_line_to_write():
    with pytest.raises(ValueError, match=r"it has 6. If the first is the seconds, write “30 9 \* \* \*”"):
        Schedule.model_validate({"cron": "0 30 9 * * *"})


@pytest.mark.parametrize("schedule", [{"daily": ["02:30", "03:15"]}, {"cron": "30 2 * * *"}, {"weekly": "sun 02:30"}])
def test_a_time_that_the_clocks_skip_runs_as_they_jump(schedule):
    assert slots(schedule, "2031-03-09 00:00", 1) == ["09 03:00 EDT"]


def test_a_skipped_time_hides_no_later_one():
    assert slots({"daily": ["02:30", "03:15"]}, "2031-03-09 00:00", 3) == [
        "09 03:00 EDT",
        "09 03:15 EDT",
        "10 02:30 EDT",
    ]


@pytest.mark.parametrize("schedule", [{"daily": "01:30"}, {"cron": "30 1 * * *"}])
def test_a_time_that_comes_twice_runs_once(schedule):
    assert slots(schedule, "2031-11-02 00:00", 2) == ["02 01:30 EDT", "03 01:30 EST"]


def test_a_short_interval_keeps_its_pace_through_both_changes():
    assert slots({"every": "30m"}, "2031-03-09 01:00", 2) == ["09 01:30 EST", "09 03:00 EDT"]
    assert slots({"every": "30m"}, "2031-11-02 01:00", 3) == ["02 01:30 EDT", "02 01:00 EST", "02 01:30 EST"]


@given(
    st.sampled_from([{"daily": ["01:30", "02:30", "03:10"]}, {"cron": "*/25 1-3 * * *"}, {"every": "90m"}]),
    st.sampled_from(["2031-03-09T07:00Z", "2031-11-02T06:00Z"]),
    st.integers(-150, 150),
    st.floats(0, 0.999),
)
def test_the_next_slot_is_the_same_from_any_moment_before_it(schedule, change, minutes, share):
    schedule, moment = Schedule.model_validate(schedule), datetime.fromisoformat(change) + timedelta(minutes=minutes)

    slot = schedule.next_after(moment, NEW_YORK)

    assert slot > moment
    assert schedule.next_after(moment + (slot - moment) * share, NEW_YORK) == slot


@pytest.fixture
def at(db, monkeypatch):
    """`at("5 09:00")` holds the clock at that day and time of March 2031, and lets the scheduler look."""

    def move_to(when, tick=True):
        moment = datetime.strptime(f"2031-03-{when}Z", "%Y-%m-%d %H:%M%z")
        monkeypatch.setattr(clock, "now", lambda: moment)
        if tick:
            scheduler.review_jobs()
            scheduler.tick()

    move_to("5 08:00")
    return move_to


def test_a_slot_queues_each_phone_once(at):
    bench = Bench("one", "two", schedule={"daily": "09:00"})
    at("5 08:59")
    assert bench.queued == []

    at("5 09:00")
    assert bench.queued == ["one", "two"]
    bench.work("one"), bench.work("two")
    at("5 09:01")

    assert (bench.queued, {run.trigger for run in Run.objects.all()}) == ([], {"schedule"})


@pytest.mark.parametrize("schedule", [{"daily": "09:00"}, {"at": "2031-03-05 09:00"}])
def test_a_slot_does_not_fire_again_after_the_clock_is_set_back(at, schedule):
    bench = Bench("one", schedule=schedule)
    at("5 09:00")
    bench.work("one")

    at("5 08:30"), at("5 09:00")

    assert (Run.objects.count(), alerts("schedule_missed")) == (1, [])


def test_a_clock_that_was_far_ahead_and_is_put_right_silences_no_schedule(at):
    bench = Bench("one", roster=["a"], schedule=CHASING)
    at("28 10:00")
    bench.work("one", miss="2")

    at("6 08:00"), at("6 09:00")

    assert bench.queued == ["one"]


def test_slots_follow_a_change_of_the_sites_time_zone(at):
    bench = Bench("one", schedule={"daily": "09:00"})
    Deployment.objects.update(time_zone="America/New_York")
    clock.forget()

    at("5 08:01"), at("5 09:00")
    assert bench.queued == []
    at("5 14:00")
    assert bench.queued == ["one"]


def test_slots_that_were_slept_through_run_once_on_waking(at):
    bench = Bench("one", schedule={"every": "1m"})

    at("5 15:00")

    assert (bench.queued, bench.job.slots.count(), alerts("schedule_missed")) == (["one"], 1, [])


@pytest.mark.parametrize(("waking", "queued"), [("5 22:00", []), ("6 08:00", []), ("9 10:00", ["one"])])
def test_a_slot_whose_time_has_passed_is_reported_and_not_run(at, waking, queued):
    bench = Bench("one", schedule=CHASING)

    at(waking), at(waking)

    assert bench.queued == queued
    (alert,) = alerts("schedule_missed")
    assert alert.startswith("Daily check-in did not start at 2031-03-05 09:00.")


def test_reloading_a_job_keeps_the_slot_that_is_due_and_enabling_one_does_not(at):
    bench = Bench("one", schedule={"daily": "09:00"})
    at("5 10:00", tick=False)
    bench.reload(description="Edited")
    at("5 10:00")
    assert bench.queued == ["one"]

    saving.set_state(bench.job, enabled=False)
    at("6 10:00")
    saving.set_state(bench.job, enabled=True)
    at("6 10:01")
    assert (bench.queued, alerts("schedule_missed")) == ([], [])


@pytest.mark.parametrize(("schedule", "before", "end"), [(CHASING, "5 21:59", "5 22:00"), ({}, "5 23:59", "6 00:00")])
def test_a_queued_run_expires_at_until_or_with_its_period(at, schedule, before, end):
    bench = Bench("one", schedule=schedule)
    queueing.run_now(bench.job)

    at("5 09:00"), at(before)
    assert bench.queued == ["one"]
    at(end)
    assert Run.objects.get().status == "expired"


def test_a_run_still_at_work_on_yesterday_is_followed_by_todays(at):
    bench = Bench("one", schedule={"daily": "00:00"})
    yesterdays = bench.take("one")

    at("6 00:00")
    bench.end(yesterdays)

    assert bench.queued == ["one"]


def test_until_done_goes_only_where_work_is_left(at):
    bench = Bench("done", "signed out", "offline", "in doubt", schedule=CHASING, verify=False)
    at("5 09:00")
    bench.work("done", done=["a"]), bench.work("signed out", met=["b"]), bench.work("in doubt", doubted=["c"])
    bench.work("offline", offline=True)

    at("5 09:09")
    assert bench.queued == []
    at("5 09:10")
    assert bench.queued == ["offline", "signed out"]


def test_until_done_gives_up_at_its_cap_and_only_then_reports_the_failure(at):
    bench = Bench("one", schedule=CHASING)
    for time in ("09:00", "09:10", "09:20"):
        at(f"5 {time}")
        assert (bench.queued, alerts("run_failed")) == (["one"], [])
        bench.work("one", miss="2")

    at("5 09:30")
    assert (bench.queued, len(alerts("run_failed"))) == ([], 1)
    at("6 09:00")
    assert bench.queued == ["one"]


def test_retries_do_not_take_until_done_past_its_cap(at):
    bench = Bench("one", schedule=CHASING, retry={"max_attempts": 2, "delay": 0})
    for time in ("09:00", "09:10", "09:20"):
        at(f"5 {time}")
        while bench.queued:
            bench.work("one", miss="2")

    assert [run.trigger for run in Run.objects.order_by("pk")] == ["schedule", "retry", "until_done"]


def test_a_phone_that_never_answered_uses_up_no_attempts(at):
    bench = Bench("one", schedule=CHASING)
    for minutes in range(0, 60, 10):
        at(f"5 09:{minutes:02}")
        assert bench.queued == ["one"]
        bench.work("one", offline=True)


@pytest.mark.parametrize("end", ["until", "stop"])
def test_until_done_ends_at_until_or_when_a_person_stops_the_job(at, end):
    bench = Bench("one", schedule=CHASING)
    at("5 21:55")
    bench.work("one", miss="2")

    if end == "stop":
        queueing.stop(bench.job)
    at("5 22:05" if end == "until" else "5 21:59"), at("5 23:00")

    assert (bench.queued, len(alerts("deadline_missed"))) == ([], 1)


def test_the_deadline_names_who_is_missing_once(at):
    bench = Bench("one", "two", roster=["a", "b", "c", "d"], schedule=CHASING)
    at("5 09:00")
    bench.work("one", done=["a"], doubted=["b"])

    at("5 22:00"), at("5 22:01"), at("6 00:00")

    assert alerts("deadline_missed") == [
        "Daily check-in is past its deadline for 2031-03-05. Missing: c, d. In doubt: b. "
        "Phones that have not finished: two."
    ]
    assert (alerts("job_complete"), len(alerts("in_doubt"))) == ([], 1)


def test_a_deadline_at_midnight_judges_the_day_that_ended(at):
    bench = Bench("one", roster=["a", "b"], schedule={"daily": "00:00"})
    bench.work("one", done=["a"])

    at("6 00:00")

    assert "for 2031-03-05. Missing: b." in alerts("deadline_missed")[0]
    assert bench.queued == ["one"]


@pytest.mark.parametrize("reset", ["day", "all"])
def test_a_job_that_a_person_completes_says_so_without_waiting_for_the_deadline(at, reset):
    bench = Bench("one", roster=["a", "b", "c"], dedup=reset)
    bench.work("one", done=["a"], doubted=["b"])
    decisions.confirm(bench.job, "b")
    decisions.exempt(bench.job, "c", for_good=False)

    at("5 08:01")
    (summary,) = alerts("job_complete")
    at("6 00:00")

    assert "2 done" in summary
    assert (alerts("job_complete"), len(alerts("deadline_missed"))) == ([summary], 1)


def test_a_paused_job_reports_the_slot_that_it_lets_pass(at):
    bench = Bench("one", "two", "three", schedule=CHASING)
    for phone in bench.phones:
        bench.work(phone, miss="2")

    at("5 09:00"), at("5 09:30")

    assert bench.queued == []
    assert alerts("schedule_missed")[0].endswith("The job has paused itself.")


def test_one_broken_job_stops_no_other_schedule(at):
    bench = Bench("one", schedule={"daily": "09:00"})
    Job.objects.create(name="A job with no revision", key="broken", next_slot_at=clock.now())

    at("5 09:00")

    assert bench.queued == ["one"]


def test_hosts_that_tick_at_once_fire_once(transactional_db, at, caplog):
    bench = Bench("one", "two", schedule={"daily": "09:00"})
    at("6 10:00", tick=False)

    at_once(*[scheduler.tick, scheduler.review_jobs] * 3)

    assert (bench.queued, bench.job.slots.filter(fired=True).count()) == (["one", "two"], 1)
    assert (len(alerts("schedule_missed")), caplog.text) == (1, "")
