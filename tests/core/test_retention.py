from datetime import timedelta
from pydoc import locate

import pytest
from croniter import croniter

from core import clock
from core.models import Worker
from core.worker import periodic, retention

pytestmark = pytest.mark.database


def test_django_q2_can_import_and_schedule_every_periodic_task():
    tasks = periodic.discover().values()

    assert {task.path.split(".")[0] for task in tasks} >= {"core", "devices", "jobs"}
    assert [task for task in tasks if not (callable(locate(task.path)) and croniter.is_valid(task.cron))] == []
    assert len({task.name for task in tasks}) == len(tasks)


def test_a_rule_that_fails_is_reported_and_stops_no_other(db, monkeypatch):
    periodic.discover()
    monkeypatch.setattr(retention, "_rules", [lambda: 1 / 0, *retention._rules])
    for days in (29, 31):
        then = clock.now() - timedelta(days=days)
        Worker.objects.create(host="a", pid=days, process_created=0, started_at=then, heartbeat_at=then, lost_at=then)

    with pytest.raises(ExceptionGroup) as raised:
        retention.purge()

    assert [type(error) for error in raised.value.exceptions] == [ZeroDivisionError]
    assert Worker.objects.get().pid == 29
