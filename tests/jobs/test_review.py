"""The half-minute review takes a job that has been changed at once, and no other out of its turn."""

import pytest

from accounts import states
from core.phrases import Phrase
from dedup.models import LedgerEntry, State
from devices import pool
from jobs.models import Run
from jobs.progress import decisions
from jobs.scheduling import queueing, scheduler
from jobs.sheets import job_accounts
from tests.jobs.bench import Bench, alerts, claim_runs
from tests.support.fleet import load

pytestmark = [pytest.mark.django_db, pytest.mark.database]


@pytest.fixture
def review(monkeypatch):
    """Review on a site where no job's turn ever comes, and return the names of those that were taken."""
    load({"name": "Other", "steps": [{"wait": 0}]})
    reviewed, reviewer = [], scheduler.Reviewer()
    monkeypatch.setattr(scheduler, "REVIEWED_AT_ONCE", 0)
    monkeypatch.setattr(scheduler.stalls, "review", lambda job: reviewed.append(job.name))

    def review():
        reviewed.clear()
        reviewer.review_next()
        return sorted(reviewed)

    return review


def pause_the_rest(job):
    states.set_state(job_accounts.accounts_of(job.pk).exclude(identity="a"), "paused")


def finish_by_trial(job):
    LedgerEntry.objects.filter(identity="b").transition(State.DONE, Phrase(), run_id=None, trial_id=1)


@pytest.mark.parametrize(
    "settle",
    [
        lambda job: decisions.confirm(job, "b"),
        lambda job: decisions.settle_doubts(job, happened=True),
        finish_by_trial,
    ],
)
def test_a_settled_doubt_completes_its_job_at_the_next_review(review, settle):
    bench = Bench("one", name="First", roster=["a", "b"])
    bench.work("one", done=["a"], doubted=["b"])
    review()
    assert (review(), alerts("job_complete")) == ([], [])

    settle(bench.job)

    assert (review(), len(alerts("job_complete"))) == (["First"], 1)
    assert review() == []


@pytest.mark.parametrize(
    ("left", "let_off"),
    [
        (["b"], lambda job: decisions.exempt(job, "b", for_good=False)),
        (["b"], pause_the_rest),
        (["b", "c"], pause_the_rest),
    ],
)
def test_letting_the_last_account_off_starts_the_job_that_waited(review, left, let_off):
    bench = Bench("one", name="First", roster=["a", *left], schedule={"daily": "09:00", "until_done": {"every": "10m"}})
    second = load({"name": "Second", "schedule": {"after": "First"}, "steps": [{"wait": 1}]})
    bench.work("one", done=["a"], miss="2")
    bench.job.runs.queued().delete()
    review()
    assert not second.runs.exists()

    let_off(bench.job)

    assert (review(), second.runs.count()) == (["First", "Second"], 1)


def test_a_job_whose_last_run_never_started_is_complete_at_the_next_review(review):
    bench = Bench("one", "two", name="First", roster=["a"])
    queueing.run_now(bench.job)
    review()
    bench.work("one", done=["a"])
    assert (review(), alerts("job_complete")) == ([], [])

    assert claim_runs(bench.worker) == []

    assert not Run.objects.unfinished().exists()
    assert (review(), len(alerts("job_complete"))) == (["First"], 1)


def test_every_job_is_reviewed_when_a_phone_stops_being_a_target(review):
    phone = Bench("one", name="First").phones["one"]
    review()

    pool.edit(phone, note="Cracked")
    assert review() == []
    pool.edit(phone, groups=["Spare"])
    assert review() == ["First", "Other"]
    pool.edit(phone, enabled=False)
    assert review() == ["First", "Other"]
