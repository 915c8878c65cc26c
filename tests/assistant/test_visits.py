"""An exploration on one account becomes a visit to all of them, and keeps the checks that the model made."""

import pytest

from accounts import lists
from accounts.sheets import editing
from accounts.values import tables
from tests.assistant.scripted import number_of

VISIT = {"current": "ID: 10001", "row": "10012"}
BACK = {"type": "press_key", "settings": {"key": "back"}}


def move(result):
    return int(result.text.split(":")[0].removeprefix("Move "))


def label(hands, id):
    return next(each.label for each in hands.conversation.screen.elements if each.short_id == id)


def test_chores_on_one_account_become_a_visit_in_which_that_account_does_not_act_again(hands, fleet):
    staff = lists.list_called("Staff")
    editing.put_rows(staff, ["10001", "10012"])
    hands.open()
    check_in = move(hands.check_in())
    hands.do("perform", type="wait_el", element=number_of("Checked in today", hands.screen))
    hands.tap("#open_rewards")
    reward = move(hands.tap("#claim_reward", commit=True))
    hands.do("perform", **BACK)
    water, points = move(hands.tap("#water", commit=True)), label(hands, "points")
    hands.tap("#open_profile")
    followers = label(hands, "followers_count")
    hands.do("perform", **BACK)
    hands.tap("#switch_account")
    chores = [
        {"move": check_in, "name": "check-in", "verify": "Checked in today"},
        {"move": reward, "name": "reward", "verify": "Reward claimed", "dedup": {"reset": "week"}},
        {"move": water, "name": "water", "times": 2},
    ]
    options = {"accounts": "Staff", "dedup": {"starts_at": "04:00"}}
    visit = VISIT | {"record": {"followers": followers, "points": points}}

    hands.do("submit_draft", name="Round", visit=visit, chores=chores, options=options)

    _open, step = hands.draft["steps"]
    drafted = step["for_each_account"]
    assert (drafted["open"], drafted["el"]) == ([{"click_el": {"id": "switch_account"}}], {"id": "account_row"})
    blocks = {each["once"]["name"]: each["once"] for each in drafted["steps"][:3]}
    assert {name: [*map(min, block["steps"])] for name, block in blocks.items()} == {
        "check-in": ["click_el", "wait_el"],
        "reward": ["click_el", "click_el"],
        "water": ["click_el"],
    }
    assert blocks["check-in"]["steps"][1] == {"wait_el": {"text": "Checked in today"}}
    assert blocks["reward"]["dedup"] == {"reset": "week"}
    (run,) = fleet.run(hands.publish())
    assert (run.status, fleet.actions) == ("success", {"10001": 1, "10012": 1})
    taps = fleet.world.backend.chores
    assert [taps[who, chore] for who in ("10001", "10012") for chore in ("reward", "water")] == [1, 2, 1, 2]
    assert [set(values) for values in tables.latest(list(staff.current_rows())).values()] == [
        {"points", "followers"}
    ] * 2


def test_a_switch_and_a_chore_that_was_done_on_both_accounts_leave_one_named_block(hands, fleet):
    hands.conversation.request = "Check in on every account"
    hands.open()
    hands.check_in()
    assert "give “visit”" in hands.do("submit_draft", name="All").text
    hands.tap("#switch_account")
    hands.tap("10012")
    hands.check_in()

    assert "showed “10099”" in hands.call("submit_draft", name="All", visit=VISIT | {"row": "10099"}).text
    assert "Move 1 is no" in hands.call("submit_draft", name="All", visit=VISIT, chores=[{"move": 1, "name": "a"}]).text
    assert "visit" not in hands.do("submit_draft", name="All", visit=VISIT, verify="Checked in today").text

    (block,) = hands.draft["steps"][1]["for_each_account"]["steps"]
    assert (block["once"]["name"], "identity" in block["once"]) == ("Check in", False)
    assert (fleet.run(hands.publish())[0].status, fleet.actions) == ("success", {"10001": 1, "10012": 1})


@pytest.mark.parametrize("checked", [{"text": "Not checked in yet"}, {"is_enabled": True}], ids=str)
def test_a_wait_for_a_numbered_element_keeps_what_it_checks(hands, checked):
    hands.open()
    hands.do("perform", type="wait_el", element=number_of("Not checked", hands.screen), settings=checked)

    hands.do("submit_draft", name="Look", repeatable=True)

    assert hands.draft["steps"][1] == {"wait_el": {"id": "status", **checked}}


def test_steps_that_lack_a_check_are_refused_until_it_is_left_out_on_purpose(hands):
    hands.open()
    hands.do("perform", type="wait_el", settings={"id": "points"})
    draft = {"name": "Look", "repeatable": True, "steps": [{"open_app": "com.example.demo"}]}

    assert "lacks the check of move 2" in hands.call("submit_draft", **draft).text
    assert not hands.call("submit_draft", **draft, leave_out=[2]).failed


def test_a_check_stays_in_the_block_of_the_commit_before_it(hands):
    hands.open()
    hands.check_in()
    hands.do("perform", type="wait_el", settings={"text": "Checked in today"})
    water = move(hands.tap("#water", commit=True))

    hands.do("submit_draft", name="Two", chores=[{"move": water, "name": "water", "times": 3}])

    first, second = (step["once"] for step in hands.draft["steps"][1:])
    assert ([*map(min, first["steps"])], second["name"], second["times"]) == (["click_el", "wait_el"], "water", 3)
