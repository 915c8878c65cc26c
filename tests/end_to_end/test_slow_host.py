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
from jobs.runner import claiming
from simulator import faults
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
