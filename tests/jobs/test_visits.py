"""`for_each_account` on simulated phones: who is visited, with how many switches, and what a failure holds up."""

import pytest

from accounts import states
from accounts.models import AccountState, AccountValue
from jobs.sheets import job_accounts
from jobs.spec import document, parsing
from jobs.spec.errors import InvalidJob
from tests.support.fleet import CHECK_IN, OPEN, toast_chore, visit

REWARD = {
    "once": {
        "name": "reward",
        "verify": {"text": "Reward claimed"},
        "steps": [{"click_el": {"id": "open_rewards"}}, {"click_el": {"id": "claim_reward", "commit": True}}],
    }
}
COLLECT = toast_chore("collect", "Collected")
ACCOUNTS = ["10001", "10002", "10003"]


def job_of(*steps, **settings):
    return {"name": "Round", "steps": [OPEN, *(steps or [visit()])], **settings}


def switches(phone):
    return sum(event.kind == "tap" and event.name == "account_row" for event in phone.events)


def each_once(*chores, accounts=ACCOUNTS):
    return {(account, chore): 1 for account in accounts for chore in chores}


@pytest.fixture(autouse=True)
def _short_waits(monkeypatch):
    monkeypatch.setattr("jobs.runner.navigation.TRANSITION_SECONDS", 0.05)
    monkeypatch.setattr("jobs.runner.account_switcher.SIGNED_OUT_SECONDS", 0.05)


def test_every_account_does_every_chore_with_one_switch_each_and_a_second_run_makes_none(fleet):
    phone = fleet.add(*ACCOUNTS)
    job = fleet.load(job_of(visit(CHECK_IN, REWARD, COLLECT)))

    (first,) = fleet.run(job)
    (second,) = fleet.run(job)

    assert (first.status, first.finished_pass, second.status, second.finished_pass) == ("success", True) * 2
    assert fleet.world.backend.chores == each_once("check-in", "reward", "collect")
    assert switches(phone) == 2
    assert phone.app.screen == "home"


def reasons(job):
    return {(entry.identity, entry.block): str(entry.note) for entry in job.ledger.filter(state="open")}


def forget(fleet, job, account):
    """Make an account due again, as if its check-in had never been tried."""
    job.ledger.filter(identity=account).delete()
    fleet.world.backend._done.discard((account, fleet.world.today()))


def launches(phone):
    return sum(event.kind == "launch" for event in phone.events)


NAMES = {"10001": "Ann", "10002": "Ann Lee", "10003": "陈晨"}
LISTS = {
    "ids": lambda app: [(each, each) for each in app.accounts],
    "decorated": lambda app: [(each, f"{NAMES[each]} (ID: {each})") for each in app.accounts],
    "names": lambda app: [(each, NAMES[each]) for each in app.accounts],
    "masked": lambda app: [(each, f"1***{each[-1]}") for each in app.accounts],
    "current first": lambda app: [(each, each) for each in sorted(app.accounts, key=lambda one: one != app.account)],
    "current marked": lambda app: [(each, NAMES[each] + " (current)" * (each == app.account)) for each in app.accounts],
    "current left out": lambda app: [(each, each) for each in app.accounts if each != app.account],
}


@pytest.mark.parametrize("kind", LISTS)
def test_whatever_the_rows_show_everyone_acts_once_and_a_catch_up_makes_one_switch(fleet, kind):
    phone = fleet.add(*ACCOUNTS)
    phone.app.account_rows = lambda: LISTS[kind](phone.app)
    job = fleet.load(job_of())

    (run,) = fleet.run(job)

    assert (run.status, run.finished_pass) == ("success", True), str(run.reason)
    assert fleet.world.backend.chores == each_once("check-in")

    forget(fleet, job, "10002")
    phone.events.clear()
    (run,) = fleet.run(job, only_missing=True)

    assert (run.finished_pass, switches(phone), fleet.actions) == (True, 1, {"10001": 1, "10002": 2, "10003": 1})


def test_rows_are_matched_to_the_names_in_the_account_list(fleet):
    phone = fleet.add(*ACCOUNTS)
    phone.app.account_rows = lambda: [row for row in LISTS["names"](phone.app) if row[0] != phone.app.account]
    job = fleet.load(job_of(roster=[{"identity": account, "name": name} for account, name in NAMES.items()]))
    states.set_state(job_accounts.accounts_of(job.pk).filter(identity="10002"), AccountState.PAUSED)

    (run,) = fleet.run(job)

    assert (run.finished_pass, switches(phone), fleet.actions) == (True, 1, {"10001": 1, "10003": 1})
    assert ("10002", "10002 is paused.") in [(row.selector, str(row.detail)) for row in fleet.log(run)]


@pytest.mark.parametrize(("roster", "status"), [(["10001"], "success"), (["10001", "10002"], "failed")])
def test_a_list_with_no_rows_is_right_only_if_no_other_account_is_expected(fleet, roster, status):
    phone = fleet.add("10001")
    phone.app.account_rows = list

    (run,) = fleet.run(fleet.load(job_of(visit(timeout=0.1), roster=roster)))

    assert (run.status, fleet.actions) == (status, {"10001": 1})


