"""Two real hosts, each with the real adb, on one MariaDB. What the simulated phones recorded is the judge."""

import json
import shutil
import threading
from collections import Counter
from contextlib import ExitStack

import pytest

from simulator import World, faults
from tests.support import mariadb
from tests.support.adb import AdbServer
from tests.support.databases import ServerDatabase
from tests.support.fleet import check_in_job
from tests.support.site import Site
from tests.support.waiting import wait_until

pytestmark = pytest.mark.slow

ACCOUNTS = {"east": ["10001", "10002", "10003"], "west": ["10002", "10003", "10004"]}
ONCE_EACH = dict.fromkeys(["10001", "10002", "10003", "10004"], 1)


class Farm:
    def __init__(self, stack, folders):
        self.server = stack.enter_context(mariadb.MariaDB())
        self.world = stack.enter_context(World())
        self.database = ServerDatabase(self.server.url)
        self.hosts, self.phones = {}, {}
        for name, accounts in ACCOUNTS.items():
            adb = AdbServer(folders.mktemp("adb"))
            adb.start()
            stack.callback(adb.stop)
            host = self.hosts[name] = Site(folders.mktemp(name), self.database)
            stack.callback(host.close)
            host.env |= {"AUTOCONTROL_HOST": name, "ANDROID_ADB_SERVER_PORT": str(adb.port)}
            phone = self.phones[name] = self.world.add_phone(name, accounts=accounts, plugged=False)
            host.serve("--no-web").command("device", "add", phone.listen(), "--name", name)

    def start(self, name, on):
        """A job of its own for each trial, in which every account is due."""
        self.world.checkins.clear()
        self.world.today = lambda: name
        job = check_in_job(name=name, key=name, retry={"max_attempts": 3, "delay": 1})
        (file := self.hosts[on].folder / "job.json").write_text(json.dumps(job))
        self.hosts[on].command("job", "load", file, "--copy")
        self.hosts[on].command("job", "run", name)

    def finish(self):
        unfinished = "SELECT 1 FROM jobs_run WHERE unfinished IS NOT NULL"
        wait_until(lambda: not self.database.sql(unfinished), "the runs to end", timeout=120, every=0.2)
        return Counter(checkin.account for checkin in self.world.checkins)

    def host_of(self, phone):
        return self.database.sql("SELECT host FROM devices_device WHERE name = %s", phone)[0][0]


@pytest.fixture
def farm(tmp_path_factory, request):
    if not (mariadb.SERVER and shutil.which("adb")):
        pytest.skip("MariaDB or adb is not installed")
    pytest.importorskip("MySQLdb")
    with ExitStack() as stack:
        farm = Farm(stack, tmp_path_factory)
        request.node.sites = list(farm.hosts.values())
        yield farm


def signal_all(processes, how):
    for process in processes:
        getattr(process, how)()


def test_each_account_acts_once_through_a_database_restart_a_paused_host_and_a_killed_one(farm):
    east, west = farm.hosts.values()

    restarted = farm.phones["east"].on_next_tap(
        "checkin", faults.after(lambda: farm.server.stop() or farm.server.start())
    )
    server = farm.server.process
    farm.start("restart", on="east")
    wait_until(
        lambda: (
            restarted.is_set() and farm.server.process is not server and farm.server._ask("SELECT 1").returncode == 0
        ),
        every=0.5,
    )
    assert farm.finish() == ONCE_EACH
    drivers = """SELECT DISTINCT d.name, w.host FROM jobs_run
        JOIN devices_device d ON d.id = device_id JOIN core_worker w ON w.id = worker_id"""
    assert sorted(farm.database.sql(drivers)) == [("east", "east"), ("west", "west")]

    paused = west.processes()
    farm.phones["west"].on_next_tap("checkin", faults.after(lambda: signal_all(paused, "suspend")))
    farm.start("pause", on="east")
    assert farm.finish() == ONCE_EACH
    assert farm.host_of("west") == "east"
    signal_all(paused, "resume")
    wait_until(lambda: farm.database.sql("SELECT 1 FROM core_worker WHERE host = 'west' AND lost_at IS NULL"))
    assert farm.finish() == ONCE_EACH

    # East has both phones now. It dies once both taps have landed: one that it had yet to send would stay in doubt.
    killed = east.processes()
    both_landed = threading.Barrier(2, action=lambda: signal_all(killed, "kill"), timeout=60)
    for phone in farm.phones.values():
        phone.on_next_tap("checkin", faults.after(both_landed.wait))
    farm.start("kill", on="west")
    assert farm.finish() == ONCE_EACH
    assert (farm.host_of("east"), farm.host_of("west")) == ("west", "west")
    assert west.json("job", "progress", "kill")["done"] == list(ONCE_EACH)

    east.python(
        "from django.core.files import storage, base; storage.default_storage.save('a', base.ContentFile(b'1'))"
    )
    assert (
        west.python("from django.core.files import storage; print(storage.default_storage.open('a').read())") == "b'1'"
    )
