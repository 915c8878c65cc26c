"""Every shell line that the product can send, through the real mksh and toybox.

A check names the commands that it covers, and fails unless mksh ran them. A command with no check fails too.
"""

import ast
import io
import os
import re
import string
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from PIL import Image

from devices.discovery import hardware_ids
from devices.driver import NotSent, Phone, gallery, package_manager
from devices.driver.commands import Command
from devices.driver.errors import InstallRefused
from devices.driver.package_manager import PackageManager
from devices.driver.read_only import ReadOnlyDevice
from devices.health import device_info, selftest
from devices.screen.selectors import Selector
from jobs.steps.shell import script
from simulator import PACKAGE, World, apks
from tests.support.real_shell import add_phone, commands_in, commands_run
from tests.support.waiting import wait_until

pytestmark = pytest.mark.slow

PROJECT = Path(__file__).resolve().parents[2]
AWKWARD = "a b  'c' \"d\" $HOME `id` $(id) \\ ; & | * ~ # ! %s -n 早上好 😀"
COVERED = set()


def covers(*commands):
    COVERED.update(commands)
    return pytest.mark.parametrize("must_run", [set(commands)], ids=[""])


@pytest.fixture
def world(monkeypatch):
    with World() as world:
        monkeypatch.setenv("ANDROID_ADB_SERVER_PORT", str(world.serve_adb_server()))
        yield world


@pytest.fixture
def sim(world, must_run):
    sim = add_phone(world, "sim-1", profile="xiaomi-clone")
    yield sim
    assert must_run <= commands_run(sim)


@pytest.fixture
def phone(sim):
    with Phone(sim.serial) as phone:
        yield phone


def sh(phone, line, **options):
    return phone.shell(["sh", "-c", line], **options)


def servers(phone):
    return phone.read(Command.FIND_SERVERS()).output.split()


def test_every_command_has_a_check():
    assert set(Command) - COVERED == set()


def test_every_command_has_its_evidence_in_the_docs():
    page = (PROJECT / "docs/developers/phone-commands.md").read_text(encoding="utf-8")

    assert [command.name for command in Command if f"`{command.name}`" not in page] == []


def test_a_line_that_is_not_on_the_list_is_noticed():
    assert commands_in("wm size; echo; echo ==; getprop 'a b'") == {Command.SCREEN_SIZE, Command.PROPERTY}
    for line in ("uptime", "getprop a; uptime", "getprop a | tail", "getprop $(id)"):
        with pytest.raises(AssertionError, match="not in devices/driver/commands"):
            commands_in(line)


def test_the_product_has_no_other_way_to_a_shell():
    """The type checker sees to it that the driver sends nothing but a `Line`."""
    found = set()
    for path in (path for app in PROJECT.glob("*/apps.py") for path in app.parent.rglob("*.py")):
        source, name = path.read_text(encoding="utf-8"), path.relative_to(PROJECT).as_posix()
        if re.search(r"""["'](shell|exec)[:,]\S""", source):
            found.add((name, "service"))
        if "driver.commands import" in source and re.search(r"\bLine\(|cast\(.?Line", source):
            found.add((name, "Line"))
        if "USERS_COMMAND(" in source:
            found.add((name, "USERS_COMMAND"))
        for call in ast.walk(ast.parse(source)) if re.search(r"\.(shell|query)\(", source) else ():
            called = ast.unparse(call.func) if isinstance(call, ast.Call) else ""
            if re.search(r"\.shell$|(?<!adb_device)(?<!session)(?<!^self)\.query$", called):
                found.add((name, "words"))

    assert found == {
        ("devices/driver/adb_device.py", "service"),
        ("devices/driver/adb_device.py", "words"),  # adbutils' `shell`, which is given a `Line`.
        ("devices/driver/automation_server.py", "service"),
        ("devices/driver/shell.py", "USERS_COMMAND"),
        ("jobs/steps/shell.py", "words"),
    }


@covers(Command.USERS_COMMAND)
def test_the_shell_is_mksh_with_toybox_and_sees_nothing_of_this_computer(sim, phone):
    def inside(line):
        return sh(phone, line).output.strip()

    assert "MIRBSD KSH" in inside("echo $KSH_VERSION")
    assert "toybox" in inside("grep --version")
    for kind in ("pid", "mnt", "net"):
        assert inside(f"readlink /proc/self/ns/{kind}") != str(Path(f"/proc/self/ns/{kind}").readlink())
    assert sh(phone, f"ls {__file__}").exit_code
    assert "Read-only" in inside("touch /usr/planted")