def test_a_long_list_is_read_to_its_end(fleet):
    accounts = [str(10001 + number) for number in range(16)]
    phone = fleet.add(*accounts)
    job = fleet.load(job_of(roster=["10002", "10016"]))

    (run,) = fleet.run(job)

    assert (run.finished_pass, switches(phone), fleet.actions) == (True, 2, {"10002": 1, "10016": 1})


def test_a_row_that_comes_after_the_list_was_read_is_visited(fleet):
    phone = fleet.add(*ACCOUNTS)
    phone.on_next_tap("account_row", lambda _request: phone.app.accounts.append("10004"))

    fleet.run(fleet.load(job_of()))

    assert fleet.actions == dict.fromkeys([*ACCOUNTS, "10004"], 1)


def test_a_failed_chore_holds_up_nothing_and_the_retry_does_only_what_is_left(fleet):
    phone = fleet.add(*ACCOUNTS)
    broken = {"assert": {"not_visible": {"text": "ID: 10002"}}, "when": {"visible": {"id": "open_feed"}, "within": 0}}
    job = fleet.load(job_of(visit({"once": REWARD["once"] | {"steps": [broken, *REWARD["once"]["steps"]]}}, COLLECT)))

    (run,) = fleet.run(job)

    assert (run.status, run.finished_pass, launches(phone)) == ("failed", True, 2)
    assert list(reasons(job)) == [("10002", "reward")]
    assert set(each_once("reward", "collect")) - set(fleet.world.backend.chores) == {("10002", "reward")}
    assert [(row.selector, row.result) for row in fleet.log(run) if row.type == "account"] == [
        ("10001", "ok"),
        ("10002", "miss"),
        ("10003", "ok"),
    ]

    phone.app.hidden.add("open_feed")
    phone.events.clear()
    (run,) = fleet.run(job, only_missing=True)

    assert (run.status, switches(phone), fleet.world.backend.chores) == ("success", 1, each_once("reward", "collect"))


def test_a_switch_that_does_not_happen_credits_nobody(fleet):
    phone = fleet.add(*ACCOUNTS)
    phone.app.account_rows = lambda: [("10001", "10001"), ("10001", "10002"), ("10003", "10003")]
    job = fleet.load(job_of())

    (run,) = fleet.run(job)

    assert (run.status, fleet.actions) == ("failed", {"10001": 1, "10003": 1})
    assert "“10002” was tapped, but the app shows 10001 as signed in." in reasons(job)["10002", "check-in"]


def test_nothing_is_sent_if_another_account_shows_just_before_the_commit(fleet):
    phone = fleet.add("10001", "10002")
    phone.on_next_tap("water", lambda _request: setattr(phone.app, "account", "10002"))
    steps = [{"click_el": {"id": "water"}}, {"click_el": {"id": "checkin", "commit": True}}]
    job = fleet.load(job_of(visit({"once": {"name": "check-in", "steps": steps}}, COLLECT)))

    fleet.run(job)

    assert fleet.actions == {"10002": 1}
    assert "10001 was claimed, but the screen now shows 10002" in reasons(job)["10001", "check-in"]
    # The restart found the other account signed in, and switched back for the next chore.
    assert [fleet.world.backend.chores[account, "collect"] for account in ("10001", "10002")] == [1, 1]


def test_two_rows_that_lead_to_one_account_do_not_count_as_a_whole_pass(fleet):
    phone = fleet.add(*ACCOUNTS)
    phone.app.account_rows = lambda: [("10001", "Ann"), ("10002", "Bo"), ("10003", "Cy"), ("10002", "Di")]

    (run,) = fleet.run(fleet.load(job_of()))

    assert (run.finished_pass, fleet.actions) == (False, dict.fromkeys(ACCOUNTS, 1))
    assert "“Bo” and “Di” both led to 10002" in str(run.unseen)


def test_a_doubt_is_worth_a_switch_only_if_a_look_can_settle_it(fleet):
    phone = fleet.add(*ACCOUNTS)
    job = fleet.load(job_of(visit(CHECK_IN, COLLECT)))
    fleet.run(job)
    job.ledger.filter(identity="10001", block="collect").update(state="in_doubt")
    job.ledger.filter(identity="10002", block="check-in").update(state="in_doubt")
    phone.events.clear()

    fleet.run(job)

    assert list(job.ledger.exclude(state="done").values_list("identity", "block")) == [("10001", "collect")]
    assert (switches(phone), fleet.world.backend.chores) == (1, each_once("check-in", "collect"))


def test_a_counted_chore_goes_back_to_the_first_screen_between_its_turns(fleet):
    fleet.add("10001")
    thrice = {"once": REWARD["once"] | {"times": 3, "verify": {"toast": "You got 50 points"}}}

    (run,) = fleet.run(fleet.load(job_of(visit(thrice))))

    assert (run.status, fleet.world.backend.chores) == ("success", {("10001", "reward"): 3})


