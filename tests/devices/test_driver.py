"""The driver against simulated phones, through the simulated adb server and through the real one."""

import gc
import io
import shutil
import subprocess
import sys
import threading
import weakref

import psutil
import pytest
from PIL import Image

from devices import driver
from devices.driver import (
    AdbMissing,
    AppMissing,
    Locked,
    NotSent,
    OutcomeUnknown,
    Phone,
    Refused,
    Unauthorized,
    Unreachable,
    Unreadable,
    WrongPhone,
)
from devices.driver.commands import Command
from devices.screen.selectors import Selector
from simulator import PACKAGE, PROFILES, Fault, World, faults
from tests.simulator.conftest import real_adb  # noqa: F401
from tests.support.ports import free_port
from tests.support.waiting import wait_until

pytestmark = pytest.mark.slow

CHECKIN = Selector(id="checkin")
ABSENT = Selector(id="absent")
both_doors = pytest.mark.parametrize("door", ["simulated adb", "real adb"])
every_profile = pytest.mark.parametrize("profile", PROFILES)


class Stop(Exception):
    pass


def stop():
    raise Stop


@pytest.fixture
def world():
    with World() as world:
        yield world


@pytest.fixture
def door():
    return "simulated adb"


@pytest.fixture
def port(request, door, world):
    return request.getfixturevalue("real_adb").port if door == "real adb" else world.serve_adb_server()


@pytest.fixture
def profile():
    return "android-13"


@pytest.fixture
def sim(world, profile):
    sim = world.add_phone("sim-1", accounts=["10001", "10002"], fingerprint="ab12", plugged=False, profile=profile)
    sim.open("home")
    sim.listen()
    return sim


@pytest.fixture
def phone(sim, port):
    with Phone(sim.address, port) as phone:
        yield phone
    driver.disconnect(phone.serial, port)


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr("devices.driver.session.CALL_SECONDS", 1)


@pytest.fixture
def brief_waits(monkeypatch):
    for name in (
        "text_input.READ_BACK_SECONDS",
        "text_input.FOCUS_SECONDS",
        "phone.UNLOCK_SECONDS",
        "finder.BLANK_SECONDS",
    ):
        monkeypatch.setattr(f"devices.driver.{name}", 0)


def calls(sim):
    return [request.method for request in sim.requests]


def is_call(method):
    return lambda request: request.method == method


def tap(phone, **selector):
    phone.tap(*phone.find(Selector(**selector), 30).center)


@both_doors
@every_profile
def test_an_account_is_switched_and_checked_in_with_chinese_and_emoji(world, sim, phone):
    assert phone.identify() == ("ab12", "ab12", "Simulated phone")
    assert not sim.server_running

    phone.open_app(PACKAGE, restart=True)
    tap(phone, id="switch_account")
    assert [row.text for row in phone.find_all(Selector(id="account_row"), 30)] == ["10001", "10002"]
    tap(phone, id="account_row", text="10002")
    assert phone.set_text(Selector(id="note"), "早上好 😀", 30)
    tap(phone, id="checkin")

    assert phone.wait_gone(Selector(text="Not checked in yet"), 30)
    assert [(each.account, each.note) for each in world.checkins] == [("10002", "早上好 😀")]
    assert phone.foreground_app() == PACKAGE
    assert Image.open(io.BytesIO(phone.screenshot()), formats=["JPEG"]).size == phone.size()
    phone.stop_app(PACKAGE)
    assert phone.foreground_app() != PACKAGE
    phone.close()
    wait_until(lambda: not sim.server_running)


def test_a_step_costs_one_lookup_to_find_and_one_to_act(sim, phone):
    phone.size()
    phone.open_app(PACKAGE)
    sim.requests.clear()

    phone.open_app(PACKAGE, restart=True)
    tap(phone, id="checkin", text_matches="Check.*", is_enabled=True)
    phone.press_key("back")

    assert calls(sim) == ["am", "waitForExists", "dumpWindowHierarchy", "objInfo", "click", "pressKeyCode"]
    assert [request.position for request in sim.requests] == [0, 0, 1, 2, 0, 0]
    assert sim.requests[2].params == [False, 0, True]


@every_profile
def test_a_wait_ends_when_the_element_arrives(sim, phone):
    sim.on_next(is_call("waitForExists"), faults.after(lambda: sim.open("profile")))

    assert phone.find(Selector(id="followers_count"), 30).text == "1.5万"