def test_without_namespaces_there_is_no_real_shell(world, tmp_path, monkeypatch):
    add_phone(world, "works")
    (tmp_path / "unshare").write_text("#!/bin/sh\necho unshare failed: Operation not permitted; exit 1\n")
    (tmp_path / "unshare").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")

    monkeypatch.delenv("CI", raising=False)
    with pytest.raises(pytest.skip.Exception, match="Operation not permitted"):
        add_phone(world, "refused")
    monkeypatch.setenv("CI", "true")
    with pytest.raises(pytest.fail.Exception, match="Operation not permitted"):
        add_phone(world, "refused")
    assert [phone.serial for phone in world.phones] == ["works"]


@covers(Command.PROPERTY, Command.ANDROID_ID, Command.BOOT_ID, Command.REBOOT)
def test_a_phone_says_who_it_is_and_a_restart_changes_only_its_boot_id(sim, phone):
    sim.settings["secure"]["android_id"], sim.boot_seconds = "ab12", 0
    before = hardware_ids.read(sim.serial)

    phone.reboot()
    wait_until(lambda: sim.link_up)

    after = hardware_ids.read(sim.serial)
    assert before[:3] == after[:3] == (sim.fingerprint, "ab12", "Simulated phone") == phone.identify()
    assert hardware_ids.are_twins(before, after)


@covers(Command.BATTERY, Command.SCREEN_SIZE, Command.FREE_STORAGE, Command.SCREEN_DENSITY, Command.WIFI_ADDRESS)
def test_the_readings(sim, phone):
    read_only_device = ReadOnlyDevice(sim.serial)
    readings = device_info.DeviceInfo.from_answers(read_only_device.read(device_info.COMMANDS))

    assert readings[:3] == ((87, False, 28.5), "10", "1080x1920")
    # The disk is this computer's, and others write to it meanwhile.
    disk = os.statvfs(sim.real_shell.root)
    assert readings.free_storage == pytest.approx(disk.f_bfree * disk.f_frsize, abs=2**30)
    assert package_manager.read_traits(read_only_device) == (29, ["arm64-v8a", "armeabi-v7a", "armeabi"], 420, "zh")
    assert f"inet {sim.ip}/" in phone.read(Command.WIFI_ADDRESS()).output


@covers(Command.SCREENSHOT)
def test_a_screenshot_arrives_whole_without_its_warning(sim):
    sim.displays = 2

    assert Image.open(io.BytesIO(ReadOnlyDevice(sim.serial).screenshot())).size == (1080, 1920)


@covers(Command.KEYGUARD_STATE, Command.DISMISS_KEYGUARD, Command.KEYBOARD_STATE, Command.COLLAPSE_SHADE)
def test_the_lock_screen_the_keyboard_and_the_shade(sim, phone):
    sim.lock("0042")
    assert phone.is_locked()

    phone.unlock("0042")
    phone.collapse_shade()

    assert (sim.locked, phone.is_locked(), phone.is_keyboard_shown()) == (False, False, False)
    assert "collapse_shade" in [event.kind for event in sim.events]
    sim.display.keyboard_shown = True
    assert phone.is_keyboard_shown()


@covers(Command.TYPE_KEYS, Command.RUN_INPUT)
def test_keys_are_typed_as_they_are_written_and_stay_out_of_logcat(sim, phone):
    sim.properties["ro.build.version.sdk"] = "37"
    sim.open("home")
    phone.tap(*phone.find(Selector(id="note")).center)

    @settings(max_examples=15)
    @given(st.text("%s '\"\\$-a"))
    @example("hunter2 100%sure %%s % s")
    @example(string.punctuation)
    def check(text):
        sim.app.note.text = ""
        phone.type_keys(text)
        assert sim.app.note.text == text

    check()
    assert any(line.startswith("adbd:") for line in sim.logcat)
    assert "hunter2" not in str(sim.logcat)
    for text in ("你好", "a\n"):
        with pytest.raises(NotSent, match="typed as keys"):
            phone.type_keys(text)


