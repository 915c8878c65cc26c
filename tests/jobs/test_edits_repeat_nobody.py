"""No edit, roll-back or renamed file makes an account act twice, and a person is asked first."""

import io
import json
import re
from datetime import UTC, datetime, timedelta
from itertools import product

import pytest
from django.core.management import CommandError
from django.db import transaction
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

from core import clock
from core.phrases import Phrase, UserError
from dedup import corrections
from dedup.models import LedgerEntry
from jobs.models import Job
from jobs.progress import decisions
from jobs.progress.tallies import Tallies
from jobs.publishing import actions, edit_safety, questions, revisions, saving
from jobs.publishing.copies import LooksLikeCopy
from jobs.publishing.ledger_names import LedgerNames
from jobs.publishing.questions import Answer, NeedsAnswer
from jobs.runner import claiming
from jobs.scheduling import queueing
from jobs.spec import document
from jobs.steps.base import Skipped
from notify import inbox
from notify.models import InboxItem
from tests.jobs.bench import Bench, alerts
from tests.jobs.test_api import Api
from tests.jobs.test_commands import NAME, as_json, command
from tests.jobs.test_visits import CHECK_IN, COLLECT, visit
from tests.support.fleet import OPEN, check_in_job, load

pytestmark = [pytest.mark.usefixtures("db"), pytest.mark.database, pytest.mark.slow]

LABEL, NUMBER, NICKNAME = {"id": "account_id"}, {"id": "account_id", "pattern": r"\d+"}, {"id": "nickname"}
MENDED = {"id": "uid"}


def once(identity, name="", button="checkin"):
    return {"once": {"name": name, "identity": identity, "steps": [{"click_el": {"id": button}}]}}


def edit(bench, *steps, answer=Answer.YES, **settings):
    with questions.asking(answer):
        return bench.reload(steps=list(steps), **settings)


@pytest.fixture
def bench():
    bench = Bench("one", "two", steps=[once(LABEL)])
    bench.work("one", done=["ID: 10001"], doubted=["ID: 10002"], met=["ID: 10003"])
    return bench


def test_an_added_pattern_carries_everybody_over_without_a_question(bench):
    bench.work("one", met=["ID: 10004"])
    decisions.exempt(bench.job, "ID: 10004", for_good=True)

    edit(bench, once(NUMBER), answer=Answer.NOT_ASKED_YET)

    assert bench.statuses == {"done": ["10001"], "in_doubt": ["10002"], "missing": ["10003"], "retired": ["10004"]}
    inbox.settle(InboxItem.objects.open().get(kind="in_doubt"), "confirm")
    bench.work("one", done=["10003", "10005"])
    assert bench.statuses["done"] == ["10001", "10002", "10003", "10005"]


def test_another_identity_is_asked_about_and_its_accounts_are_settled_together(bench):
    with pytest.raises(NeedsAnswer, match="An identity was edited"):
        edit(bench, once(NICKNAME), answer=Answer.NOT_ASKED_YET)
    assert bench.board.revision.number == 1

    edit(bench, once(NICKNAME))
    bench.work("one", done=["Ann"]), bench.work("two", done=["Bob"])

    assert bench.statuses["in_doubt"] == ["Ann", "Bob", "ID: 10002"]
    assert len(alerts("in_doubt")) == 2
    inbox.settle(InboxItem.objects.open().get(kind="many_in_doubt"), "forget")
    bench.work("two", done=["Bob", "Cy"])
    assert (bench.statuses["done"], bench.statuses["in_doubt"]) == (["Bob", "Cy", "ID: 10001"], ["ID: 10002"])


@pytest.mark.parametrize("attempts", [[MENDED], [{"id": "wrong"}, MENDED]])
def test_after_a_mend_the_missing_act_and_only_a_new_text_beside_a_finished_one_waits(bench, attempts):
    for identity in attempts:
        edit(bench, once(identity), answer=Answer.NOBODY_TO_ASK)

    bench.work("one", done=["ID: 10003", "UID: 10001"]), bench.work("two", done=["ID: 20001", "Ann"])

    assert bench.statuses["done"] == ["ID: 10001", "ID: 10003", "ID: 20001"]
    assert bench.statuses["in_doubt"] == ["Ann", "ID: 10002", "UID: 10001"]


