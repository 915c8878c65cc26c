"""Schedules, reports, the collector command and covers."""

import io
import json
import subprocess
import sys
import threading
from datetime import UTC, datetime, timedelta

import psutil
import pytest
from django.utils.module_loading import import_string
from django_q.models import OrmQ
from PIL import Image

from core import clock
from core.phrases import UserError
from core.preferences import PRIVATE_NETWORKS
from monitor import covers, scheduler, task_editing, tasks
from monitor.analytics import ranking
from monitor.ingest import task_runs
from monitor.sources import collector, keeper
from notify import rendering
from notify.models import Channel, Notice
from tests.monitor.conftest import add_task, at, events, post, push
from tests.support.waiting import wait_until
from tests.support.web import web_server

pytestmark = [pytest.mark.django_db, pytest.mark.slow]


@pytest.fixture
def collect(tmp_path, monkeypatch):
    """Runs Python code as the collector. It has `output`, `task` and `links`."""

    def run(task, code, ending=None):
        start = "import sys, os, json, pathlib\noutput, task, links = pathlib.Path(sys.argv[1]), *sys.argv[2:]\n"
        (script := tmp_path / "my collector.py").write_text(start + code, encoding="utf-8")
        monkeypatch.setenv(collector.VARIABLE, f'"{sys.executable}" -S "{script}" {{output}} {{task_file}} {{links}}')
        task_editing.run_now(task)
        return collector.run_next(ending or threading.Event())

    return run


def test_the_collector_gets_the_targets_as_text_and_none_of_our_secrets(collect):
    task = add_task("tube", source="collector", window_size=7)
    link = "https://example.com/a?b=$(c);d&e={window}"
    task_editing.add_targets(task, link)
    code = """
said = [links, json.load(open(task))["window"], "AUTOCONTROL_DATA" in os.environ]
(output / "a.jsonl").write_text(json.dumps({"post_id": "a", "title": json.dumps(said)}))"""

    run = collect(task, code)

    assert (run.status, run.trigger, run.exit_code) == ("success", "manual", 0)
    assert json.loads(task.posts.get().title) == [link, 7, False]


def test_a_collector_that_fails_says_why_and_one_that_brings_nothing_is_suspected(collect):
    task = add_task(source="collector")
    push(task, post("a", 1))

    collect(task, "print('starting', flush=True); sys.exit('The browser is missing')")
    collect(task, "")

    assert events(task)[0] == ("run_failed", "The collector ended with code 1. The browser is missing")
    assert [notice.event for notice in Notice.objects.order_by("pk")] == [
        "monitor_run_failed",
        "suspected_auth_failure",
    ]


def test_at_the_timeout_the_collector_is_killed_with_its_children_and_its_files_are_read(
    collect, tmp_path, monkeypatch
):
    task, noted = add_task(source="collector"), tmp_path / "child"
    code = f"""
import subprocess, time
(output / "a.jsonl").write_text(json.dumps({{"post_id": "a"}}))
child = subprocess.Popen([sys.executable, "-S", "-c", "import time; time.sleep(120)"], start_new_session=True)
pathlib.Path({str(noted)!r}).write_text(str(child.pid))
time.sleep(120)"""
    ticks = []

    class Clock:
        """The timeout comes a few looks after the child has started, however slow the machine is."""

        @staticmethod
        def monotonic():
            ticks.extend([1] * noted.exists())
            return 10**6 * (len(ticks) > 4)

    monkeypatch.setattr(collector, "time", Clock)

    run = collect(task, code)

    assert (run.status, run.posts) == ("timeout", 1)
    wait_until(lambda: is_gone(int(noted.read_text())), "the child to end")


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


# Children in sessions of their own: an ordinary one, one with no environment, and one whose parent has ended.
A_FAMILY = """
import os, subprocess, sys, time
def child(**more):
    return subprocess.Popen([sys.executable, "-Sc", "import time; time.sleep(120)"], start_new_session=True, **more)
if not os.fork():
    print(child().pid, end=" ", flush=True)
    os._exit(0)
os.wait()
print(os.getpid(), child().pid, child(env={}).pid, flush=True)
time.sleep(120)"""


@pytest.mark.parametrize("keeper_is_up", [True, False])
def test_a_killed_worker_takes_the_collector_and_its_children_with_it(tmp_path, keeper_is_up):
    log, late = tmp_path / "log", tmp_path / "late.py"
    log.touch()
    late.write_text(f"""
import runpy, select
(hang_up := select.poll()).register(0, select.POLLHUP)
hang_up.poll()
runpy.run_path({keeper.__file__!r}, run_name="__main__")""")
    work = f"""
import django, pathlib, sys
django.setup()
from monitor.sources import collector, keeper
keeper.__file__ = {keeper.__file__ if keeper_is_up else str(late)!r}
with collector._supervised([sys.executable, "-S", "-c", {A_FAMILY!r}], pathlib.Path({str(log)!r})) as process:
    print(flush=True)
    process.wait()"""
    with subprocess.Popen([sys.executable, "-c", work], stdout=subprocess.PIPE) as worker:
        worker.stdout.readline()
        wait_until(lambda: log.read_text().endswith("\n"), "the collector to start its children")
        worker.kill()

    family = log.read_text().split()
    assert len(family) == 4
    wait_until(lambda: all(is_gone(int(pid)) for pid in family), "all to end")


def test_stopping_the_worker_interrupts_the_collector(collect):
    (ending := threading.Event()).set()

    assert collect(add_task(source="collector"), "import time; time.sleep(120)", ending).status == "interrupted"


