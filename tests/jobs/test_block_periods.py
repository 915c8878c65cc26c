"""`starts_at`, a block's own period, `cooldown` and `times`: who is due when, whatever is edited."""

from contextlib import suppress
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from core import clock
from core.phrases import verbatim
from dedup import corrections
from dedup.models import LedgerEntry
from jobs import tasks
from jobs.models import Job
from jobs.progress import blanket_doubts, clock_jumps, decisions
from jobs.progress.tallies import Tallies, next_due_at
from jobs.publishing import questions, revisions, saving
from jobs.publishing.questions import Answer
from jobs.runner import claiming
from jobs.spec import document, lint
from jobs.spec.errors import InvalidJob
from jobs.steps.base import Skipped
from tests.jobs.bench import Bench
from tests.support.fleet import OPEN, load

pytestmark = [pytest.mark.usefixtures("db"), pytest.mark.slow]

NUMBER = {"id": "account_id", "pattern": r"\d+"}
COOLDOWN = {"cooldown": "8h"}


def once(button="checkin", **keys):
    return {"once": {"identity": NUMBER, "steps": [{"click_el": {"id": button}}], **keys}}


def moment(text):
    """A day of March 2031, whose 3rd is a Monday, and a time in the site's zone."""
    return datetime.fromisoformat(f"2031-03-{text:0>8}").replace(tzinfo=clock.zone())


class Chores(Bench):
    def __init__(self, set_clock, job="day", **keys):
        self.at = lambda text: set_clock(moment(text))
        self.at("1 09:00")
        super().__init__("one", dedup=job, steps=[once(**keys)])

    def edit(self, job="day", **keys):
        with questions.asking(Answer.YES):
            self.reload(dedup=job, steps=[once(**keys)])

    def visit(self, when=None, *, most=9, lose_last=False):
        """Act for one account while it is due, and return how often that was."""
        if when:
            self.at(when)
        run, acted = self.take("one"), 0
        with suppress(Skipped):
            while acted < most:
                claim = claiming.claim_identity(run, run.revision.spec.blocks[0], "10001").claim
                assert claiming.begin_acting(run, run.revision.spec.blocks[0], claim, None)[1]
                acted += 1
                if not (lose_last and acted == most):
                    claim.finish()
        self.end(run)
        return acted

    @property
    def tally(self):
        return Tallies(self.job).of("", "10001")


@pytest.fixture
def chores(set_clock):
    return lambda *args, **keys: Chores(set_clock, *args, **keys)


@pytest.mark.parametrize(
    ("job", "block", "visits"),
    [
        ({"starts_at": "04:00"}, {}, {"4 23:00": 1, "5 00:30": 0, "5 03:59": 0, "5 04:00": 1}),
        ({"starts_at": "04:00"}, {"dedup": "week"}, {"4 09:00": 1, "5 09:00": 0, "10 03:00": 0, "10 04:00": 1}),
        ({"starts_at": "04:00"}, {"dedup": {"starts_at": "00:00"}}, {"4 23:00": 1, "5 00:30": 1}),
        ("all", {"dedup": "day"}, {"4 09:00": 1, "4 10:00": 0, "5 09:00": 1}),
        (COOLDOWN, {}, {"4 01:00": 1, "4 08:59": 0, "4 09:01": 1, "4 23:00": 1, "5 06:59": 0, "5 07:01": 1}),
        ("week", {"dedup": COOLDOWN}, {"4 01:00": 1, "4 09:01": 1}),
        ("day", {"dedup": {"cooldown": "5d"}}, {"4 09:00": 1, "9 08:00": 0, "9 09:01": 1}),
        (COOLDOWN | {"reset": "day"}, {}, {"4 09:00": 1, "4 20:00": 0, "5 23:00": 1, "6 01:00": 0, "6 07:01": 1}),
        ("day", {"times": 3}, {"4 09:00": 3, "4 10:00": 0, "5 09:00": 3}),
        (COOLDOWN, {"times": 2}, {"4 01:00": 1, "4 02:00": 0, "4 09:01": 1, "4 20:00": 0, "5 00:01": 1}),
    ],
)
def test_an_account_acts_when_it_is_due_and_the_tally_says_so_beforehand(chores, job, block, visits):
    bench = chores(job, **block)

    for when, actions in visits.items():
        bench.at(when)
        assert (when, bench.tally.due, bench.visit()) == (when, actions, actions)


