"""A real `serve` and the real adb, with simulated phones in a process of their own."""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from pathlib import Path

import httpx

from tests.support.adb import AdbServer, stop_adb_started_by_the_product
from tests.support.databases import new_database
from tests.support.site import Site


@contextmanager
def site_with_adb():
    """On SQLite, or on the server that DATABASE_URL names."""
    os.environ.setdefault("DATABASE_URL", "")
    with tempfile.TemporaryDirectory(prefix="benchmark-") as folder, ExitStack() as stack:
        adb = AdbServer(folder)
        adb.start()
        stack.callback(stop_adb_started_by_the_product, str(adb.port))
        stack.callback(adb.stop)
        database = new_database(Path(folder))
        stack.callback(database.drop)
        site = Site(Path(folder), database)
        stack.callback(site.close)
        site.env |= {"ANDROID_ADB_SERVER_PORT": str(adb.port), "TIME_ZONE": "UTC"}
        del site.env["ADBUTILS_ADB_PATH"]
        yield site, adb


def stop_host(site):
    """Stop `serve`, as if long ago. A host that has just stopped would still be sent a self-test for each new phone."""
    site.stop()
    site.sql("UPDATE core_worker SET heartbeat_at = '2000-01-01 00:00:00'")


class Phones:
    def __init__(self, process):
        self._process = process
        self.addresses = [phone["address"] for phone in json.loads(process.stdout.readline())["phones"]]

    def ask(self, **question):
        print(json.dumps(question), file=self._process.stdin, flush=True)
        return json.loads(self._process.stdout.readline())["result"]


@contextmanager
def simulated_phones(count, profile, *, accounts=1, keep=200):
    options = ["--phones", count, "--accounts", accounts, "--profile", profile, "--door", "adbd", "--keep", keep]
    command = [sys.executable, "-m", "simulator", *map(str, options)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        yield Phones(process)


class Operator:
    """Loads a job, and runs it through the API."""

    def __init__(self, site, job):
        self.site, self.name = site, job["name"]
        (file := site.folder / "job.json").write_text(json.dumps(job))
        site.command("job", "load", file, "--copy")
        ((self.job_id,),) = site.sql("SELECT id FROM jobs_job WHERE name = %s", self.name)
        key = site.json("apikey", "create", self.name, "--scope", "admin")["key"]
        self.api = httpx.Client(base_url=f"{site.url}/api", headers={"Authorization": f"Bearer {key}"}, timeout=60)

    def press_run(self):
        return self.api.post(f"/jobs/{self.job_id}/runs", json={}).raise_for_status().json()

    def is_busy(self):
        return bool(self.site.sql("SELECT 1 FROM jobs_run WHERE unfinished IS NOT NULL LIMIT 1"))

    def run(self, *, look_every=0.25, meanwhile=lambda: None, due="%"):
        """Run with `due` due again. Returns when Run was pressed, and when the first run began and the last ended."""
        self.site.sql("DELETE FROM dedup_ledgerentry WHERE identity LIKE %s", due)
        ((before,),) = self.site.sql("SELECT COALESCE(MAX(id), 0) FROM jobs_run")
        pressed = time.time()
        self.press_run()
        while time.sleep(look_every) or self.is_busy():
            meanwhile()
        failed = self.site.sql("SELECT reason FROM jobs_run WHERE id > %s AND status <> 'success'", before)
        assert not failed, f"{len(failed)} runs failed: {failed[0]}"
        (span,) = self.site.sql("SELECT MIN(started_at), MAX(finished_at) FROM jobs_run WHERE id > %s", before)
        return pressed, *map(timestamp, span)


def timestamp(stored):
    """Convert a date and time as either database returns it."""
    return datetime.fromisoformat(str(stored)).replace(tzinfo=UTC).timestamp()


def cpu_seconds(processes):
    return sum(sum(process.cpu_times()[:2]) for process in processes)


def allow_many_files():
    """Raise the limit for the simulator, adb and the scripts, which hold several sockets for each phone."""
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)


def print_table(header, *rows):
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
    print()