def test_a_person_who_vouches_for_the_text_leaves_nobody_in_doubt(bench):
    edit(bench, once(MENDED | {"pattern": ".+"}), answer=Answer.SAME_IDENTITY)

    bench.work("one", done=["ID: 10004"])

    assert bench.statuses == {"done": ["ID: 10001", "ID: 10004"], "in_doubt": ["ID: 10002"], "missing": ["ID: 10003"]}


def test_the_doubt_ends_with_the_period_and_returns_with_a_longer_one(set_clock):
    set_clock(datetime(2031, 3, 3, 9, tzinfo=UTC))
    bench = Bench("one", steps=[once(NUMBER)])
    bench.work("one", done=["10001", "10002"])
    set_clock(clock.now() + timedelta(days=1))
    edit(bench, once(LABEL), answer=Answer.NOT_ASKED_YET)
    bench.work("one", done=["ID: 10001"])
    assert bench.statuses == {"done": ["ID: 10001"]}

    with pytest.raises(NeedsAnswer):
        edit(bench, once(LABEL), dedup="week", answer=Answer.NOBODY_TO_ASK)
    edit(bench, once(LABEL), dedup="week")

    bench.work("one", done=["ID: 10002"])
    assert bench.statuses["in_doubt"] == ["ID: 10002"]


def test_an_identity_is_followed_through_variables_and_actions():
    def reader(**keys):
        return actions.save(document.from_data({"name": "Who", "steps": [{"read_el": keys | {"as": "who"}}]}))

    reader(**NUMBER)
    bench = Bench("one", steps=[{"call": "Who"}, once("${who}")])
    bench.work("one", done=["10001"])

    with pytest.raises(NeedsAnswer), questions.asking(Answer.NOBODY_TO_ASK):
        reader(**LABEL)
    edit(bench, {"read_el": NUMBER | {"as": "me"}}, once("${me}"), answer=Answer.NOT_ASKED_YET)


def test_with_both_signs_a_run_settles_the_doubts_of_an_edit_by_looking(fleet):
    def job(identity):
        signs = {"verify": {"text": "Checked in today"}, "not_done": {"text": "Not checked in yet"}, "timeout": 1}
        return {"name": "Signs", "steps": [OPEN, {"once": once(identity)["once"] | signs}]}

    fleet.add("10001")
    fleet.run(load(job(NUMBER)))
    fleet.add("10002")

    fleet.run(edited := load(job(LABEL)))

    assert fleet.actions == {"10001": 1, "10002": 1}
    assert sorted(edited.ledger.filter(identity__startswith="ID").values_list("identity", "evidence")) == [
        ("ID: 10001", "already_shown"),
        ("ID: 10002", "confirmed"),
    ]


def as_visit(**current):
    """The example job as a visit, with a name for its block, no commit mark, and a further chore."""
    return [OPEN, visit(CHECK_IN, COLLECT, current=NUMBER | current)]


def test_the_example_rewritten_as_a_visit_asks_nothing_and_repeats_nobody(fleet):
    fleet.add("10001", "10002", "10003")
    fleet.run(load(check_in_job(roster=["10001", "10002"])))

    with questions.asking(Answer.NOT_ASKED_YET):
        job = load(check_in_job(steps=as_visit()))
    fleet.run(job)

    assert fleet.actions == {"10001": 1, "10002": 1, "10003": 1}
    assert list(job.ledger.filter(block="").values_list("evidence", flat=True)) == ["confirmed"] * 3