@covers(Command.USERS_COMMAND)
@pytest.mark.parametrize("private", [False, True])
def test_a_value_reaches_a_users_command_as_text(sim, phone, private):
    def printed(value):
        line = script("""printf '[%s]' ${v} "<${v}>" '<${v}>'; exit 3""", lambda name: value)
        return sh(phone, line, private=private)

    @settings(max_examples=25)
    @given(st.text(st.characters(exclude_characters="\0\r", exclude_categories=["Cs"]), max_size=20))
    @example(AWKWARD)
    @example("\x03\x04\x11\x13\x1a\n" * 2000)
    def check(value):
        assert printed(value) == (f"[{value}][<{value}>][<{value}>]", 3)

    check()


@covers()
def test_a_private_line_that_arrives_in_part_is_not_run(sim):
    line = Command.RUN_INPUT(size=100)
    shell = sim.world.call(lambda: sim.world.spawn(sim.real_shell.run(line, print, print, b"reboot;")))
    wait_until(lambda: sim.real_shell.lines)

    with Phone(sim.serial) as phone:

        def is_waiting():
            return sh(phone, "grep -l 'read -r[N]' /proc/[0-9]*/cmdline").exit_code == 0

        wait_until(is_waiting)
        sim.world.call(shell.cancel)
        wait_until(lambda: not is_waiting())
    assert ["reboot"] not in sim.commands


@covers(Command.LAUNCHER_ACTIVITIES, Command.LIST_USERS, Command.START_ACTIVITY, Command.STOP_APP, Command.OPEN_LINK)
def test_each_copy_of_an_app_is_opened_and_stopped(sim, phone):
    def in_front():
        return sim.display.foreground, sim.display.user

    sim.packages[PACKAGE].activity = ".Main$Inner"
    phone.open_app(PACKAGE, restart=True)
    assert in_front() == (PACKAGE, 0)
    phone.open_link(link := f"demo://feed?q={AWKWARD}", PACKAGE, 999, private=True)
    phone.stop_app(PACKAGE)
    assert (in_front(), sim.display.copies[999].screen) == ((PACKAGE, 999), "feed")
    phone.stop_app(PACKAGE, 999)

    assert sim.display.foreground != PACKAGE
    assert [event.text for event in sim.events if event.kind == "link"] == [link]


@covers(Command.START_BY_MONKEY)
def test_monkey_leaves_a_held_rotation_as_it_was(sim, phone):
    (sim.real_shell.root / "system/bin/cmd").unlink()
    sim.settings["system"] |= (held := {"accelerometer_rotation": "0", "user_rotation": "1"})

    phone.open_app("com.android.settings")

    assert sim.display.foreground == "com.android.settings"
    assert sim.settings["system"].items() >= held.items()


@covers(Command.GRANT_PERMISSION, Command.CLEAR_APP)
def test_permissions_are_granted_and_cleared(sim, phone):
    granted = sim.packages[PACKAGE].permissions

    phone.grant_permission(PACKAGE, "camera")
    assert granted["android.permission.CAMERA"]
    phone.clear_app_data(PACKAGE)
    assert not granted["android.permission.CAMERA"]


@covers(
    *(Command.INSTALL, Command.INSTALL_EXISTING, Command.LIST_PACKAGES, Command.PACKAGE_VERSION, Command.PACKAGE_FILES),
    *(Command.LIST_SYSTEM_PACKAGES, Command.UNINSTALL, Command.UNINSTALL_FOR_ALL_USERS, Command.REMOVE_FILES),
)
def test_an_app_is_installed_copied_and_removed(sim, phone):
    packages, other, apk = PackageManager(phone), "com.example.other", apks.build(7, "com.example.other")

    packages.stage(io.BytesIO(apk))
    packages.install()
    packages.unstage()
    assert (packages.version_of(other), sim.packages[other].users) == (7, {0})
    assert sim.files.names_in("/data/local/tmp") == []
    phone.pull(*packages.apks_of(other), pulled := io.BytesIO(), len(apk))
    assert pulled.getvalue() == apk

    assert PackageManager(phone, 999).install_existing(other)
    packages.uninstall(other)
    assert (packages.version_of(other), packages.shared_version_of(other)) == (None, 7)
    packages.uninstall_for_all_users(other)
    assert packages.shared_version_of(other) is None


