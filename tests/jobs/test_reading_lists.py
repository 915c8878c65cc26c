"""A loop reads its list when it is steady and to its end, or says why it could not."""

import random
from types import SimpleNamespace

import pytest

from devices.driver import Phone
from jobs.progress.board import Board
from jobs.steps.rows import RowList
from simulator import troubles
from simulator.screen.nodes import Rect, widget
from tests.jobs.test_exactly_once import CHECK_IN, SCREEN_IDENTITY, statuses
from tests.jobs.test_nobody_unseen import BY_VALUE, LIST, SWITCH, each_account
from tests.support.fleet import check_in_job

NUMBERS = [str(10001 + number) for number in range(50)]
# A block that puts each row on the board, and costs no switch.
MEET = {"once": {"identity": "${account}", "steps": [{"press_key": "volume_up"}]}}


def test_the_example_does_every_account_of_a_long_list(fleet):
    fleet.add(*NUMBERS[:20])
    job = fleet.load(check_in_job())

    fleet.run(job)

    assert (fleet.actions, Board(job).complete) == (dict.fromkeys(NUMBERS[:20], 1), True)


def test_a_short_list_is_not_swiped(fleet):
    phone = fleet.add("a", "b")

    fleet.run(fleet.load(check_in_job()))

    assert (len(fleet.actions), [event for event in phone.events if event.kind == "swipe"]) == (2, [])


@pytest.mark.parametrize("opens_at", [0, 1000, 1820])
def test_a_list_is_read_whole_and_in_order_wherever_it_opens(fleet, opens_at):
    phone = fleet.add(*NUMBERS[:25])
    phone.open("accounts")
    phone.app._scrolled = opens_at

    (run,) = fleet.run(job := fleet.load({"name": "Rows", "steps": [each_account(MEET)]}))

    assert (list(job.ledger.order_by("pk").values_list("identity", flat=True)), str(run.unseen)) == (NUMBERS[:25], "")


def test_scroll_false_takes_only_the_rows_on_the_screen(fleet):
    fleet.add(*NUMBERS[:15])

    job = fleet.run_steps(LIST, each_account(MEET, scroll=False)).job

    assert statuses(job) == {"done": NUMBERS[:12]}


@pytest.mark.parametrize(("at_first", "spinner"), [(1, False), (1, True), (14, True)])
def test_rows_that_come_late_are_read(fleet, monkeypatch, at_first, spinner):
    if not spinner:
        monkeypatch.setattr("jobs.steps.scrolling.LOADING_SECONDS", 1)
    troubles.load_accounts_late(fleet.add(*NUMBERS[: at_first + 3]), at_first, 0.7, spinner=spinner)

    job = fleet.run_steps(LIST, each_account(MEET, timeout=20)).job

    assert (statuses(job), Board(job).complete) == ({"done": NUMBERS[: at_first + 3]}, True)


@pytest.mark.parametrize("at_first", [2, 14])
def test_a_list_that_never_stops_loading_is_not_complete(fleet, at_first):
    troubles.load_accounts_late(fleet.add(*NUMBERS[:20]), at_first, 3600, spinner=True)

    run = fleet.run_steps(LIST, each_account(MEET))

    assert (statuses(run.job), Board(run.job).complete) == ({"done": NUMBERS[:at_first]}, False)
    assert "loading" in str(run.unseen)


def test_a_list_that_takes_no_swipe_is_not_complete(fleet):
    def stick(root):
        for node in root.walk():
            node.on_scroll = None

    troubles.change_window(fleet.add(*NUMBERS[:15]), stick)

    run = fleet.run_steps(LIST, each_account(MEET))

    assert (Board(run.job).complete, "did not scroll" in str(run.unseen)) == (False, True)


@pytest.mark.parametrize("between", [1, 12, 20])
def test_rows_that_read_alike_are_reported_however_far_apart(fleet, between):
    phone = fleet.add("Ann#1", *NUMBERS[:between], "Ann\u200e#2")
    troubles.relabel(phone, "account_row", lambda text: text.partition("#")[0])

    run = fleet.run_steps(LIST, each_account(MEET))

    assert (Board(run.job).complete, str(run.reason)) == (False, "2 rows read “Ann”, so only one of them is met.")


def test_two_rows_that_lead_to_one_identity_are_reported(fleet, monkeypatch):
    monkeypatch.setattr("jobs.runner.reading.SETTLE_SECONDS", 0)
    troubles.relabel(fleet.add("a1", "a2"), "account_id", lambda text: text[:-1] + "*")

    run = fleet.run_steps(LIST, each_account(*SWITCH, {"once": {"identity": SCREEN_IDENTITY, "steps": [CHECK_IN]}}))

    assert (fleet.actions, Board(run.job).complete) == ({"a1": 1}, False)
    assert "“a1” and “a2” both led to a*" in str(run.unseen)


def test_an_optional_loop_that_found_no_list_does_not_make_the_job_complete(fleet):
    fleet.add("a")

    run = fleet.run_steps(each_account(MEET, optional=True))

    assert (run.status, Board(run.job).complete) == ("success", False)


@pytest.mark.parametrize("seed", range(30))
def test_overlapping_pages_join_to_the_whole_list(seed):
    chance = random.Random(seed)
    rows = NUMBERS[: chance.randint(13, 50)]
    rows[chance.randrange(len(rows))] = chance.choice(rows)
    tops = [*range(0, len(rows) - 12, chance.randint(2, 6)), len(rows) - 12]

    joined = RowList(None, SimpleNamespace(direction="down"), None)._joined([rows[top : top + 12] for top in tops])

    assert joined == rows


