"""What a run and a poll cost the database must not grow with the queue, or with the number of jobs."""

import random
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import timedelta

import pytest
from django.db import connection

from core import clock
from core.db.batching import batching
from core.models import Change, Worker
from core.phrases import verbatim
from dedup.models import Evidence
from devices.models import Device, Lease
from jobs.models import Job, Run
from jobs.runner import claiming, dispatcher, finishing, starting
from jobs.scheduling import queueing, scheduler
from tests.jobs.bench import claim_runs
from tests.support.fleet import load
from tests.support.waiting import wait_until

pytestmark = [pytest.mark.django_db, pytest.mark.database]

CHECK_IN = {"once": {"identity": {"id": "account_id"}, "steps": [{"click_el": {"id": "checkin"}}]}}
SUCCESS = finishing.Outcome(Run.Status.SUCCESS, reached_phone=True, finished_pass=True)


@pytest.fixture
def worker(monkeypatch):
    now = clock.now()
    monkeypatch.setattr(clock, "TRUSTED_FOR_SECONDS", 10**10)  # Or a reading that lapses would count as a query.
    clock.now(), clock.zone()
    return Worker.objects.create(host="here", pid=1, process_created=0, started_at=now, heartbeat_at=now)


def add_phones(count):
    Device.objects.bulk_create(Device(serial=f"phone-{number}") for number in range(count))


def add_jobs(count, **settings):
    first = Job.objects.count()
    for number in range(first, first + count):
        job = load({"name": f"job-{number:02}", "steps": [CHECK_IN], **settings}, allow_copy=True)
        queueing.run_now(job)


class Cost:
    """The statements that were sent, and the database's own count of its work: rows read, or SQLite's instructions."""

    def __init__(self):
        self.statements, self.work = [], 0

    def record(self, execute, sql, params, many, context):
        if "SAVEPOINT" not in sql:
            self.statements.append((sql, None if many else params))
        return execute(sql, params, many, context)

    def count_instruction(self):
        self.work += 1


@contextmanager
def measured():
    def rows_read():
        with connection.cursor() as cursor:
            cursor.execute("SHOW SESSION STATUS LIKE 'Handler_read%'")
            return sum(int(count) for _name, count in cursor.fetchall())

    cost, is_sqlite = Cost(), connection.vendor == "sqlite"
    before = connection.connection.set_progress_handler(cost.count_instruction, 1) if is_sqlite else rows_read()
    with connection.execute_wrapper(cost.record):
        yield cost
    if is_sqlite:
        connection.connection.set_progress_handler(None, 1)
    else:
        cost.work = rows_read() - before


def act(run):
    block = run.revision.spec.blocks[0]
    claim = claiming.claim_identity(run, block, f"account-{run.device_id}").claim
    assert claiming.begin_acting(run, block, claim, None)[1]
    assert claim.finish(Evidence.SENT)


def costs_of_a_round(worker, free_phones):
    """Take a few phones through their next runs, and poll meanwhile, while all the others are busy."""
    finishing.finish_all(dict.fromkeys(list(Run.objects.running().order_by("device")[:free_phones]), SUCCESS))
    costs = {}
    with measured() as costs["start"]:
        runs = claim_runs(worker)
    assert len(runs) == free_phones
    with measured() as costs["poll"]:
        assert starting.choose(worker) == []
        dispatcher.read_orders()
        finishing.interrupt_orphans(worker, set(Run.objects.running().values_list("pk", flat=True)))
        scheduler.tick()
    with measured() as costs["act"]:
        act(runs[0])
    with measured() as costs["finish"]:
        finishing.finish_all(dict.fromkeys(runs, SUCCESS))
    claim_runs(worker)
    job = load(
        {"name": f"due-{Job.objects.count()}", "schedule": {"daily": "09:00"}, "steps": [CHECK_IN]}, allow_copy=True
    )
    Job.objects.filter(pk=job.pk).update(next_slot_at=clock.now())
    with measured() as costs["queue"]:
        scheduler.tick()
    assert job.runs.count() == Device.objects.count()
    return costs