@pytest.mark.parametrize("current", [{"pattern": ".+"}, {"pattern": r"\d\d$"}, NICKNAME])
def test_a_visit_that_may_spell_an_account_differently_is_asked_about(current):
    bench = Bench("one")
    bench.work("one", done=["10001"])

    with pytest.raises(NeedsAnswer, match="An identity was edited"):
        edit(bench, *as_visit(**current), answer=Answer.NOBODY_TO_ASK)


def test_a_visit_is_a_copy_of_its_loop_and_rolls_back_to_it():
    bench = Bench("one")
    bench.work("one", done=["10001"], met=["10002"])
    with pytest.raises(LooksLikeCopy):
        load({"name": "New", "key": "new", "steps": as_visit()})
    edit(bench, *as_visit())

    with questions.asking(Answer.NOBODY_TO_ASK):
        revisions.roll_back(bench.job, 1)
    bench.work("one", done=["10001", "10002"])

    assert (bench.statuses, bench.job.ledger.count()) == ({"done": ["10001", "10002"]}, 2)


def test_a_commit_step_is_not_tried_under_an_unpublished_identity(bench):
    def try_with(identity):
        spec = saving.check(document.from_data(check_in_job(steps=[once(identity)]))).spec
        edit_safety.refuse_unsafe_try(bench.job, spec, LedgerNames(bench.job, spec))

    try_with(LABEL)
    with pytest.raises(UserError, match="first, or try only"):
        try_with(NUMBER)


def test_a_run_at_work_does_not_go_on_in_the_old_spelling(bench):
    run = bench.take("two")
    claim = claiming.claim_identity(run, block := run.revision.spec.blocks[0], "ID: 20001").claim

    edit(bench, once(NUMBER))

    assert not claim.begin_acting()
    with pytest.raises(Skipped, match="edited after this run began"):
        claiming.claim_identity(run, block, "ID: 10001")
    bench.end(run)
    assert bench.queued == ["two"]


def test_an_action_that_passes_to_a_second_block_or_another_job_is_doubted(bench):
    edit(bench, once(LABEL), once(LABEL, "again"))
    bench.work("one", done=["ID: 10001"], block=1)
    assert bench.job.ledger.get(block="again").state == "in_doubt"

    load({"name": "Other", "steps": [OPEN]})
    with pytest.raises(NeedsAnswer, match=f"in {NAME}"), questions.asking(Answer.NOBODY_TO_ASK):
        load({"name": "Other", "steps": [OPEN, once(LABEL)]})


def test_taking_the_block_away_or_adding_it_late_is_asked_about(bench):
    with pytest.raises(NeedsAnswer, match="no longer inside a block"):
        edit(bench, {"click_el": {"id": "checkin"}}, answer=Answer.NOBODY_TO_ASK)

    edit(bench, once(LABEL), {"click_el": {"id": "reward"}})
    bench.work("one")
    with pytest.raises(NeedsAnswer, match="has run with no block"):
        edit(bench, once(LABEL), once(LABEL, "reward", "reward"), answer=Answer.NOBODY_TO_ASK)


@pytest.mark.parametrize(
    "steps",
    [[OPEN, {"wait": 1}, once(LABEL), {"wait": 2}], [OPEN, once(NUMBER, "x")], [OPEN, once(LABEL, button="mended")]],
)
def test_a_renamed_file_with_an_edit_is_asked_about_as_a_copy(steps):
    load({"name": "Old name", "steps": [OPEN, once(LABEL)]})

    with pytest.raises(LooksLikeCopy, match="key: Old name"):
        load({"name": "New name", "steps": steps})
    assert load({"name": "Other app", "steps": [{"open_app": "com.example.other"}, once(LABEL)]})


def test_a_new_key_with_an_edit_is_a_copy_once_somebody_is_done(bench):
    with pytest.raises(LooksLikeCopy):
        load({"name": "New", "key": "new", "steps": [OPEN, once(LABEL)]})
    assert load({"name": "New", "key": "new", "steps": [once(LABEL, button="like")]})


