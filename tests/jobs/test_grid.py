"""The board as a grid of accounts by chores: how it counts, filters and exports, and marking accounts done by hand."""

import csv
import io
import json
from collections import Counter
from datetime import UTC, datetime, timedelta
from urllib.parse import urlencode

import pytest
from django.core.management import call_command
from django.test import Client
from lxml import html
from prometheus_client.parser import text_string_to_metric_families

from accounts import lists, states
from accounts.sheets import editing
from assistant.models import Conversation
from assistant.tools import base as tools
from core import clock
from core.access import apikeys
from core.models import AuditEntry
from core.phrases import UserError
from dedup.corrections import OutOfDate
from jobs.progress import decisions, hand_marks, reports
from jobs.progress.board import Board
from jobs.progress.filters import BoardFilter
from jobs.runner import claiming
from jobs.steps.base import Skipped
from notify.models import InboxItem
from tests.jobs.bench import Bench, alerts
from tests.jobs.test_pages import button, press, rows
from tests.jobs.test_visits import visit
from tests.support.fleet import OPEN, load

pytestmark = [pytest.mark.django_db, pytest.mark.slow]

MONDAY = datetime(2030, 3, 4, 9, tzinfo=UTC)
STAFF = [
    {"identity": "a", "name": "Ann", "owner": "Li", "City": "Xi'an", "phone": "one"},
    {"identity": "b", "name": "=1+1", "owner": "Li", "City": "Wuhan", "phone": "one"},
    {"identity": "c", "name": "Cai", "owner": "Wang", "City": "Wuhan", "phone": "two"},
]
CHORES = {
    "check-in": {},
    "reward": {"dedup": {"reset": "week"}},
    "water": {"times": 3},
    "collect": {"dedup": {"cooldown": "8h"}},
}
EVERYTHING = ["check-in", "reward", "water", "water", "water", "collect"]


class Round(Bench):
    """A visit with four kinds of chore, for a list of three accounts."""

    def reload(self, chores=CHORES, **settings):
        editing.put_rows(lists.list_called("Staff"), STAFF)
        blocks = [
            {"once": {"name": name, "steps": [{"click_el": {"id": name}}], **keys}} for name, keys in chores.items()
        ]
        self.job = load({"name": "Round", "accounts": "Staff", "steps": [OPEN, visit(*blocks)], **settings})
        self.url = self.job.get_absolute_url()

    def block(self, name):
        return next(block for block in self.job.spec.blocks if block.name == name)

    def do(self, account, *chores, doubted=False, **options):
        for chore in chores:
            whom = {"doubted" if doubted else "done": [account]}
            self.work("one", block=self.job.spec.blocks.index(self.block(chore)), **whom, **options)

    def cells(self, account, moment=None):
        board = Board(self.job, moment, only=[account])
        (row,) = board.detailed(board.rows)
        return row.cells

    def versions(self):
        board = self.board
        return [row.version for row in board.detailed(board.rows)]

    def set_state(self, account, state):
        states.set_state(lists.list_called("Staff").get_account(account), state)


@pytest.fixture
def make_round(set_clock):
    set_clock(MONDAY)
    return lambda **settings: Round("one", "two", **settings)


@pytest.fixture
def visits(make_round):
    return make_round()


@pytest.fixture
def api():
    return Client(headers={"Authorization": f"Bearer {apikeys.create('script', ['write'])[1]}"})


def command(*arguments):
    call_command("job", *arguments, stdout=(out := io.StringIO()))
    return out.getvalue()


def tool(name, **arguments):
    return tools.call(Conversation(), name, json.dumps(arguments))


def table(content):
    return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"))))


def statuses(cells):
    return {name: cell.status.value for name, cell in cells.items()}


def test_an_account_is_done_once_all_its_due_chores_are_each_in_its_own_period(visits, set_clock):
    visits.do("a", *EVERYTHING[:-2], "collect")
    water, collect = (visits.cells("a")[name] for name in ("water", "collect"))
    assert (water.status, water.done, water.times, water.evidence) == ("missing", 2, 3, None)
    assert collect.due_at - collect.when == pytest.approx(timedelta(hours=8), abs=timedelta(minutes=1))
    assert "done" not in visits.statuses

    visits.do("a", "water")
    assert visits.statuses["done"] == ["a"]

    set_clock(MONDAY + timedelta(hours=9))
    assert statuses(visits.cells("a")) == dict.fromkeys(CHORES, "done") | {"collect": "missing"}
    assert str(visits.cells("a")["collect"].why) == "It has come due again since one last ran."
    set_clock(MONDAY + timedelta(days=1))
    assert statuses(visits.cells("a")) == dict.fromkeys(CHORES, "missing") | {"reward": "done"}
    assert Board(visits.job, MONDAY).summary()["done"] == ["a"]


