import threading
import time
from contextlib import contextmanager
from datetime import timedelta

import pytest
from django.db import connection

from core import clock
from core.models import Setting, Worker
from core.worker import lookout, services
from core.worker.lookout import Lookout, Watch
from tests.support.waiting import wait_until

SLEEPING_SERVICES = 11

pytestmark = [pytest.mark.django_db(transaction=True), pytest.mark.database, pytest.mark.slow]


@pytest.fixture(autouse=True)
def _quick(monkeypatch):
    monkeypatch.setattr(lookout, "TICK_SECONDS", 0.002)
    monkeypatch.setattr(lookout, "LONGEST_SLEEP_SECONDS", 3600)


@contextmanager
def sleepers(**questions):
    """Services that count how often they are woken. Each is woken once to begin with."""
    ending, wakes = threading.Event(), dict.fromkeys(questions, 0)
    shared = Lookout(ending)

    def serve(name):
        watch = Watch(questions[name], 0)
        while not shared.wait(watch):
            wakes[name] += 1

    threads = [threading.Thread(target=serve, args=[name], daemon=True) for name in questions]
    for thread in threads:
        thread.start()
    wait_until(lambda: all(wakes.values()), "the first wakes")
    yield wakes
    ending.set()
    wait_until(lambda: not any(thread.is_alive() for thread in threads), "the services to end")


def named(name):
    return lambda until: [Worker.objects.filter(host="nowhere"), Setting.objects.filter(name__startswith=name)]


def test_only_the_service_that_has_work_is_woken_and_for_as_long_as_it_has():
    with sleepers(idle=named("100%"), busy=named("b")) as wakes:
        Setting.objects.create(name="b", value=1)

        wait_until(lambda: wakes["busy"] > 5, "the busy one's wakes")
        assert wakes["idle"] == 1


def test_a_timer_wakes_its_service_before_it_is_due_also_when_the_clock_jumps(monkeypatch):
    worker = services.WorkerContext().worker
    Worker.objects.update(lost_at=clock.now() + timedelta(hours=2))

    with sleepers(timer=lambda until: [Worker.objects.filter(lost_at__lte=until)], busy=named("")) as wakes:
        Setting.objects.create(name="b", value=1)
        wait_until(lambda: wakes["busy"] > 5, "some looks")
        assert wakes["timer"] == 1

        before = time.time
        monkeypatch.setattr(time, "time", lambda: before() + 7200)
        monkeypatch.setattr(clock, "now", lambda: worker.started_at + timedelta(hours=2))
        wait_until(lambda: wakes["timer"] > 5, "the timer's wakes")


def test_when_the_query_fails_every_service_polls_for_itself():
    def broken(until):
        return [Setting.objects.extra(where=["no_such_column"])]

    with sleepers(idle=named("a"), broken=broken) as wakes:
        wait_until(lambda: wakes["idle"] > 5, "the other's wakes")


def test_no_service_of_an_idle_site_sees_work(monkeypatch):
    watches, ending = [], threading.Event()
    monkeypatch.setattr(Lookout, "wait", lambda self, watch: watches.append(watch) or ending.wait())
    monkeypatch.setattr(services, "BEAT_SECONDS", 0.05)
    without_adb = [each for each in services.load() if not each.__module__.startswith("devices.discovery")]

    services.work(lambda: len(watches) >= SLEEPING_SERVICES and not ending.set(), only=without_adb)

    Worker.objects.update(gone_at=None)
    with connection.cursor() as cursor:
        for watch in watches:
            watch.compile()
            cursor.execute(f"SELECT {watch.sql}", watch.params)
            assert not cursor.fetchone()[0], watch.sql
