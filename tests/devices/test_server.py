"""Starting the on-phone server, keeping it private, and naming the cause when that fails."""

import ipaddress
import socket
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from devices.driver import NotSent, Phone, ServerExposed, Unreachable, Unreadable, automation_server
from devices.driver.commands import Command
from devices.screen.selectors import Selector
from simulator import PROFILES, World, faults
from simulator.shell import procfs

SECRET = "hunter2-planted"
FLAWS = {
    "rejects_dex": "rejected the file",
    "listens_everywhere": "listens on ::, which is open",
    "hides_sockets": "does not show where",
    "keeps_logging": "log be turned off",
}


@pytest.fixture
def world():
    with World() as world:
        yield world


@pytest.fixture
def port(world):
    return world.serve_adb_server()


@pytest.fixture
def sim(request, world):
    sim = world.add_phone("sim-1", accounts=["10001"], **getattr(request, "param", {}))
    sim.open("home")
    return sim


@pytest.fixture
def phone(sim, port):
    with Phone(sim.serial, port) as phone:
        yield phone


def launches(sim):
    return [command[2] for command in sim.commands if command[0] == "app_process" and "-p" in command]


@pytest.mark.parametrize("sim", [{"profile": name} for name in PROFILES], ids=list(PROFILES), indirect=True)
def test_the_server_listens_on_loopback_and_logs_nothing_that_it_is_sent(sim, phone):
    phone.set_text(Selector(id="note"), SECRET)
    phone.set_clipboard(SECRET)
    phone.find(Selector(text=SECRET))

    assert sim.server.address == "127.0.0.1"
    assert not any(SECRET in line for line in sim.logcat)
    assert sim.files.get(automation_server.DEX_PATH).mode == 0o444


def test_with_the_dex_alone_typed_text_would_still_be_logged(sim, phone):
    sim.server_flaw, phone.server.may_run = "keeps_logging", lambda exposure: True

    phone.set_text(Selector(id="note"), SECRET)

    assert f"UiObject: Setting text to '{SECRET}'." in sim.logcat


def test_the_log_is_silenced_once_for_each_boot(sim, phone):
    sim.boot_seconds = 0
    for between in (sim.crash_server, sim.reboot, sim.crash_server):
        phone.screen()
        between()
        sim.restore_link()

    assert sim.commands.count(["setprop", "log.tag.UiObject", "S"]) == 2


@pytest.mark.parametrize("flaw", FLAWS)
def test_a_server_that_cannot_be_kept_private_is_stopped_and_gets_no_call(sim, phone, flaw):
    sim.server_flaw = flaw

    for call in (lambda: phone.tap(500, 640), phone.screenshot):
        with pytest.raises(ServerExposed, match=FLAWS[flaw]):
            call()

    assert not sim.server_running
    assert launches(sim) == ["com.wetest.uia2.MainOnLoopback"]
    assert not any(request.kind == "rpc" for request in sim.requests)


@pytest.mark.parametrize("flaw", FLAWS)
def test_with_consent_an_exposed_server_is_used(sim, phone, flaw):
    told = []
    sim.server_flaw, phone.server.may_run = flaw, lambda exposure: told.append(str(exposure)) or True

    assert phone.set_text(Selector(id="note"), SECRET)

    assert len(told) == 1 and FLAWS[flaw] in told[0]
    assert any(SECRET in line for line in sim.logcat) == (flaw == "keeps_logging")


@pytest.mark.parametrize("fault", ["LOSE_REPLY", "DROP_LINK_AFTER"])
def test_consent_does_not_open_a_server_that_failed_for_another_reason(sim, phone, fault):
    phone.server.may_run = lambda exposure: True
    sim.canned["app_process / com.wetest.uia2.MainOnLoopback -p 9008"] = ""
    sim.on_next(lambda request: request.method == "app_process", getattr(faults, fault))

    with pytest.raises(NotSent):
        phone.screen()

    assert "com.wetest.uia2.Main" not in launches(sim)


def test_a_damaged_dex_is_copied_again(sim, phone):
    sim.files.write(automation_server.DEX_PATH, b"half of it", 0o444)

    phone.screen()

    assert sim.server.has_dex


def test_a_leftover_server_is_found_through_proc(sim, phone, port):
    with Phone(phone.serial, port) as earlier:
        earlier.screen()
        leftover = sim.server

        phone.screen()

        assert leftover.ended.is_set()
        assert ["kill", "-9", str(leftover.pid)] in sim.commands


def test_a_server_that_cannot_be_killed_is_never_used(sim, phone, port, monkeypatch):
    with Phone(phone.serial, port) as other_tool:
        other_tool.screen()
        monkeypatch.setattr(automation_server, "STOP_SECONDS", 0.2)
        sim.canned["kill"] = ""

        with pytest.raises(Unreadable, match="Another automation tool"):
            phone.tap(500, 640)
        assert not sim.events


@given(st.ip_addresses(), st.integers(1, 65535))
def test_any_address_is_read_back_from_the_table_of_sockets(address, other_port):
    table = procfs._listener(str(address), automation_server.PORT) + procfs._listener("::", other_port)

    found = automation_server.listening_addresses(table)

    assert found[0] == (getattr(address, "ipv4_mapped", None) or address)
    assert len(found) == 1 + (other_port == automation_server.PORT)


@pytest.mark.skipif(sys.platform != "linux", reason="It reads Linux's /proc.")
def test_the_kernels_own_table_is_understood(monkeypatch):
    with socket.create_server(("127.0.0.2", 0)) as listener, socket.create_connection(listener.getsockname()):
        monkeypatch.setattr(automation_server, "PORT", listener.getsockname()[1])

        assert ipaddress.ip_address("127.0.0.2") in automation_server.listening_addresses(
            Path("/proc/net/tcp").read_text()
        )


# An error names its real cause


def lose_every_reply_of(program):
    return lambda sim: sim.intercept(lambda request: faults.LOSE_REPLY if request.method == program else None)


@pytest.mark.parametrize(
    ("trouble", "cause"),
    [
        (lose_every_reply_of("grep"), "“grep” gave no complete answer"),
        (lose_every_reply_of("dumpWindowHierarchy"), "keeps failing at dumpWindowHierarchy"),
        (lambda sim: sim.canned.update(app_process="java.lang.NoSuchMethodError: x\n\tat y\nKilled"), "NoSuchMethod"),
        (lambda sim: sim.canned.update(app_process="[server] INFO: clipboard changes to:x"), "gave no reason"),
        (lambda sim: setattr(sim.storage, "free", 10), "free space"),
    ],
)
def test_a_phone_that_answers_is_not_said_to_need_its_cable_checked(sim, phone, trouble, cause):
    trouble(sim)

    with pytest.raises(NotSent, match=cause) as raised:
        phone.screen()

    assert "cable" not in str(raised.value)
    assert not isinstance(raised.value, Unreachable | ServerExposed)


def test_a_slow_command_is_named_as_such(phone):
    with pytest.raises(Unreachable, match="“sleep” timed out") as raised:
        phone.read(Command.USERS_COMMAND(words=["sleep", "600"]), 0.2)

    assert "cable" not in str(raised.value)


@pytest.mark.parametrize("during", ["grep", "app_process", "dumpWindowHierarchy"])
def test_a_phone_that_is_unplugged_midway_is_said_to_be_unreachable(sim, phone, during):
    sim.on_next(lambda request: request.method == during, lambda request: sim.unplug())

    with pytest.raises(Unreachable, match="cable"):
        phone.screen()