def test_the_phone_does_the_waiting(sim, phone):
    phone.size()
    sim.requests.clear()
    sim.on_next(is_call("waitForExists"), lambda request: threading.Timer(0.15, sim.open, ["profile"]).start())

    assert phone.find(Selector(id="followers_count"), 30).text == "1.5万"
    assert calls(sim) == ["waitForExists", "dumpWindowHierarchy", "objInfo"]
    assert phone.find(ABSENT, 0.05) is None

    sim.on_next(is_call("waitForExists"), faults.LOSE_REPLY)
    assert phone.find(Selector(id="followers_count"), 30).text == "1.5万"


def test_a_read_obeys_the_next_runs_stop_and_its_late_reply_is_not_taken_for_another(sim, phone):
    phone.find(CHECKIN)
    sim.on_next(is_call("objInfo"), faults.delay(5))
    phone.checkpoint = stop
    with pytest.raises(Stop):
        phone.find(CHECKIN)
    phone.checkpoint = lambda: None

    assert phone.find(Selector(id="account_id")).text == "ID: 10001"


@every_profile
def test_a_miss_is_not_an_error(phone):
    assert phone.find(ABSENT, 0.05) is None
    assert phone.find_all(ABSENT, 0) == []
    assert not phone.set_text(ABSENT, "x", 0)
    assert not phone.wait_gone(CHECKIN, 0.05)


# At most once


@both_doors
@pytest.mark.parametrize("fault", ["LOSE_REPLY", "CRASH_AFTER", "DROP_LINK_AFTER", "DEAD_OBJECT", "HANG_AFTER"])
def test_a_tap_without_a_trustworthy_answer_is_not_sent_again(world, sim, phone, fault):
    point = phone.find(CHECKIN).center
    server = sim.server
    sim.on_next_tap("checkin", getattr(faults, fault))
    with pytest.MonkeyPatch.context() as patch, pytest.raises(OutcomeUnknown):
        if fault == "HANG_AFTER":
            patch.setattr("devices.driver.session.CALL_SECONDS", 1)
        phone.tap(*point)
    sim.restore_link()

    assert phone.find(Selector(id="status")).text == "Checked in today"
    assert len(world.checkins) == calls(sim).count("click") == 1
    assert sim.server is not server


def test_a_tap_stuck_in_the_server_dies_with_it(world, sim, phone, impatient):
    point, released = phone.find(CHECKIN).center, threading.Event()
    sim.on_next_tap("checkin", lambda request: released.wait(60) and None)
    with pytest.raises(OutcomeUnknown):
        phone.tap(*point)

    phone.shell(["true"])
    assert not sim.server_running
    released.set()

    assert phone.find(Selector(id="status")).text == "Not checked in yet"
    assert not world.checkins


@both_doors
@pytest.mark.parametrize("first_call", [Phone.size, lambda phone: phone.open_app(PACKAGE)])
def test_a_server_left_by_another_process_is_killed(sim, phone, port, first_call):
    with Phone(phone.serial, port) as earlier:
        earlier.size()
        leftover = sim.server

        first_call(phone)

        assert leftover.ended.is_set()


def test_a_health_check_leaves_a_running_jobs_server_alone(sim, phone, port):
    phone.size()
    server = sim.server

    with Phone(phone.serial, port) as checker:
        checker.identify()
        assert "level" in checker.read(Command.BATTERY()).output
        assert "level" in checker.shell(["dumpsys", "battery"]).output

    assert sim.server is server


def test_a_caller_that_has_lost_the_phone_does_not_kill_its_successors_server(sim, phone, port):
    phone.size()
    with Phone(phone.serial, port) as successor:
        successor.size()
        server, phone.checkpoint = sim.server, stop

        with pytest.raises(Stop):
            phone.tap(1, 1)

        assert sim.server is server


@both_doors
@pytest.mark.parametrize("mishap", [lambda sim: sim.crash_server(), lambda sim: (sim.drop_link(), sim.restore_link())])
@every_profile
def test_a_tap_that_could_not_be_sent_is_sent_once_after_recovery(world, sim, phone, mishap):
    point = phone.find(CHECKIN).center
    mishap(sim)

    phone.tap(*point)

    assert len(world.checkins) == 1


@pytest.mark.parametrize(("how", "error"), [("silently", OutcomeUnknown), ("exception", Refused)])
@every_profile
def test_refused_input_names_the_developer_options(world, sim, phone, how, error):
    sim.refuses_input = how

    with pytest.raises(error, match=r"Xiaomi.*OPPO"):
        tap(phone, id="checkin")
    assert not world.checkins


