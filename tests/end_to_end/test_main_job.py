"""Through the command line, a real cluster and the real adb. Judged by what the simulated phones recorded."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime
from urllib.request import HTTPCookieProcessor, build_opener

import pytest

from tests.support.fleet import EXAMPLE, check_in_job
from tests.support.waiting import wait_until


def five_by_five():
    phones = [[str(10001 + phone * 5 + place) for place in range(5)] for phone in range(5)]
    phones[1][0] = "10001"
    return phones


@pytest.mark.database
def test_ten_runs_give_one_action_for_each_account_and_forgetting_one_repeats_only_that_one(farm):
    farm.add(*five_by_five())
    farm.site.command("job", "load", EXAMPLE)
    farm.job = "Daily check-in"
    farm.site.serve("--no-web")

    with ThreadPoolExecutor(4) as people:
        list(people.map(lambda _: farm.run("--wait"), range(10)))

    accounts = sorted({account for phone in five_by_five() for account in phone})
    assert farm.actions == dict.fromkeys(accounts, 1)
    assert farm.progress()["done"] == accounts

    farm.site.command("ledger", "forget", farm.job, "10012")
    farm.run("--wait")
    assert farm.actions == dict.fromkeys(accounts, 1) | {"10012": 2}


def test_a_roster_of_one_account_on_each_phone_gives_five_actions(farm):
    roster = ["10002", "10007", "10012", "10017", "10022"]
    farm.add(*five_by_five())
    farm.load(check_in_job(spelling="if_el", roster=roster))
    farm.site.serve("--no-web")

    farm.run("--wait")
    farm.run("--wait")

    assert farm.actions == dict.fromkeys(roster, 1)


def test_the_schedule_starts_each_day_once_and_until_done_fetches_a_phone_that_was_away(farm):
    farm.site.set_clock(datetime(2031, 3, 5, 8, 0, tzinfo=UTC))
    _, away = farm.add(["a"], ["b"])
    farm.load(check_in_job(schedule={"daily": "09:00", "until_done": {"every": 1, "until": "22:00"}}))
    away.drop_link()

    farm.site.set_clock(datetime(2031, 3, 5, 9, 30, tzinfo=UTC))
    farm.site.serve("--no-web")
    wait_until(lambda: farm.actions == {"a": 1})
    away.restore_link()
    wait_until(lambda: farm.actions == {"a": 1, "b": 1})
    farm.settle()

    farm.world.today = lambda: date(2031, 3, 6)
    farm.site.set_clock(datetime(2031, 3, 6, 9, 0, tzinfo=UTC))
    wait_until(lambda: farm.actions.total() == 4)
    farm.settle()
    assert farm.actions == {"a": 2, "b": 2}


def test_an_offline_phone_fails_visibly_and_holds_up_nobody(farm):
    _, offline = farm.add(["a"], ["b"])
    farm.load(check_in_job())
    offline.unlisten()
    offline.drop_link()
    farm.site.serve("--no-web")

    waited = farm.run("--wait", check=False)

    assert (waited.returncode, farm.actions) == (1, {"a": 1})
    assert "cable or Wi-Fi" in waited.stderr


def test_the_demo_run_once_shows_one_action_for_each_account(site):
    rows = json.loads(site.command("demo", "--once", "--json").stdout)

    assert [row["actions"] for row in rows] == [1] * 24
    assert [(row["reward"], row["water"], row["collect"]) for row in rows] == [(1, 3, 1)] * 24
    assert site.json("device", "list") == []


def test_the_demo_opens_on_a_board_that_is_filling_up_and_its_link_works_once(site):
    site.serve(command="demo")
    link = wait_until(lambda: re.search(r"The board: (\S+)", site.output))[1]
    browser = build_opener(HTTPCookieProcessor())

    board = browser.open(link).url

    assert board.endswith("/board/")
    wait_until(lambda: "10001" in browser.open(board).read().decode(), every=0.5)
    assert "/login/" in build_opener(HTTPCookieProcessor()).open(link).url
    assert site.stop() == 0
