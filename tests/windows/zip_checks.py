"""The zip as a user of Chinese Windows meets it. Only the product runs under Wine; the phones are simulated outside.

The suite does not collect these. `make test-windows ARGS=zip` runs them.
"""

import getpass
import json
import os
import shutil
import subprocess
import threading
import zipfile
from collections import Counter

import httpx
import pytest

from simulator import World
from tests.support.fleet import check_in_job
from tests.support.waiting import SLOWDOWN, wait_until
from tests.windows import wine
from windows import build

PASSWORD = "十分钟 to a first job"
LATER_MIGRATION = """
from django.db import migrations

class Migration(migrations.Migration):
    dependencies = [("backup", "{last}")]
"""


class Window:
    """A launcher that has been started, and what it has printed."""

    def __init__(self, folder, *command, env):
        self.process = wine.start("cmd", "/c", *command, cwd=folder, env=env)
        self.printed = b""
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self):
        while more := self.process.stdout.read1():
            self.printed += more

    @property
    def text(self):
        return self.printed.decode(errors="replace")

    def status(self):
        wait_until(lambda: self.process.poll() is not None, "the window to close", timeout=20)
        self._reader.join(1)  # Not to the end: one of Wine's own programs may have inherited the pipe.
        return self.process.returncode

    def stays_open_until_a_key_is_pressed(self):
        with pytest.raises(subprocess.TimeoutExpired):
            self.process.wait(SLOWDOWN / 4)
        self.process.stdin.write(b"\r\n")
        self.process.stdin.flush()
        return self.status() == 1


class Computer:
    def __init__(self, world, scratch):
        self.world, self.windows = world, []
        self.downloads = wine.empty_folder("下载 (R&D)!")  # No %, which Wine's cmd drops.
        self.folder = self.downloads / "AutoControl"
        self.data = wine.DRIVE_C / f"users/{getpass.getuser()}/AppData/Local/autocontrol"
        shutil.rmtree(self.data, ignore_errors=True)
        # Wine hands an address to the desktop's browser.
        self._browser = scratch / "xdg-open"
        self._browser.write_text('#!/bin/sh\necho "$1" >> "$0.txt"\n')
        self._browser.chmod(0o755)
        self._browser.with_suffix(".txt").touch()
        another_python = wine.empty_folder("Another Python")
        (another_python / "Python312/site-packages").mkdir(parents=True)
        for name in ("django.py", "Python312/site-packages/broken.pth"):
            (another_python / name).write_text("import os; os._exit(9)\n")
        self.env = {
            "PATH": f"{scratch}:{os.defpath}",
            "ANDROID_ADB_SERVER_PORT": str(world.serve_adb_server()),
            **dict.fromkeys(["PYTHONHOME", "PYTHONPATH", "PYTHONUSERBASE"], wine.windows_path(another_python)),
        }

    def open(self, *command):
        self.windows.append(Window(self.folder, *command, env=self.env))
        return self.windows[-1]

    def command(self, *arguments):
        window = self.open("autocontrol.bat", *arguments)
        assert window.status() == 0
        return window.text

    def start(self):
        """Double-click Start.bat. Return its window, and the address at which the browser opens."""
        before = len(self._opened())
        window = self.open("Start.bat")
        wait_until(lambda: self._opened()[before:] or "错误" in window.text, "the browser to open", every=1)
        return window, self._opened()[before]

    def _opened(self):
        return self._browser.with_suffix(".txt").read_text().splitlines()


@pytest.fixture
def computer(tmp_path):
    with World() as world:
        yield (computer := Computer(world, tmp_path))
        wine.end_programs()
    for window in computer.windows:
        print(window.process.args[3:], window.text, sep="\n")


def post(browser, path, **fields):
    browser.get(path)
    return browser.post(path, data=fields | {"csrfmiddlewaretoken": browser.cookies["csrftoken"]})


def build_later_release(folder):
    """Return a zip like the real one, with one more migration."""
    with zipfile.ZipFile(build.ZIP) as archive:
        archive.extractall(folder)
    (app,) = folder.glob("AutoControl/app-*")
    migrations = app / "Lib/site-packages/backup/migrations"
    last = max(migrations.glob("0*.py")).stem
    (migrations / "9999_later.py").write_text(LATER_MIGRATION.format(last=last))
    build.pack(app, "later", folder / "later.zip")
    return folder / "later.zip"


def test_started_inside_the_unopened_zip_it_says_to_extract_it(computer):
    with zipfile.ZipFile(build.ZIP) as archive:
        archive.extract("AutoControl/Start.bat", computer.downloads)  # Explorer takes out only the file that is opened.

    window = computer.open("Start.bat")

    wait_until(lambda: "全部解压缩".encode("gbk") in window.printed and "open the extracted" in window.text, timeout=2)
    assert window.stays_open_until_a_key_is_pressed()


def test_from_the_zip_to_a_first_job_and_through_an_upgrade(computer, tmp_path):
    app = wine.extract(build.ZIP, computer.downloads)
    assert (app / "Lib/site-packages/adbutils/binaries/adb.exe").exists()

    first, link = computer.start()
    site, code = link.split("/password/#")
    assert "数据" in first.text
    with httpx.Client(base_url=site, timeout=None, trust_env=False) as browser:
        chosen = post(browser, "/password/", code=code, new_password1=PASSWORD, new_password2=PASSWORD)
        assert chosen.headers["Location"] == "/admin/"
        assert browser.get("/admin/").status_code == 200
        assert browser.get("/help/", follow_redirects=True).status_code == 200

    second, address = computer.start()
    assert (second.status(), address.rstrip("/")) == (0, site)

    phone = computer.world.add_phone("sim-1", ["10001", "10002"])
    job = check_in_job()
    (computer.folder / "签到 job.json").write_text(json.dumps(job))
    computer.command("device", "add", phone.serial)
    computer.command("job", "load", "签到 job.json")
    computer.command("job", "run", job["name"], "--wait")
    assert Counter(checkin.account for checkin in computer.world.checkins) == {"10001": 1, "10002": 1}

    # Over the old one, and while that runs.
    assert wine.extract(build_later_release(tmp_path), computer.downloads) != app
    assert computer.open("Stop.bat").status() == 0
    assert first.status() == 0
    shutil.rmtree(app)
    _window, address = computer.start()

    assert len(list(computer.data.glob("backups/before-upgrade-*.zip"))) == 1
    with httpx.Client(base_url=address, timeout=None, trust_env=False) as browser:
        assert post(browser, "/admin/login/", username="admin", password=PASSWORD).status_code == 302
    computer.command("job", "run", job["name"], "--wait")
    assert json.loads(computer.command("job", "progress", job["name"], "--json"))["done"] == ["10001", "10002"]
    assert len(computer.world.checkins) == 2

    failing = computer.open("Start.bat", "--no-such-option")
    wait_until(lambda: "--no-such-option" in failing.text, "the error", timeout=5)
    assert failing.stays_open_until_a_key_is_pressed()
