"""Starting `serve` takes seconds, so each test tells a longer story."""

import json
import signal
import socket
from contextlib import suppress
from datetime import UTC, datetime

import httpx
import psutil
import pytest

from autocontrol.serving.address import Address
from autocontrol.serving.processes import Cluster, WebServer
from autocontrol.serving.supervisor import Supervisor
from autocontrol.serving.watchdogs import WebWatchdog
from core.worker import lock_files
from tests.support.browser import screenshot
from tests.support.databases import ServerDatabase
from tests.support.mariadb import SERVER, MariaDB
from tests.support.waiting import wait_until


def children(site):
    """The web server and the cluster's processes."""
    found = []
    for each in psutil.Process(site.process.pid).children():
        with suppress(psutil.NoSuchProcess):
            if "resource_tracker" not in str(each.cmdline()):
                found.append(each)
    return found


def panel_answers(site):
    try:
        return httpx.get(f"{site.url}/admin/login/", trust_env=False).status_code == 200
    except httpx.TransportError:
        return False


def a_short_task_runs(site, name):
    site.python(f"from django_q.tasks import async_task; async_task('os.mkdir', {str(site.folder / name)!r})")
    return wait_until((site.folder / name).exists, "the task to run")


def test_a_first_start_opens_a_page_to_choose_the_password_and_ctrl_c_stops_everything(make_site, page):
    site = make_site(empty=True)
    opened = site.record_browser()
    site.serve("--open", "--bind", "0", set_password=False)
    requests = []
    page.on("request", lambda request: requests.append(f"{request.url} {request.headers}"))

    page.goto(site.url)
    assert page.get_by_text("No password has been set yet").is_visible()
    screenshot(page, "no-password-yet")
    page.goto(wait_until(opened, "the browser")[0])
    token = page.wait_for_selector("[name=new_password1]").evaluate("field => field.form.code.value")
    screenshot(page, "choose-a-password")
    assert page.url == f"{site.url}/password/"
    for name in ("new_password1", "new_password2"):
        page.fill(f"[name={name}]", "seven green phones")
    page.get_by_role("button", name="Save and log in").click()
    page.wait_for_url(f"{site.url}/admin/")
    screenshot(page, "first-login")

    assert page.get_by_role("link", name="Overview").first.is_visible()
    assert str(site.folder) in site.output
    assert f"Ready on {site.url}" in site.command("serve", "--open").stdout
    record = site.folder / "run" / "serve.json"
    record.write_text(json.dumps(json.loads(record.read_text()) | {"version": "0.0.1", "of_a_later_release": 1}))
    assert "other copy goes on running" in site.command("serve", "--open", check=False).stderr
    assert opened()[1:] == [site.url]
    seen_by_others = [site.log, site.output, *opened(), *(line for line in requests if "#" not in line.split()[0])]
    assert not any(secret in text for secret in (token, "seven green") for text in seen_by_others)
    wait_until(lambda: "apt install adb" in site.output, "advice on installing adb")
    assert site.stop(signal.SIGINT) == 0
    wait_until(lambda: not site.processes(), "every process to end")
    assert site.sql("SELECT gone_at IS NOT NULL FROM core_worker") == [(1,)]
    assert "Traceback" not in site.output + site.log


def test_whichever_process_is_killed_work_goes_on_and_none_is_orphaned(site):
    worker = site.serve().worker_pid()

    for bystander in children(site):
        if bystander.pid != worker:
            bystander.kill()
    assert a_short_task_runs(site, "after-the-idle-ones")
    assert site.worker_pid() == worker
    wait_until(lambda: panel_answers(site), "the panel")

    psutil.Process(worker).kill()
    worker = site.worker_pid(other_than=worker)

    for process in children(site):
        process.kill()
    site.worker_pid(other_than=worker)
    wait_until(lambda: len(site.sql("SELECT id FROM core_worker WHERE gone_at IS NULL")) == 1, "one worker")

    site.processes()
    site.process.kill()
    wait_until(lambda: not site.processes(), "the orphans to end")

    site.serve()
    assert "password" not in site.output
    assert site.stop() == 0


def test_a_paused_worker_is_killed_and_the_task_offered_to_it_goes_to_the_next(site):
    worker = site.serve("--no-web").worker_pid()
    wait_until((site.folder / "run" / "canary").exists, "the canary")
    [paused] = children(site)

    paused.suspend()
    site.python("from django_q.tasks import async_task; async_task('notify.heartbeat.beat', 'one argument too many')")

    [(function,)] = wait_until(lambda: site.sql("SELECT func FROM django_q_task WHERE NOT success"), "the light task")
    assert function == "notify.heartbeat.beat"
    worker = site.worker_pid(other_than=worker)
    assert paused not in site.processes()
    assert a_short_task_runs(site, "after-the-pause")
    wait_until(lambda: [each.pid for each in children(site)] == [worker], "the task's own process to end")