@pytest.mark.parametrize("call", [lambda phone: phone.long_press(500, 640, 0), lambda phone: phone.press_key("back")])
def test_input_whose_release_was_refused_is_not_called_unsent(sim, phone, call):
    sim.on_next(lambda request: request.method in ("click", "pressKeyCode"), faults.REFUSE_RELEASE)

    with pytest.raises(OutcomeUnknown):
        call(phone)
    assert sim.events


def test_a_shell_command_with_a_lost_reply_is_not_sent_again(sim, phone):
    sim.on_next(is_call("touch"), faults.LOSE_REPLY)

    with pytest.raises(OutcomeUnknown):
        phone.shell(["touch", "/sdcard/a"])
    assert calls(sim).count("touch") == 1


def test_a_double_tap_that_fails_halfway_is_not_called_unsent(sim, phone):
    sim.on_next(is_call("click"), faults.after(lambda: setattr(sim, "refuses_input", "silently")))

    with pytest.raises(OutcomeUnknown):
        phone.double_tap(500, 500)


@pytest.mark.parametrize("fault", ["LOSE_REPLY", "CRASH_BEFORE", "DEAD_OBJECT"])
def test_a_failed_read_is_repeated(sim, phone, fault):
    failed = sim.on_next(is_call("objInfo"), getattr(faults, fault))

    assert phone.find(CHECKIN).text == "Check in"
    assert failed.is_set()


@pytest.mark.parametrize("read", [Phone.find, Phone.find_all, Phone.wait_gone])
@every_profile
def test_a_read_that_keeps_failing_is_not_absence(sim, phone, read):
    sim.intercept(lambda request: faults.DEAD_OBJECT if request.kind == "rpc" else None)

    with pytest.raises(Unreadable, match="DeadObjectException"):
        read(phone, ABSENT)


@pytest.mark.parametrize("read", [Phone.find, Phone.find_all, Phone.wait_gone])
@every_profile
def test_a_server_that_sees_no_window_is_replaced_and_then_reported(sim, phone, brief_waits, read):
    sim.show('<hierarchy><node bounds="[0,0][0,0]"/></hierarchy>')

    with pytest.raises(Unreadable, match="no window"):
        read(phone, ABSENT)
    assert sum(command[0] == "app_process" for command in sim.commands) == 2


# Stopping and deadlines


@pytest.mark.parametrize(
    "call",
    [
        lambda phone: phone.tap(500, 640),
        lambda phone: phone.set_text(Selector(id="note"), "x"),
        lambda phone: phone.stop_app(PACKAGE),
        lambda phone: phone.find(ABSENT, 600),
        lambda phone: phone.wait_gone(CHECKIN, 600),
    ],
)
def test_the_checkpoint_stops_waits_and_actions(sim, phone, call):
    phone.size()
    phone.checkpoint = stop

    with pytest.raises(Stop):
        call(phone)
    assert not sim.events


def test_the_checkpoint_stops_a_read_that_hangs(sim, phone):
    phone.size()
    sim.freeze()
    phone.checkpoint = stop

    with pytest.raises(Stop):
        phone.find(CHECKIN)


def test_the_checkpoint_does_not_hide_the_outcome_of_a_slow_tap(world, sim, phone):
    point = phone.find(CHECKIN).center
    sim.on_next_tap("checkin", lambda request: setattr(phone, "checkpoint", stop) or faults.delay(0.6))

    phone.tap(*point)

    assert len(world.checkins) == 1


def test_a_silent_phone_meets_the_deadline(sim, phone):
    phone.shell(["true"])
    sim.freeze()

    with pytest.raises(Unreachable, match="timed out"):
        phone.read(Command.USERS_COMMAND(words=["true"]), 0.2)


def test_a_command_that_keeps_printing_meets_the_deadline(phone):
    with pytest.raises(OutcomeUnknown, match="timed out"):
        phone.shell(["sh", "-c", "echo a; sleep 0.1; " * 600], 0.5)


# Which phone, and no phone


@both_doors
@pytest.mark.parametrize("fingerprint", ["cd34", "ab12"], ids=["another serial", "a clone's serial"])
@pytest.mark.parametrize(
    "call",
    [lambda phone: phone.tap(500, 640), lambda phone: phone.open_app(PACKAGE), lambda phone: phone.shell(["id"])],
)
def test_nothing_is_sent_to_a_phone_that_took_over_the_address(world, sim, phone, fingerprint, call):
    phone.size()
    other = world.add_phone("sim-2", fingerprint=fingerprint, plugged=False)
    other.settings["secure"]["android_id"] = "ffff"
    sim.drop_link()
    sim.unlisten()
    other.listen(port=int(phone.serial.rpartition(":")[2]))
    wait_until(lambda: not phone.server.is_running())

    with pytest.raises(WrongPhone, match="ffff"):
        call(phone)
    assert {command[0] for command in other.commands} == {"getprop", "settings", "echo"}


