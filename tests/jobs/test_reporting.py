"""Whatever keeps accounts from acting is shown, and somebody is told."""

from datetime import datetime

import pytest
from django.core.management import CommandError

from core import clock
from dedup.models import Evidence
from dedup.resources import LedgerResource
from devices.models import Device, Group
from jobs import serializers
from jobs.progress import decisions
from jobs.publishing import questions
from jobs.publishing.questions import Answer, NeedsAnswer
from jobs.scheduling import scheduler
from notify import inbox
from notify.models import InboxItem
from tests.jobs.bench import Bench, alerts
from tests.jobs.test_commands import NAME, as_json, command

pytestmark = [pytest.mark.database, pytest.mark.slow]

DAILY = {"daily": "09:00"}
CHASING = DAILY | {"until_done": {"every": "10m", "until": "22:00", "max_attempts": 2}}


@pytest.fixture(autouse=True)
def at(db, monkeypatch):
    """`at("5 09:00")` holds the clock at that day and time of March 2031, and lets the scheduler look."""

    def move_to(when):
        moment = datetime.strptime(f"2031-03-{when}Z", "%Y-%m-%d %H:%M%z")
        monkeypatch.setattr(clock, "now", lambda: moment)
        scheduler.review_jobs()
        scheduler.tick()

    move_to("5 08:00")
    return move_to


def open_items():
    return list(InboxItem.objects.open().values_list("kind", flat=True))


def reasons(bench):
    return serializers.board_data(bench.board)["why"]


@pytest.mark.parametrize("settings", [{}, {"schedule": DAILY}, {"dedup": "all"}, {"dedup": "all", "schedule": DAILY}])
def test_one_message_names_the_missing_as_soon_as_nothing_more_will_be_tried(at, settings):
    bench = Bench("one", "two", roster=["a", {"identity": "b", "name": "Bob"}], **settings)
    at("5 09:00")
    bench.take("two")
    bench.work("one", done=["a"])
    assert alerts("deadline_missed") == []

    bench.end(bench.job.runs.unfinished().get())

    (message,) = alerts("deadline_missed")
    assert "Missing: b (Bob)." in message
    at("5 12:00"), at("6 00:00")
    assert alerts("deadline_missed") == [message]


@pytest.mark.parametrize("schedule", [CHASING, {"daily": ["09:00", "09:10"]}])
def test_the_missing_are_not_named_while_another_try_is_to_come(at, schedule):
    bench = Bench("one", roster=["a"], schedule=schedule)
    at("5 09:00"), bench.work("one", met=["a"])
    assert alerts("deadline_missed") == []

    at("5 09:10"), bench.work("one", met=["a"])
    assert len(alerts("deadline_missed")) == 1
    at("5 22:00"), at("6 00:00")
    assert len(alerts("deadline_missed")) == 1


def test_a_phone_that_may_not_have_seen_every_account_gives_its_cause(admin_client):
    bench = Bench("one")
    bench.work("one", done=["138****0001"])
    bench.end(bench.take("one"), unseen="2 rows read 138****0001.")

    assert not bench.board.complete
    shown = [admin_client.get(bench.job.get_absolute_url()).text, command("job", "progress", NAME)]
    assert all("one: 2 rows read 138****0001." in text for text in [*shown, alerts("deadline_missed")[0]])
    bench.work("one")
    assert (bench.board.complete, bench.board.unseen) == (True, [])


def test_a_tap_that_nothing_confirmed_is_told_from_the_rest(admin_client):
    bench = Bench("one", roster=["a", "b", "c"])
    bench.work("one", done=["a"], doubted=["c"])
    decisions.confirm(bench.job, "c")
    bench.work("one", done=["b"], evidence=Evidence.SENT)

    assert as_json("job", "progress", NAME)["unconfirmed"] == ["b"]
    assert alerts("job_complete")[0].endswith("Done with no confirmation from the app: 1.")
    assert [
        line.name for line in admin_client.get(bench.job.get_absolute_url(), {"unconfirmed": 1}).context["page"]
    ] == ["b"]
    _header, lines = LedgerResource().stream(bench.job.ledger)
    assert [str(line[-1]) for line in sorted(lines, key=lambda line: line[2])] == [
        "The app confirmed it",
        "Only that the phone took the tap",
        "A person said so",
    ]


@pytest.fixture
def jumped(at):
    """The clock was ahead for long enough for the job to run, and is back."""

    def jump(*days):
        bench = Bench("one", schedule=CHASING)
        for day in days:
            at(f"{day} 10:00"), bench.work("one", done=["a"])
        at("5 10:00")
        return bench

    return jump


def test_a_clock_that_was_briefly_ahead_is_reported_and_costs_no_day(at, jumped):
    bench = jumped(20)

    assert "dated 2031-03-20 10:00, but the clock says 2031-03-05 10:00" in alerts("clock_jumped")[0]
    assert (bench.statuses, open_items(), len(bench.board.warnings)) == ({"done": ["a"]}, ["clock_jumped"], 1)
    for day in (6, 20):
        at(f"{day} 09:00")
        assert (bench.statuses, bench.queued, open_items()) == ({"missing": ["a"]}, ["one"], [])
        bench.work("one", done=["a"])
        assert bench.statuses == {"done": ["a"]}


