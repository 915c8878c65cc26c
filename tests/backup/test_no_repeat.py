"""Judged by what the simulated phones recorded."""

import threading
from datetime import UTC, datetime, timedelta

import pytest
from django.core.management import call_command
from django.db import connection

from backup import maintenance
from backup.restore import applying
from core import clock
from core.models import Worker
from core.phrases import UserError, verbatim
from core.worker import services
from dedup.claims import Claim, Holder, Scope
from dedup.models import LedgerEntry
from devices import pool
from devices.models import Device
from jobs.models import Job, Run
from jobs.models.run import Trigger
from jobs.progress import decisions
from jobs.progress.board import Board
from jobs.runner import dispatcher
from jobs.scheduling import queueing, scheduler
from notify import delivery
from notify.models import Channel, InboxItem, Notice
from tests.jobs.bench import Bench, alerts, claim_runs
from tests.support.fleet import OPEN, check_in_job, load
from tests.support.waiting import wait_until

pytestmark = [pytest.mark.database, pytest.mark.slow]

CHECK_IN = {"click_el": {"id": "checkin"}}
ONCE_PER_PHONE = {"name": "Per phone", "steps": [OPEN, {"once": {"steps": [CHECK_IN]}}]}


@pytest.fixture
def restore(fleet):
    """Restores and resumes. The restore ends the fleet's worker, so this starts the next, as `serve` would."""
    stop, workers = threading.Event(), []

    def work():
        services.work(stop.is_set, [dispatcher.serve])
        connection.close()

    def restore(path):
        wait_until(lambda: Worker.objects.filter(lost_at=None).exists(), "a worker")
        record = applying.restore(path)
        maintenance.resume(record.pk)
        workers.append(threading.Thread(target=work))
        workers[-1].start()
        return " ".join(map(str, record.report))

    yield restore
    stop.set()
    for worker in workers:
        worker.join()


def named(name, **settings):
    job = check_in_job(**settings)
    job["steps"][2]["for_each"]["steps"][0]["once"]["name"] = name
    return job


def claim(job, identity, run_id=1):
    claim = Claim(Scope(job.key, "", identity, job.period()), Holder(run_id, job.name, None, "phone"))
    assert claim.take() is None
    return claim


def test_who_acted_after_the_backup_does_not_act_again(fleet, back_up, restore):
    fleet.add("a", "b")
    job = fleet.load(check_in_job())
    path = back_up()
    fleet.run(job)

    report = restore(path)

    assert [run.status for run in fleet.run(job)] == ["success"]
    assert fleet.actions == {"a": 1, "b": 1}
    assert "kept over the backup's: 2" in report


def test_a_backup_with_other_ids_block_name_key_and_period_repeats_nobody(fleet, back_up, restore, set_clock):
    set_clock(datetime(2030, 5, 10, 12, tzinfo=UTC))
    fleet.add("a")
    fleet.load(named("theirs", key="their-key"))
    path = back_up()
    Run.objects.all().delete()
    Job.objects.all().delete()
    fleet.run(fleet.load(named("ours", dedup={"reset": "month"})))
    set_clock(datetime(2030, 5, 12, 12, tzinfo=UTC))

    restore(path)

    assert [run.status for run in fleet.run(Job.objects.get(key="their-key"))] == ["success"]
    assert fleet.actions == {"a": 1}


@pytest.mark.parametrize(
    ("backed_up", "today", "actions"),
    [
        ({"times": 3, "dedup": "week"}, {"name": "renamed", "times": 2, "dedup": "month"}, 3),
        ({}, {"dedup": {"cooldown": "3d"}}, 1),
        ({"dedup": {"cooldown": "1h"}}, {"name": "renamed", "dedup": "month"}, 1),
    ],
)
def test_a_backup_with_other_times_or_another_cooldown_repeats_nobody(
    fleet, back_up, restore, set_clock, backed_up, today, actions
):
    def job(keys):
        return {"name": "J", "steps": [OPEN, {"once": {"steps": [{"click_el": {"id": "checkin"}}]} | keys}]}

    set_clock(datetime(2030, 5, 10, 12, tzinfo=UTC))
    fleet.add("a")
    fleet.load(job(backed_up))
    path = back_up()
    fleet.run(fleet.load(job(today)))
    set_clock(datetime(2030, 5, 12, 12, tzinfo=UTC))

    restore(path)
    fleet.run(Job.objects.get())

    assert fleet.actions == {"a": actions}