@both_doors
def test_phones_are_connected_listed_and_disconnected(sim, port):
    driver.connect(sim.address, port)
    assert driver.adb_devices(port)[sim.address] == "device"

    driver.disconnect(sim.address, port)
    driver.disconnect(sim.address, port)
    assert sim.address not in driver.adb_devices(port)


@both_doors
def test_a_phone_that_is_not_there_says_what_to_check(port):
    for serial in (f"127.0.0.1:{free_port()}", "no-such-phone"):
        with pytest.raises(Unreachable, match="cable or Wi-Fi"):
            Phone(serial, port).fingerprint()


def test_an_unauthorized_phone_says_what_to_tap(sim, phone):
    sim.unauthorize()

    for _ in ("when first connected", "when already listed"):
        with pytest.raises(Unauthorized, match="Always allow"):
            phone.fingerprint()


def test_a_phone_whose_key_is_still_being_checked_is_not_called_unauthorized(world, port, monkeypatch):
    monkeypatch.setattr("simulator.adb.server.UNAUTHORIZED", "device still authorizing")
    world.add_phone("usb-1").unauthorize()

    with pytest.raises(Unreachable, match="still authorizing"):
        Phone("usb-1", port).fingerprint()


@both_doors
def test_calls_leave_no_local_port_waiting(phone, port):
    def waiting():
        sockets = [each for each in psutil.net_connections("tcp4") if each.status == psutil.CONN_TIME_WAIT]
        return {(each.laddr, each.raddr) for each in sockets if port in (each.laddr.port, each.raddr.port)}

    phone.size()
    before = waiting()

    for _ in range(5):
        phone.size()
        phone.read(Command.USERS_COMMAND(words=["true"]))

    assert waiting() <= before


def test_the_port_comes_from_the_environment_and_a_serial_may_hold_a_space(world, port, monkeypatch):
    serial = "adb-0123-CD (2)._adb-tls-connect._tcp"
    world.add_phone(serial, fingerprint="0123")
    phone = Phone(serial)
    monkeypatch.setenv("ANDROID_ADB_SERVER_PORT", str(port))

    assert driver.adb_devices() == {serial: "device"}
    assert phone.fingerprint() == "0123"


def test_a_missing_adb_says_how_to_install_it(monkeypatch, tmp_path):
    monkeypatch.setenv("ANDROID_ADB_SERVER_PORT", str(free_port()))
    monkeypatch.setenv("ADBUTILS_ADB_PATH", str(tmp_path / "adb"))

    with pytest.raises(AdbMissing, match=r"apt install.*brew install.*winget install"):
        driver.adb_devices()


@pytest.mark.skipif(not shutil.which("adb"), reason="adb is not installed")
def test_the_users_adb_server_is_started_on_demand(monkeypatch, tmp_path):
    port = str(free_port())
    monkeypatch.setenv("ANDROID_ADB_SERVER_PORT", port)
    # Keep adb from the user's keys, and from looking for emulators and for phones on the network.
    for name, value in {"HOME": str(tmp_path), "ADB_LOCAL_TRANSPORT_MAX_PORT": "0", "ADB_MDNS": "0"}.items():
        monkeypatch.setenv(name, value)
    try:
        with pytest.raises(Unreachable, match="not found"):
            Phone("no-such-phone").fingerprint()
    finally:
        subprocess.run(["adb", "-P", port, "kill-server"], check=False)


def test_a_phone_costs_no_thread_and_is_freed(sim, port):
    threads = set(threading.enumerate())
    with Phone(sim.address, port) as phone:
        phone.size()
        assert set(threading.enumerate()) <= threads
    survivor = weakref.ref(phone.session)

    del phone
    gc.collect()

    assert survivor() is None


def test_importing_the_driver_does_not_load_the_slow_libraries():
    code = "import sys, devices.driver; sys.exit(bool({'adbutils', 'uiautomator2', 'PIL'} & set(sys.modules)))"

    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


# Text


