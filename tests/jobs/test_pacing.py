from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, time, timedelta

import pytest
from django.db import connection

from core import clock
from core.db.executor import retry_on_database_error
from core.models import Worker
from core.phrases import UserError
from devices.models import Device
from jobs.models import Run
from jobs.progress.board import Board
from jobs.runner import finishing, starting
from jobs.scheduling import queueing
from jobs.spec.pacing import Pacing
from tests.jobs.bench import claim_runs
from tests.support.fleet import load

pytestmark = [pytest.mark.django_db, pytest.mark.database]


def worker():
    return Worker.objects.create(
        host="here", pid=1, process_created=0, started_at=clock.now(), heartbeat_at=clock.now()
    )


def phones(count):
    return [Device.objects.create(serial=f"phone-{number}").pk for number in range(count)]


def queued(name, device_ids=None, **pacing):
    job = load({"name": name, "pacing": pacing, "dedup": "all", "steps": [{"wait": 0}]})
    queueing.run_now(job, device_ids=device_ids)
    return job


def started(by):
    return [run.job.name for run in claim_runs(by)]


def finish_all():
    for run in Run.objects.filter(status="running"):
        finishing.finish(run, finishing.Outcome(Run.Status.SUCCESS))


@pytest.mark.django_db(transaction=True)
def test_hosts_that_ask_together_share_one_limit():
    phones(12)
    queued("paced", phones_at_once=3)

    def host(own):
        try:
            return [name for _ in range(3) for name in retry_on_database_error(started, own)]
        finally:
            connection.close()

    hosts = [worker() for _ in range(4)]
    with ThreadPoolExecutor(4) as pool:
        assert sum(map(len, pool.map(host, hosts))) == 3
    finish_all()
    assert len(started(hosts[0])) == 3


def test_starts_keep_their_gap_and_the_board_says_why(set_clock):
    phones(3)
    job, host = queued("paced", gap="1h"), worker()

    assert started(host) == ["paced"]
    finish_all()
    assert started(host) == []
    job.refresh_from_db()
    assert "3600 s between starts" in str(Board(job).outstanding[0].why)
    set_clock(clock.now() + timedelta(minutes=61))
    assert started(host) == ["paced"]


@pytest.mark.parametrize("pacing", [{"phones_at_once": 1}, {"gap": "1h"}, {"hours": "09:00-10:00"}])
def test_a_job_that_holds_runs_back_starves_no_other(pacing, set_clock):
    set_clock(datetime(2030, 1, 1, 8, tzinfo=clock.zone()))
    ids, host = phones(starting.TAKEN_AT_ONCE + 10), worker()
    queued("paced", priority=10, **pacing)
    queued("other", ids[-20:])

    assert sorted(started(host)) == ["other"] * 20 + ["paced"] * ("hours" not in pacing)


@pytest.mark.parametrize(("waited", "first"), [(50, "urgent"), (70, "plain")])
def test_priority_is_a_head_start_that_waiting_makes_up_for(waited, first, set_clock):
    phones(1)
    queued("plain")
    set_clock(clock.now() + timedelta(minutes=waited))
    queued("urgent", priority=2)

    assert started(worker()) == [first]


def test_hours_include_their_start_and_may_cross_midnight():
    pacing = Pacing.model_validate({"hours": ["22:00-2:00", "09:00～10:00"]})

    assert [hour for hour in range(24) if pacing.allows(time(hour))] == [0, 1, 9, 22, 23]
    with pytest.raises(UserError, match="no span of hours"):
        queued("bad", hours="9-5")
