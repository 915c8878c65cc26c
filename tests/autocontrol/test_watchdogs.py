"""The watchdogs count checks, so each test checks as often as a long wait would take."""

import os
import subprocess
import sys
from contextlib import contextmanager
from itertools import count
from types import SimpleNamespace

import psutil
import pytest
from django.db import connection, connections
from django_q.models import OrmQ
from filelock import FileLock

from autocontrol.serving import watchdogs
from autocontrol.serving.watchdogs import CanaryWatchdog, HeartbeatWatchdog, StartWatchdog, WebWatchdog, WorkerWatchdog
from core import clock
from core.models import Worker
from core.worker import lock_files, services
from tests.support.waiting import wait_until

pytestmark = [pytest.mark.django_db(transaction=True), pytest.mark.database, pytest.mark.slow]


@pytest.fixture(autouse=True)
def _no_markers():
    lock_files.clear_markers()
    yield
    lock_files.clear_markers()


@pytest.fixture
def quick_writes(monkeypatch):
    """Every write counts as quick, however loaded the machine is."""
    monkeypatch.setattr(watchdogs, "SLOW_WRITE_SECONDS", 600)
    monkeypatch.setattr(CanaryWatchdog, "rest", 0)


@contextmanager
def worker_running():
    """A process that stands for the worker, and shows neither heartbeat nor pulse."""
    with (
        subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"]) as process,
        FileLock(lock_files.WORKING),
    ):
        made = psutil.Process(process.pid).create_time()
        Worker.objects.filter(pk=services.WorkerContext().worker.pk).update(pid=process.pid, process_created=made)
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def database_locked(monkeypatch):
    """Another connection holds the lock, and this one gives up waiting at once."""
    monkeypatch.setattr(watchdogs, "SLOW_WRITE_SECONDS", 0)
    other = connections.create_connection("default")
    with other.cursor() as cursor:
        cursor.execute("BEGIN")
        cursor.execute("UPDATE core_worker SET pid = pid")
    with connection.cursor() as cursor:
        cursor.execute(
            "PRAGMA busy_timeout = 0" if connection.vendor == "sqlite" else "SET innodb_lock_wait_timeout = 0"
        )
    try:
        yield
    finally:
        other.close()
        connection.close()


def check_for(seconds, watchdog, each_time=lambda: None):
    for _ in range(round(seconds / watchdog.every)):
        each_time()
        watchdog.check()
        if watchdog.gave_up:
            return "gave up"
    return "waits"


def test_a_loading_cluster_gets_minutes_and_no_backlog_but_not_for_ever(quick_writes):
    lock_files.starting("cluster").touch()
    start, canary = StartWatchdog("cluster"), CanaryWatchdog()

    assert (check_for(600, start), check_for(600, canary)) == ("waits", "waits")
    assert OrmQ.objects.count() == 1
    assert check_for(600, start) == "gave up"

    lock_files.clear_markers()
    assert check_for(42, canary) == "gave up"


def test_a_worker_that_is_loading_has_no_heartbeat_to_miss(quick_writes):
    with FileLock(lock_files.WORKING):
        lock_files.starting("cluster").touch()
        assert (check_for(300, HeartbeatWatchdog()), check_for(100, WorkerWatchdog())) == ("waits", "waits")

        lock_files.clear_markers()
        assert check_for(60, HeartbeatWatchdog()) == "gave up"


def test_a_worker_that_waits_for_a_lock_is_left_alone_but_not_for_ever(monkeypatch):
    with worker_running() as process, database_locked(monkeypatch):
        watchdog = HeartbeatWatchdog()
        check_for(300, watchdog)
        assert process.poll() is None

        check_for(700, watchdog)
        assert process.wait(60)


def test_a_web_server_whose_threads_wait_for_a_lock_is_left_alone(monkeypatch):
    with worker_running(), database_locked(monkeypatch):
        assert check_for(300, WebWatchdog(SimpleNamespace(is_silent=lambda seconds: True))) == "waits"


def test_a_worker_is_ended_if_it_has_no_heartbeat_while_the_database_takes_writes(quick_writes):
    with worker_running() as process:
        watchdog = HeartbeatWatchdog()
        check_for(120, watchdog, lambda: Worker.objects.update(heartbeat_at=clock.now()))
        assert process.poll() is None

        assert check_for(36, watchdog) == "waits", "the rest of the cluster stays"
        assert process.wait(60)


def test_a_worker_with_a_pulse_lives_and_a_paused_one_is_ended_even_under_a_lock(monkeypatch):
    with worker_running() as process, database_locked(monkeypatch):
        watchdog, ticks = WorkerWatchdog(), count()
        lock_files.PULSE.touch()
        check_for(30, watchdog, lambda: os.utime(lock_files.PULSE, (next(ticks),) * 2))
        assert process.poll() is None

        psutil.Process(process.pid).suspend()
        wait_until(lambda: psutil.Process(process.pid).status() == psutil.STATUS_STOPPED)
        check_for(14, watchdog)
        assert process.wait(60)


def test_a_worker_inside_one_long_computation_gets_longer_but_not_for_ever(monkeypatch):
    ticks = count()
    monkeypatch.setattr(psutil.Process, "cpu_times", lambda process: SimpleNamespace(user=next(ticks), system=1))
    with worker_running() as process:
        watchdog = WorkerWatchdog()
        check_for(100, watchdog)
        assert process.poll() is None

        check_for(25, watchdog)
        assert process.wait(60)