def test_a_command_asks_and_changes_nothing_without_a_yes(bench, tmp_path, monkeypatch):
    (file := tmp_path / "job.json").write_text(json.dumps(check_in_job(steps=[once("${phone.name}")])))
    with pytest.raises(CommandError, match="--yes"):
        command("job", "load", file)
    monkeypatch.setattr("sys.stdin", terminal := io.StringIO("\ny\n"))
    terminal.isatty = lambda: True
    with pytest.raises(CommandError, match="Nothing was changed"):
        command("job", "load", file)

    assert as_json("job", "load", file)["revision"] == 2
    bench.work("one", done=["one"])
    assert as_json("ledger", "settle", NAME, "done") == {"settled": 2}
    assert {entry["evidence"] for entry in as_json("ledger", "list")} == {"confirmed", "person"}


def test_the_api_refuses_a_roll_back_until_it_is_answered(bench):
    edit(bench, once(NUMBER))
    api, job = Api(), f"/jobs/{bench.job.pk}"

    refusal = api.send(f"{job}/revisions/1/roll-back")
    assert (refusal.status_code, refusal.json()["answer_with"]) == (422, ["yes", "same_identity"])
    assert api.send(f"{job}/revisions/1/roll-back?answer=yes").json()["job"]["revision"] == 3
    bench.work("one", done=["ID: 10001"])
    assert api.send(f"{job}/ledger/settle", {"happened": True}).json() == {"settled": 2}


def test_the_panel_asks_before_a_roll_back(bench, admin_client):
    edit(bench, once(NUMBER))
    address, form = f"/admin/jobs/job/{bench.job.pk}/roll_back/", {"number": 1, "based_on": 2}

    assert "hold them in doubt" in admin_client.post(address, form).text
    assert bench.board.revision.number == 2
    admin_client.post(address, form | {"answer": "yes"})
    assert bench.board.revision.number == 3


def button(client, address, label):
    page = client.get(address).text
    return re.search(rf'formaction="([^"]+)"[^>]*>{label}<', page)[1].replace("&amp;", "&")


@pytest.mark.parametrize("again", ["done", "doubted"])
@pytest.mark.parametrize(
    ("page", "label"),
    [
        ("board", "Do it again"),
        ("board", "It happened"),
        ("board", "None has acted: let them all act"),
        ("ledger", "Do it again"),
        ("ledger", "Clear this period"),
        ("entry", "Do it again"),
    ],
)
def test_a_button_on_a_stale_page_changes_nothing(admin_client, page, label, again):
    bench = Bench("one")
    bench.work("one", doubted=["a", "b"])
    pages = {
        "board": bench.job.get_absolute_url(),
        "ledger": f"/admin/dedup/ledgerentry/?job={bench.job.key}",
        "entry": f"/admin/dedup/ledgerentry/{bench.job.ledger.first().pk}/change/",
    }
    stale = button(admin_client, pages[page], label)
    admin_client.post(button(admin_client, pages["ledger"], "Clear this period"))
    assert bench.statuses == {"missing": ["a", "b"]}
    bench.work("one", **{again: ["a", "b"]})
    before = bench.statuses

    reply = admin_client.post(stale, follow=True).text

    assert bench.statuses == before
    assert "nothing was changed" in reply
    assert ("No longer in doubt" in reply) == (again == "done" and label in ("Do it again", "It happened"))


def test_a_stale_run_button_does_not_run_an_unguarded_job_again(admin_client):
    bench = Bench("one", steps=[{"click_el": {"id": "checkin"}}])
    seen = button(admin_client, "/admin/jobs/job/", "Run now").partition("?seen=")[2]
    queueing.run_now(bench.job, seen=seen)
    bench.work("one")

    with pytest.raises(corrections.OutOfDate):
        queueing.run_now(bench.job, seen=seen)


