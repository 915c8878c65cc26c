import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor, wait
from datetime import timedelta

import pytest
from django.db import OperationalError, transaction

from core import clock, startup
from core.db import executor
from core.models import Worker
from core.phrases import UserError, phrase
from core.worker import services
from devices.models.host import working_hosts

pytestmark = [pytest.mark.django_db(transaction=True), pytest.mark.database, pytest.mark.slow]
started = []


def flaky_service(worker_context):
    started.append(threading.current_thread())
    if len(started) == 1:
        raise RuntimeError("first try")
    worker_context.ending.wait()


def refuse():
    raise UserError(phrase("Not this database"))


def another_worker(**changes):
    workers = Worker.objects.filter(pk=services.WorkerContext().worker.pk)
    workers.update(**changes)
    return workers


def test_a_service_that_fails_starts_again_and_ends_with_its_worker(monkeypatch):
    monkeypatch.setattr(services, "BEAT_SECONDS", 0.05)
    started.clear()

    services.work(should_stop=lambda: len(started) == 2, only=[flaky_service])

    assert not started[1].is_alive()
    assert Worker.objects.get().gone_at


def test_a_dead_worker_is_gone_but_a_silent_one_is_only_lost():
    ended = subprocess.Popen([sys.executable, "-c", ""])
    ended.wait()
    long_ago = clock.now() - timedelta(minutes=1)
    workers = [
        another_worker(pid=ended.pid),
        another_worker(process_created=1),
        another_worker(heartbeat_at=long_ago),
        another_worker(host="far", pid=ended.pid, heartbeat_at=long_ago),
        another_worker(host="far", pid=ended.pid),
    ]

    services.mark_lost_workers(services.WorkerContext())

    states = [(bool(worker.get().lost_at), bool(worker.get().gone_at)) for worker in workers]
    assert states == [(True, True), (True, True), (True, False), (True, False), (False, False)]


def test_a_worker_that_was_given_up_stops_acting():
    worker_context = services.WorkerContext()
    assert worker_context.heartbeat_is_fresh
    Worker.objects.update(lost_at=clock.now())

    worker_context.beat()

    assert worker_context.ending.is_set()
    assert not worker_context.heartbeat_is_fresh


def test_database_work_is_repeated_after_an_error_unless_it_is_part_of_a_transaction():
    def failing_once(attempts):
        attempts.append(Worker.objects.count())
        if len(attempts) == 1:
            raise OperationalError("gone away")
        return attempts

    assert executor.retry_on_database_error(failing_once, []) == [0, 0]
    with transaction.atomic(), pytest.raises(OperationalError):
        executor.retry_on_database_error(failing_once, [])


def test_a_start_up_check_can_refuse_the_database(monkeypatch):
    monkeypatch.setattr(startup, "_checks", [])
    startup.register(refuse)

    with pytest.raises(UserError, match="Not this database"):
        startup.prepare(upgrade=True)


def cut_off(worker_context, seconds):
    worker_context._heard = tuple(moment - seconds for moment in worker_context._heard)


def test_after_a_stall_of_the_database_the_others_get_their_full_time_before_a_takeover():
    other, worker_context = (
        another_worker(host="far", heartbeat_at=clock.now() - timedelta(minutes=1)),
        services.WorkerContext(),
    )
    cut_off(worker_context, 60)

    worker_context.beat()
    services.mark_lost_workers(worker_context)
    assert worker_context.heartbeat_is_fresh
    assert other.get().lost_at is None
    assert "far" in working_hosts()

    worker_context._cut_off_at -= services.SILENCE_LIMIT.total_seconds()
    services.mark_lost_workers(worker_context)
    assert other.get().lost_at
    assert "far" not in working_hosts()


@pytest.mark.parametrize("given_up", [False, True])
def test_work_waits_for_a_late_heartbeat_and_goes_on_unless_the_worker_was_given_up(given_up):
    worker_context = services.WorkerContext()
    cut_off(worker_context, 60)
    Worker.objects.update(lost_at=clock.now() if given_up else None)

    with ThreadPoolExecutor(1) as pool:
        may_act = pool.submit(worker_context.wait_for_heartbeat)
        assert not wait([may_act], timeout=0.3).done
        worker_context.beat()

        assert may_act.result() is not given_up
