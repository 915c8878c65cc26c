"""Every entry is written under a temporary home folder, and loginctl is a script. tests/windows has the Run key."""

import json
import os
import plistlib
import shutil
import subprocess
import sys
from io import StringIO

import pytest
from django.core.management import CommandError, call_command

from autocontrol.autostart import entries, switch
from autocontrol.serving import running
from core.models import AuditEntry

pytestmark = [pytest.mark.django_db, pytest.mark.skipif(sys.platform != "linux", reason="Needs Linux")]


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    data = tmp_path / '张三\'s 100% $HOME "data"'
    data.mkdir()
    script(tmp_path / "bin/loginctl", 'echo "$@" > "$0.txt"')
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{os.environ['PATH']}")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / ".config"))
    monkeypatch.delenv("AUTOCONTROL_NO_AUTOSTART")
    monkeypatch.setattr(switch, "SCRIPT", data / "autostart.py")
    monkeypatch.setattr(switch, "OPTIONS", data / "autostart.json")
    return tmp_path


def script(path, line):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{line}\n")
    path.chmod(0o700)
    return str(path)


def autostart(*arguments):
    call_command("autostart", *arguments, "--json", stdout=(output := StringIO()))
    return json.loads(output.getvalue())


def files_in(folder):
    return [path for path in folder.rglob("*") if not path.is_dir()]


def test_on_and_off_are_audited_and_off_leaves_nothing(home):
    assert not autostart("status")["on"]
    assert autostart("on")["on"]
    assert "enable-linger" in (home / "bin/loginctl.txt").read_text()
    assert not autostart("off")["on"]
    assert not autostart("off")["on"]

    assert files_in(home / ".config") + files_in(switch.SCRIPT.parent) == []
    assert [str(entry.action) for entry in AuditEntry.objects.order_by("pk")] == [
        "Turned the automatic start on",
        "Turned the automatic start off",
    ]


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")
def test_systemd_accepts_the_unit_and_finds_it_enabled(home):
    autostart("on")
    unit = switch.entry().place
    # With no bus to be found, these read files and talk to no running systemd.
    env = {**os.environ, "XDG_RUNTIME_DIR": str(home), "DBUS_SESSION_BUS_ADDRESS": "", "SYSTEMD_OFFLINE": "1"}

    def run(*command, **variables):
        return subprocess.run(command, env=env | variables, capture_output=True, text=True, check=True)

    assert unit.name not in run("systemd-analyze", "--user", "verify", unit).stderr
    parsed = run("systemd-analyze", "--user", "verify", unit, SYSTEMD_LOG_LEVEL="debug").stdout
    assert '张三\'s 100% \\$HOME \\"data\\"/autostart.py' in parsed
    assert run("systemctl", "--user", "is-enabled", unit.name).stdout == "enabled\n"


def test_the_launch_agent_is_a_plist_that_leaves_a_clean_stop_alone(home, monkeypatch):
    monkeypatch.setattr(entries, "for_this_system", entries.LaunchAgent)

    assert autostart("on")["on"]

    (file,) = (home / "Library/LaunchAgents").iterdir()
    agent = plistlib.loads(file.read_bytes())
    assert agent["ProgramArguments"] == [sys.executable, str(switch.SCRIPT)]
    assert (agent["Label"], agent["RunAtLoad"], agent["KeepAlive"]) == (file.stem, True, {"SuccessfulExit": False})
    autostart("off")
    assert not file.exists()


def test_the_launcher_starts_the_copy_that_ran_last_with_the_same_options(home, monkeypatch, settings):
    real_python = sys.executable
    monkeypatch.setenv("DATABASE_URL", "mysql://me:hunter2@db/phones")
    switch.turn_on("9000", ["DATABASE_URL"])
    settings.BASE_DIR = home / "新版 2"
    newer = script(settings.BASE_DIR / "python", 'printf "%s\\n" "$*" "$PWD" "$AUTOCONTROL_DATA" "$DATABASE_URL"')
    monkeypatch.setattr(sys, "executable", newer)

    switch.point_at_this_copy()

    assert subprocess.check_output([real_python, switch.SCRIPT], env={}, encoding="utf-8").splitlines() == [
        "-m autocontrol serve --bind 127.0.0.1:9000",
        str(settings.BASE_DIR),
        str(switch.SCRIPT.parent),
        "mysql://me:hunter2@db/phones",
    ]
    unit = switch.entry().place.read_text()
    assert (newer in unit, "hunter2" in unit) == (True, False)
    assert switch.OPTIONS.stat().st_mode & 0o077 == 0


def test_a_start_does_not_turn_on_what_is_off(home):
    switch.point_at_this_copy()
    assert files_in(home / ".config") == []

    autostart("on")
    next(home.glob(".config/systemd/user/*.wants/*")).unlink()  # As `systemctl --user disable` does.
    switch.point_at_this_copy()

    assert not switch.is_on()


def test_the_panel_keeps_what_serve_was_given_and_not_what_it_read_from_a_file(admin_client, monkeypatch):
    monkeypatch.setenv("TIME_ZONE", "Asia/Shanghai")
    monkeypatch.setenv("DEPLOY_DATABASE", "from-a-file")
    monkeypatch.setattr(running, "find", lambda: running.Server("0.0.0.0:9000", variables=["TIME_ZONE"]))

    admin_client.post("/admin/start/autostart_on/")

    stored = json.loads(switch.OPTIONS.read_text())
    assert (stored["arguments"], set(stored["variables"])) == (["--bind", "0.0.0.0:9000"], {"TIME_ZONE", "PATH"})
    assert "autostart_off" in admin_client.get("/admin/start/").text
    assert AuditEntry.objects.latest("pk").actor == "admin"


def test_each_refusal_names_its_cause_and_leaves_it_off(home, monkeypatch):
    def refusal(*arguments):
        with pytest.raises(CommandError) as caught:
            autostart("on", *arguments)
        assert not switch.is_on()
        return str(caught.value)

    assert "HOST:PORT" in refusal("--bind", "a/b")
    (home / ".config").touch()
    assert "Not a directory" in refusal()
    (home / ".config").unlink()
    monkeypatch.setenv("PATH", str(home))
    assert "systemd" in refusal()
    monkeypatch.setenv("AUTOCONTROL_NO_AUTOSTART", "1")
    assert "demo" in refusal()