def test_a_stale_undo_or_publish_changes_nothing(bench, admin_client):
    job = bench.job
    decisions.exempt(job, "ID: 10003", for_good=False)
    undo = button(admin_client, job.get_absolute_url(), "Undo")
    revisions.save_draft(job, document.from_data(check_in_job(steps=[once(LABEL)], description="mine")))
    seen = re.search(r'name="seen" value="([^"]+)"', admin_client.get(f"/admin/jobs/job/{job.pk}/draft/").text)[1]
    decisions.expect_again(job, "ID: 10003"), decisions.exempt(job, "ID: 10003", for_good=True)
    revisions.discard_draft(job)
    revisions.save_draft(job, document.from_data(check_in_job(steps=[once(LABEL)], description="theirs")))

    admin_client.post(undo)
    admin_client.post(f"/admin/jobs/job/{job.pk}/publish/", {"version": 1, "seen": seen})

    assert (bench.statuses["retired"], bench.board.revision.number) == (["ID: 10003"], 1)


ACCOUNTS = {"one": ["10001", "10002"], "two": ["10002", "10003"]}
NICKNAMES = {"10001": "Ann", "10002": "Bob", "10003": "Cy"}
READINGS = [LABEL, NUMBER, NICKNAME, MENDED, MENDED | {"pattern": r"\d+"}, LABEL | {"pattern": r"\d\d$"}]


def shown(reading, account):
    text = NICKNAMES[account] if reading.get("id") == "nickname" else f"ID: {account}"
    return re.search(reading.get("pattern", ".+"), text)[0]


class Operator(RuleBasedStateMachine):
    """Edits, rolls back and runs one job, always gives the safe answer, and settles doubts truthfully."""

    now = None

    @initialize(identity=st.sampled_from(READINGS))
    def begin(self, identity):
        Operator.now = datetime(2031, 3, 3, 9, tzinfo=UTC)
        self.bench = Bench(*ACCOUNTS, steps=[once(identity)])
        self.acted_at, self.account_of = {}, {}

    def __init__(self):
        super().__init__()
        self.savepoint = transaction.savepoint()

    def teardown(self):
        transaction.savepoint_rollback(self.savepoint)

    def has_acted(self, account):
        return account in self.acted_at and self.acted_at[account] >= Job.objects.get().period().start

    @rule(
        identity=st.sampled_from(READINGS),
        name=st.sampled_from(["", "daily"]),
        button=st.sampled_from(["checkin", "checkin_v2"]),
        reset=st.sampled_from(["day", "week", "all"]),
        grouped=st.booleans(),
    )
    def edit(self, identity, name, button, reset, grouped):
        block = once(identity, name, button)
        edit(self.bench, {"group": {"steps": [block]}} if grouped else block, dedup=reset)

    @rule(back=st.integers(1, 3))
    def roll_back(self, back):
        job = Job.objects.get()
        with questions.asking(Answer.YES):
            revisions.roll_back(job, max(job.published.number - back, 1))

    @rule(phone=st.sampled_from([*ACCOUNTS]), outcomes=st.lists(st.sampled_from("dddlf"), min_size=2, max_size=2))
    def run(self, phone, outcomes):
        """Each account is done, has its reply lost, or fails before the tap."""
        run = self.bench.take(phone)
        (block,) = run.revision.spec.blocks
        for account, outcome in zip(ACCOUNTS[phone], outcomes, strict=True):
            identity = shown(block.identity_parts[0].to_data(), account)
            self.account_of |= {shown(reading, account): account for reading in READINGS}
            try:
                claim = claiming.claim_identity(run, block, identity).claim
            except Skipped:
                continue
            if outcome != "f" and claim.begin_acting():
                assert not self.has_acted(account), f"{account} acts again as {identity}"
                self.acted_at[account] = clock.now()
                if outcome == "d":
                    claim.finish()
        self.bench.end(run)

    @rule()
    def settle(self):
        for doubt in decisions.current_entries(Job.objects.get()).filter(state="in_doubt"):
            verb = corrections.confirm if self.account_of[doubt.identity] in self.acted_at else corrections.forget
            verb(LedgerEntry.objects.filter(pk=doubt.pk))

    @rule()
    def next_day(self):
        Operator.now += timedelta(days=1)