def test_a_phone_stays_done_under_its_id_in_the_backup_and_no_other_does(fleet, back_up, restore):
    first, second = fleet.add("a"), fleet.add("b")
    job = fleet.load(ONCE_PER_PHONE)
    path = back_up()
    Device.objects.all().delete()
    Device.objects.create(pk=second.device.pk, serial=first.device.serial)
    fleet.run(job)

    restore(path)

    assert Board(job).summary()["done"] == [first.device.serial]
    fleet.run(job)
    assert fleet.actions == {"a": 1, "b": 1}


def test_a_job_and_a_phone_that_only_today_has_come_back_still_done(fleet, back_up, restore):
    path = back_up()
    phone = fleet.add("a")
    fleet.run(fleet.load(ONCE_PER_PHONE))
    renamed = {**ONCE_PER_PHONE, "steps": [OPEN, {"once": {"name": "renamed", "steps": [CHECK_IN]}}]}
    fleet.load(renamed)

    report = restore(path)

    assert "stays, archived" in report
    assert "stays, disabled" in report
    assert not Job.objects.in_use()
    assert pool.add(phone.device.serial)[0] == Device.objects.get()
    Device.objects.update(enabled=True)
    assert [run.status for run in fleet.run(fleet.load(renamed))] == ["success"]
    assert fleet.actions == {"a": 1}


def test_a_run_at_work_is_stopped_and_not_recovered(fleet, back_up, restore):
    fleet.add("a")
    job = fleet.load({"name": "Slow", "retry": {"max_attempts": 3}, "steps": [OPEN, {"wait": 300}, CHECK_IN]})
    queueing.run_now(job)
    wait_until(lambda: job.runs.filter(status="running").exists(), "the run to start")

    report = restore(back_up())

    assert [(run.status, run.worker) for run in Run.objects.all()] == [("stopped", None)]
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("run-")]
    assert "Slow does not use the ledger" in report


def test_the_merge_keeps_whatever_may_have_acted_and_each_doubt_has_one_item(back_up):
    job = load(check_in_job())
    claims = {name: claim(job, name) for name in ["claimed", "acting", "finished later", "forgotten", "settled"]}
    for name in ("acting", "forgotten", "settled"):
        claims[name].begin_acting()
    claims["forgotten"].finish()
    claims["settled"].abandon(verbatim("lost"))
    path = back_up()
    LedgerEntry.objects.filter(identity__in=["claimed", "acting", "forgotten"]).update(state="open")
    for finished in (claims["finished later"], claims["settled"]):
        finished.begin_acting()
        finished.finish()
    (doubted := claim(job, "doubted later")).begin_acting()
    doubted.abandon(verbatim("lost"), "doubt.png")
    claim(job, "acting now").begin_acting()

    applying.restore(path)

    summary = Board(job).summary()
    assert sorted(summary["done"]) == ["finished later", "forgotten", "settled"]
    assert sorted(summary["in_doubt"]) == ["acting", "acting now", "claimed", "doubted later"]
    items = InboxItem.objects.open().filter(kind="in_doubt")
    doubts = LedgerEntry.objects.filter(state="in_doubt")
    assert sorted(item.cause for item in items) == sorted(doubt.scope_key for doubt in doubts)
    assert items.get(cause=doubted.scope.key).picture == "doubt.png"
    assert set(LedgerEntry.objects.values_list("run_id", flat=True)) == {None}


def test_nothing_starts_until_the_report_is_seen_and_no_old_slot_fires_then(back_up, set_clock):
    set_clock(datetime(2030, 5, 10, 8, tzinfo=UTC))
    device = Device.objects.create(serial="phone")
    job = load(check_in_job(schedule={"daily": "09:00", "until_done": {"every": "10m", "until": "22:00"}}))
    queueing.run_now(job)
    path = back_up()
    call_command("flush", interactive=False)
    set_clock(datetime(2030, 5, 12, 10, tzinfo=UTC))

    record = applying.restore(path)

    assert "can't vouch for 2030-05-10 – 2030-05-12" in str(record.report[0])
    assert "only the backup had: phone" in str(record.report[1])
    with pytest.raises(UserError, match="paused after a restore"):
        queueing.run_now(job)
    scheduler.tick()
    assert not Run.objects.unfinished()
    queueing.queue(job, {device.pk}, Trigger.RECOVERY, expires_at=None)
    assert claim_runs(services.WorkerContext().worker) == []
    assert InboxItem.objects.open().filter(kind="backup")

    maintenance.resume(record.pk)

    scheduler.tick()
    assert not Run.objects.unfinished()
    assert not InboxItem.objects.open().filter(kind="backup")
    set_clock(clock.now() + timedelta(days=1))
    scheduler.tick()
    assert Run.objects.unfinished().count() == 1


