from collections import Counter
from datetime import UTC, datetime, timedelta
from functools import partial

import pytest
from django.db import IntegrityError, transaction
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from core import clock
from core.db.executor import retry_on_database_error
from core.models import AuditEntry
from core.phrases import verbatim
from dedup import claims, corrections
from dedup.claims import Claim, Holder, Scope
from dedup.models import LedgerEntry
from dedup.periods import Reset, Rule, period_at
from notify.models import InboxItem
from tests.support.racing import at_once

pytestmark = pytest.mark.database

WHY = verbatim("Because.")
RUNS, WHO = st.integers(1, 2), st.sampled_from(["a", "a", "a", "A"])


def claim(run, identity="a", reset=Reset.DAY):
    scope = Scope("job", "", identity, period_at(clock.now(), clock.zone(), reset))
    return Claim(scope, Holder(run, "Job", run, f"phone-{run}"))


@pytest.fixture
def noon(monkeypatch):
    now = [datetime(2031, 3, 5, 12, tzinfo=UTC)]
    monkeypatch.setattr(clock, "now", lambda: now[0])
    return now


class Ledger(RuleBasedStateMachine):
    """Any verb in any order, by runs that may have been given up long ago, against the table of states."""

    reached = set()

    def __init__(self):
        super().__init__()
        self.undo = transaction.atomic()
        self.undo.__enter__()
        self.model = {}

    def teardown(self):
        transaction.set_rollback(True)
        self.undo.__exit__(None, None, None)

    def move(self, who, states, to, run=None):
        state, owner = self.model.get(who, (None, None))
        if moves := state in states and run in (None, owner):
            self.model[who] = (to, owner)
            self.reached.add((state, to))
        return moves

    @rule(run=RUNS, who=WHO)
    def take(self, run, who):
        if self.model.get(who, ["open"])[0] == "open":
            self.model[who] = ("claimed", run)
        assert (claim(run, who).take() is None) == (self.model[who] == ("claimed", run))

    @rule(run=RUNS, who=WHO)
    def begin_acting(self, run, who):
        assert claim(run, who).begin_acting() == self.move(who, {"claimed", "acting"}, "acting", run)

    @rule(run=RUNS, who=WHO, ending=st.sampled_from(["none yet", "dies", "finishes"]))
    def go_as_far_as_the_tap(self, run, who, ending):
        self.take(run, who)
        self.begin_acting(run, who)
        if ending == "dies":
            self.die(run, sender_stopped=True)
        elif ending == "finishes":
            self.finish(run, who)

    @rule(run=RUNS, who=WHO)
    def finish(self, run, who):
        assert claim(run, who).finish() == self.move(who, {"acting", "in_doubt", "done"}, "done", run)

    @rule(run=RUNS, who=WHO)
    def release(self, run, who):
        claim(run, who).release(WHY)
        self.move(who, {"claimed", "acting", "in_doubt"}, "open", run)

    @rule(run=RUNS, sender_stopped=st.booleans())
    def die(self, run, sender_stopped):
        claims.abandon_run(run, WHY, sender_stopped=sender_stopped)
        for who in self.model:
            self.move(who, {"claimed"}, "open", run)
            self.move(who, {"acting"}, "in_doubt", run)

    @rule(who=WHO)
    def confirm(self, who):
        assert corrections.confirm(LedgerEntry.objects.filter(identity=who)) == self.move(who, {"in_doubt"}, "done")

    @rule()
    def clear(self):
        expected = sum(self.move(who, {"done", "in_doubt"}, "open") for who in self.model)
        assert corrections.forget(LedgerEntry.objects.all()) == expected

    @invariant()
    def the_table_is_the_model_and_each_doubt_is_in_the_inbox(self):
        entries = list(LedgerEntry.objects.all())
        assert {entry.identity: (entry.state, entry.run_id) for entry in entries} == self.model
        doubts = [entry.scope_key for entry in entries if entry.state == "in_doubt"]
        assert sorted(InboxItem.objects.open().values_list("cause", flat=True)) == sorted(doubts)


def test_the_ledger_follows_its_table_of_states(db, noon):
    clock.zone()
    run_state_machine_as_test(Ledger, settings=settings(max_examples=30, stateful_step_count=25))

    assert Ledger.reached >= {("acting", "done"), ("acting", "in_doubt"), ("in_doubt", "done"), ("done", "open")}


@pytest.mark.parametrize("threads", [8, 200])
@pytest.mark.parametrize("row", ["new", "open again"])
@pytest.mark.slow
def test_threads_racing_for_one_identity_give_one_winner(transactional_db, noon, threads, row):
    contenders = [claim(run) for run in range(1, threads + 1)]
    if row == "open again":
        claim(0).take()
        claim(0).release(WHY)

    obstacles = at_once(
        *(lambda contender=contender: retry_on_database_error(contender.take) for contender in contenders)
    )

    winner = LedgerEntry.objects.get().run_id
    assert [c.holder.run_id for c, obstacle in zip(contenders, obstacles, strict=True) if obstacle is None] == [winner]
    assert [c.holder.run_id for c in contenders if c.begin_acting()] == [winner]


def test_runs_that_hold_different_kinds_of_period_never_both_act(transactional_db, noon):
    for identity in "abcde":
        contenders = [claim(run, identity, reset) for run, reset in enumerate([Reset.DAY, Reset.WEEK, Reset.ALL])]
        assert [contender.take() for contender in contenders] == [None] * 3

        assert sum(at_once(*(contender.begin_acting for contender in contenders))) <= 1