def test_a_weekly_chore_does_not_make_an_account_done_on_days_when_it_was_not_listed(visits, set_clock):
    staff, tuesday = lists.list_called("Staff"), MONDAY + timedelta(days=1)
    visits.do("a", *EVERYTHING)
    editing.remove(staff, ["a"])
    assert statuses(visits.cells("a")) == dict.fromkeys(CHORES, "done")

    set_clock(tuesday)
    editing.put_rows(staff, [{"identity": "d"}])
    visits.do("d", "reward")

    assert visits.board.summary()["done"] == [] and visits.board.expected_count == 3
    assert Board(visits.job, MONDAY).summary()["done"] == ["a"]


def test_every_interface_counts_accounts_the_same_way(visits, admin_client, api):
    visits.do("a", *EVERYTHING)
    visits.do("b", "check-in", "reward")
    visits.do("c", "check-in")
    visits.do("c", "water", doubted=True)
    expected = {"done": 1, "working": 0, "in_doubt": 1, "missing": 1}

    def stats(url, part):
        found = html.fromstring(admin_client.get(url).text).xpath(
            f"//*[@id='{part}']//*[contains(@class, 'ac-stat')]/b"
        )
        return dict(zip(expected, (int(number.text) for number in found), strict=False))

    def lengths(data):
        assert Counter(row["status"] for row in data["accounts"]) == +Counter(data["counts"])
        return {status: len(data[status]) for status in expected}

    listed = html.fromstring(admin_client.get("/admin/jobs/job/").text).xpath(
        "//a[contains(@class, 'job-count')]/text()"
    )
    metrics = {f.name: f.samples for f in text_string_to_metric_families(api.get("/metrics").text)}
    reports.report_deadline(visits.board, clock.now())

    assert stats(visits.url, "summary") == stats("/admin/", "accounts") == expected
    assert listed == ["1", "1", "1"]
    assert lengths(json.loads(command("progress", "Round", "--json"))) == expected
    assert lengths(api.get(f"/api/jobs/{visits.job.pk}/progress").json()) == expected
    assert json.loads(tool("read_progress", job="Round").text)["counts"].items() >= expected.items()
    assert {status: metrics[f"autocontrol_job_{status}"][0].value for status in expected} == expected
    assert "1 done, 0 working, 1 in doubt, 1 missing" in command("progress", "Round")
    assert "Missing: b (=1+1). In doubt: c (Cai)." in alerts("deadline_missed")[-1]


def test_the_overview_counts_an_account_once_however_many_jobs_it_has(visits, admin_client):
    hand_marks.mark_done(visits.job, ["a", "b"])
    other = load({"name": "Other", "accounts": "Staff", "steps": [visit()]}, allow_copy=True)
    hand_marks.mark_done(other, ["a", "c"])

    page = admin_client.get("/admin/").text

    assert "1 of 3 accounts are done in all their jobs" in page
    assert "Round: 2 of 3 done." in page
    assert "Not done: c (Cai)." in page


def test_a_state_of_the_list_shows_on_the_board_and_a_past_day_keeps_its_own(visits, admin_client, set_clock):
    visits.do("a", "reward")
    set_clock(MONDAY + timedelta(days=1))
    visits.set_state("a", "paused")
    visits.set_state("b", "signed_out")
    press(admin_client, visits.url, "Retire", "c")

    assert visits.statuses == {"missing": ["b"], "retired": ["c"], "paused": ["a"]}
    assert lists.list_called("Staff").get_account("c").state == "retired"
    assert str(visits.cells("b")["water"].why) == "b is signed out."
    assert Board(visits.job, MONDAY).counts["missing"] == 3
    visits.work("one")
    visits.work("two")
    assert visits.board.phones_with_work() == set()

    press(admin_client, visits.url, "Undo", "a")
    assert visits.statuses["missing"] == ["a", "b"]


