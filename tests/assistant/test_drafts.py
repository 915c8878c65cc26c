"""Whatever the model leaves out and the person edits, the first run does not repeat what the exploration did."""

from datetime import timedelta

import pytest

from assistant.agent import conversations
from assistant.models import Conversation, Turn
from assistant.safety import approvals
from core import clock
from dedup.models import LedgerEntry
from jobs.models import Action
from jobs.publishing import actions
from jobs.spec import document
from simulator.costs import Costs
from tests.assistant.scripted import number_of
from tests.support.fleet import OPEN, check_in_job

IDENTITY = {"id": "account_id", "pattern": r"\d+"}
TAP = {"click_el": {"text": "Check in"}}


def block(draft):
    return draft["steps"][1]["once"]


EDITS = {
    "name": lambda draft: draft.update(name="Mine"),
    "name and key": lambda draft: draft.update(name="Mine", key="mine"),
    "no key, a block name and a period": lambda draft: (
        draft.pop("key"),
        block(draft).update(name="morning"),
        draft.update(dedup="week"),
    ),
    "identity": lambda draft: block(draft).update(identity={"id": "account_id"}),
    "the phone as identity": lambda draft: block(draft).pop("identity"),
    "key and selector": lambda draft: (draft.update(key="mine"), block(draft).update(steps=[TAP])),
}


@pytest.mark.parametrize("edit", EDITS)
def test_the_ledger_follows_the_draft_through_an_edit_of(hands, fleet, edit):
    hands.open()
    hands.check_in()
    hands.do("submit_draft", name="Check in")
    draft = hands.draft
    EDITS[edit](draft)

    (run,) = fleet.run(hands.publish(draft))

    assert (run.status, fleet.actions) == ("success", {"10001": 1})


def test_an_unmarked_tap_at_a_point_is_entered_for_the_account_that_the_screen_showed(hands, fleet):
    hands.open()
    hands.tap("#switch_account")
    hands.tap("10012")
    hands.do("perform", type="tap", settings={"at": "540, 640"})

    assert "happens once" in hands.call("submit_draft", name="All").text
    hands.do("submit_draft", name="All", steps=check_in_job()["steps"])

    assert [(entry.identity, entry.state) for entry in LedgerEntry.objects.all()] == [("10012", "done")]
    fleet.run(hands.publish())
    assert fleet.actions == {"10001": 1, "10012": 1}


def test_a_draft_is_refused_with_reasons_that_the_model_can_act_on(hands):
    hands.open()
    hands.check_in()
    unknowable = {"for_each": {"values": ["a"], "steps": [{"once": {"identity": "${item}", "steps": [TAP]}}]}}

    for steps, words in [
        ([{"click_el": {"txt": "x"}}], "Did you mean “text”"),
        ([OPEN, TAP], "Move 2 must happen only once"),
        ([OPEN, unknowable], "could act again"),
    ]:
        assert words in hands.call("submit_draft", name="Bad", steps=steps).text
    assert "Move 2 must" in hands.call("submit_draft", name="Bad", leave_out=[2]).text
    assert not hands.conversation.draft


def test_an_action_that_was_not_seen_to_take_effect_is_in_doubt(hands):
    hands.open()
    hands.check_in()

    hands.do("submit_draft", name="Check in", verify="Something else")

    assert LedgerEntry.objects.get().state == "in_doubt"


def test_what_was_explored_yesterday_is_due_today(hands, fleet, set_clock):
    hands.open()
    hands.check_in()
    hands.do("submit_draft", name="Check in")
    set_clock(clock.now() + timedelta(days=1))

    fleet.run(hands.publish(hands.draft | {"key": "mine"}))

    assert fleet.actions == {"10001": 2}


def test_a_commit_is_not_repeated_but_another_account_may_follow_and_is_entered_too(hands, fleet):
    hands.open()
    hands.check_in()
    hands.do("submit_draft", name="Check in")

    assert hands.call("perform", type="click_el", settings={"text": "Check in"}).needs_approval
    hands.tap("#switch_account")
    hands.tap("10012")
    hands.tap("#checkin")

    assert fleet.actions == {"10001": 1, "10012": 1}
    assert sorted(LedgerEntry.objects.values_list("identity", flat=True)) == ["10001", "10012"]