def scanned_tables(cost):
    """Return the tables of which the database plans to read every row."""
    scanned = set()
    with connection.cursor() as cursor:
        for sql, params in cost.statements:
            if not sql.lstrip().startswith(("SELECT", "UPDATE", "DELETE")):
                continue
            if connection.vendor == "sqlite":
                cursor.execute(f"EXPLAIN QUERY PLAN {sql}", params)
                plan = " ".join(row[3] for row in cursor.fetchall())
                steps = re.findall(r"SCAN (\w+)", plan)
            else:
                cursor.execute(f"EXPLAIN {sql}", params)
                steps = [row[2] for row in cursor.fetchall() if row[3] in ("ALL", "index")]
            aliases = {alias: table for table, alias in re.findall(r'["`](\w+)["`] ([UV]\d)', sql)}
            scanned |= {aliases.get(name, name) for name in steps}
    return scanned


def test_a_run_and_a_poll_cost_the_same_with_ten_times_the_jobs_in_the_queue(worker):
    add_phones(40)
    add_jobs(5)
    claim_runs(worker)
    few = costs_of_a_round(worker, free_phones=12)
    add_jobs(45)
    many = costs_of_a_round(worker, free_phones=12)

    for stage in few:
        assert len(many[stage].statements) == len(few[stage].statements), stage
        assert many[stage].work <= few[stage].work * 1.25 + 20, stage
        assert not scanned_tables(many[stage]) & {"jobs_run", "core_change"}, stage


def test_runs_that_start_or_end_together_share_their_queries(worker):
    add_phones(30)
    add_jobs(4)
    claim_runs(worker)

    one, twenty = (costs_of_a_round(worker, free_phones) for free_phones in (1, 20))

    assert len(one["start"].statements) <= 14
    assert len(one["act"].statements) <= 16
    assert len(one["finish"].statements) <= 10
    # The twenty belong to two jobs, and each job's list is looked up.
    assert len(twenty["start"].statements) <= len(one["start"].statements) + 1
    assert len(twenty["finish"].statements) == len(one["finish"].statements)


def test_jobs_that_hold_their_runs_back_add_no_queries_to_a_poll(worker):
    add_phones(12)
    queries = []
    for count in (2, 8):
        add_jobs(count, pacing={"phones_at_once": 1})
        assert len(claim_runs(worker)) == count
        with measured() as cost:
            assert starting.choose(worker) == []
        queries.append(len(cost.statements))

    assert queries[0] == queries[1]


