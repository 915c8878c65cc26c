import gc
import time
from datetime import timedelta
from zoneinfo import ZoneInfo

import pytest
from django.utils import timezone
from django_q.conf import Conf
from django_q.models import OrmQ, Schedule
from django_q.signing import SignedPackage
from django_q.tasks import async_task

from autocontrol.serving import periodic_tasks
from autocontrol.serving.django_q_internals import Broker
from core import clock
from core.models import Deployment
from core.worker import periodic, retention

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture(autouse=True)
def two_periodic_tasks(monkeypatch):
    monkeypatch.setattr(Conf, "TIME_ZONE", "UTC")
    periodic.discover()
    monkeypatch.setattr(periodic, "_tasks", {})
    periodic.register(time.time, "Tell the time", cron="30 3 * * *")
    periodic.register(gc.isenabled, "Ask the collector", cron="0 5 * * *", at_start=True)
    periodic_tasks.sync()


def queued():
    return [SignedPackage.loads(message.payload)["func"] for message in OrmQ.objects.all()]


def test_a_periodic_task_missed_for_days_fires_once_after_a_restart():
    Schedule.objects.filter(func="time.time").update(next_run=timezone.now() - timedelta(days=5))

    periodic_tasks.sync()
    periodic_tasks.fire_due()
    periodic_tasks.fire_due()

    assert queued() == ["time.time"]


def test_periodic_tasks_follow_a_change_of_time_zone():
    Deployment.objects.update(time_zone="Asia/Shanghai")
    clock.forget()

    periodic_tasks.fire_due()

    assert f"{Schedule.objects.get(func='time.time').next_run.astimezone(ZoneInfo('Asia/Shanghai')):%H:%M}" == "03:30"


def test_a_periodic_task_that_is_gone_loses_its_schedule():
    del periodic.discover()["time.time"]

    periodic_tasks.sync()

    assert [row.func for row in Schedule.objects.all()] == ["gc.isenabled"]


def test_an_earlier_releases_schedules_are_replaced_and_their_queued_calls_dropped():
    Schedule.objects.filter(func="time.time").update(name="upkeep")
    Schedule.objects.create(name="upkeep", func="jobs.upkeep.purge_logs", schedule_type=Schedule.CRON, cron="1 4 * * *")
    async_task("jobs.upkeep.purge_logs")
    async_task("time.time")
    OrmQ.objects.create(key="of another secret key", payload="unreadable")

    periodic_tasks.sync()

    assert {row.name for row in Schedule.objects.all()} == {"Tell the time", "Ask the collector"}
    assert [message.func() for message in OrmQ.objects.order_by("pk")] == ["time.time", None]


def test_a_task_is_delivered_once_and_never_to_another_host():
    Broker("host:another").enqueue("theirs")
    periodic_tasks.enqueue_startup_tasks()

    [(_, payload)] = Broker().dequeue()

    assert SignedPackage.loads(payload)["func"] == "gc.isenabled"
    assert Broker().dequeue() == []
    assert OrmQ.objects.get().payload == "theirs"


def test_tasks_that_no_host_has_taken_for_two_weeks_are_dropped():
    for payload, days in (("old", 15), ("recent", 13)):
        OrmQ.objects.create(key="of a lost key", payload=payload, lock=timezone.now() - timedelta(days=days))

    retention.purge()

    assert OrmQ.objects.get().payload == "recent"