def turn(run, rule):
    return Claim(Scope("job", "", "a", rule.period(clock.now(), clock.zone())), claim(run).holder).at_next_turn()


COUNTED, COOLDOWN = Rule(times=3), Rule(times=None, cooldown=timedelta(hours=8))


class Turns(RuleBasedStateMachine):
    """Runs hold their claims for any time, and across midnight. What counts is the taps that nobody took back."""

    rule_of_block = now = None

    def __init__(self):
        super().__init__()
        self.savepoint, self.held, self.taps = transaction.savepoint(), {}, {}

    def teardown(self):
        transaction.savepoint_rollback(self.savepoint)

    @rule(run=RUNS)
    def take(self, run):
        if (mine := turn(run, self.rule_of_block)).take() is None:
            self.held[run] = mine

    @rule(run=RUNS, finishes=st.booleans())
    def act(self, run, finishes):
        mine, now = self.held.pop(run, None), clock.now()
        is_in_time = mine and (mine.scope.period.cooldown or mine.scope.period.holds(now))
        if is_in_time and mine.begin_acting():
            period = mine.scope.period
            since = now - period.cooldown + timedelta(seconds=1) if period.cooldown else period.start
            assert sum(tap >= since for tap in self.taps.values()) < (period.times or 1)
            self.taps[mine.scope.key] = now
            mine.finish() if finishes else mine.abandon(WHY)

    @rule(run=RUNS)
    def go_through(self, run):
        self.take(run)
        self.act(run, finishes=True)

    @rule(run=RUNS)
    def die(self, run):
        claims.abandon_run(run, WHY, sender_stopped=True)

    @rule(which=st.integers(0, 3))
    def forget(self, which):
        for key in list(self.taps)[::-1][which : which + 1]:
            assert corrections.forget(LedgerEntry.objects.filter(scope_key=key)) == 1
            del self.taps[key]

    @rule(hours=st.sampled_from([1, 4, 8]))
    def wait(self, hours):
        self.now[0] += timedelta(hours=hours)

    @invariant()
    def each_tap_has_an_entry_of_its_own(self):
        finished = LedgerEntry.objects.filter(state__in=["done", "in_doubt"])
        assert set(finished.values_list("scope_key", flat=True)) == set(self.taps)


@pytest.mark.slow
@pytest.mark.parametrize("rule_of_block", [COUNTED, COOLDOWN])
def test_no_order_of_verbs_gives_a_turn_too_many_or_too_soon(db, noon, rule_of_block):
    Turns.rule_of_block, Turns.now = rule_of_block, noon
    run_state_machine_as_test(Turns, settings=settings(max_examples=15, stateful_step_count=25))


@pytest.mark.slow
@pytest.mark.parametrize(("rule_of_block", "actions"), [(COUNTED, 3), (COOLDOWN, 1)])
def test_threads_racing_for_turns_take_each_once(transactional_db, noon, rule_of_block, actions):
    def work(run):
        acted = 0
        while retry_on_database_error((mine := turn(run, rule_of_block)).take) is None and mine.begin_acting():
            acted += mine.finish()
        return acted

    acted = sum(at_once(*(partial(work, run) for run in range(1, 9))))

    assert acted + work(9) == actions == LedgerEntry.objects.filter(state="done").count()


def test_runs_on_either_side_of_midnight_never_both_act_in_one_cooldown(transactional_db, noon):
    noon[0] = COOLDOWN.period(noon[0], clock.zone()).end - timedelta(seconds=1)
    contenders = [turn(1, COOLDOWN)]
    noon[0] += timedelta(seconds=2)
    contenders.append(turn(2, COOLDOWN))
    assert [contender.take() for contender in contenders] == [None] * 2

    assert sum(at_once(*(contender.begin_acting for contender in contenders))) <= 1


def test_two_people_settling_one_doubt_at_once_change_it_once(transactional_db, noon):
    claim(1).take(), claim(1).begin_acting(), claim(1).abandon(WHY)

    counts = at_once(*[lambda: retry_on_database_error(corrections.confirm, LedgerEntry.objects.all())] * 4)

    assert Counter(counts) == {1: 1, 0: 3}
    assert AuditEntry.objects.filter(after={"state": "done"}).count() == 1


def test_a_doubt_that_was_touched_since_it_was_read_can_not_be_taken_over(db, noon):
    claim(1).take(), claim(1).begin_acting(), claim(1).abandon(WHY)
    doubt = claim(2).take()
    assert claim(3).take_over(doubt)
    claim(3).begin_acting(), claim(3).abandon(WHY)

    assert not claim(2).take_over(doubt)


def test_setting_the_clock_back_a_day_makes_nobody_due(db, noon):
    claim(1).take(), claim(1).begin_acting(), claim(1).finish()

    noon[0] -= timedelta(days=1)

    assert claim(2).take().state == "done"


def test_a_claim_whose_insert_is_refused_goes_by_the_row_that_won_and_never_without_one(db, monkeypatch):
    def refuse(*_):
        raise IntegrityError

    assert claim(1).take() is None
    monkeypatch.setattr(claims.plain_sql, "rows", lambda *_: [])  # As if it had read just before the other wrote.

    assert claim(2).take().run_id == 1
    monkeypatch.setattr(claims.bulk, "insert", refuse)
    with pytest.raises(IntegrityError):
        claim(2, "b").take()