@covers(
    *(Command.CREATE_INSTALL_SESSION, Command.WRITE_INSTALL_SESSION),
    *(Command.COMMIT_INSTALL_SESSION, Command.ABANDON_INSTALL_SESSION),
)
def test_splits_are_installed_in_a_session_which_a_failure_abandons(sim, phone):
    packages = PackageManager(phone)
    for split in ("", "config.zh"):
        packages.stage(io.BytesIO(apks.build(2, split=split)))

    packages.install()
    assert sim.packages[PACKAGE].apks == ["base.apk", "split_config.zh.apk"]

    sim.files.remove(package_manager.STAGING.format(1))
    with pytest.raises(InstallRefused, match="Unable to open file"):
        packages.install()
    assert sim.installer.sessions == {}


@covers(Command.LIST_FILES, Command.SCAN_MEDIA, Command.FIND_MEDIA, Command.MAKE_FOLDER)
def test_pictures_and_expansion_files(sim, phone):
    sim.properties["ro.build.version.sdk"] = "33"
    packages, names = PackageManager(phone), {"封面 1 $a.png", "b.png"}
    assert gallery.file_names(phone.read_only()) == set()

    for name in names:
        phone.push(io.BytesIO(b"picture"), f"{gallery.FOLDER}/{name}")
        gallery.scan_file(phone, name)
    packages.push_expansion(io.BytesIO(b"levels"), PACKAGE, "main.obb")

    assert gallery.file_names(phone.read_only()) == names == {path.rpartition("/")[2] for path in sim.gallery}
    assert (sim.real_shell.root / f"sdcard/Android/obb/{PACKAGE}/main.obb").read_bytes() == b"levels"


@covers(Command.TOYBOX_VERSION, Command.SYSTEM_SETTING)
def test_the_self_test_passes(phone):
    report = selftest.run(phone)

    assert {row["check"]: row["detail"] for row in report if row["result"] != "ok"} == {}
    assert re.search(r"^toybox \d", report[0]["transcript"], re.MULTILINE)


@covers(Command.CRASH_LOG)
def test_the_self_test_reads_the_crash_log_of_a_server_that_does_not_start(sim, phone):
    sim.canned["app_process"] = "Killed\n"
    sim.logcat.add("AndroidRuntime: java.lang.VerifyError: of somebody's account")

    (failed,) = (row["transcript"] for row in selftest.run(phone) if row["result"] == "failed")

    assert "java.lang.VerifyError" in failed and "account" not in failed


@covers(Command.CHECKSUMS, Command.START_SERVER, Command.FIND_SERVERS, Command.KILL, Command.SILENCE_LOG)
def test_a_leftover_server_is_killed_and_nothing_else(sim, phone):
    sh(phone, "trap '' HUP; sleep 999 </dev/null >/dev/null 2>&1 &")
    with Phone(sim.serial) as earlier:
        earlier.size()
        leftover, processes = sim.server, set(servers(phone))
        jar = (sim.real_shell.root / "data/local/tmp/u2.jar").stat()

        assert phone.size() == (1080, 1920)

        assert leftover.ended.is_set()
        assert len(servers(phone)) == len(processes) > 0
        assert processes.isdisjoint(servers(phone))
    assert sh(phone, "pidof sleep").exit_code == 0
    assert (sim.real_shell.root / "data/local/tmp/u2.jar").stat().st_mtime_ns == jar.st_mtime_ns
    assert sim.properties["log.tag.UiObject"] == "S"
    phone.close()
    wait_until(lambda: not servers(phone))


@covers(Command.FIND_LISTENERS)
def test_the_kernel_shows_a_server_that_is_open_to_the_network(sim, phone):
    sim.server_flaw = "listens_everywhere"

    with pytest.raises(NotSent, match="listens on ::, which is open"):
        phone.size()

    wait_until(lambda: not servers(phone))


@covers(Command.SERVER_USAGE)
def test_a_phone_that_rejects_the_dex_is_told_from_one_that_cannot_run_the_jar(sim, phone):
    sim.server_flaw = "rejects_dex"

    with pytest.raises(NotSent, match="rejected the file"):
        phone.size()


@covers(Command.OLD_CHECKSUMS)
def test_a_phone_without_toybox_is_not_sent_the_jar_again(sim, phone):
    (sim.real_shell.root / "system/bin/toybox").unlink()
    jar = sim.real_shell.root / "data/local/tmp/u2.jar"
    phone.size()
    os.utime(jar, (0, 0))
    phone.close()

    assert phone.size() == (1080, 1920)
    assert jar.stat().st_mtime == 0
