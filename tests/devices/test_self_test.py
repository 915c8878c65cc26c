"""The self-test, and the report that `doctor` makes of it."""

import json
from contextlib import suppress
from io import StringIO

import pytest
from django.core.management import CommandError, call_command
from hypothesis import given
from hypothesis import strategies as st

from core.secrets import vault
from devices import driver, pool
from devices.driver.commands import Command
from devices.driver.transcript import Exchange
from devices.health import selftest
from devices.health.redaction import Redactor
from simulator import PROFILES, Fault, World

pytestmark = pytest.mark.slow

# These change what is installed or stored, cut the link, or are for another Android version or a failure.
NOT_HARMLESS_OR_NOT_NEEDED = {
    *("INSTALL", "INSTALL_EXISTING", "UNINSTALL", "UNINSTALL_FOR_ALL_USERS", "CLEAR_APP", "GRANT_PERMISSION"),
    *("CREATE_INSTALL_SESSION", "WRITE_INSTALL_SESSION", "COMMIT_INSTALL_SESSION", "ABANDON_INSTALL_SESSION"),
    *("SCAN_MEDIA", "FIND_MEDIA", "REBOOT", "WIFI_ADDRESS", "USERS_COMMAND"),
    *("START_BY_MONKEY", "OLD_CHECKSUMS", "SERVER_USAGE", "CRASH_LOG"),
}


@pytest.fixture
def world(monkeypatch):
    for name in ("text_input.READ_BACK_SECONDS", "selftest_checks.SCREEN_SECONDS", "phone.UNLOCK_SECONDS"):
        monkeypatch.setattr(f"devices.driver.{name}", 0)
    with World() as world:
        monkeypatch.setenv("ANDROID_ADB_SERVER_PORT", str(world.serve_adb_server()))
        yield world


def results(sim, may_run=None):
    with driver.Phone(sim.serial) as phone:
        phone.server.may_run = may_run or phone.server.may_run
        return {row["check"]: f"{row['result']} {row['detail']}".strip() for row in selftest.rows(selftest.run(phone))}


def not_ok(found):
    return {check: result for check, result in found.items() if not result.startswith("ok")}


@pytest.mark.parametrize("profile", PROFILES)
def test_it_passes_on_every_kind_of_phone_and_puts_everything_back(world, profile):
    sim = world.add_phone("sim-1", profile=profile)
    sim.clipboard, settings = "mine", json.dumps(sim.settings)

    found = results(sim)

    assert not not_ok(found)
    assert ("UiSelector" in found["find"]) == (profile == "android-17")
    assert (sim.clipboard, json.dumps(sim.settings), sim.display.settings_search.text) == ("mine", settings, "")
    assert sim.display.on and not sim.locked and sim.display.foreground == "com.android.launcher3"


def test_it_sends_every_shell_command_that_is_harmless(world, monkeypatch):
    sim, made, make = world.add_phone("sim-1"), set(), Command.__call__
    sim.lock()
    monkeypatch.setattr(Command, "__call__", lambda self, **values: made.add(self.name) or make(self, **values))

    with driver.Phone(sim.serial) as other_tool:
        other_tool.screen()
        results(sim)

    assert set(Command.__members__) - made == NOT_HARMLESS_OR_NOT_NEEDED


@pytest.mark.parametrize(
    ("accepts", "check", "said"),
    [
        (("paste", "keys"), "set_text", "ok Fallback: “paste”."),
        (("set", "paste"), "type_keys", "ok Fallback: “paste”."),
    ],
)
def test_it_says_which_way_of_typing_it_fell_back_on(world, accepts, check, said):
    sim = world.add_phone("sim-1")
    sim.display.settings_search.accepts = accepts

    assert results(sim)[check] == said


def test_it_says_when_the_server_runs_exposed(world):
    sim = world.add_phone("sim-1")
    sim.server_flaw = "rejects_dex"

    assert "Fallback: it runs exposed. It rejected" in results(sim, may_run=lambda exposure: True)["server"]


def test_it_does_not_turn_off_the_screen_of_a_phone_that_has_a_pin(world):
    sim = world.add_phone("sim-1")
    sim.display.keyguard.enabled, sim.display.keyguard.pin = True, "2580"

    assert list(not_ok(results(sim))) == ["sleep"]
    assert not sim.locked