FREEZE_THE_PUSHER = """
import threading
from autocontrol.serving import django_q_internals, launch, watchdogs
watchdogs.CanaryWatchdog.every, watchdogs.CanaryWatchdog.rest_after_an_answer = 0.3, 0
Broker = django_q_internals.Broker
dequeue = Broker.dequeue

def freeze(broker):
    Broker.dequeue, watchdogs.CanaryWatchdog.limit = dequeue, 7
    threading.Event().wait()

def on_ready(supervisor):
    from core.models import Worker
    Broker.dequeue = freeze
    while Worker.objects.count() < 2:
        threading.Event().wait(0.2)
    supervisor.stop()

watchdogs.CanaryWatchdog.limit = 10_000
launch.serve(None, write=print, on_ready=on_ready)
"""


def test_a_frozen_cluster_is_replaced(site):
    site.python(FREEZE_THE_PUSHER)

    assert "The cluster process has stopped answering" in site.log
    assert set(site.sql("SELECT gone_at IS NOT NULL FROM core_worker")) == {(1,)}


def test_a_task_that_overruns_is_ended_and_recorded_and_its_worker_is_replaced(site):
    worker = site.serve("--no-web").worker_pid()

    site.python("from django_q.tasks import async_task; async_task('time.sleep', 600, timeout=1)")

    wait_until(lambda: site.sql("SELECT func FROM django_q_task WHERE NOT success") == [("time.sleep",)], "a failure")
    assert a_short_task_runs(site, "after-the-timeout")
    assert site.worker_pid() == worker


HANG_A_LIGHT_TASK = """
import time
from django_q.tasks import async_task
from autocontrol.serving import launch
from core.models import Worker
from core.worker import periodic
periodic.register(time.sleep, "Sleep", cron="0 0 29 2 *", light=True)

def on_ready(supervisor):
    async_task("time.sleep", 600, timeout=1)
    while Worker.objects.count() < 2:
        time.sleep(0.2)
    supervisor.stop()

launch.serve(None, write=print, on_ready=on_ready)
"""


def test_a_light_task_that_hangs_is_ended_with_the_process_that_it_shares(site):
    site.python(HANG_A_LIGHT_TASK)

    assert site.log.count("reincarnated worker") == site.log.count("after timeout") == 1


def test_long_short_tasks_do_not_keep_a_worker_from_being_replaced(site):
    site.python("from django_q.tasks import async_task\nfor _ in range(6): async_task('time.sleep', 600)")
    worker = site.serve("--no-web").worker_pid()
    waiting = "SELECT id FROM django_q_ormq WHERE `key` NOT LIKE %s"
    wait_until(lambda: len(children(site)) == 3, "a process for each of two short tasks")
    assert len(site.sql(waiting, "host:%")) >= 4

    psutil.Process(worker).kill()

    assert site.worker_pid(other_than=worker)
    assert site.stop() == 0


def test_only_a_serve_with_the_panel_changes_the_time_zone_and_only_one_runs_at_a_time(site):
    site.python("from core import clock; clock.zone()")
    site.env["TIME_ZONE"] = "Asia/Shanghai"

    assert "Time zone: UTC" in site.serve("--no-web").output
    assert "already running" in site.command("serve", "--bind", "0", check=False).stderr
    site.stop()
    assert "Time zone: Asia/Shanghai" in site.serve().output


def test_a_port_in_use_is_one_clear_line(site):
    with socket.create_server(("127.0.0.1", 0)) as other:
        port = other.getsockname()[1]
        done = site.command("serve", "--bind", f"127.0.0.1:{port}", check=False)

    assert done.returncode == 1
    assert (
        done.stderr
        == f"Error: Port {port} is in use by another program. Stop it, or choose another port with --bind.\n"
    )


def test_another_site_that_answers_on_the_port_is_not_taken_for_this_one(monkeypatch):
    monkeypatch.setattr("autocontrol.serving.supervisor._a_worker_is_alive", lambda: True)
    monkeypatch.setattr(Address, "shows_login_page", lambda address: True)
    monkeypatch.setattr(lock_files, "is_starting", lambda role: role == "web")
    supervisor = Supervisor(Address.parse("0"))
    for process in supervisor._watchdogs:
        process.starts = 99

    supervisor._announce(lambda: pytest.fail("It counts as ready"))

    assert "could not start" in str(supervisor._failure)


def test_behind_an_https_proxy_the_deployment_checks_pass_and_logging_in_works(site):
    site.env["AUTOCONTROL_URL"] = "https://phones.example.com"
    site.command("check", "--deploy", "--fail-level", "WARNING")
    local = site.serve().output.split("forward to ")[1].split()[0]

    with httpx.Client(base_url=local, headers={"Host": "phones.example.com"}, trust_env=False) as proxy:
        token = proxy.get("/admin/login/").cookies["csrftoken"]
        answer = proxy.post(
            "/admin/login/",
            data={"username": "admin", "password": site.password, "csrfmiddlewaretoken": token},
            headers={"Origin": site.url, "Cookie": f"csrftoken={token}"},
        )

    assert answer.status_code == 302
    assert all("Secure" in cookie for cookie in answer.headers.get_list("set-cookie"))