@every_profile
def test_an_emoji_is_read_exactly_even_through_a_dump(sim, phone):
    sim.open("profile")

    assert "User 10001 .." in phone.screen().xml
    assert phone.find(Selector(below={"id": "title"})).text == "User 10001 🌱"
    assert phone.find(Selector(xpath="//*[contains(@text, '🌱')]")).short_id == "profile_name"
    assert phone.find_all(Selector(text="User 10001 😀")) == []


def test_a_label_that_cannot_be_read_exactly_is_an_error(sim, phone):
    sim.open("profile")
    sim.intercept(lambda request: sim.open("home" if request.method == "objInfo" else "profile"))

    with pytest.raises(Unreadable, match="exactly"):
        phone.find_all(Selector(id="profile_name"))


@every_profile
def test_text_goes_to_the_very_field_that_a_dump_chose(sim, phone):
    fields = "".join(f'<node class="a.EditText" enabled="true" bounds="[0,{y}][99,{y + 9}]"/>' for y in (0, 10, 20))
    sim.show(f'<hierarchy><node package="p" bounds="[0,0][99,99]">{fields}</node></hierarchy>')

    assert phone.set_text(Selector(class_name="EditText", index=1), "二")

    assert [field.text for field in phone.find_all(Selector(class_name="EditText"))] == ["", "二", ""]


def test_text_that_a_widget_ignored_is_reported(phone, brief_waits):
    with pytest.raises(OutcomeUnknown, match="did not take the text"):
        phone.set_text(Selector(id="status"), "x")


@every_profile
def test_a_password_can_be_replaced_though_it_looks_the_same(sim, phone, brief_waits):
    sim.open("settings")

    for password in ("one", "two"):
        assert phone.set_text(Selector(id="password"), password)
        assert sim.app.password.text == password


@every_profile
def test_typing_adds_to_the_focused_field_and_restores_the_clipboard(sim, phone, brief_waits):
    with pytest.raises(NotSent, match="focus"):
        phone.type_text("x")
    phone.set_clipboard("剪贴板")
    phone.set_text(Selector(id="note"), "a")

    phone.type_text("好😀")

    assert (sim.app.note.text, phone.get_clipboard()) == ("a好😀", "剪贴板")
    assert phone.clear_text()
    assert sim.app.note.text == ""


@every_profile
def test_back_is_pressed_only_while_there_is_a_keyboard_to_hide(sim, phone):
    tap(phone, id="note")

    phone.hide_keyboard()
    phone.hide_keyboard()

    assert not sim.display.keyboard_shown
    assert phone.foreground_app() == PACKAGE


# Gestures, apps and power


@every_profile
def test_gestures_reach_the_app(sim, phone):
    sim.open("feed")
    post = phone.find(Selector(text="Post 1")).center
    phone.long_press(*post)
    phone.double_tap(*post)
    phone.swipe(500, 1500, 500, 500, 0.1)
    assert sim.app.posts[0].saved
    assert calls(sim).count("click") == 3
    assert phone.find(Selector(id="post_title")).text != "Post 1"

    sim.open("settings")
    phone.drag(*phone.find(Selector(id="drag_source")).center, *phone.find(Selector(id="drop_target")).center)
    phone.pinch(*phone.find(Selector(id="pinch_target")).center, 200, 400)
    assert (sim.app.dropped, sim.app.zoom) == (True, 2)


@pytest.mark.parametrize(("start", "end", "seconds"), [(200, 300, 0.3), (434, 200, 0.3), (201, 407, 2), (100, 900, 0)])
def test_a_pinch_goes_its_whole_way(sim, phone, start, end, seconds):
    sim.open("settings")

    phone.pinch(*phone.find(Selector(id="pinch_target")).center, start, end, seconds)

    assert sim.app.zoom == pytest.approx(end / start, rel=0.03)


@pytest.mark.parametrize(
    "call",
    [
        lambda phone: phone.tap(-1, 5),
        lambda phone: phone.swipe(1, 1, 9, 9, 3600),
        lambda phone: phone.press_key("any"),
        lambda phone: phone.rotate("sideways"),
        lambda phone: phone.open_app("a; reboot"),
        lambda phone: phone.shell(["echo", "x" * 70_000]),
    ],
)
def test_a_senseless_request_is_refused_before_it_reaches_the_phone(sim, phone, call):
    with pytest.raises(NotSent):
        call(phone)
    assert not sim.requests