def test_what_a_published_job_does_once_is_not_tapped_unasked(hands, fleet):
    fleet.load(check_in_job())
    hands.open()

    assert hands.call("perform", type="click_el", settings={"id": "checkin"}).needs_approval
    assert fleet.actions == {}


def test_another_job_in_the_same_app_inherits_nothing(hands, fleet):
    hands.open()
    hands.check_in()
    hands.do("submit_draft", name="Check in")

    job = hands.publish({"name": "Other", "steps": [OPEN, {"once": {"steps": [{"click_el": {"id": "open_feed"}}]}}]})

    assert not job.ledger.exists()


def test_a_detour_that_changed_something_stays_and_a_missed_step_goes(hands):
    hands.open()
    assert hands.call("perform", type="click_el", settings={"id": "nothing", "timeout": 0}).failed
    hands.tap("#open_feed")
    hands.tap("#like")
    hands.do("perform", type="press_key", settings={"key": "back"})

    hands.do("submit_draft", name="Like", repeatable=True)

    assert [next(iter(step)) for step in hands.draft["steps"]] == ["open_app", "click_el", "click_el", "press_key"]


@pytest.mark.parametrize("guarded", [True, False])
def test_an_action_is_called_by_its_alias_and_what_it_did_is_entered(hands, fleet, guarded):
    once = {"once": {"identity": IDENTITY, "steps": [TAP]}}
    actions.save(document.from_data({"name": "Sign", "aliases": ["签到"], "steps": [once if guarded else TAP]}))
    hands.open()

    assert '"Sign"' in hands.do("find_actions", words="每天签到").text
    hands.do("call_action", name="签到")
    own_block = {"once": {"identity": IDENTITY, "steps": [{"call": "Sign"}]}}
    hands.do("submit_draft", name="Check in", **({} if guarded else {"steps": [OPEN, own_block]}))
    fleet.run(hands.publish(hands.draft | {"key": "mine"}))

    assert (fleet.actions, Action.objects.get().hits) == ({"10001": 1}, 1)


def begin_again(hands):
    conversations.release_phone(hands.conversation)
    hands.conversation = conversations.create("Check in once a day", device=hands.phone.device)


@pytest.mark.parametrize(("verify", "state"), [({"verify": {"text": "Checked in today"}}, "done"), ({}, "in_doubt")])
def test_an_exploration_that_ended_with_no_draft_is_neither_repeated_nor_forgotten(hands, fleet, verify, state):
    hands.open()
    hands.check_in()
    begin_again(hands)
    hands.open()

    assert hands.call("perform", type="click_el", settings={"id": "checkin"}).needs_approval
    hands.do("submit_draft", name="Again", steps=[OPEN, {"once": {"identity": IDENTITY, "steps": [TAP], **verify}}])
    fleet.run(job := hands.publish())

    assert (fleet.actions, job.ledger.get().state) == ({"10001": 1}, state)


@pytest.mark.parametrize("is_own", [True, False])
def test_a_block_that_is_added_to_a_saved_job_knows_what_was_explored(hands, fleet, is_own):
    hands.open()
    hands.tap("#checkin")
    if not is_own:
        begin_again(hands)
    hands.do("submit_draft", name="Later", steps=[OPEN], repeatable=True)
    hands.publish()
    once = {"identity": IDENTITY, "steps": [TAP], "verify": {"text": "Checked in today"}}

    fleet.run(job := hands.publish(hands.draft | {"steps": [OPEN, {"once": once}]}))

    assert (fleet.actions, job.ledger.get().state) == ({"10001": 1}, "done")


def test_a_deleted_conversation_is_gone_but_what_it_did_counts_until_no_period_can(hands, fleet, admin_user, set_clock):
    hands.open()
    hands.check_in()
    hands.do("submit_draft", name="Check in")
    draft = hands.draft
    hands.conversation.turns.create(role="user", text="Private")

    conversations.delete(hands.conversation)
    conversations.purge()
    fleet.run(fleet.load(draft | {"key": "mine"}))

    assert fleet.actions == {"10001": 1}
    assert not Conversation.objects.open_to(admin_user).exists() and not Turn.objects.exists()
    assert [*Conversation.objects.values_list("request", "draft", "hierarchy")] == [("", "", "")]
    set_clock(clock.now() + timedelta(days=33))
    conversations.purge()
    assert not Conversation.objects.exists()