def test_a_schedule_queues_one_run_however_many_slots_went_by(set_clock, monkeypatch):
    monkeypatch.delenv(collector.VARIABLE, raising=False)
    set_clock(at(0))
    task = add_task(source="collector", schedule={"daily": ["09:00", "18:00"]})
    assert task.next_run_at == at(9)

    set_clock(at(40))
    scheduler.tick(), scheduler.tick(), task_editing.run_now(task)

    task.refresh_from_db()
    assert (list(task.runs.values_list("trigger", "status")), task.next_run_at) == ([("scheduled", "pending")], at(42))
    set_clock(at(41))
    scheduler.tick()
    assert "No server has a collector" in str(task.runs.get(status="failed").reason)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"schedule": {"every": "1h"}}, "needs a job or the collector"),
        ({"source": "collector", "schedule": {"every": 5}}, "once a minute"),
        ({"source": "collector", "schedule": {"daily": "25:00"}}, "no time of day"),
        ({"source": "job"}, "Choose the job"),
        ({"window_size": 0}, "window"),
    ],
)
def test_settings_that_could_not_work_are_refused(settings, cause):
    with pytest.raises(UserError, match=cause):
        add_task(**settings)


def test_a_run_whose_process_died_is_interrupted(task, set_clock):
    task_runs.begin(task_runs.queue(task, "command", "files"))

    set_clock(clock.now() + timedelta(minutes=6))
    scheduler.tick()

    assert task.runs.get().status == "interrupted"


def test_a_task_that_gets_only_the_same_data_is_reported_quiet_once(task, set_clock):
    for hour in (0, 47, 49, 99):
        set_clock(at(hour))
        push(task, post("a", 1))
        scheduler.tick()
        assert task.events.count() == Notice.objects.count() == (hour > 48)

    assert events(task) == [("no_data_found", "The task has gone quiet: its latest data is from 2026-03-01 00:00.")]


def test_the_daily_report_goes_to_the_chat(set_clock):
    set_clock(at(-20))
    task = add_task(name="Watch", report="daily")
    push(
        task, post("a", 100, -20), post("b", "10+", -20), {"creator_id": "me", "fans": 50, "observed_at": str(at(-20))}
    )
    set_clock(at(8))
    push(task, post("a", 160, 8), post("b", 5000, 8), post("c", 1, 8, title="@all"))
    push(task, {"creator_id": "me", "fans": 45, "observed_at": str(at(8))})

    set_clock(at(9))
    scheduler.tick(), scheduler.tick()

    assert rendering.digest_texts(Channel(service="webhook"), [Notice.objects.get()]) == [
        "[AutoControl] A monitor's report\nWatch since 2026-02-28 09:00\nNew posts: 1. New comments: 0.\n"
        "Runs: 2. Failed: 0.\nNew post: ＠all\nLikes +60 in 28 h: Title a\nFans -5 in 28 h: Me"
    ]


def test_the_fastest_are_measured_from_the_start_of_the_period(task):
    history = {"steady": [0, 5000, 5010], "fast": [1, 10, 800], "floor": ["10+", "10+", 9000], "young": [None, None, 5]}
    push(task, *(post(key, liked, 10 * n) for key, counts in history.items() for n, liked in enumerate(counts)))

    def ranked(since):
        return [(rise.subject.key, rise.growth.amount) for rise in ranking.fastest_posts(task, since)]

    assert ranked(at(15)) == [("fast", 790), ("steady", 10)]
    assert ranked(datetime(2020, 1, 1, tzinfo=UTC)) == [("steady", 5010), ("fast", 799)]


@pytest.fixture
def pictures(settings, tmp_path):
    settings.MEDIA_ROOT = tmp_path
    Image.new("RGB", (960, 600)).save(png := io.BytesIO(), "PNG")
    Image.new("1", (8000, 8000)).save(huge := io.BytesIO(), "PNG")
    bodies = {"/good": png.getvalue(), "/huge": huge.getvalue(), "/page": b"<svg onload='x'/>"}
    with web_server() as server:
        server.pages = {path: (200, {"Content-Type": "image/png"}, body) for path, body in bodies.items()}
        yield server


def test_only_pictures_are_cached_and_they_go_with_their_task(task, pictures, tmp_path, admin_client):
    PRIVATE_NETWORKS.set(["127.0.0.1"])
    push(task, *(post(name, 1, cover=f"{pictures.url}/{name}") for name in ("good", "huge", "page", "gone")))

    for _ in range(4):
        covers.cache_due()

    cached = task.posts.exclude(cover="").get()
    served = b"".join(admin_client.get(f"{cached.get_absolute_url()}cover/").streaming_content)
    assert (cached.key, Image.open(io.BytesIO(served)).size) == ("good", (480, 300))
    assert sorted(path for path, _ in pictures.requests) == ["/gone"] * 3 + ["/good", "/huge", "/page"]
    task_editing.remove(task)
    assert list(tmp_path.rglob("*.jpg")) == []


def test_the_download_of_covers_is_queued_only_when_one_is_due(task):
    tasks.queue_covers()
    push(task, post("a", 1, cover="http://127.0.0.1/a"))
    tasks.queue_covers()

    assert [import_string(queued.func()) for queued in OrmQ.objects.all()] == [covers.cache_due]


def test_a_cover_at_a_private_address_is_not_asked_for(task, pictures):
    push(task, post("a", 1, cover=f"{pictures.url}/good"))

    covers.cache_due()

    assert (pictures.requests, task.posts.get().cover.name) == ([], "")
