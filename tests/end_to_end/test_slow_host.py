"""A slow host is only slow."""

import sqlite3
import threading
import time
from contextlib import closing, contextmanager

import pytest

from core.db import executor
from core.models.worker import SILENCE_LIMIT
from core.worker import timeouts
from dedup.models import LedgerEntry
from devices.driver.finder import Finder
from jobs.models import Watcher
from jobs.runner import claiming
from simulator import faults
from simulator.screen.demo_app import PACKAGE
from tests.support.fleet import check_in_job

pytestmark = pytest.mark.database


@contextmanager
def write_lock(store):
    """SQLite's one lock, or on a server that of every row which a run needs."""
    connection = store._connect(store.name) if store.url else sqlite3.connect(store.file, timeout=30)
    with closing(connection):
        cursor = connection.cursor()
        cursor.execute("BEGIN")
        for table in ("core_worker", "dedup_ledgerentry", "jobs_run"):
            cursor.execute(f"UPDATE {table} SET id = id")
        yield


def test_runs_sit_out_a_locked_database_with_no_kill_failure_or_doubt(farm):
    (phone,) = farm.add(["a", "b"])
    farm.load(check_in_job())
    site, tapped, locked = farm.site.serve("--no-web"), threading.Event(), threading.Event()
    phone.on_next_tap("checkin", faults.after(lambda: (tapped.set(), locked.wait(60))))
    farm.run()
    assert tapped.wait(60)

    with write_lock(site.database):
        locked.set()
        time.sleep(SILENCE_LIMIT.total_seconds() + 2)
    farm.settle()

    assert (farm.actions, farm.progress()["done"]) == ({"a": 1, "b": 1}, ["a", "b"])
    assert site.sql("SELECT status FROM jobs_run") == [("success",)]
    assert site.sql("SELECT lost_at FROM core_worker") == [(None,)]


@pytest.mark.parametrize(("app_closes", "actions", "state"), [(False, {"a": 1}, "done"), (True, {}, "open")])
def test_after_a_long_wait_for_the_ledger_the_commit_step_aims_again(fleet, monkeypatch, app_closes, actions, state):
    phone, call, waits = fleet.add("a"), executor.call, [60]

    def slow_call(work, *args, **kwargs):
        if work is claiming.begin_acting and waits:
            timeouts._waited.seconds += waits.pop()
            if app_closes:
                fleet.world.call(phone.display.go_home)
        return call(work, *args, **kwargs)

    monkeypatch.setattr(executor, "call", slow_call)

    fleet.run(fleet.load(check_in_job()))

    assert (waits, fleet.actions, LedgerEntry.objects.get().state) == ([], actions, state)


def test_one_phones_wait_for_the_database_holds_up_no_other(fleet, monkeypatch):
    call, both_waiting = executor.call, threading.Barrier(2, timeout=10)

    def slow_call(work, *args, **kwargs):
        if work == Watcher.objects.rules:
            both_waiting.wait()
        return call(work, *args, **kwargs)

    monkeypatch.setattr(executor, "call", slow_call)
    fleet.add("a"), fleet.add("b")
    miss = {"wait_el": {"id": "not_there", "timeout": 0.1, "optional": True}}

    runs = fleet.run(fleet.load({"name": "Miss", "target": {"all": True}, "steps": [miss]}))

    assert ([run.status for run in runs], both_waiting.broken) == (["success", "success"], False)


@pytest.mark.parametrize(
    "step", [{"wait_el": {"id": "account_row"}}, {"click_el": {"id": "account_row"}}, {"wait_gone": {"id": "checkin"}}]
)
def test_a_host_that_stalls_past_a_timeout_looks_again_before_it_gives_up(fleet, monkeypatch, step):
    phone, find, stalls = fleet.add("a"), Finder.find, [60]

    def stalling(self, selector, *args):
        found = find(self, selector, *args)
        if stalls and selector.id != "switch_account":
            fleet.world.call(lambda: phone.display.launch(PACKAGE, "accounts"))
            timeouts._waited.seconds -= stalls.pop()
        return found

    monkeypatch.setattr(Finder, "find", stalling)

    assert (fleet.run_steps({"wait_el": {"id": "switch_account"}}, step).status, stalls) == ("success", [])