def test_another_accounts_exploration_needs_no_approval_and_keeps_its_own_draft(hands, fleet):
    hands.open()
    hands.check_in()
    hands.do("submit_draft", name="First")
    first = hands.conversation
    begin_again(hands)
    hands.open()
    hands.tap("#switch_account")
    hands.tap("10012")
    hands.check_in()
    hands.do("submit_draft", name="Second")

    job = hands.publish()

    assert dict(job.ledger.values_list("identity", "state")) == {"10001": "in_doubt", "10012": "done"}
    assert first.row.get().job is None


def test_a_tap_that_went_round_a_published_job_with_approval_enters_its_ledger(hands, fleet):
    job = fleet.load(check_in_job())
    hands.open()
    hands.tap("#switch_account")
    hands.tap("10012")
    hands.call("perform", type="click_el", settings={"id": "checkin"})
    approvals.decide(hands.conversation.approvals.get(), approve=True)

    hands.do("perform", type="click_el", settings={"id": "checkin"})

    conversations.release_phone(hands.conversation)
    fleet.run(job)
    assert fleet.actions == {"10001": 1, "10012": 1}


def test_a_double_tap_on_the_commit_steps_element_counts(hands, fleet):
    hands.open()
    hands.do("perform", type="double_tap", settings={"id": "checkin"})

    hands.do("submit_draft", name="Check in", steps=[OPEN, {"once": {"identity": IDENTITY, "steps": [TAP]}}])

    assert LedgerEntry.objects.get().identity == "10001"


def test_a_restarted_app_is_shown_to_the_model_and_not_the_launcher_in_between(hands, monkeypatch):
    hands.open()
    monkeypatch.setattr("assistant.agent.exploring.SETTLE_SECONDS", 0.5)
    hands.phone.costs = Costs(launch=0.6)

    assert "#checkin" in hands.open().elements


def test_an_app_that_was_opened_by_its_icon_is_opened_by_its_package_in_the_draft(hands):
    hands.do("perform", type="press_key", settings={"key": "home"})
    hands.tap("#icon")
    hands.check_in()

    hands.do("submit_draft", name="Check in")

    assert (hands.draft["steps"][0], len(hands.draft["steps"])) == (OPEN, 2)


@pytest.mark.parametrize("request_text", ["Check in with each account", "每个账号签到一次"])
def test_a_draft_for_each_account_is_refused_until_it_has_an_identity(hands, request_text):
    hands.conversation.request = request_text
    hands.open()
    hands.tap("#checkin", commit=True)

    assert "no block has an account" in hands.call("submit_draft", name="Check in", repeatable=True).text
    assert not hands.conversation.draft
    hands.do("submit_draft", name="Check in", identity=number_of("ID: ", hands.screen))

    assert block(hands.draft)["identity"] == [IDENTITY]
    assert [(entry.identity, entry.state) for entry in LedgerEntry.objects.all()] == [("10001", "done")]


def test_verify_beside_steps_is_kept_or_refused_and_never_dropped(hands):
    def submit(*steps):
        return hands.call("submit_draft", name="Job", verify="Checked in today", steps=[OPEN, *steps], repeatable=True)

    def once(**more):
        return {"once": {"steps": [TAP]} | more}

    assert "the steps have 0" in submit(TAP).text
    assert "the steps have 2" in submit(once(name="a"), once(name="b")).text
    assert "given twice" in submit(once(verify={"text": "Other"})).text
    assert not submit(once()).failed
    assert block(hands.draft)["verify"] == {"text": "Checked in today"}


def test_the_model_cannot_turn_off_the_warning_of_a_job_with_no_guard(hands, fleet):
    saved = hands.do("submit_draft", name="Bare", steps=[TAP], repeatable=True, options={"repeatable": True})
    hands.publish()

    assert "Nothing guards" in saved.text
    assert "Nothing guards" in hands.do("list_jobs").text