def test_nobody_is_missing_on_a_day_off(make_round, admin_client, api, set_clock):
    visits = make_round(schedule={"daily": "09:00", "except": ["2030-03-05"]})
    visits.do("a", *EVERYTHING)
    set_clock(MONDAY + timedelta(days=1))
    visits.work("one", miss="1")
    reports.report_deadline(visits.board, clock.now())

    assert (visits.statuses, visits.board.complete) == ({"day_off": ["a", "b", "c"]}, True)
    assert not [text for event in ("deadline_missed", "job_complete") for text in alerts(event) if "03-05" in text]
    assert 'autocontrol_job_missing{job_key="Round"} 0.0' in api.get("/metrics").text
    assert visits.board.phones_with_work(), "Run only what is missing still acts"

    set_clock(MONDAY + timedelta(days=2))
    days = admin_client.get(visits.url.replace("board", "calendar")).context["rows"]
    assert [[status for status, _label in cells[-3:]] for _row, cells in days[:2]] == [
        ["done", "day_off", "missing"],
        ["missing", "day_off", "missing"],
    ]


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ({"standing": "missing"}, "abc"),
        ({"chore": "check-in", "standing": "done"}, "b"),
        ({"owner": " li"}, "ab"),
        ({"column": "City", "value": "wuhan"}, "bc"),
        ({"q": "TWO"}, "c"),
        ({"q": "wang", "chore": "check-in", "standing": "missing", "column": "City", "value": "Wuhan"}, "c"),
    ],
)
def test_the_page_and_its_export_show_the_same_filtered_rows(visits, admin_client, query, found):
    visits.do("b", "check-in")
    response = admin_client.get(visits.url, query)
    page = html.fromstring(response.text)
    (export,) = page.xpath("//a[contains(@href, '/export/')]/@href")
    (search,) = page.xpath("//main//form[@role='search']")

    assert [row[0] for row in rows(response)] == [*found]
    assert [row["Account"] for row in table(admin_client.get(f"{export}&csv").getvalue())] == [*found]
    assert rows(admin_client.get(visits.url, dict(search.form_values()))) == rows(response)


def test_an_export_names_the_missing_with_their_reasons_and_keeps_text_as_text(visits, api, tmp_path):
    visits.do("b", "water", "water")
    command("progress", "Round", "--owner", "Li", "--where", "City=Wuhan", "--export", str(tmp_path / "b.csv"))
    query = {"owner": "Li", "column": "City", "value": "Wuhan", "format": "csv"}

    (row,) = table((tmp_path / "b.csv").read_bytes())

    assert [row[name] for name in ("Name", "Owner", "Phone", "Status")] == ["'=1+1", "Li", "one", "Missing"]
    assert (row["water: Times done"], row["water: Times due"], row["reward: Period"]) == ("2", "3", "2030-W10")
    assert "finished without meeting it" in row["check-in: Why"]
    assert table(api.get(f"/api/jobs/{visits.job.pk}/progress/export", query).getvalue()) == [row]


@pytest.mark.parametrize(
    ("wanted", "message"),
    [({"column": "password", "value": "hunter2-secret"}, "Columns: City."), ({"chore": "wash"}, "Chores: check-in, ")],
)
def test_a_filter_by_a_secret_column_or_an_unknown_chore_is_refused(visits, wanted, message):
    editing.put_rows(lists.list_called("Staff"), [{"identity": "a", "password": "hunter2-secret"}])

    with pytest.raises(UserError, match=message):
        BoardFilter(**wanted).rows(visits.board)


def test_a_mark_says_who_keeps_every_turn_from_acting_and_its_undo_keeps_what_phones_did(visits):
    visits.do("a", "water", "check-in")
    assert json.loads(command("done", "Round", "a", "--note", "Ann did it", "--json")) == {"marked": 3}

    water = visits.cells("a")["water"]
    assert (visits.statuses["done"], water.done, water.evidence, water.by_hand) == (["a"], 3, "person", True)
    assert str(water.why) == f"Marked as done by {AuditEntry.objects.latest('pk').actor} (Ann did it)."
    run = visits.take("one")
    for chore in CHORES:
        with pytest.raises(Skipped):
            claiming.claim_identity(run, visits.block(chore), "a")
    visits.end(run)

    assert json.loads(command("done", "Round", "a", "--undo", "--json")) == {"undone": 3}
    cells = visits.cells("a")
    assert (statuses(cells), cells["water"].done) == (dict.fromkeys(CHORES, "missing") | {"check-in": "done"}, 1)
    assert not visits.job.ledger.filter(do_again=True).exists()
    visits.do("a", *EVERYTHING)
    assert visits.statuses["done"] == ["a"]


def test_undoing_the_mark_of_a_doubt_brings_the_doubt_back(visits):
    visits.do("a", "check-in", doubted=True)
    doubts = InboxItem.objects.open().filter(kind__contains="in_doubt")

    hand_marks.mark_done(visits.job, ["a"], "check-in")
    assert (visits.cells("a")["check-in"].status, doubts.count()) == ("done", 0)

    hand_marks.undo(visits.job, ["a"])
    assert (visits.cells("a")["check-in"].status, doubts.count()) == ("in_doubt", 1)


@pytest.mark.database
@pytest.mark.parametrize("claimed_after_the_check", [False, True])
def test_a_mark_never_overrides_a_live_claim(visits, monkeypatch, claimed_after_the_check):
    claim = claiming.claim_identity(visits.take("one"), visits.block("water"), "b").claim
    if claimed_after_the_check:
        monkeypatch.setattr("dedup.tally.Tally.is_working", False)

    with pytest.raises(UserError, match="nothing was changed"):
        hand_marks.mark_done(visits.job, ["a", "b"])

    assert list(visits.job.ledger.values_list("state", flat=True)) == ["claimed"]
    assert claim.begin_acting()


