"""The day's report, the month's sheet and the daily summary."""

import io
from datetime import timedelta

import openpyxl
import pytest
from django.core.management import CommandError, call_command
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext

from accounts import lists
from accounts.sheets import editing
from core.access import apikeys
from core.phrases import UserError
from jobs.progress import decisions
from jobs.progress.board import Board
from jobs.progress.job_history import JobHistory
from jobs.publishing import saving
from jobs.reports import summaries
from jobs.sheets import list_changes
from notify import channels, delivery
from notify.models import Channel
from tests.jobs.test_grid import CHORES, EVERYTHING, MONDAY, Round, table
from tests.notify.stand_ins import WeCom
from tests.support.fleet import check_in_job, load

pytestmark = [pytest.mark.django_db, pytest.mark.slow]

DAY, HOUR = timedelta(days=1), timedelta(hours=1)
PAGE = "/admin/jobs/dailysummary/"


@pytest.fixture
def team(set_clock):
    """Monday: a and b are done. Tuesday, which is today: a is done, b is in doubt. c never acts."""
    set_clock(MONDAY)
    team = Round("one", "two", chores={"check-in": {}})
    team.do("a", "check-in")
    team.do("b", "check-in")
    set_clock(MONDAY + DAY)
    team.do("a", "check-in")
    team.do("b", "check-in", doubted=True)
    return team


@pytest.fixture
def robot():
    robot = WeCom()
    robot.channel = Channel(name="Boss", service="wecom", url=robot.url)
    channels.mute_all_but(robot.channel, [])
    channels.save(robot.channel)
    yield robot
    robot.close()


def report(tmp_path, kind, *options):
    call_command("report", kind, str(tmp_path / "out.csv"), *options, stdout=io.StringIO())
    return table((tmp_path / "out.csv").read_bytes())


def sent(channel):
    return [str(each.notice.text) for each in channel.deliveries.order_by("pk")]


def test_a_days_report_has_everyone_with_the_reason_and_can_look_back(team, tmp_path):
    today, monday = report(tmp_path, "day"), report(tmp_path, "day", "--date", "2030/3/4", "--owner", " li")

    assert [(row["Account"], row["Status"]) for row in today] == [("b", "In doubt"), ("c", "Missing"), ("a", "Done")]
    assert [row["Why"] for row in today[1:]] == [str(team.cells("c")["check-in"].why), ""]
    assert today[1]["Why"]
    assert [(row["Name"], row["Status"]) for row in monday] == [("Ann", "Done"), ("'=1+1", "Done")]
    assert report(tmp_path, "day", "--date", "2030-03-01") == []


def test_a_months_sheet_has_accounts_by_days_with_totals(team, admin_client):
    content = admin_client.get(f"{PAGE}month/", {"month": "2030年3月"}).content

    header, *rows = openpyxl.load_workbook(io.BytesIO(content)).active.values
    wanted = [header.index(name) for name in ("Account", "3", "4", "5", "6", "Days due", "Done", "Missing", "In doubt")]
    assert [[row[at] for at in wanted] for row in rows] == [
        ["a", None, "Done", "Done", None, 2, 2, 0, 0],
        ["b", None, "Done", "In doubt", None, 2, 1, 0, 1],
        ["c", None, "Missing", "Missing", None, 2, 0, 2, 0],
        [None, None, 2, 1, None, 6, 3, 2, 1],
    ]
    assert "31" in header


@pytest.mark.parametrize(
    "dates",
    [
        pytest.param({"counts_at": MONDAY + 9 * DAY, "period": "another kind"}, id="carried over"),
        pytest.param({"counts_at": MONDAY + 9 * DAY, "claimed_at": MONDAY + 9 * DAY}, id="recorded later"),
        pytest.param({"counts_at": MONDAY - DAY, "claimed_at": MONDAY - DAY}, id="in another time zone"),
    ],
)
def test_a_months_sheet_finds_an_entry_that_is_dated_outside_its_day(team, set_clock, tmp_path, dates):
    team.job.ledger.filter(identity="a", period="2030-03-04").update(**dates)
    set_clock(MONDAY + 10 * DAY)

    assert report(tmp_path, "month")[0]["4"] == "Done"