def test_periodic_tasks_fire_by_the_clock_of_the_site(site):
    site.env["TIME_ZONE"] = "Asia/Shanghai"
    site.set_clock(datetime(2030, 5, 1, 20, 0, tzinfo=UTC))
    site.serve()
    site.sql("INSERT INTO django_session VALUES ('expired', '', '2030-01-01 00:00:00')")

    site.set_clock(datetime(2030, 5, 1, 20, 16, tzinfo=UTC))  # 04:16 in Shanghai

    assert wait_until(lambda: site.sql("SELECT * FROM django_session") == [], "the purge")


@pytest.mark.database
def test_two_hosts_share_a_database_but_not_a_name(site, make_site):
    if not site.database.url:
        pytest.skip("Needs MariaDB")
    site.serve("--no-web")
    second = make_site(database=site.database)

    assert "AUTOCONTROL_HOST" in second.command("serve", "--no-web", check=False).stderr
    second.env |= {"AUTOCONTROL_HOST": "second", "AUTOCONTROL_SECRET_KEY": (site.folder / "secret-key").read_text()}
    second.serve("--no-web")

    assert len(set(site.sql("SELECT host FROM core_worker WHERE lost_at IS NULL"))) == 2
    assert set(site.sql("SELECT COUNT(*) FROM django_q_schedule GROUP BY func")) == {(1,)}


@pytest.mark.database
def test_a_task_waits_in_the_database_for_a_host_that_has_its_key(site, make_site):
    if not site.database.url:
        pytest.skip("Needs MariaDB")
    other = make_site(database=site.database)
    other.env |= {"AUTOCONTROL_HOST": "other"}
    other.serve("--no-web")
    site.python(f"from django_q.tasks import async_task; async_task('os.mkdir', {str(site.folder / 'ours')!r})")
    a_short_task_runs(other, "later")

    site.serve("--no-web")

    wait_until((site.folder / "ours").exists, "the task to run")
    assert "BadSignature" not in other.log + site.log


@pytest.mark.database
def test_a_restart_of_the_database_is_survived(site, make_site):
    if not (site.database.url and SERVER):
        pytest.skip("Needs MariaDB")
    with MariaDB() as server:
        site = make_site(database=ServerDatabase(server.url)).serve()
        worker = site.worker_pid()

        server.stop()
        wait_until(lambda: "Waiting for the database" in site.output, "the outage to be noticed")
        server.start()

        heard = site.sql("SELECT heartbeat_at FROM core_worker")
        wait_until(lambda: site.sql("SELECT heartbeat_at FROM core_worker") != heard, "a heartbeat")
        assert site.worker_pid() == worker
        assert a_short_task_runs(site, "after-the-outage")
        assert panel_answers(site)
        assert site.stop() == 0


def test_with_adb_there_is_no_warning_and_a_callback_can_stop_the_site(adb_server, site):
    code = "from autocontrol.serving.launch import serve; serve('0', write=print, on_ready=lambda it: it.stop())"

    lines = site.python(code).splitlines()

    assert lines[-2].startswith("Ready on http://127.0.0.1:")
    assert lines[-1] == "Stopped."


def test_the_cluster_also_works_with_spawned_processes_as_on_windows_and_macos(site):
    (site.folder / "sitecustomize.py").write_text("import multiprocessing as m; m.set_start_method('spawn')")
    site.env["PYTHONPATH"] = str(site.folder)

    worker = psutil.Process(site.serve("--no-web").worker_pid())

    assert "--multiprocessing-fork" in worker.cmdline()
    assert a_short_task_runs(site, "spawned")
    wait_until(lambda: not list(site.folder.glob("run/starting.*")), "every process to count as loaded")
    assert site.stop() == 0
    wait_until(lambda: not site.processes(), "every process to end")
    assert site.output.endswith("Stopped.\n")


@pytest.mark.django_db
def test_a_web_server_that_listens_and_never_answers_is_replaced(monkeypatch):
    stopped = []
    monkeypatch.setattr(WebWatchdog, "patience", 0.01)
    for kind in (WebServer, Cluster):
        monkeypatch.setattr(kind, "keep_running", lambda child: None)
        monkeypatch.setattr(kind, "stop", lambda child: stopped.append(child.role))
    address = Address.parse("0").resolve()
    supervisor = Supervisor(address)
    watchdog, _start = next(watchdogs for child, watchdogs in supervisor._watchdogs.items() if child.role == "web")

    def mind():
        for _look in range(WebWatchdog.limit + 1):
            watchdog.check()
            supervisor._supervise_children()

    mind()
    assert stopped == [], "one that is still starting is left alone"
    with address.listen():
        mind()
    assert stopped == ["web"]