@pytest.mark.parametrize("day", [6, 20])
def test_an_entry_is_in_doubt_when_the_clock_goes_straight_to_its_date(at, jumped, day):
    bench = jumped(day)

    at(f"{day} 09:00")

    assert (bench.statuses, bench.queued, open_items()) == ({"in_doubt": ["a"]}, ["one"], ["in_doubt"])


def test_a_clock_that_may_be_behind_waits_for_a_person(at, jumped):
    bench = jumped(19, 20)
    at("6 09:00"), bench.work("one", done=["a"])
    assert "the clock has jumped" in reasons(bench)["a"]
    assert not bench.board.complete

    inbox.settle(InboxItem.objects.open().get(kind="clock_jumped"), "redate")

    assert (bench.statuses, bench.board.warnings) == ({"done": ["a"]}, [])
    at("19 09:00")
    assert (bench.statuses, bench.queued) == ({"missing": ["a"]}, ["one"])


def test_forget_reaches_an_entry_that_is_dated_ahead(jumped):
    bench = jumped(19, 20)

    assert decisions.forget(bench.job, "a") == 2
    bench.work("one", done=["a"])
    assert bench.statuses == {"done": ["a"]}


def test_a_roll_back_that_loses_the_schedule_is_asked_about_and_flagged(admin_client):
    bench = Bench("one")
    bench.reload(schedule=DAILY)
    with pytest.raises(CommandError, match="loses its schedule"):
        command("revision", "rollback", NAME, 1)
    assert (bench.board.job.next_slot_at.hour, open_items()) == (9, [])

    command("revision", "rollback", NAME, 1, "--yes")

    shown = [admin_client.get("/admin/jobs/job/").text, command("job", "list"), *alerts("job_stalled")]
    assert ["lost its schedule" in text for text in shown] == [True] * 3
    inbox.settle(InboxItem.objects.open().get(), "accept")
    assert bench.board.warnings == []


def test_a_job_that_loses_its_phones_is_asked_about_and_flagged(at, admin_client):
    group, _empty = Group.objects.create(name="Shelf"), Group.objects.create(name="Empty")
    bench = Bench("one", target={"groups": ["Shelf"]})
    group.devices.add(bench.phones["one"])
    with pytest.raises(NeedsAnswer, match="no phone"), questions.asking(Answer.NOT_ASKED_YET):
        bench.reload(target={"groups": ["Empty"]})
    selected = {"action": "delete_selected", "_selected_action": group.pk}
    pages = (
        admin_client.get(f"/admin/devices/group/{group.pk}/delete/"),
        admin_client.post("/admin/devices/group/", selected),
    )
    assert all(f"{NAME} is left with no phone" in page.text for page in pages)

    group.delete()
    at("5 08:01"), at("5 08:02")

    assert (open_items(), len(alerts("job_stalled"))) == (["job_without_phones"], 1)
    assert "no enabled phone" in as_json("job", "progress", NAME)["warnings"][0]
    bench.reload(target="all")
    assert open_items() == []


def test_a_phone_that_is_unplugged_while_its_retry_waits_is_said_to_be_offline():
    bench = Bench("one", "two", retry={"max_attempts": 2, "delay": 60})
    bench.work("one", met=["a"], miss="2"), bench.work("two", met=["b"], miss="2")

    Device.objects.filter(name="one").update(state="offline")

    assert reasons(bench) == {
        "a": "Step 2: Not there. one is offline. one tries again at 08:01:00.",
        "b": "Step 2: Not there. two tries again at 08:01:00.",
    }


def test_an_account_keeps_its_own_reason_and_is_not_given_anothers(at):
    bench = Bench("one")
    bench.work("one", done=["a", "b"])
    at("6 09:00")

    bench.work("one", met=["a"], miss="3.1.2")
    assert reasons(bench) == {
        "a": "Step 3.1.2: Not there.",
        "b": "The run on one ended before it came to this account. Step 3.1.2: Not there.",
    }
    bench.work("one", offline=True)
    assert reasons(bench) == {"a": "Step 3.1.2: Not there. Since then: Offline.", "b": "Offline."}
    bench.work("one", met=["a"], offline=True)
    bench.work("one", offline=True)
    assert reasons(bench)["a"] == "Offline."


def test_a_block_that_was_never_reached_gives_the_failure_before_it():
    blocks = [
        {"once": {"name": name, "identity": {"id": "me"}, "steps": [{"click_el": {"id": name}}]}} for name in "xy"
    ]
    bench = Bench("one", roster=["a"], steps=blocks)

    bench.work("one", met=["a"], miss="1.1")

    assert [str(line.why) for line in bench.board.lines] == ["Step 1.1: Not there."] * 2
