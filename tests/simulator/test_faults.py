import json
import socket

import adbutils
import pytest
import uiautomator2

from simulator import PACKAGE, World, faults
from tests.support.waiting import wait_until

pytestmark = pytest.mark.slow

CHECKIN = (540, 640)


def post(adb, message, timeout=30):
    body = json.dumps(message, ensure_ascii=False).encode()
    with adb.create_connection(adbutils.Network.TCP, 9008) as connection:
        connection.settimeout(timeout)
        head = b"POST /jsonrpc/0 HTTP/1.1\r\nConnection: close\r\nContent-Length: %d\r\n\r\n" % len(body)
        connection.sendall(head + body)
        reply = b"".join(iter(lambda: connection.recv(65536), b""))
    return json.loads(reply.partition(b"\r\n\r\n")[2]) if reply else None


def call(method, *params):
    return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}


def outcome(reply):
    return reply and (reply["error"]["message"] if "error" in reply else reply["result"])


@pytest.mark.parametrize(
    ("fault", "taps", "answer", "server_survives"),
    [
        (faults.LOSE_REQUEST, 0, None, True),
        (faults.LOSE_REPLY, 1, None, True),
        (faults.CRASH_BEFORE, 0, None, False),
        (faults.CRASH_AFTER, 1, None, False),
        (faults.DROP_LINK_BEFORE, 0, None, False),
        (faults.DROP_LINK_AFTER, 1, None, False),
        (faults.DEAD_OBJECT, 1, "android.os.DeadObjectException", True),
        (faults.REFUSE, 0, False, True),
        (faults.SECURITY_EXCEPTION, 0, "java.lang.SecurityException", True),
        (faults.delay(0.01), 1, True, True),
    ],
)
def test_each_fault_acts_and_answers_as_its_name_says(d, adb, phone, world, fault, taps, answer, server_survives):
    fired = phone.on_next_tap("checkin", fault)

    assert outcome(post(adb, call("click", *CHECKIN))) == answer
    assert fired.is_set()
    assert len(world.checkins) == taps
    wait_until(lambda: phone.server_running == server_survives)


def test_stock_uiautomator2_taps_twice_after_a_dead_object(d, phone, world):
    phone.on_next_tap("checkin", faults.DEAD_OBJECT)
    d(text="Check in").click()

    assert len(world.checkins) == 2


@pytest.mark.parametrize("fault", [faults.HANG_AFTER, faults.delay(1)])
def test_a_tap_lands_although_its_sender_gave_up(d, adb, phone, world, fault):
    phone.on_next_tap("checkin", fault)
    with pytest.raises(socket.timeout):
        post(adb, call("click", *CHECKIN), timeout=0.05)

    wait_until(lambda: len(world.checkins) == 1)


def test_a_pending_tap_dies_with_the_server(d, adb, phone, world):
    phone.on_next_tap("checkin", lambda request: adb.shell("pkill -f com.wetest.uia2.Main") and None)

    assert post(adb, call("click", *CHECKIN)) is None
    assert (world.checkins, phone.server_running) == ([], False)


def test_a_hook_sees_what_a_request_would_hit_and_can_look_after_it_landed(d, phone, world):
    seen = []

    def hook(request):
        if request.is_tap:
            seen.append((request.kind, request.method, request.target, len(world.checkins)))
            return faults.after(lambda: seen.append(len(world.checkins)))
        return None

    remove = phone.intercept(hook)
    d(text="Check in").click()
    d.shell("input tap {} {}".format(*CHECKIN))
    remove()
    d.click(*CHECKIN)

    target = f"{PACKAGE}:id/checkin"
    assert seen == [("rpc", "click", target, 0), 1, ("shell", "input", target, 1), 2]


def test_shell_requests_suffer_faults_too(adb, phone, world):
    phone.open("home")
    phone.on_next_tap("checkin", faults.SECURITY_EXCEPTION)
    refused = adb.shell2("input tap {} {}".format(*CHECKIN))
    assert (refused.returncode, "INJECT_EVENTS" in refused.output, world.checkins) == (255, True, [])

    phone.on_next_tap("checkin", faults.LOSE_REPLY)
    assert adb.shell("input tap {} {}; echo done".format(*CHECKIN)) == ""
    assert len(world.checkins) == 1


def test_a_phone_that_refuses_input_admits_it_only_for_a_tap_by_coordinates(d, phone):
    phone.refuses_input = "silently"
    assert d.jsonrpc.click(*CHECKIN) is False
    assert d.jsonrpc.click(d(text="Check in").selector) is True

    phone.refuses_input = "exception"
    with pytest.raises(uiautomator2.exceptions.RPCUnknownError, match="INJECT_EVENTS"):
        d.click(*CHECKIN)
    assert phone.events == []


def test_a_batch_carries_on_after_bad_calls_and_an_undeclared_body_is_ascii(d, adb, phone):
    replies = post(adb, [call("nothing"), call("click", "x"), 7, call("setClipboard", None, "a早")])

    assert [reply.get("error", {}).get("code") for reply in replies] == [-32601, -32602, -32600, None]
    assert phone.clipboard == "a\ufffd\ufffd\ufffd"


def test_a_failure_in_a_hook_is_raised_when_the_world_ends():
    with pytest.raises(ZeroDivisionError), World() as world:
        world.add_phone("sim-1").intercept(lambda request: 1 / 0)
        assert adbutils.AdbClient("127.0.0.1", world.serve_adb_server()).device("sim-1").shell("echo hi") == "hi"