@pytest.mark.parametrize("seed", range(5))
def test_the_runs_that_start_are_those_that_a_walk_through_the_whole_queue_would_start(worker, seed):
    chance = random.Random(seed)
    add_phones(8)
    phones = list(Device.objects.values_list("pk", flat=True))
    for number in range(6):
        pacing = {"phones_at_once": chance.choice([None, 1, 1, 2]), "priority": chance.randint(-1, 1)}
        job = load({"name": f"job-{number}", "steps": [CHECK_IN], "pacing": pacing}, allow_copy=True)
        queueing.run_now(job, device_ids=chance.sample(phones, 5), first=chance.random() < 0.2)

    def place(run):
        return -run.put_first_at.timestamp() if run.put_first_at else 0, -run.job.spec.pacing.priority, run.pk

    while queued := sorted(Run.objects.queued().select_related("job__revision"), key=place):
        running, expected = list(Run.objects.running()), set()
        for run in queued:
            room = (run.job.spec.pacing.phones_at_once or 8) - sum(other.job_id == run.job_id for other in running)
            if room and all(other.device_id != run.device_id for other in running):
                running.append(run)
                expected.add(run)
        assert set(claim_runs(worker)) == expected
        finishing.finish_all(dict.fromkeys(chance.sample(running, (len(running) + 1) // 2), SUCCESS))


def test_an_edit_of_the_priority_moves_the_runs_that_are_queued(worker):
    add_phones(1)
    add_jobs(3)

    load({"name": "job-01", "steps": [CHECK_IN], "pacing": {"priority": 1}})

    assert [(run.job.name, run.revision.number) for run in claim_runs(worker)] == [("job-01", 2)]
    assert Run.objects.running().get().revision.number == 2


def test_of_jobs_that_come_due_together_the_most_urgent_is_queued_first(worker):
    add_phones(1)
    for name, priority in {"a": 0, "b": 3, "c": 0}.items():
        settings = {"name": name, "schedule": {"daily": "09:00"}, "pacing": {"priority": priority}}
        load(settings | {"steps": [CHECK_IN]}, allow_copy=True)
    Job.objects.update(next_slot_at=clock.now())

    scheduler.tick()

    assert list(Run.objects.order_by("pk").values_list("job__name", flat=True)) == ["b", "a", "c"]


def test_a_run_or_a_phone_that_is_lost_after_the_choice_costs_the_others_nothing(worker):
    add_phones(3)
    add_jobs(1)
    stopped, busy, fine = chosen = starting.choose(worker)
    Run.objects.filter(pk=stopped.run_id).cancel_queued(verbatim("Stopped."))
    Lease.objects.take(busy.device_id, holder="task:1", worker=worker, purpose=verbatim("By hand."))

    assert [run.pk for run in starting.start(chosen, worker)] == [fine.run_id]

    assert sorted(Lease.objects.values_list("holder", flat=True)) == [f"run:{fine.run_id}", "task:1"]
    assert list(Run.objects.order_by("pk").values_list("status", flat=True)) == ["stopped", "queued", "running"]


def test_each_of_the_runs_that_end_together_gets_its_own_outcome_and_follow_up(worker):
    add_phones(4)
    add_jobs(1, retry={"max_attempts": 2})
    done, failed, given_up, again = claim_runs(worker)
    finishing.finish(given_up, finishing.Outcome(Run.Status.STOPPED))
    Run.objects.filter(pk=again.pk).update(run_again=True)
    Change.objects.all().delete()

    failure = finishing.Outcome(Run.Status.FAILED, verbatim("No."))
    finishing.finish_all({done: SUCCESS, failed: failure, given_up: SUCCESS, again: SUCCESS})

    runs = list(Run.objects.order_by("pk"))
    assert [run.status for run in runs[:4]] == ["success", "failed", "stopped", "success"]
    assert [(run.device_id, run.trigger) for run in runs[4:]] == [
        (failed.device_id, "retry"),
        (again.device_id, "schedule"),
    ]
    assert {int(change.object_id) for change in Change.objects.all()} == {run.pk for run in runs} - {given_up.pk}
    assert not Lease.objects.exists()


def test_a_claim_reads_its_job_as_the_orm_does(worker):
    add_phones(1)
    twice = {"once": CHECK_IN["once"] | {"times": 2}}
    add_jobs(1, dedup={"reset": "week", "starts_at": "04:30"}, steps=[twice])
    (run,) = claim_runs(worker)
    Job.objects.update(blanket_doubt_at=clock.now())

    read, stored = claiming.build_claim(run, run.revision.spec.blocks[0], "a").job, Job.objects.get()

    names = [*Job.RULE_FIELDS, "blanket_doubt_at"]
    assert stored.block_rules
    assert [getattr(read, name) for name in names] == [getattr(stored, name) for name in names]


def test_jobs_are_reviewed_a_few_at_a_time_and_all_at_once_when_the_clock_jumps(monkeypatch, set_clock):
    for name in "abcde":
        load({"name": name, "steps": [{"wait": 0}]}, allow_copy=True)
    reviewed, reviewer = [], scheduler.Reviewer()
    monkeypatch.setattr(scheduler, "REVIEWED_AT_ONCE", 2)
    monkeypatch.setattr(scheduler.stalls, "review", lambda job: reviewed.append(job.name))

    def turn():
        reviewed.clear()
        reviewer.review_next()
        return "".join(reviewed)

    assert [turn() for _ in range(5)] == ["abcde", "ab", "cd", "ae", "bc"]
    set_clock(clock.now() - timedelta(hours=1))
    assert [turn(), turn()] == ["abcde", "de"]


def test_items_that_wait_together_share_a_call_and_a_bad_one_fails_alone():
    calls, may_go_on = [], threading.Event()

    def work(items):
        calls.append(sorted(items))
        may_go_on.wait()
        if "bad" in items:
            raise ValueError

    with batching(work, gap_seconds=lambda: 0.5, name="test") as hand_in, ThreadPoolExecutor(4) as pool:
        first = pool.submit(hand_in, "first")
        wait_until(lambda: calls, "the first batch")
        others = [pool.submit(hand_in, item) for item in ("a", "bad", "c")]
        wait_until(lambda: all(future.running() for future in others), "the others to be handed in")
        may_go_on.set()
        errors = [type(future.exception()) for future in (first, *others)]

    assert calls[:2] == [["first"], ["a", "bad", "c"]]
    assert errors == [type(None), type(None), ValueError, type(None)]
