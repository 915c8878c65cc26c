"""Stock adbutils and uiautomator2, through the simulated adb server and through the real one."""

import os
import threading

import adbutils
import pytest

from simulator import PACKAGE, faults
from tests.support.waiting import wait_until

pytestmark = [pytest.mark.parametrize("door", ["server", "adbd"]), pytest.mark.slow]


def element(d, name, **more):
    return d(resourceId=f"{PACKAGE}:id/{name}", **more)


def state(client, serial):
    return next((info.state for info in client.list() if info.serial == serial), None)


def test_a_stock_script_checks_an_account_in(d, world):
    d.app_start(PACKAGE, stop=True)
    element(d, "switch_account").click()
    assert [row.get_text() for row in element(d, "account_row")] == ["10001", "10002", "10003"]
    d.xpath('//*[@text="10002"]').click()
    element(d, "note").set_text("早上好")
    d.send_keys(" 🌞")
    assert d(text="Not checked in yet").exists
    element(d, "checkin").click()

    assert element(d, "status").get_text() == "Checked in today"
    assert [(c.account, c.serial, c.note) for c in world.checkins] == [("10002", "sim-1", "早上好 🌞")]
    assert d.app_current()["package"] == d.info["currentPackageName"] == PACKAGE
    assert d.screenshot().size == d.adb_device.screenshot(error_ok=False).size == d.window_size() == (1080, 1920)


def test_files_and_exit_codes_cross_the_wire_whole(adb):
    data = os.urandom(700_000)
    adb.sync.push(data, "/sdcard/blob", check=True)

    assert adb.sync.read_bytes("/sdcard/blob") == adb.shell("cat /sdcard/blob", encoding=None) == data
    assert [entry.path for entry in adb.sync.list("/sdcard")] == ["blob"]
    result = adb.shell2("echo out; nothing", v2=True)
    assert (result.stdout, result.returncode) == ("out\n", 127)
    assert "not found" in result.stderr


def test_the_server_lives_as_long_as_its_shell_and_only_one_fits(d, adb, phone):
    second = adb.shell("CLASSPATH=/data/local/tmp/u2.jar app_process / com.wetest.uia2.Main -p 9008")
    assert "already registered" in second
    assert phone.server_running

    d.stop_uiautomator(wait=False)
    wait_until(lambda: not phone.server_running)
    with pytest.raises(adbutils.AdbError, match="closed"):
        adb.create_connection(adbutils.Network.TCP, 9008)


def test_a_dropped_link_takes_the_server_with_it_and_can_come_back(d, adb, client, phone, world):
    phone.on_next_tap("checkin", faults.DROP_LINK_AFTER)
    with pytest.raises(ConnectionError):
        element(d, "checkin").click()

    assert len(world.checkins) == 1
    wait_until(lambda: state(client, adb.serial) == "offline" and not phone.server_running)
    phone.restore_link()
    wait_until(lambda: state(client, adb.serial) == "device")
    assert adb.getprop("ro.serialno") == phone.fingerprint


def test_an_unauthorized_phone_serves_nothing_until_its_owner_agrees(adb, client, phone):
    phone.unauthorize()
    wait_until(lambda: state(client, adb.serial) == "unauthorized")
    with pytest.raises(adbutils.AdbError, match="unauthorized"):
        adb.shell("echo hi")

    phone.authorize()
    wait_until(lambda: state(client, adb.serial) == "device")
    assert adb.shell("echo hi") == "hi"


def test_a_frozen_phone_is_listed_but_answers_only_when_thawed(adb, client, phone):
    phone.freeze()
    answers = []
    asking = threading.Thread(target=lambda: answers.append(adb.shell("echo hi")))
    asking.start()
    asking.join(0.2)
    assert (answers, state(client, adb.serial)) == ([], "device")

    phone.thaw()
    asking.join()
    assert answers == ["hi"]