def test_steps_between_chores_lead_the_way_again_after_a_failure(fleet):
    fleet.add("10001")
    missing = {"once": {"name": "missing", "steps": [{"click_el": {"id": "nothing", "timeout": 0}}]}}
    claim = {"once": {"name": "reward", "steps": [{"click_el": {"id": "claim_reward"}}]}}

    fleet.run(fleet.load(job_of(visit({"click_el": {"id": "open_rewards"}}, missing, claim))))

    assert fleet.world.backend.chores == {("10001", "reward"): 1}


def test_an_app_that_shows_the_account_on_another_tab_and_was_left_elsewhere(fleet):
    phone = fleet.add("10001", "10002")
    phone.app.account = "10002"
    me = visit(
        {"once": {"steps": [{"press_key": "back"}, {"click_el": {"id": "checkin", "commit": True}}]}},
        open=[{"press_key": "back"}, {"click_el": {"id": "switch_account"}}],
        current={"id": "profile_name", "pattern": r"\d+"},
    )

    (run,) = fleet.run(fleet.load(job_of({"click_el": {"id": "open_profile"}}, me)))

    assert (run.status, fleet.actions, launches(phone)) == ("success", {"10001": 1, "10002": 1}, 1)


def test_the_account_and_its_columns_are_variables_inside(fleet):
    fleet.add("10001", "10002")
    note = {"input_text": {"id": "note", "value": "${account} ${account.city} ${row.city}"}}
    roster = [{"identity": "10001", "city": "Wuhan"}, {"identity": "10002", "city": "Xi'an"}]

    fleet.run(fleet.load(job_of(visit(note, CHECK_IN), roster=roster)))

    assert [each.note for each in fleet.world.checkins] == ["10001 Wuhan Wuhan", "10002 Xi'an Xi'an"]


def test_a_signed_out_account_holds_up_nobody(fleet):
    fleet.add("10001", "10002", "10003", signed_out=["10002"])
    job = fleet.load(job_of(visit(signed_out={"id": "sign_in"}), roster=ACCOUNTS))

    fleet.run(job)

    assert fleet.actions == {"10001": 1, "10003": 1}
    assert "10002 is signed out." in reasons(job)["10002", "check-in"]
    assert job_accounts.accounts_of(job.pk).get(identity="10002").state == AccountState.SIGNED_OUT


def test_a_record_alone_is_worth_a_switch_in_the_first_run_of_a_period_and_in_no_catch_up(fleet):
    phone = fleet.add(*ACCOUNTS)
    record = {"record": {"name": "points", "id": "points", "number": True}}
    job = fleet.load(job_of(visit(CHECK_IN, record), roster=[*ACCOUNTS, "on no phone"]))
    fleet.run(job)
    AccountValue.objects.all().delete()
    phone.events.clear()

    fleet.run(job)
    assert switches(phone) == 0

    job.runs.update(finished_pass=False)
    fleet.run(job)
    assert (switches(phone), AccountValue.objects.count(), fleet.actions.total()) == (2, 3, 3)


@pytest.mark.parametrize(
    ("steps", "reason"),
    [
        ([visit(visit())], "can't be inside “for_each_account”"),
        ([{"once": {"steps": [visit({"wait": 1})]}}], "can't be inside “once”"),
        ([visit(open=[COLLECT])], "“open” only leads to the list"),
        ([visit(open=[{"click_el": {"text": "${account}"}}])], "“open” only leads to the list"),
        ([visit({"set_var": {"as": "account", "value": "1"}})], "Give this variable another name"),
        ([visit({"once": COLLECT["once"] | {"identity": "phone"}})], "a block is done for the account"),
        ([visit(current={"toast": "Hello"})], "can't be read from a picture or a toast"),
        ([visit(current={"pattern": "x"})], "Say which element"),
        ([visit(current=None)], "This is required"),
        ([visit(el={"text": "${account}"})], "account"),
        ([visit(curent={"id": "a"})], "Did you mean “current”?"),
    ],
)
def test_a_bad_key_or_nesting_is_refused(steps, reason):
    with pytest.raises(InvalidJob) as refusal:
        parsing.parse(document.from_data(job_of(*steps)))

    assert reason in str(refusal.value)


def test_a_block_has_the_account_as_its_identity_without_writing_it_to_the_file():
    spec, warnings = parsing.parse(document.from_data(job_of()))

    assert ([part.value for part in spec.blocks[0].identity_parts], warnings) == (["${account}"], [])
    assert spec.to_data()["steps"][1] == visit()


def test_the_run_page_folds_each_account_that_went_well(fleet, admin_client):
    fleet.add(*ACCOUNTS)
    (run,) = fleet.run(fleet.load(job_of(visit({"once": COLLECT["once"] | {"label": "The chore"}}))))

    folded, opened = (admin_client.get(run.get_absolute_url(), query).text for query in ({}, {"account": "10002"}))

    assert [(page.count("Show its steps"), page.count("The chore")) for page in (folded, opened)] == [(3, 0), (2, 1)]
