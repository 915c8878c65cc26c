"""A whole installation, driven from outside through the real command line."""

import json
import os
import re
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from django.contrib.auth.hashers import PBKDF2PasswordHasher

from tests.support.adb import NO_DISCOVERY, stop_adb_started_by_the_product
from tests.support.databases import new_database
from tests.support.ports import free_port
from tests.support.waiting import SLOWDOWN, wait_until

ROOT = Path(__file__).resolve().parents[2]
PASSWORD = "a-site-under-test"
PASSWORD_HASH = PBKDF2PasswordHasher().encode(PASSWORD, "salt", iterations=1)


def lives(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


class Site:
    def __init__(self, folder, database):
        self.folder = folder
        self.database = database
        self.sql = database.sql
        self.program = [sys.executable, str(ROOT / "manage.py")]
        self.process = self.url = self.password = None
        self._port = free_port()
        self._own_adb_port = str(free_port())
        self._seen = set()
        self.env = {
            **os.environ,
            **NO_DISCOVERY,
            "AUTOCONTROL_DATA": str(folder),
            "DATABASE_URL": database.url,
            "ANDROID_ADB_SERVER_PORT": self._own_adb_port,
            # Without the `adb_server` fixture a site has no adb, whatever this machine has.
            "ADBUTILS_ADB_PATH": str(folder / "no-adb"),
        }

    def command(self, *arguments, check=True, timeout=120, input=""):
        """Run `autocontrol ARGUMENTS` to its end. It must succeed, unless `check` is false."""
        done = subprocess.run(
            [*self.program, *map(str, arguments)],
            env=self.env,
            cwd=self.folder,
            input=input,
            capture_output=True,
            encoding="utf-8",
            timeout=timeout * SLOWDOWN,
        )
        assert not check or done.returncode == 0, (
            f"{arguments} ended with {done.returncode}\n{done.stdout}{done.stderr}"
        )
        return done

    def json(self, *arguments, **options):
        return json.loads(self.command(*arguments, "--json", **options).stdout)

    def python(self, code, **options):
        """Run code inside the site, with Django started, and return what it printed."""
        return self.command("shell", "--no-imports", "--command", code, **options).stdout.strip()

    def serve(self, *arguments, command="serve", set_password=True):
        """Start `serve`, by default on the same port each time, and wait until it is ready. Sets the first password."""
        with (self.folder / "serve.out").open("wb") as output:
            self.process = subprocess.Popen(
                [*self.program, command, *(arguments or ["--bind", f"127.0.0.1:{self._port}"])],
                env=self.env,
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
            )
        wait_until(lambda: "Ready on" in self.output or self.process.poll() is not None, "serve to be ready")
        assert self.process.poll() is None, self.output
        self.url = re.search(r"Ready on (\S+)", self.output)[1]
        if shown := re.search(r"Password: (\S+)", self.output):
            self.password = shown[1]
        elif set_password and "reset-password --link" in self.output:
            self.password = PASSWORD
            self.sql(f"UPDATE auth_user SET password = '{PASSWORD_HASH}' WHERE username = 'admin'")
        self.processes()
        return self

    def record_browser(self):
        """Put a script in the browser's place. Returns a function that lists the addresses that it was given."""
        script = self.folder / "browser"
        script.write_text('#!/bin/sh\necho "$1" >> "$0.txt"\n')
        script.chmod(0o700)
        self.env["BROWSER"] = str(script)
        return lambda: self._read("browser.txt").splitlines()

    def stop(self, how=signal.SIGTERM):
        """Ask `serve` to stop, and return its exit status."""
        self.processes()
        self.process.send_signal(how)
        return self.process.wait(60)

    def kill_everything(self):
        """As a power cut would: nobody gets to see the others die."""
        victims = self.processes()
        for act in (psutil.Process.suspend, psutil.Process.kill):
            for victim in victims:
                with suppress(psutil.NoSuchProcess):
                    act(victim)
        wait_until(lambda: not any(map(lives, victims)), "the processes to die")
        if self.process:
            self.process.wait()

    def processes(self):
        """The living processes that `serve` has started, itself and orphans included."""
        if self.process and self.process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                top = psutil.Process(self.process.pid)
                self._seen |= {top, *top.children(recursive=True)}
        return [process for process in self._seen if lives(process)]

    def worker_pid(self, other_than=None):
        """The process that runs the host's services. Waits for one, so `other_than` waits for a replacement."""

        def find():
            pids = {process.pid for process in self.processes()} - {other_than}
            return next(
                (pid for (pid,) in self.sql("SELECT pid FROM core_worker WHERE lost_at IS NULL") if pid in pids), 0
            )

        return wait_until(find, "a worker", every=0.1)

    def set_clock(self, moment):
        """Let time run on from `moment`. Call it once before `serve`; after that, running processes follow."""
        if self.database.url:
            pytest.skip("The site goes by the database server's clock, which can't be shifted")
        draft = self.folder / "clock.new"
        draft.write_text(f"{round(moment.timestamp() - time.time()):+d}\n")
        self.env |= {
            "SHIFTED_CLOCK": str(draft.replace(self.folder / "clock")),
            "PYTHONPATH": str(Path(__file__).with_name("shifted_clock")),
        }

    @property
    def output(self):
        """What the latest `serve` has printed."""
        return self._read("serve.out")

    @property
    def log(self):
        return self._read("logs/autocontrol.log")

    def close(self):
        self.kill_everything()
        stop_adb_started_by_the_product(self._own_adb_port)

    def _read(self, name):
        file = self.folder / name
        return file.read_text(encoding="utf-8", errors="replace") if file.exists() else ""


@pytest.fixture
def make_site(request, tmp_path_factory):
    """`make_site()` is migrated, `make_site(empty=True)` is not, and `make_site(database=…)` shares a database."""
    sites, databases = [], []
    request.node.sites = sites
    adb = request.getfixturevalue("adb_server") if "adb_server" in request.fixturenames else None

    def make(*, empty=False, database=None):
        folder = tmp_path_factory.mktemp("site")
        if database is None:
            databases.append(database := new_database(folder))
            if not empty:
                database.copy(request.getfixturevalue("migrated_database"))
        sites.append(site := Site(folder, database))
        if adb:
            site.env["ANDROID_ADB_SERVER_PORT"] = str(adb.port)
            del site.env["ADBUTILS_ADB_PATH"]
        return site

    yield make
    for site in sites:
        site.close()
    for database in databases:
        database.drop()


@pytest.fixture
def site(make_site):
    return make_site()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.failed:
        for site in getattr(item, "sites", []):
            report.sections += [(f"serve in {site.folder}", site.output), ("its log", site.log[-20_000:])]
    return report