def test_a_stale_page_marks_and_undoes_nothing(visits, admin_client, set_clock):
    before = visits.versions()
    visits.do("b", "water")
    with pytest.raises(OutOfDate):
        hand_marks.mark_done(visits.job, ["a", "b"], seen=before)

    yesterday = button(admin_client, f"{visits.url}?chore=check-in", "Done by hand", "a")
    set_clock(MONDAY + timedelta(days=1))
    assert "out of date" in admin_client.post(yesterday, follow=True).text
    assert not visits.job.ledger.filter(evidence="person").exists()

    press(admin_client, f"{visits.url}?chore=check-in", "Done by hand", "a")
    undo = button(admin_client, visits.url, "Undo", "a")
    decisions.forget(visits.job, "a")
    set_clock(clock.now() + timedelta(minutes=1))
    hand_marks.mark_done(visits.job, ["a"])
    assert "out of date" in admin_client.post(undo, follow=True).text
    assert visits.statuses["done"] == ["a"]


@pytest.mark.parametrize(("query", "posted"), [({"chore": "water"}, {}), ({}, {"block": "water"})])
def test_ticked_accounts_are_marked_in_the_chosen_chore_only(visits, admin_client, query, posted):
    page = html.fromstring(admin_client.get(f"{visits.url}?{urlencode(query)}").text)
    (form,) = page.xpath("//form[@id='by-hand']")
    ticked = page.xpath("//input[@name='ticked']/@value")[:2]

    admin_client.post(form.action, dict(form.form_values()) | posted | {"ticked": ticked})

    assert Counter(visits.job.ledger.values_list("identity", "block")) == {("a", "water"): 3, ("b", "water"): 3}


def test_the_api_and_mcp_mark_and_undo_and_refuse_what_they_cannot_find(visits, api):
    def post(verb, **body):
        return api.post(f"/api/jobs/{visits.job.pk}/progress/{verb}", body, "application/json")

    assert post("done", accounts=["a", "nobody"]).status_code == 404
    assert post("done", accounts=["a"], chores="water").status_code == 422
    assert post("done", accounts=["a"], chore="water", versions=visits.versions()).json() == {"marked": 1}
    assert "done already" in post("done", accounts=["a"], chore="water").json()["detail"]
    assert post("undo-done", accounts=["a"]).json() == {"undone": 1}
    assert "Nothing there was marked" in post("undo-done", accounts=["a"]).json()["detail"]

    over_mcp = Conversation.objects.create(over_mcp=True, created_at=clock.now(), updated_at=clock.now())
    assert tools.call(over_mcp, "mark_done_by_hand", '{"job": "Round", "accounts": ["c"]}').text == '{"marked":4}'
    assert visits.statuses["done"] == ["c"]


def test_a_phone_is_marked_by_its_name_and_an_account_with_all_its_items(set_clock):
    bench = Bench("one", steps=[{"once": {"steps": [{"click_el": {"id": "checkin"}}]}}])
    hand_marks.mark_done(bench.job, ["one"])
    assert bench.statuses == {"done": ["one"]}

    pair = {"once": {"identity": [{"id": "account_id"}, {"id": "title"}], "steps": [{"click_el": {"id": "like"}}]}}
    bench.job = load({"name": "Likes", "steps": [pair]})
    bench.work("one", met=["a | 1", "a | 2", "b | 1"])
    hand_marks.mark_done(bench.job, ["a"])
    assert bench.statuses == {"missing": ["b | 1"], "done": ["a | 1", "a | 2"]}


def test_a_reason_that_a_trial_left_is_followed_by_what_a_later_run_met(visits, set_clock):
    visits.work("one", met=["a"], miss="2.1")
    visits.job.ledger.update(run_id=None, trial_id=7)
    set_clock(MONDAY + timedelta(hours=1))

    visits.work("one", offline=True)

    assert "Since then: Offline." in str(visits.cells("a")["check-in"].why)


def test_the_page_of_lists_names_the_jobs_that_use_each_now(admin_client):
    team = Round("one", "two")
    load({"name": "Evening", "accounts": "Staff", "steps": [OPEN]})
    for name in ("Former", "Unused"):
        editing.put_rows(lists.list_called(name), ["x"])
    team.reload(accounts="Former")
    team.reload()

    page = html.fromstring(admin_client.get("/admin/accounts/accountlist/").text)

    used_by = {
        row[0].text_content(): row[-1].text_content() for row in page.xpath("//table[@class='ac-table']/tbody/tr")
    }
    assert used_by == {"Former": "—", "Staff": "Evening, Round", "Unused": "—"}