def test_who_was_excused_since_the_backup_stays_excused(back_up):
    job = load(check_in_job(roster=["before", "since"]))
    decisions.exempt(job, "before", for_good=True)
    path = back_up()
    decisions.exempt(job, "since", for_good=False)

    applying.restore(path)

    assert [Board(Job.objects.get()).summary()[status] for status in ("retired", "excused")] == [["before"], ["since"]]


def test_restored_alerts_are_not_sent_again(back_up):
    channel = Channel.objects.create(name="chat", service="webhook", url="http://127.0.0.1/")
    old = {"event": "old", "severity": "info", "text": verbatim("old"), "created_at": clock.now()}
    Notice.objects.create(key="unrouted", **old)
    channel.deliveries.create(notice=Notice.objects.create(key="unwritten", routed=True, **old))
    channel.messages.create(text="unsent", created_at=clock.now())

    applying.restore(back_up())
    delivery.route()

    assert [owed.notice.event for owed in channel.deliveries.all()] == ["backup"]
    assert not channel.messages.filter(state="waiting")


def test_no_new_phone_gets_the_id_of_one_that_the_ledger_remembers(back_up):
    job = load(ONCE_PER_PHONE)
    unused = Device.objects.create(serial="first").pk + 1
    claim(job, f"[phone {unused}]")

    applying.restore(back_up())

    assert Device.objects.create(serial="new").pk > unused


def test_in_a_new_database_whoever_was_not_done_waits_in_doubt_and_the_deadline_still_comes(back_up, set_clock):
    set_clock(datetime(2030, 5, 10, 8, tzinfo=UTC))
    schedule = {"daily": "09:00", "until_done": {"until": "22:00"}}
    bench = Bench("one", schedule=schedule, verify=False)
    bench.work("one", done=["done"], met=["since"])
    Job.objects.update(deadline_at=None)
    path = back_up()
    call_command("flush", interactive=False)
    set_clock(datetime(2030, 5, 10, 12, tzinfo=UTC))

    maintenance.resume(applying.restore(path).pk)

    assert bench.statuses == {"done": ["done"], "in_doubt": ["since"]}
    bench.worker.save()
    bench.work("one", done=["since", "never met"])
    assert bench.statuses["in_doubt"] == ["never met", "since"]
    assert InboxItem.objects.open().filter(kind__contains="in_doubt").count() == 1
    assert decisions.settle_doubts(bench.job, happened=True) == 2
    assert (bench.board.complete, InboxItem.objects.open().filter(kind__contains="in_doubt").count()) == (True, 0)
    set_clock(clock.now() + timedelta(days=1))
    bench.work("one", done=["new tomorrow"])
    assert bench.statuses["done"] == ["new tomorrow"]


@pytest.mark.parametrize("backed_up_at", [8, 10])
def test_the_deadline_comes_after_a_restore(back_up, set_clock, backed_up_at):
    set_clock(datetime(2030, 5, 10, backed_up_at, tzinfo=UTC))
    bench = Bench("one", roster=["a"], schedule={"daily": "09:00", "until_done": {"until": "22:00"}})
    path = back_up()
    set_clock(datetime(2030, 5, 10, 12, tzinfo=UTC))
    bench.worker.delete()
    maintenance.resume(applying.restore(path).pk)

    set_clock(datetime(2030, 5, 10, 22, tzinfo=UTC))
    scheduler.tick()

    assert "Missing: a." in alerts("deadline_missed")[0]


def test_a_backup_that_reads_the_identity_differently_repeats_nobody(back_up):
    def steps(**identity):
        return [{"once": {"identity": {"id": "account_id", **identity}, "steps": [CHECK_IN]}}]

    bench = Bench("one", steps=steps())
    path = back_up()
    bench.reload(steps=steps(pattern=r"\d+"))
    bench.work("one", done=["10001"])
    bench.worker.delete()

    maintenance.resume(applying.restore(path).pk)

    bench.worker.save()
    bench.work("one", done=["ID: 10001"])
    assert bench.statuses == {"done": ["10001"], "in_doubt": ["ID: 10001"]}