@pytest.mark.parametrize(
    ("before", "after", "edited", "held", "due"),
    [
        ({}, {"dedup": {"starts_at": "10:00"}}, "4 11:00", "5 09:59", "5 10:00"),
        ({"dedup": {"starts_at": "04:00"}}, {}, "5 02:00", "5 23:00", "6 00:00"),
        ({"dedup": "week"}, {}, "6 09:00", "6 23:00", "7 00:00"),
        ({}, {"dedup": "week"}, "6 09:00", "9 23:00", "10 00:00"),
        ({}, {"dedup": COOLDOWN}, "4 10:00", "4 16:59", "4 17:01"),
        ({}, {"dedup": COOLDOWN}, "4 20:00", "5 03:59", "5 04:01"),
        ({"dedup": COOLDOWN}, {"dedup": {"cooldown": "1h"}}, "4 12:00", "4 12:59", "4 13:01"),
        ({"dedup": COOLDOWN}, {"dedup": {"cooldown": "2d"}}, "5 12:00", "6 08:59", "6 09:01"),
        ({"dedup": {"cooldown": "2d"}}, {}, "5 12:00", "5 23:00", "6 00:00"),
        ({"times": 3}, {}, "4 10:00", "4 23:00", "5 00:00"),
    ],
)
def test_after_an_edit_whoever_is_done_waits_for_the_new_rule(chores, before, after, edited, held, due):
    bench = chores(**before)
    bench.visit("4 09:00")
    bench.at(edited)

    bench.edit(**after)

    assert [bench.visit(), bench.visit(held), bench.visit(due)] == [0, 0, 1]


def test_dedup_moves_between_a_job_and_its_block_and_rolls_back(chores):
    bench = chores("week")
    bench.visit("4 09:00")
    bench.at("5 09:00")
    bench.reload(dedup="day", steps=[once(name="renamed", dedup="week")])
    assert bench.visit("6 09:00") == 0

    revisions.roll_back(bench.job, 1)

    assert [bench.visit("7 09:00"), bench.visit("10 09:00")] == [0, 1]


def test_a_change_of_one_blocks_period_leaves_the_others_alone(chores):
    bench = chores()
    bench.visit("4 09:00")
    bench.at("5 08:00")

    bench.reload(steps=[once(), once("reward", name="reward", dedup="week")])

    assert bench.visit() == 1


def test_times_counts_what_was_done_under_any_times_or_period(chores):
    bench = chores()
    assert [bench.visit("4 09:00"), bench.visit("5 09:00")] == [1, 1]
    first_keys = set(bench.job.ledger.values_list("scope_key", flat=True))

    bench.edit(times=2)
    assert bench.visit() == 1
    bench.edit("week", times=4)

    assert [bench.visit(), bench.tally.done] == [1, 4]
    assert first_keys < set(bench.job.ledger.values_list("scope_key", flat=True))


def test_a_doubt_counts_as_one_of_the_times_and_is_forgotten_alone(chores):
    bench = chores(times=3)
    bench.visit("4 09:00", most=2, lose_last=True)
    assert (bench.tally.done, bench.tally.in_doubt, bench.visit()) == (1, 1, 1)

    assert decisions.forget(bench.job, "10001") == 1

    assert (bench.visit(), bench.tally.done) == (1, 3)


def test_a_doubt_holds_until_it_is_forgotten_or_the_cooldown_has_passed(chores):
    bench = chores(COOLDOWN)
    bench.visit("4 20:00", most=1, lose_last=True)
    assert (bench.visit("5 03:00"), bench.tally.in_doubt) == (0, 1)
    assert bench.tally.due_at == next_due_at(bench.job)
    assert timedelta(0) <= bench.tally.due_at - moment("5 04:00") < timedelta(minutes=1)

    assert bench.visit("5 04:01", most=1, lose_last=True) == 1
    corrections.forget(bench.job.current_entries())
    assert bench.visit() == 1


def test_a_clock_jump_neither_repeats_a_cooldown_nor_holds_it_for_good(chores):
    bench = chores("all", dedup=COOLDOWN)
    bench.visit("20 09:00")
    assert bench.visit("5 09:00") == 0

    clock_jumps.review(Job.objects.get())
    assert bench.visit("20 09:30") == 0

    bench.at("5 10:00")
    clock_jumps.redate(bench.job)
    assert [bench.visit("5 16:00"), bench.visit("5 17:01")] == [0, 1]