def test_an_app_that_hides_its_tree_is_scrolled_until_its_picture_stops_moving(stage):
    stage.phone.app.accounts, stage.phone.app.toolkit = NUMBERS[:35], "hidden"

    assert "The list ended" in stage.fail("- scroll_to: {text: Nothing}", screen="accounts")

    assert stage.phone.app._scrolled == 35 * 140 - 1680


def test_rows_that_only_a_later_opening_of_the_list_shows_get_their_round(fleet):
    phone = fleet.add("a")
    phone.on_next_tap("switch_account", lambda _: phone.on_next_tap("switch_account", add_two) and None)

    def add_two(_request):
        phone.app.accounts += ["b", "c"]

    job = fleet.load(check_in_job())
    fleet.run(job)

    assert (fleet.actions, Board(job).complete) == ({"a": 1, "b": 1, "c": 1}, True)


def test_a_row_whose_label_changed_when_it_acted_does_not_act_again(fleet):
    phone = fleet.add("Ann", "Bob")
    troubles.relabel(phone, "account_row", lambda name: f"{name} · {5 * fleet.actions[name]} pts")
    job = fleet.run_steps(LIST, each_account(*SWITCH, BY_VALUE)).job

    fleet.run(job)

    assert fleet.actions == {"Ann": 1, "Bob": 1}
    assert statuses(job)["in_doubt"] == ["Ann · 5 pts", "Bob · 5 pts"]


ROW = {"id": "row", "containing": {"text": "${account}"}}
CLAIM = {"id": "claim", "inside": ROW}
SIGNS = {"verify": {"text": "Claimed", "inside": ROW}, "not_done": {"text": "Claim", "inside": ROW}}


def show_claim_rows(phone, count, claimed, *, label="Claimed", height=140):
    """Show a list whose rows have a button below their name, which a label replaces once it is tapped."""

    def row(number, top):
        place = Rect(600, top + height - 60, 1020, top + height)
        button = widget("Button", "claim", place, "Claim", on_tap=lambda: claimed.append(number))
        name = widget("TextView", "account_row", Rect(60, top, 500, top + 60), NUMBERS[number])
        state = widget("TextView", "state", place, label) if number in claimed else button
        return widget("LinearLayout", "row", Rect(0, top, 1080, top + height), children=[name, state])

    phone.app._home = lambda: [phone.app._list("rows", count, height, row)]
    phone.open("home")


def claim_once(**settings):
    return {"once": {"identity": "${account}", "steps": [{"click_el": CLAIM}], **SIGNS, **settings}}


ASKING_ABOUT_THE_ROW = {
    "tap": claim_once(),
    "when": claim_once(when={"visible": CLAIM, "within": 0}),
    "if_el": {"if_el": {**CLAIM, "timeout": 0, "then": [claim_once()]}},
    "identity": claim_once(identity={"id": "account_row", "inside": ROW}),
}


@pytest.mark.parametrize("way", ASKING_ABOUT_THE_ROW)
def test_rows_below_claimed_ones_are_scrolled_to_with_their_buttons(fleet, way):
    show_claim_rows(fleet.add("a"), 6, claimed := [], height=390)

    job = fleet.run_steps(each_account(ASKING_ABOUT_THE_ROW[way])).job

    assert (claimed, statuses(job)) == ([*range(6)], {"done": NUMBERS[:6]})


@pytest.mark.parametrize("count", [2, 6])
def test_rows_that_are_already_claimed_are_done(fleet, count):
    show_claim_rows(fleet.add("a"), count, claimed := [*range(count)], height=390)

    job = fleet.run_steps(each_account(claim_once())).job

    assert (claimed, statuses(job)) == ([*range(count)], {"done": NUMBERS[:count]})


def test_the_last_rows_doubt_is_settled_when_its_button_has_gone(fleet):
    show_claim_rows(phone := fleet.add("a"), 1, claimed := [], label="Wait")
    job = fleet.run_steps(each_account(claim_once(timeout=0.2))).job
    assert statuses(job) == {"in_doubt": NUMBERS[:1]}

    show_claim_rows(phone, 1, claimed)
    fleet.run(job)

    assert (claimed, statuses(job)) == ([0], {"done": NUMBERS[:1]})


def test_a_visible_row_without_the_button_is_not_scrolled_for(fleet):
    show_claim_rows(phone := fleet.add("a"), 15, claimed := [0])

    fleet.run_steps(each_account({"click_el": {**CLAIM, "optional": True, "timeout": 0}}, limit=2))

    assert (claimed, [event for event in phone.events if event.kind == "swipe"]) == ([0, 1], [])


@pytest.mark.parametrize(
    ("kind", "given", "sideways"),
    [("HorizontalScrollView", {}, True), ("RecyclerView", {}, True), ("RecyclerView", {"direction": "down"}, False)],
)
def test_a_strip_is_swiped_sideways_unless_the_job_says_otherwise(fleet, monkeypatch, kind, given, sideways):
    phone, swipes = fleet.add("a"), []
    tabs = [widget("TextView", "account_row", Rect(left, 300, left + 360, 500), str(left)) for left in (0, 360, 720)]
    phone.app._home = lambda: [widget(kind, "strip", Rect(0, 300, 1080, 500), on_scroll=int, children=tabs)]
    phone.open("home")
    monkeypatch.setattr(Phone, "swipe", lambda _phone, *line: swipes.append(line))

    fleet.run_steps(each_account({"wait": 0}, **given))

    assert {line[1] == line[3] for line in swipes} == {sideways}