@both_doors
def test_shell_arguments_stay_text_and_files_arrive_whole(sim, phone, tmp_path):
    text = "$(id); 'a' \"b\" X4EXIT:7 中"
    assert phone.shell(["echo", text]) == (f"{text}\n", 0)
    assert phone.shell(["false"]).exit_code == 1

    (tmp_path / "a").write_text(text * 5000, encoding="utf-8")
    with (tmp_path / "a").open("rb") as file:
        phone.push(file, "/sdcard/视频 1.txt")
    assert phone.read(Command.USERS_COMMAND(words=["cat", "/sdcard/视频 1.txt"])).output == text * 5000


@both_doors
def test_a_command_too_long_for_android_6_does_not_bring_adb_down(sim, phone):
    sim.properties["ro.build.version.sdk"] = "23"

    for run in (phone.shell, lambda words: phone.read(Command.USERS_COMMAND(words=words))):
        with pytest.raises(NotSent, match="4072 bytes"):
            run(["echo", "x" * 5000])
        assert run(["echo", "x" * 4067]).exit_code == 0


@both_doors
def test_a_newer_android_takes_a_long_command(phone):
    assert len(phone.shell(["echo", "x" * 50_000]).output) == 50_001


@every_profile
def test_an_app_that_is_not_installed_is_named(phone):
    with pytest.raises(AppMissing, match=r"com\.example\.absent"):
        phone.open_app("com.example.absent")


def test_an_app_opens_after_an_update_renamed_its_activity(sim, phone):
    phone.open_app(PACKAGE)
    phone.stop_app(PACKAGE)
    sim.packages[PACKAGE].activity = ".Splash"

    phone.open_app(PACKAGE)

    assert phone.foreground_app() == PACKAGE


def test_an_app_opens_on_an_android_that_cannot_name_its_activity(sim, phone):
    phone.stop_app(PACKAGE)
    sim.canned["cmd"] = "/system/bin/sh: cmd: not found\n"
    sim.has_keys = False

    phone.open_app(PACKAGE)

    assert phone.foreground_app() == PACKAGE


@every_profile
def test_links_permissions_and_app_data(sim, phone):
    phone.open_link("demo://profile?a=1&b=$HOME")
    assert sim.app.screen == "profile"
    assert [event.text for event in sim.events if event.kind == "link"] == ["demo://profile?a=1&b=$HOME"]

    phone.grant_permission(PACKAGE, "camera")
    assert sim.packages[PACKAGE].permissions["android.permission.CAMERA"]
    phone.clear_app_data(PACKAGE)
    assert not sim.packages[PACKAGE].permissions["android.permission.CAMERA"]

    with pytest.raises(Refused, match="unable to resolve"):
        phone.open_link("nothing://here")
    with pytest.raises(Refused, match="has not requested"):
        phone.grant_permission(PACKAGE, "SEND_SMS")


def test_a_screenshot_falls_back_on_androids_own_tool(sim, phone):
    sim.on_next(is_call("takeScreenshot"), faults.REFUSE)
    sim.displays = 2

    assert Image.open(io.BytesIO(phone.screenshot()), formats=["JPEG"]).size == phone.size()


@every_profile
def test_the_screen_turns_sleeps_and_wakes(phone):
    width, height = phone.size()
    phone.rotate("left")
    assert phone.size() == (height, width)

    phone.screen_off()
    assert not phone.is_screen_on()
    phone.wake()
    assert phone.is_screen_on()


@pytest.mark.parametrize("pin", [None, "2468"])
@every_profile
def test_a_sleeping_locked_phone_is_unlocked(sim, phone, brief_waits, pin):
    sim.lock(pin)
    assert phone.is_locked()

    phone.unlock(pin or "")

    assert phone.is_screen_on()
    assert not sim.locked


@pytest.mark.parametrize(
    ("fault", "error"),
    [(None, Locked), (faults.LOSE_REPLY, OutcomeUnknown), (Fault("drop", acts=False), OutcomeUnknown)],
)
def test_a_pin_is_tried_once_and_never_shown(sim, phone, brief_waits, fault, error):
    sim.lock("2468")
    sim.on_next(is_call("input"), lambda request: fault)

    with pytest.raises(error) as caught:
        phone.unlock("975319")

    assert "975319" not in f"{caught.value} {caught.value.phrase!r} {caught.value.__cause__!r}"
    assert calls(sim).count("input") == 1


def test_a_phone_is_used_again_after_a_reboot(sim, phone):
    phone.size()
    sim.boot_seconds = 0

    phone.reboot()
    wait_until(lambda: sim.link_up)

    assert [event.kind for event in sim.events].count("reboot") == 1
    assert phone.foreground_app() != PACKAGE
