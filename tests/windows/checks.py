"""What differs between systems, through the real command line: spawning, paths, locks, sockets and killing.

The suite does not collect these. `make test-windows` runs them on the zip's Python under Wine, and any Python with
the product's requirements and pytest runs them with `python -m tests.windows.checks [NAME…]`.
"""

import ctypes
import os
import re
import subprocess
import sys
from collections import Counter

import httpx
import psutil
import pytest

from simulator import World, faults
from tests.support.databases import FileDatabase
from tests.support.farm import Farm
from tests.support.fleet import check_in_job
from tests.support.site import ROOT, Site
from tests.support.waiting import wait_until

UNDER_WINE = sys.platform == "win32" and hasattr(ctypes.windll.ntdll, "wine_get_version")
PAGES = ["", "devices/device/", "jobs/job/", "jobs/job/add/", "jobs/run/", "dedup/ledgerentry/", "backup/restore/"]


@pytest.fixture(scope="session")
def migrated_database(tmp_path_factory):
    """Under Wine, where migrating takes minutes, one has been made outside. `demo` and `zip` migrate all the same."""
    if (ROOT / "migrated").exists():
        return FileDatabase(ROOT / "migrated")
    database = FileDatabase(folder := tmp_path_factory.mktemp("template"))
    Site(folder, database).command("migrate", "--skip-checks")
    return database


def test_demo(make_site):
    rows = make_site(empty=True).json("demo", "--once")

    assert Counter(row["actions"] for row in rows) == {1: 24}


def test_panel(site):
    site.serve()
    with httpx.Client(base_url=site.url, timeout=None, trust_env=False) as browser:
        token = browser.get("/admin/login/").cookies["csrftoken"]
        login = {"username": "admin", "password": site.password, "csrfmiddlewaretoken": token}
        assert browser.post("/admin/login/", data=login).status_code == 302

        assert {page: browser.get(f"/admin/{page}").status_code for page in PAGES} == dict.fromkeys(PAGES, 200)
        assert "概览" in browser.get("/admin/", headers={"Accept-Language": "zh-CN"}).text
        assert browser.get("/static/core/panel.js").headers["Content-Type"].startswith("text/javascript")
        wait_until(lambda: browser.get("/healthz").status_code == 200, "a healthy site", every=1)

        # The panel makes its backups in a process of its own.
        browser.post("/admin/backup/restore/make/", data={"csrfmiddlewaretoken": browser.cookies["csrftoken"]})
        wait_until(lambda: list(site.folder.glob("backups/manual-*.zip")), "the panel's backup", every=1)

    assert "already running" in site.command("serve", check=False).stderr
    site.process.kill()
    wait_until(lambda: not site.processes(), "every process to end with `serve`", every=1)
    assert "will start again" not in site.log


def test_backup(site):
    backup = site.folder / "备份 1.zip"
    site.command("secret", "set", "pin", input="密码 of a phone\n")
    site.command("backup", backup)
    site.sql("DELETE FROM core_secret")

    site.command("restore", backup, "--yes")
    assert site.sql("SELECT name FROM core_secret") == [("pin",)]

    damaged = site.database.file.read_bytes()[:20_000]
    site.database.file.write_bytes(damaged)
    site.command("restore", backup, "--yes")
    assert site.python("from core.secrets import vault as secrets; print(secrets.reveal('pin'))") == "密码 of a phone"
    assert [file.read_bytes() for file in site.folder.glob("damaged-*/*.sqlite3")] == [damaged]


def test_killed_worker(site):
    with World() as world:
        site.env["ANDROID_ADB_SERVER_PORT"] = str(world.serve_adb_server())
        farm, phone = Farm(site, world), world.add_phone("sim-1", ["10001", "10002"])
        site.command("device", "add", phone.serial)
        farm.load(check_in_job())
        worker = psutil.Process(site.serve("--no-web").worker_pid())
        phone.on_next_tap("checkin", lambda _request: faults.Fault("close", acts=True, then=worker.kill))

        farm.run("--wait")

        assert site.worker_pid(other_than=worker.pid)
        assert farm.actions == {"10001": 1, "10002": 1}
        assert farm.progress()["done"] == ["10001", "10002"]
        site.kill_everything()


@pytest.mark.skipif(not UNDER_WINE, reason="It writes to the registry, and only Wine's is a throw-away one")
def test_autostart(site):
    import winreg

    site.env["AUTOCONTROL_NO_AUTOSTART"] = ""
    path, name = site.json("autostart", "on", "--bind", "0")["entry"].split("\\", 1)[1].rsplit("\\", 1)
    log = site.folder / "logs" / "autostart.log"
    with winreg.CreateKey(winreg.HKEY_CURRENT_USER, path) as run:
        try:
            command = winreg.QueryValueEx(run, name)[0]
            winreg.SetValueEx(run, name, 0, winreg.REG_SZ, "an older copy")
            # As at log-on: none of our variables, and another working folder.
            bare = {key: value for key, value in os.environ.items() if not key.startswith(("AUTOCONTROL", "PYTHON"))}
            assert subprocess.run(command, env=bare, cwd=os.environ["SYSTEMROOT"]).returncode == 0
            url = wait_until(lambda: re.search(r"Ready on (\S+)\s", log.read_text("utf-8")), "the panel", every=1)[1]

            assert httpx.get(f"{url}/admin/login/", timeout=None, trust_env=False).is_success
            assert winreg.QueryValueEx(run, name)[0] == command
            with winreg.CreateKey(
                winreg.HKEY_CURRENT_USER, path.replace("Run", r"Explorer\StartupApproved\Run")
            ) as key:
                winreg.SetValueEx(key, name, 0, winreg.REG_BINARY, b"\3" + bytes(11))  # Task Manager's “Disable”.
            assert not site.json("autostart", "status")["on"]
        finally:
            stopped = site.json("stop")
            site.command("autostart", "off")
        assert stopped == {"stopped": True}
        with pytest.raises(FileNotFoundError):
            winreg.QueryValueEx(run, name)


if __name__ == "__main__":
    sys.stdout.reconfigure(encoding="utf-8")
    os.environ.update(DATABASE_URL="", LANGUAGE="en")
    # Without the suite's own set-up, which would load Django and a browser's driver here as well.
    options = ["--noconftest", "-o", "addopts=", "--disable-plugin-autoload", "-p", "tests.support.site"]
    chosen = [f"{__file__}::test_{name}" for name in sys.argv[1:]] or [__file__]
    sys.exit(pytest.main([*options, "-v", "--durations=0", "--tb=short", *chosen]))
