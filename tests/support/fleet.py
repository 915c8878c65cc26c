"""Simulated phones driven by the real dispatcher and driver, inside the test's own process."""

import threading
from collections import Counter
from datetime import timedelta
from pathlib import Path

import pytest
import yaml
from django.utils import timezone

from tests.support.waiting import wait_until

EXAMPLE = Path(__file__).resolve().parents[2] / "fixtures/jobs/daily-check-in.yaml"
OPEN = {"open_app": {"package": "com.example.demo", "restart": True}}


def check_in_job(*, spelling="once", verify=True, **settings):
    """A `for_each` job that checks in, with no schedule and no retries, and with `settings` in place of its own."""
    data = yaml.load(EXAMPLE.read_text(encoding="utf-8"), yaml.BaseLoader)
    del data["schedule"], data["retry"]
    body = data["steps"][2]["for_each"]["steps"]
    block = body[0]["once"]
    if not verify:
        del block["verify"], block["not_done"]
    if spelling == "if_el":
        identity, steps = block.pop("identity"), block.pop("steps")
        body[0] = {"if_el": {**block, "dedup": identity, "else": [*steps, {"mark_done": {"identity": identity}}]}}
    return data | settings


CHECK_IN = {
    "once": {
        "name": "check-in",
        "verify": {"text": "Checked in today"},
        "not_done": {"text": "Not checked in yet"},
        "steps": [{"click_el": {"id": "checkin"}}],
    }
}


def toast_chore(name, toast, **keys):
    """A block that taps the demo app's button of that name."""
    return {"once": {"name": name, "verify": {"toast": toast}, "steps": [{"click_el": {"id": name}}], **keys}}


def visit(*steps, **keys):
    """A `for_each_account` step for the demo app. With no steps, each account checks in."""
    return {
        "for_each_account": {
            "open": [{"click_el": {"id": "switch_account"}}],
            "el": {"id": "account_row"},
            "current": {"id": "account_id", "pattern": r"\d+"},
            "steps": list(steps or [CHECK_IN]),
            **keys,
        }
    }


def load(job, **options):
    """Save a job given as YAML or as data."""
    from jobs.publishing import saving
    from jobs.spec import document

    return saving.save(document.read(job) if isinstance(job, str) else document.from_data(job), **options).job


class Fleet:
    load = staticmethod(load)

    def __init__(self, world):
        self.world = world

    def add(self, *accounts, name=None, **options):
        """A simulated phone that is in the pool. Its record is `phone.device`."""
        from devices import pool

        serial = f"sim-{len(self.world.phones) + 1}"
        phone = self.world.add_phone(serial, accounts=list(accounts or ["10001"]), **options)
        phone.device = pool.add(serial, name=name or "")[0]
        return phone

    def run(self, job, **options):
        """Press Run, wait for everything that follows from it, and return each phone's last run."""
        from jobs.scheduling import queueing, waiting

        started = queueing.run_now(job, **options)
        self.settle(job)
        return waiting.last_runs(job, started)

    def run_steps(self, *steps, **settings):
        """Run steps on the one phone, after opening the demo app. Returns the run."""
        (run,) = self.run(load({"name": "Steps", "steps": [OPEN, *steps], **settings}))
        return run

    def settle(self, job):
        wait_until(lambda: not job.runs.unfinished().exists(), "the runs to end", every=0.02)
        job.refresh_from_db()

    @staticmethod
    def log(run):
        from jobs.models import StepRecord

        return list(StepRecord.objects.filter(run_id=run.pk).order_by("position"))

    @property
    def actions(self):
        """Check-ins by account, as the phones recorded them."""
        return Counter(checkin.account for checkin in self.world.checkins)


@pytest.fixture
def fleet(transactional_db, monkeypatch, settings, tmp_path):
    """A worker with the dispatcher but no scheduler: call `scheduler.tick()` when you mean it."""
    from django.db import connection

    from core.models import Worker
    from core.worker import services
    from devices import connections
    from devices.tasks import worker as device_tasks
    from jobs.runner import dispatcher
    from simulator import World

    settings.MEDIA_ROOT = tmp_path / "files"
    monkeypatch.setattr(services, "BEAT_SECONDS", 0.1)
    # Simulated phones with no delays have nothing to wait for, so a miss need not take ten seconds.
    monkeypatch.setattr("jobs.steps.base.DEFAULT_TIMEOUT", 0.5)
    monkeypatch.setattr("jobs.steps.scrolling.LOADING_SECONDS", 0.05)
    monkeypatch.setattr("jobs.runner.dispatcher.POLL_SECONDS", 0.01)
    monkeypatch.setattr("core.worker.lookout.TICK_SECONDS", 0.01)
    stop = threading.Event()

    def work():
        try:
            services.work(stop.is_set, [dispatcher.serve, connections.close_idle, device_tasks.serve])
        finally:
            connection.close()

    with World() as world:
        monkeypatch.setenv("ANDROID_ADB_SERVER_PORT", str(world.serve_adb_server()))
        worker = threading.Thread(target=work)
        worker.start()
        try:
            # A task for a phone is refused until its host has been heard.
            wait_until(Worker.objects.exists, "the worker to start", every=0.002)
            yield Fleet(world)
        finally:
            stop.set()
            worker.join()


@pytest.fixture
def set_clock(monkeypatch):
    """`set_clock(moment)` lets the site's clock run on from that moment, inside this process."""
    from core import clock
    from core.models import Worker

    def set_to(moment):
        worker_context = moment - timezone.now()
        monkeypatch.setattr(clock, "now", lambda: timezone.now() + worker_context)
        Worker.objects.update(heartbeat_at=moment + timedelta(seconds=1))

    return set_to