def test_it_touches_and_types_nothing_on_a_locked_phone(world):
    sim = world.add_phone("sim-1")
    sim.lock("2580")

    found = results(sim)

    assert found["unlock"].startswith("failed")
    assert {found[check] for check in ("tap", "open_app", "set_text", "paste", "type_keys")} == {"skip"}


def test_it_types_into_no_other_app(world):
    sim = world.add_phone("sim-1")
    sim.on_next(lambda request: request.method == "am", Fault(then=lambda: sim.open("form")))

    assert results(sim)["set_text"] == "skip No search field was found in Settings."
    assert not any(request.method == "setText" for request in sim.requests)


PLANTED = {
    "screen": "Signed in as Wang Xiaoming",
    "name": "王小明",
    "compose id": "row_xiaoming1988",
    "clipboard": "correct horse battery",
    "toast": "Your code is 771204",
    "pin": "918273",
    "wifi": "Wang_Family_5G",
    "mail": "xiaoming@example.org",
    "number": "13800138000",
    "user": "Xiaoming Work",
    "app": "com.private.diary",
    "secret": "s3cr3t-stored",
    "serial": "R58M12ABCDE",
    "fingerprint": "ab12cd34ef56",
    "phone name": "Mum's own",
}


def test_the_report_has_versions_commands_and_replies_and_nothing_personal(world, transactional_db, tmp_path):
    sim = world.add_phone(PLANTED["serial"], fingerprint=PLANTED["fingerprint"])
    sim.show(
        '<hierarchy rotation="0"><node class="android.widget.FrameLayout" package="com.shop" bounds="[0,0][1080,1920]">'
        '<node class="android.widget.TextView" package="com.shop" text="{screen}" content-desc="{name}" hint="{pin}" '
        'resource-id="{compose id}" bounds="[0,100][500,200]"/></node></hierarchy>'.format_map(PLANTED)
    )
    sim.clipboard, sim.toast, sim.users[10] = PLANTED["clipboard"], PLANTED["toast"], PLANTED["user"]
    sim.packages[PLANTED["app"]] = sim.packages["com.android.settings"]
    dump = "  showing=false secure=false pin={pin} ssid={wifi}\n  Account {{name={mail}}} {name} tel={number}\n"
    dump += "  {user} active=true\n  {user}: 1\n"
    sim.canned["dumpsys window policy"] = sim.canned["dumpsys input_method"] = dump.format_map(PLANTED)
    sim.canned["wm density"] = f"Physical density: 420 {PLANTED['secret']}\n"
    vault.store("token", PLANTED["secret"])
    quoted = "Not initialized for {clipboard}, {screen}, {name}, {mail} or {number}".format_map(PLANTED)
    failure = Fault("exception", acts=False, exception=("java.lang.IllegalStateException", quoted))
    sim.on_next(lambda request: request.method == "drag", failure)
    pool.add(sim.serial, name=PLANTED["phone name"])

    with suppress(CommandError):
        call_command("doctor", "--report", tmp_path / "report.txt", stdout=StringIO(), stderr=StringIO())

    report = (tmp_path / "report.txt").read_text(encoding="utf-8")
    assert [kind for kind, text in PLANTED.items() if text.casefold() in report.casefold()] == []
    for wanted in (
        *("uiautomator2 3.", "Android 13", "> wm size", "Physical size: 1080x1920", "showing=false secure=false"),
        *('"method": "dumpWindowHierarchy"', 'class=\\"android.widget.TextView\\"', "## failed drag"),
        *("IllegalStateException: Not initialized for ***", "AutomatorServiceImpl.drag", "MainOnLoopback"),
    ):
        assert wanted in report


def test_a_report_that_cannot_be_written_says_why(world, transactional_db, tmp_path):
    with pytest.raises(CommandError, match="could not be written"):
        call_command("doctor", "--report", tmp_path / "absent" / "report.txt", stdout=StringIO())


@given(st.text(), st.sampled_from(["result", "text", "contentDescription", "resourceName", "a key of a later jar"]))
def test_no_text_of_a_reply_is_kept(text, key):
    planted = f"Zq{text}Zq"
    exchanges = [
        Exchange("rpc", b"\r\n\r\n{}", json.dumps({"result": [{key: planted}]}).encode()),
        Exchange("rpc", b"\r\n\r\n{}", planted.encode(errors="replace")),
        Exchange("shell", "a-later-command", planted.encode(errors="replace")),
    ]

    assert "Zq" not in "".join(Redactor(exchanges, [], []).transcript(exchanges))