PERIODS = st.sampled_from(
    [
        {},
        {"reset": "day"},
        {"reset": "week"},
        {"reset": "hours", "hours": 6},
        {"starts_at": "04:00"},
        {"starts_at": "12:00"},
        {"cooldown": "8h"},
        {"cooldown": "30h"},
        {"reset": "week", "cooldown": "2h"},
    ]
)
RULES = {"job": PERIODS, "own": PERIODS, "times": st.sampled_from([1, 1, 2, 3])}


class PeriodOperator(Operator):
    """Changes how often accounts act, and lets hours pass. It is judged by the taps, and not by the ledger."""

    @initialize(**RULES)
    def begin(self, **keys):
        Operator.now = datetime(2031, 3, 3, 9, tzinfo=UTC)
        self.bench, self.taps = Bench(*ACCOUNTS, steps=[once(NUMBER)]), {account: [] for account in NICKNAMES}
        self.edit(name="", **keys)

    def may_act(self, account):
        job, now = Job.objects.get(), clock.now()
        period = job.spec.rule_of(job.spec.blocks[0]).period(now, clock.zone())
        taps = self.taps[account]
        is_cooling = period.cooldown and any(now - tap < period.cooldown for tap in taps)
        return not is_cooling and (not period.times or sum(tap >= period.start for tap in taps) < period.times)

    def without_freeing_anybody(self, change):
        """Only asking for several `times` may make an account due."""
        held = [account for account in NICKNAMES if not self.may_act(account)]
        change()
        job = self.bench.board.job
        (name,) = job.published.ledger_names.values()
        if job.rule_of(name).times in (1, None):
            assert [account for account in held if Tallies(job).of(name, account).due] == []

    @rule(name=st.sampled_from(["", "daily"]), **RULES)
    def edit(self, name, job, own, times):
        block = {"once": once(NUMBER, name)["once"] | {"dedup": own, "times": times}}
        self.without_freeing_anybody(lambda: edit(self.bench, block, dedup=job))

    @rule(back=st.integers(1, 3))
    def roll_back(self, back):
        self.without_freeing_anybody(lambda: Operator.roll_back(self, back))

    @rule(phone=st.sampled_from([*ACCOUNTS]), outcomes=st.lists(st.sampled_from("dddlf"), min_size=1, max_size=4))
    def run(self, phone, outcomes):
        run = self.bench.take(phone)
        (block,) = run.revision.spec.blocks
        for account, outcome in product(ACCOUNTS[phone], outcomes):
            is_due = Tallies(Job.objects.get()).of(run.revision.ledger_names[block.name], account).due
            try:
                claim = claiming.claim_identity(run, block, account).claim
            except Skipped:
                assert not is_due
                continue
            assert is_due
            if outcome != "f" and claiming.begin_acting(run, block, claim, None)[1]:
                assert self.may_act(account)
                self.taps[account].append(clock.now())
                claim.finish() if outcome == "d" else claim.abandon(Phrase())
        self.bench.end(run)

    @rule()
    def settle(self):
        corrections.confirm(LedgerEntry.objects.all())

    @rule(hours=st.sampled_from([1, 3, 7, 9, 20]))
    def next_day(self, hours):
        Operator.now += timedelta(hours=hours, minutes=1)


@pytest.mark.slow
@pytest.mark.parametrize(("operator", "examples"), [(Operator, 25), (PeriodOperator, 8)])
def test_no_sequence_of_edits_roll_backs_and_runs_repeats_an_account(monkeypatch, operator, examples):
    def now():
        Operator.now += timedelta(milliseconds=1)
        return Operator.now

    monkeypatch.setattr(clock, "now", now)

    # Shrinking a failure would take minutes.
    quick = settings(max_examples=examples, stateful_step_count=20, phases=[Phase.generate])
    run_state_machine_as_test(operator, settings=quick)