def test_a_jobs_history_gives_the_boards_that_are_read_one_by_one(team, set_clock, django_assert_max_num_queries):
    staff, other = lists.list_called("Staff"), lists.list_called("Others")
    changes = [
        lambda: team.set_state("a", "paused"),
        lambda: decisions.exempt(team.job, "c", for_good=False),
        lambda: editing.remove(staff, ["b"]),
        lambda: team.set_state("a", "retired"),
        lambda: editing.put_rows(staff, ["b", "d"]),
        lambda: team.set_state("a", "active"),
        lambda: (editing.put_rows(other, ["x"]), team.reload({"check-in": {}}, accounts="Others")),
        lambda: list_changes.stop_using(team.job),
        lambda: None,
    ]
    for day, change in enumerate(changes, 2):
        set_clock(MONDAY + day * DAY)
        change()
    days = [MONDAY + day * DAY for day in range(len(changes) + 2)]
    expected = [Board(team.job, day).rows for day in days]
    assert len({repr(rows) for rows in expected}) == len(days) - 1

    for first in (0, 4):
        history = JobHistory(team.job, days[first])
        assert [history.board(day).rows for day in days[first:]] == expected[first:]
        of_two = JobHistory(team.job, days[first], only={"a", "b"})
        own = [[row for row in rows if row.account in "ab"] for rows in expected[first:]]
        assert [of_two.board(day).rows for day in days[first:]] == own
    with django_assert_max_num_queries(2):  # The revision of that day, and the ledger.
        assert history.board(days[5]).rows


@pytest.mark.parametrize("later", [{}, {"counts_at": MONDAY + 9 * DAY}, {"counts_at": MONDAY - DAY}])
def test_a_jobs_history_counts_turns_cooldowns_and_doubts_as_each_board_does(set_clock, later):
    set_clock(MONDAY)
    team = Round("one", "two", chores=CHORES | {"feed": {"times": 2, "dedup": {"cooldown": "20h"}}})
    team.do("a", *EVERYTHING, "feed")
    team.do("b", "water", "water")
    team.do("c", "check-in", "reward", "water", "collect", "feed", doubted=True)
    team.job.ledger.filter(identity__in="bc").update(**later)
    set_clock(MONDAY + DAY)
    team.do("a", "water", "collect", "feed")
    set_clock(MONDAY + 10 * DAY)

    def statuses(board):
        return [chore.statuses for chore in board.chores]

    days, history = [MONDAY + day * DAY for day in range(11)], JobHistory(team.job, MONDAY)
    expected = [statuses(Board(team.job, day)) for day in days]

    assert [statuses(history.board(day)) for day in days] == expected
    assert expected[0][2] == {"a": "done", "b": "missing", "c": "in_doubt"}


@pytest.mark.parametrize("most_named", [500, 1])
@pytest.mark.parametrize("choice", [["day"], ["day", "--date", "2030-03-05"], ["month"]])
def test_an_owners_report_is_their_part_of_the_whole_one(team, set_clock, tmp_path, monkeypatch, choice, most_named):
    monkeypatch.setattr("jobs.reports.owned_accounts.MOST_NAMED", most_named)
    set_clock(MONDAY + 2 * DAY)
    editing.remove(lists.list_called("Staff"), ["b"])
    set_clock(MONDAY + 3 * DAY)
    others = [{"identity": "c", "owner": "ＬＩ"}, {"identity": "a", "owner": "Wang"}]
    editing.put_rows(lists.list_called("Others"), others)
    team.reload({"check-in": {}}, accounts="Others")

    whole, own = (report(tmp_path, *choice, "--owner", owner) for owner in ("", "li"))

    expected = {"day": ["c"], "2030-03-05": ["b", "a"], "month": ["a", "b", "c"]}[choice[-1]]
    assert [row["Account"] for row in own if row["Account"]] == expected
    if choice[0] == "day":
        assert own == [row for row in whole if row["Owner"] in ("Li", "ＬＩ")]
    else:  # An account counts for its owner on the days when the list in use gave it to them.
        days = [[row[day] for day in "4567"] for row in own[:-1]]
        assert days == [["Done", "Done", "Missing", ""], ["Done", "In doubt", "", ""], ["", "", "", "Missing"]]


@pytest.mark.parametrize("kind", ["day", "month"])
def test_an_owners_report_reads_no_job_in_which_they_have_no_account(team, tmp_path, kind):
    def queries():
        with CaptureQueriesContext(connection) as made:
            assert report(tmp_path, kind, "--owner", "Wang")[0]["Account"] == "c"
        return len(made)

    _first, alone = queries(), queries()
    load(check_in_job(name="Other", roster=["c", "x"]))

    assert queries() == alone


