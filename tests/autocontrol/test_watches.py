"""The watchdogs count looks, so each test looks as often as a long wait would take."""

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

from autocontrol.serving import signs, watchdogs
from autocontrol.serving.watchdogs import CanaryWatch, HeartbeatWatch, StartWatch, WebWatch, WorkerWatch
from core import clock
from core.models import Worker
from core.worker import services
from tests.support.waiting import wait_until

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture(autouse=True)
def _no_signs():
    signs.clear()
    yield
    signs.clear()


@pytest.fixture
def quick_writes(monkeypatch):
    """Every write counts as quick, however loaded the machine is."""
    monkeypatch.setattr(watchdogs, "SLOW_WRITE_SECONDS", 600)
    monkeypatch.setattr(CanaryWatch, "rest", 0)


@contextmanager
def worker_running():
    """A process that stands for the worker, and shows neither heartbeat nor pulse."""
    with subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"]) as process, FileLock(signs.WORKING):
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


def look_for(seconds, watch, each_time=lambda: None):
    for _ in range(round(seconds / watch.every)):
        each_time()
        watch.look()
        if watch.gave_up:
            return "gave up"
    return "waits"


def test_a_loading_cluster_gets_minutes_and_no_backlog_but_not_for_ever(quick_writes):
    signs.starting("cluster", "Process-1").touch()
    start, canary = StartWatch("cluster"), CanaryWatch()

    assert (look_for(600, start), look_for(600, canary)) == ("waits", "waits")
    assert OrmQ.objects.count() == 1
    assert look_for(600, start) == "gave up"

    signs.clear()
    assert look_for(30, canary) == "gave up"


def test_a_worker_that_is_loading_has_no_heartbeat_to_miss(quick_writes):
    with FileLock(signs.WORKING):
        signs.starting("cluster", "services").touch()
        assert (look_for(300, HeartbeatWatch()), look_for(100, WorkerWatch())) == ("waits", "waits")

        signs.clear()
        assert look_for(60, HeartbeatWatch()) == "gave up"


def test_a_worker_that_waits_for_a_lock_is_left_alone_but_not_for_ever(monkeypatch):
    with worker_running() as process, database_locked(monkeypatch):
        watch = HeartbeatWatch()
        look_for(300, watch)
        assert process.poll() is None

        look_for(700, watch)
        assert process.wait(60)


def test_a_web_server_whose_threads_wait_for_a_lock_is_left_alone(monkeypatch):
    with worker_running(), database_locked(monkeypatch):
        assert look_for(300, WebWatch(SimpleNamespace(is_silent=lambda seconds: True))) == "waits"


def test_a_worker_is_ended_if_it_has_no_heartbeat_while_the_database_takes_writes(quick_writes):
    with worker_running() as process:
        watch = HeartbeatWatch()
        look_for(120, watch, lambda: Worker.objects.update(heartbeat_at=clock.now()))
        assert process.poll() is None

        assert look_for(36, watch) == "waits", "the rest of the cluster stays"
        assert process.wait(60)


def test_a_worker_with_a_pulse_lives_and_a_paused_one_is_ended_even_under_a_lock(monkeypatch):
    with worker_running() as process, database_locked(monkeypatch):
        watch, ticks = WorkerWatch(), count()
        signs.PULSE.touch()
        look_for(30, watch, lambda: os.utime(signs.PULSE, (next(ticks),) * 2))
        assert process.poll() is None

        psutil.Process(process.pid).suspend()
        wait_until(lambda: psutil.Process(process.pid).status() == psutil.STATUS_STOPPED)
        look_for(14, watch)
        assert process.wait(60)


def test_a_worker_inside_one_long_computation_gets_longer_but_not_for_ever(monkeypatch):
    ticks = count()
    monkeypatch.setattr(psutil.Process, "cpu_times", lambda process: SimpleNamespace(user=next(ticks), system=1))
    with worker_running() as process:
        watch = WorkerWatch()
        look_for(100, watch)
        assert process.poll() is None

        look_for(25, watch)
        assert process.wait(60)