def test_a_new_time_zone_gives_no_further_turn(chores, monkeypatch):
    bench = chores({"starts_at": "04:00"}, times=2)
    bench.visit("4 05:00")
    later = moment("4 23:00")
    monkeypatch.setattr(clock, "zone", lambda: ZoneInfo("Europe/London"))
    monkeypatch.setattr(clock, "now", lambda: later)

    assert bench.visit() == 0


@pytest.mark.parametrize("keys", [{"times": 3}, {"dedup": COOLDOWN}, {"dedup": "week"}])
def test_what_the_ledger_can_not_vouch_for_holds_every_turn(chores, keys):
    bench = chores(**keys)
    if "times" in keys:
        bench.visit("4 09:00", most=1)
    bench.at("3 23:00" if "dedup" in keys else "4 10:00")
    blanket_doubts.add(bench.job, "", blanket_doubts.Kind.UNRECORDED, verbatim("Restored."))

    assert [bench.visit("4 06:00" if "dedup" in keys else None), bench.visit("10 09:00", most=1)] == [0, 1]


@pytest.mark.parametrize(("dedup", "kept"), [({"cooldown": "300d"}, 1), ("all", 1), (COOLDOWN, 0)])
def test_the_purge_keeps_what_a_block_still_needs(chores, set_clock, dedup, kept):
    bench = chores()
    bench.visit()
    bench.reload(steps=[once(dedup=dedup)])
    set_clock(clock.now() + timedelta(days=200))

    tasks.purge_ledger()

    assert LedgerEntry.objects.count() == kept


def test_a_blocks_own_period_costs_a_claim_no_query(chores):
    def queries(identity):
        run = bench.take("one")
        with CaptureQueriesContext(connection) as captured:
            claiming.claim_identity(run, run.revision.spec.blocks[0], identity)
        bench.end(run)
        return len(captured)

    bench = chores()
    plain = queries("a")
    bench.reload(steps=[once(dedup={"reset": "week", "starts_at": "04:00"})])

    assert queries("b") == plain


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"times": 0}, "times"),
        ({"times": 101}, "100"),
        ({"times": "many"}, "times"),
        ({"dedup": {"cooldown": 0}}, "cooldown"),
        ({"dedup": {"cooldown": "soon"}}, "no length of time"),
        ({"dedup": {"starts_at": "25:00"}}, "no time of day"),
        ({"dedup": {"start_at": "04:00"}}, "Did you mean “starts_at”"),
        ({"dedup": {"reset": "all", "starts_at": "04:00"}}, "never starts again"),
        ({"dedup": {"times": 3}}, "beside “dedup”"),
    ],
)
def test_a_bad_key_is_refused(keys, message):
    with pytest.raises(InvalidJob, match=message):
        load({"name": "Bad", "steps": [OPEN, once(**keys)]})


@pytest.mark.parametrize(
    ("keys", "warnings"),
    [
        ({}, ["The schedule starts"]),
        ({"dedup": {"starts_at": "12:00", "reset": "hours", "hours": 12}}, []),
        ({"dedup": COOLDOWN}, []),
        ({"dedup": {"cooldown": 8}}, ["A cooldown of 8 sec"]),
        ({"dedup": COOLDOWN, "times": 2, "verify": {"id": "a"}, "not_done": {"id": "b"}}, ["With “not_done”, th"]),
    ],
)
def test_saving_warns_by_each_blocks_own_rule(keys, warnings):
    job = {"name": "Twice", "schedule": {"daily": ["09:00", "21:00"]}, "steps": [OPEN, once(**keys)]}

    found = lint.warnings(saving.check(document.from_data(job)).spec)

    assert [str(warning.reason)[:19] for warning in found] == warnings


def test_clearing_says_that_it_reaches_each_blocks_own_period(chores, admin_client):
    bench = chores(dedup="week")
    bench.visit("3 09:00")
    bench.at("5 09:00")

    assert "its own period or cooldown" in admin_client.get(f"/admin/dedup/ledgerentry/?job={bench.job.key}").text
    assert (decisions.clear(bench.job), bench.visit()) == (1, 1)