def test_the_days_after_a_disabled_jobs_last_run_are_not_due(team, set_clock, tmp_path):
    saving.set_state(team.job, enabled=False)
    set_clock(MONDAY + 3 * DAY)

    first = report(tmp_path, "month")[0]

    assert [first[key] for key in ("4", "5", "6", "7", "Days due")] == ["Done", "Done", "", "", "2"]
    assert report(tmp_path, "day") == []


def test_a_weekly_job_counts_once_a_week_and_a_day_off_is_not_due(set_clock, tmp_path):
    set_clock(MONDAY)
    team = Round("one", "two", chores={"check-in": {}}, dedup="week")
    team.do("a", "check-in")
    team.reload(chores={"rest": {}}, name="Weekdays", schedule={"daily": "10:00", "calendar": "Workdays"})
    set_clock(MONDAY + 8 * DAY)

    weekly, daily = (row for row in report(tmp_path, "month") if row["Account"] == "a")

    assert [weekly[key] for key in ("4", "10", "12", "Days due")] == ["", "Done", "Missing", "2"]
    assert [daily[key] for key in ("8", "9", "10", "Days due")] == ["Missing", "Day off", "Day off", "7"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["month", "--month", "March"], "Write a month as"),
        (["month", "--month", "2030-04"], "has not come yet"),
        (["day", "--date", "2030-03-01..2030-03-02"], "Give one day"),
        (["day", "--job", "Other"], "no job named"),
    ],
)
def test_a_bad_choice_is_refused_and_writes_no_file(team, tmp_path, options, cause):
    with pytest.raises(CommandError, match=cause):
        report(tmp_path, *options)
    assert list(tmp_path.iterdir()) == []


def test_a_summary_is_sent_once_at_its_time_and_names_the_missing(team, robot, set_clock):
    summaries.add(robot.channel, "21:00")
    summaries.send_due()
    assert sent(robot.channel) == []

    set_clock(MONDAY + DAY + 12 * HOUR + timedelta(seconds=1))
    summaries.send_due()
    summaries.send_due()
    set_clock(MONDAY + DAY + 13 * HOUR)
    delivery.send_next(robot.channel.pk)

    assert len(sent(robot.channel)) == 1
    assert "Daily summary" in robot.said
    assert "2030-03-05\nRound: 1 of 3 done. Missing: c (Cai). In doubt: b (=1+1)." in robot.said


def test_a_summary_that_was_missed_is_sent_late_for_its_own_day(team, robot, set_clock):
    summaries.add(robot.channel, "21:00", "Wang")
    set_clock(MONDAY + 2 * DAY)

    summaries.send_due()

    assert sent(robot.channel) == ["2030-03-05 Wang\nRound: 0 of 1 done. Missing: c (Cai). In doubt: —."]


def test_an_owners_channel_hears_of_no_other_owners_accounts(team, robot):
    robot.channel.owners = ["Li"]
    channels.save(robot.channel)

    with pytest.raises(UserError, match="only for other owners"):
        summaries.add(robot.channel, "21:00", "Wang")
    summaries.send_now(summaries.add(robot.channel, "21:00"))

    assert sent(robot.channel) == ["2030-03-05\nRound: 1 of 2 done. Missing: —. In doubt: b (=1+1)."]


def test_nothing_is_sent_on_a_day_off(robot, set_clock):
    set_clock(MONDAY + 4 * DAY)
    Round("one", "two", chores={"check-in": {}}, schedule={"daily": "10:00", "calendar": "Workdays"})
    summaries.add(robot.channel, "21:00")
    set_clock(MONDAY + 5 * DAY + 13 * HOUR)

    summaries.send_due()

    assert sent(robot.channel) == []


def test_the_panel_and_the_api_set_up_summaries_and_give_the_files(team, robot, admin_client):
    api = Client(headers={"Authorization": f"Bearer {apikeys.create('script', ['write'])[1]}"})
    admin_client.post(f"{PAGE}add/", {"channel": robot.channel.pk, "time": "08:30"})
    added = api.post("/api/summaries", {"channel": "boss", "time": "21:00", "owner": "Li"}, "application/json").json()

    assert [each["time"] for each in api.get("/api/summaries").json()] == ["08:30", "21:00"]
    assert api.post("/api/summaries", {"channel": "Boss", "time": "25:00"}, "application/json").status_code >= 400
    assert api.delete(f"/api/summaries/{added['id']}").status_code == 204
    assert len(table(api.get("/api/reports/day?format=csv").getvalue())) == 3
    assert "The month&#x27;s sheet" in admin_client.get(PAGE).text.replace("'", "&#x27;")
